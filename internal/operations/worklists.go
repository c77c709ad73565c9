package operations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

const (
	// batchItems and batchBytes bound one transaction, which live events wait behind.
	batchItems = 200
	batchBytes = 4 << 20
	// keptRefusals is for how many refused items an operation says why.
	keptRefusals = 20
	// patience is how long an operation waits for room before it says so.
	patience = time.Second
)

// A worklist has a pace of its own, so that a slow or paused pool does not hold up the items of another.
type worklist struct {
	store.Worklist
	pace *pace
	// idle is how many items of the last batch queued no run. They take no room, so the next batch may be larger.
	idle int
	// fresh is how many runs the last batch has queued, until the next look.
	fresh int
	// resumed is when it last took runs up again.
	resumed time.Time
}

// room says how many more runs the worklist may queue now.
func (w *worklist) room(ctx context.Context, slots int) (int, error) {
	room, err := w.pace.look(ctx, slots)
	// A pool that has finished a whole batch during one rest could take more, which spreads the cost of a commit.
	if len(w.pace.underway) == 0 {
		room = max(room, min(2*w.fresh, batchItems, w.pace.most(slots)))
	}
	if w.fresh = 0; room <= 0 || err != nil || w.resumed.IsZero() {
		return room, err
	}
	// A queue goes by the age of its runs, so those that are taken up again pass all newer ones. A live run that one
	// batch has passed must start before the next, or it would wait for the whole operation.
	for _, queue := range slices.Compact([]store.Queue{{Pool: w.Pool}, w.pace.queue}) {
		if passed, err := w.pace.store.Read(ctx).HasWaitedSince(queue, w.resumed, w.pace.underway); passed || err != nil {
			return 0, err
		}
	}
	return room, nil
}

// A rotation gives a job's worklists their turns.
type rotation struct {
	*job
	lists    []*worklist
	next     int // the index at which the search for room begins
	rest     rest
	courtesy courtesy
}

// A batch is the items that one transaction is offered. It may take only the first few.
type batch struct {
	list     *worklist
	items    []store.WorkItem
	mostRuns int
	// finish stores the verdicts on those that the transaction has taken, and strikes them off their worklist.
	finish func(*runs.Tx, []runs.Verdict) error
}

func (b *batch) seqs() []int64 {
	seqs := make([]int64, len(b.items))
	for i, item := range b.items {
		seqs[i] = item.Seq
	}
	return seqs
}

// workThrough acts on all items that the operation has left.
func (j *job) workThrough(ctx context.Context, act func(context.Context, *job, *batch) error) error {
	stored, err := j.Store.Read(ctx).Worklists(j.op)
	r := &rotation{job: j, rest: rest{factor: shortestRest}, courtesy: courtesy{since: time.Now()}}
	for _, list := range stored {
		pace := j.newPace()
		pace.backlog, pace.queue.Pool = pace.backlog/len(stored), list.Pool
		r.lists = append(r.lists, &worklist{Worklist: *list, pace: pace})
	}
	for len(r.lists) > 0 && err == nil {
		var list *worklist
		err = runs.InTurn(ctx, func(ctx context.Context) (room int, err error) {
			list, room, err = r.turn(ctx)
			return room, err
		}, func(mostRuns int) error {
			b, err := r.batchOf(ctx, list, mostRuns)
			if err != nil {
				return err
			}
			return act(ctx, j, b)
		})
	}
	return err
}

