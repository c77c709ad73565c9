package runs

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs/airflow/rest"
	"github.com/pollen-flow/pollen/internal/store"
)

// TickID is the id of the run for one tick of a workflow's schedule, so that no tick gets two.
func TickID(workflow *catalog.Workflow, tick time.Time) string {
	return IDOf(store.KeyOf("tick", workflow.Owner, workflow.Name.Name, tick.Format(time.RFC3339Nano)))
}

func tickOrder(workflow *catalog.Workflow, tick time.Time) Order {
	return Order{
		Workflow: workflow, Node: workflow.Schedule.Node, Params: workflow.Schedule.Params, ID: TickID(workflow, tick),
		Retry: catalog.UnsetRetry, Cause: store.Cause{Type: "schedule", Time: tick},
	}
}

// PastTick returns the run that a backfill starts for a tick. A DAG run's date is by default the moment of its
// trigger, which serves only a run that is on time. So this one gets the tick, unless its schedule names a date.
func PastTick(workflow *catalog.Workflow, tick time.Time, who auth.Caller, operation string) (*store.Run, error) {
	order := tickOrder(workflow, tick)
	order.Cause.Client, order.Cause.Operation = string(who.Actor), operation
	if _, named := order.Params.Get(rest.DateKey); workflow.DAG != nil && order.Node == "" && !named {
		order.Params = order.Params.Clone()
		order.Params.Set(rest.DateKey, tick.Format(time.RFC3339))
		if err := workflow.CheckParams("", order.Params); err != nil {
			return nil, err
		}
	}
	return order.Run()
}

// startScheduled starts one run for each schedule that is due, however many ticks it has missed.
func (r *Runner) startScheduled(ctx context.Context) error {
	now := time.Now()
	schedules, err := r.store.Read(ctx).SchedulesDue(now)
	if len(schedules) == 0 || r.replay {
		return err
	}
	if err := r.catalog.Refresh(ctx); err != nil {
		return err
	}
	for some := range slices.Chunk(schedules, ticksAtOnce) {
		if err := r.Transact(ctx, func(tx *Tx) error { return tx.tickAll(some, now) }); err != nil {
			return err
		}
	}
	return nil
}

// ticksAtOnce bounds a transaction when many schedules are due at one moment, such as midnight.
const ticksAtOnce = 200

// tickAll starts the runs together, so that their locks are taken in order.
func (tx *Tx) tickAll(schedules []*store.Schedule, now time.Time) error {
	var runs []*store.Run
	for _, due := range schedules {
		if run, err := tx.tick(due, now); err != nil {
			return err
		} else if run != nil {
			runs = append(runs, run)
		}
	}
	free, err := tx.Start(runs...)
	for i := range free {
		if free[i] {
			tx.Note(didCreate(auth.Caller{Actor: auth.Scheduler, Owner: runs[i].Owner}, runs[i]))
		}
	}
	return err
}

// tick moves a schedule on, and returns the run to start, if there is one.
func (tx *Tx) tick(due *store.Schedule, now time.Time) (*store.Run, error) {
	c := tx.runner.catalog
	workflow, _ := c.Workflow(due.Owner, due.Workflow)
	if workflow == nil || workflow.Schedule == nil || workflow.Schedule.Spec != due.Spec {
		return nil, nil // it has changed since it was read, or does not compile
	}
	first, err := tx.AdvanceSchedule(due, workflow.Schedule.Next(now))
	if !first || !c.Exists(due.Owner) {
		return nil, err
	}
	tick := workflow.Schedule.Latest(due.NextAt, now)
	run, err := tickOrder(workflow, tick).Run()
	if err != nil { // a key that depends on the time, since all else is checked at load. It must not hold up the other schedules.
		record := auth.Caller{Actor: auth.Scheduler, Owner: due.Owner}.Did("run", "failed", "")
		record.Workflow, record.Reason = due.Workflow, clip(err.Error())
		tx.Note(record)
		return nil, nil
	}
	return run, nil
}
