package operations

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// Ticks is the kind of operation that starts a run for each tick of a workflow's schedule that has none.
const Ticks = "ticks"

var ticksKind = kind{action: "backfill", plan: planTicks, counts: true, work: startTicks}

// mostTicks bounds the period of one backfill.
const mostTicks = 100_000

func planTicks(ctx context.Context, o *Operator, who auth.Caller, task *Request) (progress store.Progress, _ error) {
	workflow, err := o.Catalog.WorkflowFor(who.Actor, who.Owner, task.Workflow)
	if err != nil {
		return progress, err
	}
	if workflow.Schedule == nil {
		return progress, refusal.Invalid.Errorf("the workflow %q has no schedule; to run it on past events, backfill its rule", task.Workflow)
	}
	if err := o.Catalog.CheckExposed(who.Actor, workflow, workflow.Schedule.Node); err != nil {
		return progress, err
	}
	if forgotten := time.Now().Add(-o.Limits.RunRetention); !task.Force && workflow.CreatedAt.Before(forgotten) && task.Since.Before(forgotten) {
		return progress, refusal.Invalid.Errorf("the runs from before %s are no longer kept, so those ticks could run twice; start later, or go on anyway with force",
			forgotten.UTC().Format(time.RFC3339))
	}
	task.Schedule = workflow.Schedule.Spec
	for from, counted := task.Since, 0; ; {
		ticks := firstTicks(workflow, from, task.Until, mostAtOnce)
		if len(ticks) == 0 {
			return progress, nil
		}
		if counted += len(ticks); counted > mostTicks {
			return progress, refusal.Invalid.Errorf("the period has more than the limit of %d ticks, which it passes at %s; backfill it in parts",
				mostTicks, ticks[len(ticks)-(counted-mostTicks)].Format(time.RFC3339))
		}
		if _, err := runs.PastTick(workflow, ticks[0], who, ""); err != nil {
			return progress, refusal.Invalid.Errorf("the workflow %q cannot be run for a past tick: %v", task.Workflow, err)
		}
		missed, err := withoutRuns(o.Store.Read(ctx), workflow, ticks)
		if err != nil {
			return progress, err
		}
		progress.Total, from = progress.Total+len(missed), ticks[len(ticks)-1].Add(time.Nanosecond)
	}
}

func firstTicks(workflow *catalog.Workflow, since, until time.Time, most int) (ticks []time.Time) {
	for tick := range workflow.Schedule.Between(since, until) {
		if ticks = append(ticks, tick); len(ticks) == most {
			break
		}
	}
	return ticks
}

// withoutRuns lists those of the ticks that have no run.
func withoutRuns(read store.Reader, workflow *catalog.Workflow, ticks []time.Time) (missed []time.Time, _ error) {
	ids := make([]string, len(ticks))
	for i, tick := range ticks {
		ids[i] = runs.TickID(workflow, tick)
	}
	taken, _, err := read.Known(workflow.Owner, ids, nil)
	slices.Sort(taken)
	for i, tick := range ticks {
		if _, has := slices.BinarySearch(taken, ids[i]); !has {
			missed = append(missed, tick)
		}
	}
	return missed, err
}

// startTicks starts the oldest first, each on the version that is current by then.
func startTicks(ctx context.Context, j *job) error {
	for pace := j.newPace(); ; {
		workflow, err := j.scheduled()
		if err != nil || len(j.nextTicks(workflow, 1)) == 0 {
			return err
		}
		turn := func(ctx context.Context) (int, error) {
			return pace.turn(ctx, func() (slots int, err error) {
				if workflow, err = j.scheduled(); err == nil {
					slots = j.Catalog.Slots(workflow.Pool)
				}
				return slots, err
			})
		}
		if err := runs.InTurn(ctx, turn, func(most int) error { return j.startNext(ctx, pace, workflow, most) }); err != nil {
			return err
		}
	}
}

// startNext starts up to some runs. It looks further, so that a stretch of ticks that have runs is passed quickly.
func (j *job) startNext(ctx context.Context, pace *pace, workflow *catalog.Workflow, most int) error {
	ticks := j.nextTicks(workflow, max(most, 64))
	missed, err := withoutRuns(j.Store.Read(ctx), workflow, ticks)
	if err != nil {
		return err
	}
	if len(missed) > most {
		ticks, missed = ticks[:slices.Index(ticks, missed[most])], missed[:most]
	}
	return j.Runner.Transact(ctx, func(tx *runs.Tx) error {
		pace.follow(tx)
		return j.startMissed(tx, workflow, ticks, missed)
	})
}

// scheduled returns the operation's workflow, unless that no longer has the ticks that were asked for.
func (j *job) scheduled() (*catalog.Workflow, error) {
	task := &j.op.Task
	workflow, _ := j.Catalog.Workflow(j.op.Owner, task.Workflow)
	if workflow == nil || workflow.Schedule == nil || workflow.Schedule.Spec != task.Schedule {
		return nil, refusal.Conflict.Errorf("the workflow %q is gone, or its schedule has changed", task.Workflow)
	}
	return workflow, cmp.Or(j.checkCaller(), j.Catalog.CheckExposed(j.caller().Actor, workflow, workflow.Schedule.Node))
}

func (j *job) nextTicks(workflow *catalog.Workflow, most int) []time.Time {
	from := j.op.Task.Since
	if reached := j.op.Progress.Reached; !reached.IsZero() {
		from = reached.Add(time.Nanosecond)
	}
	return firstTicks(workflow, from, j.op.Task.Until, most)
}

// startMissed deals with the next ticks, of which some had no run a moment ago.
func (j *job) startMissed(tx *runs.Tx, workflow *catalog.Workflow, ticks, missed []time.Time) error {
	who, progress := j.caller(), j.op.Progress
	progress.Reached, progress.Skipped = ticks[len(ticks)-1], progress.Skipped+len(ticks)-len(missed)
	var all []*store.Run
	for _, tick := range missed {
		run, err := runs.PastTick(workflow, tick, who, idOf(j.op))
		if err != nil {
			tx.Note(didTo(j.op, who, "refused", "the tick "+tick.Format(time.RFC3339)+": "+err.Error()))
			progress.Refused++
			continue
		}
		all = append(all, run)
	}
	if err := tx.GiveWay(all); err != nil {
		return err
	}
	free, err := tx.Start(all...)
	if err != nil {
		return err
	}
	for i, run := range all {
		if !free[i] {
			progress.Skipped++
			continue
		}
		record := who.Did("run", "created", "")
		record.Workflow, record.RunID = run.Workflow, run.ID
		tx.Note(record)
		progress.Done++
	}
	return j.save(tx, progress)
}