// turn waits until a worklist's pool has room, and says for how many runs.
func (r *rotation) turn(ctx context.Context) (list *worklist, room int, err error) {
	var began time.Time
	room, err = r.rest.until(ctx, func() (room int, err error) {
		if began.IsZero() {
			began = time.Now()
		}
		if r.op.Task.Kind == Cancel {
			r.next = 0 // its stages go one after the other
		}
		err = cmp.Or(r.checkCaller(), r.courtesy.adjust(ctx, r.Store, &r.rest))
		for tried := 0; tried < len(r.lists) && room <= 0 && err == nil; tried++ {
			list, r.next = r.lists[r.next%len(r.lists)], r.next%len(r.lists)+1
			room, err = list.room(ctx, r.Catalog.Slots(list.Pool))
		}
		if room <= 0 && err == nil && r.op.Progress.WaitsFor == "" && list.Pool != "" && time.Since(began) > patience {
			progress := r.op.Progress
			progress.WaitsFor = list.Pool
			err = r.Runner.Transact(ctx, func(tx *runs.Tx) error { return r.save(tx, progress) })
		}
		return room, err
	})
	return list, room, err
}

// batchOf returns the next items of a worklist.
func (r *rotation) batchOf(ctx context.Context, list *worklist, mostRuns int) (*batch, error) {
	row, err := r.Store.Read(ctx).NextItems(r.op, list.Worklist)
	if row == nil {
		return nil, cmp.Or(err, errLost) // or this job would have struck the last one off itself
	}
	b := &batch{list: list, items: row.Items(), mostRuns: mostRuns}
	b.items = b.items[:min(len(b.items), batchItems, mostRuns+2*list.idle)]
	b.finish = func(tx *runs.Tx, verdicts []runs.Verdict) error { return r.record(tx, b, row, verdicts) }
	return b, nil
}

// record stores what a transaction has done with the first items of a row.
func (r *rotation) record(tx *runs.Tx, b *batch, row *store.ItemRow, verdicts []runs.Verdict) error {
	progress := r.op.Progress
	progress.WaitsFor = ""
	var queued []int64
	var resumed []store.WorkItem
	for i, verdict := range verdicts {
		if verdict.Queued != 0 {
			queued, resumed = append(queued, verdict.Queued), append(resumed, store.WorkItem{Seq: verdict.Queued, Life: verdict.Life})
		}
		if verdict.Refusal == nil {
			progress.Done++
			continue
		}
		why := store.Refusal{RunID: verdict.RunID, Reason: fmt.Sprintf("%.500s", verdict.Refusal)}
		if ActsOnFailures(r.op.Task.Kind) {
			why.FailureID = strconv.FormatInt(b.items[i].Seq, 10)
		}
		refuse(&progress, why)
	}
	progress.Followed.Add(resumed, b.list.Kind == store.UndoFailure)
	r.follow(&progress, tx.Started)
	started := len(tx.Started)
	if err := r.save(tx, progress); err != nil {
		return err
	}
	left, err := tx.StrikeItems(r.op, row, len(verdicts))
	tx.AfterCommit(func() {
		// The runs of redriven events start only as the transaction ends, so they are stored with the next progress.
		r.follow(&r.op.Progress, tx.Started[started:])
		list := b.list
		if len(queued) > 0 {
			list.resumed = tx.Now
		}
		for _, run := range tx.Started {
			queued = append(queued, run.Seq)
		}
		list.pace.underway, list.fresh, list.idle = append(list.pace.underway, queued...), len(queued), max(0, len(verdicts)-len(queued))
		if r.op.Task.Kind == Cancel {
			queued = b.seqs()
		}
		if r.courtesy.note(len(verdicts), queued); !left {
			r.lists = slices.DeleteFunc(r.lists, func(other *worklist) bool { return other == list })
		}
	})
	return err
}

// follow notes new runs, so that the operation can say how they have ended.
func (r *rotation) follow(progress *store.Progress, started []*store.Run) {
	var items []store.WorkItem
	for _, run := range started {
		if run.Owner == r.op.Owner && run.Skipped == "" {
			items = append(items, store.WorkItem{Seq: run.Seq})
		}
	}
	progress.Followed.Add(items, false)
}

func refuse(progress *store.Progress, why store.Refusal) {
	if progress.Refused++; len(progress.Refusals) < keptRefusals {
		progress.Refusals = append(slices.Clip(progress.Refusals), why)
	}
}
