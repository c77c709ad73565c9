package runs

import (
	"maps"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// releasesAtOnce bounds how many runs of one limit a transaction lets through or replaces. It leaves the rest to a review.
const releasesAtOnce = 1000

// release lets held runs go on, wherever the transaction may have made room. A run that passes its lane touches its throttle, hence the loop.
func (tx *Tx) release() error {
	for len(tx.limited.touched) > 0 || len(tx.limited.revived) > 0 {
		if err := tx.catchUp(); err != nil {
			return err
		}
		names := slices.Sorted(maps.Keys(tx.limited.touched))
		clear(tx.limited.touched)
		holding, heads, err := tx.measureHolding(names)
		if err == nil {
			holding, err = tx.replaceIn(holding)
		}
		if err == nil {
			err = tx.letThrough(holding, heads)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp locks the named limits and the touched ones, and stores what the transaction's moves mean for them.
func (tx *Tx) catchUp(names ...store.Limit) error {
	if err := tx.holdRevived(); err != nil {
		return err
	}
	if err := tx.lockLimits(names...); err != nil {
		return err
	}
	for name, count := range tx.limited.started {
		keep := tx.runner.limits.RunRetention // the interval is not known here if the workflow has been deleted
		if current := tx.runner.currentWorkflow(name, 0); current != nil && current.Bounds.Starts > 0 {
			keep = current.Bounds.Every()
		}
		if err := tx.AddStarts(name, count, keep); err != nil {
			return err
		}
	}
	clear(tx.limited.started)
	return nil
}

// holdRevived makes the runs that are taken up again wait for their limits. Those are the current
// workflow's, unless its keys cannot be computed from the run's parameters.
func (tx *Tx) holdRevived() error {
	revived := tx.limited.revived
	tx.limited.revived = nil
	runs, err := tx.UnfinishedRuns(slices.Collect(maps.Keys(revived)))
	for i := 0; i < len(runs) && err == nil; i++ {
		run := runs[i]
		if err = tx.renewLimits(run); err != nil || run.Request.Limits == nil {
			continue
		}
		limits := tx.runner.limitsOf(run)
		if run.Lane = limits.Lane; revived[run.Seq] == moveRetry { // undoing is no start
			run.Throttle = limits.Throttle
		}
		if run.HeldBy = run.Lane; run.Lane == "" {
			run.HeldBy = run.Throttle
		}
		tx.touch(run.HeldBy)
		err = tx.SaveRuns(&run.RunState)
	}
	return err
}

// renewLimits changes a run's request, in memory.
func (tx *Tx) renewLimits(run *store.Run) (err error) {
	request := &run.Request
	current := tx.runner.currentWorkflow(store.LimitsOf(run.Owner, run.Workflow), run.Revision)
	if current == nil {
		return nil
	} else if current.Bounds == (store.Bounds{}) {
		request.Limits = nil
		return nil
	}
	whole, err := tx.RunsBySeq([]int64{run.Seq})
	if err != nil {
		return err
	}
	params, _ := ParseStored[*value.Object](whole[0].Params) // damaged ones have no key
	if limits, keyless := current.LimitsOf(request.Node, params, request.Cause.Time); keyless == nil {
		request.Limits = limits
	}
	ancestor, err := ancestorInLane(tx.Reader, run)
	if ancestor != nil {
		request.Limits.Lane = "" // it would wait for ever
	}
	return err
}

// measureHolding returns the levels of those of the limits that hold a run, and the oldest such run of each.
func (tx *Tx) measureHolding(names []store.Limit) (levels []*store.Level, oldest map[store.Limit]int64, _ error) {
	heads := make([]*store.Oldest, len(names))
	for i, name := range names {
		heads[i] = &store.Oldest{Name: name}
	}
	if err := tx.FindOldest(heads); err != nil {
		return nil, nil, err
	}
	oldest = map[store.Limit]int64{}
	for _, head := range heads {
		if head.Seq != 0 {
			levels, oldest[head.Name] = append(levels, tx.runner.levelOf(head.Name, head.Revision, head.Request.Limits)), head.Seq
		}
	}
	return levels, oldest, tx.Measure(levels)
}

// replaceIn cancels all but the newest runs in the lanes that replace. It returns the levels that it has left as they were.
func (tx *Tx) replaceIn(levels []*store.Level) (unchanged []*store.Level, _ error) {
	for _, level := range levels {
		var surplus []int64
		var err error
		if level.Excess == catalog.ExcessReplace && !level.Name.IsThrottle() {
			surplus, err = tx.Surplus(level.Name, level.AtOnce, releasesAtOnce)
		}
		if len(surplus) == 0 {
			unchanged = append(unchanged, level)
		} else {
			err = tx.replace(level.Name, surplus)
		}
		if err != nil {
			return nil, err
		}
	}
	return unchanged, nil
}

func (tx *Tx) replace(lane store.Limit, surplus []int64) error {
	locked, err := tx.TryLockRuns(surplus)
	if err != nil {
		return err
	}
	err = tx.cancelAll(slices.Collect(maps.Keys(locked)), func(run *store.Run) (bool, error) {
		tx.noteOwnAct("canceled", run, "a newer run replaces it, since "+atLimit(lane))
		return true, nil
	})
	if err == nil && (len(locked) < len(surplus) || len(surplus) == releasesAtOnce) {
		delete(tx.limited.touched, lane) // nothing passes until that is done
		return tx.review(lane, tx.Now)
	}
	tx.touch(lane)
	return err
}

// letThrough releases the oldest runs of each limit, as far as it has room. It must not wait for a run's lock, which comes
// before the limit's. Nor may it pass a run over, so it stops at one that is locked, and leaves the rest to a review.
func (tx *Tx) letThrough(levels []*store.Level, oldest map[store.Limit]int64) (err error) {
	next := make([][]int64, len(levels))
	for i, level := range levels {
		if room := roomIn(level); room == 1 {
			next[i] = []int64{oldest[level.Name]}
		} else if room > 1 {
			if next[i], err = tx.HeldRuns(level.Name, min(room, releasesAtOnce)); err != nil {
				return err
			}
		}
	}
	states, err := tx.TryLockRuns(slices.Concat(next...))
	var released []*store.RunState
	for i := 0; i < len(levels) && err == nil; i++ {
		level, count := levels[i], 0
		// A run may also have been canceled, and so have left the limit, since it was listed.
		isStillHeld := func(state *store.RunState) bool { return state != nil && state.HeldBy == level.Name }
		for ; count < len(next[i]) && isStillHeld(states[next[i][count]]); count++ {
			released = append(released, tx.pass(states[next[i][count]]))
		}
		if count < len(next[i]) || count == releasesAtOnce {
			err = tx.review(level.Name, tx.Now)
		} else if level.Started > 0 && count == roomIn(level) {
			// A throttle that has no starts yet is touched when the first is counted.
			err = tx.review(level.Name, level.FirstStart.Add(level.Every()))
		}
	}
	if err != nil {
		return err
	}
	return tx.SaveRuns(released...)
}

// pass moves a locked run on from the limit that holds it.
func (tx *Tx) pass(state *store.RunState) *store.RunState {
	if state.HeldBy == state.Lane && state.Throttle != "" {
		state.HeldBy = state.Throttle
		tx.touch(state.Throttle)
	} else {
		state.HeldBy, state.QueuedAt, tx.pool(state.Pool).joined = "", tx.Now, true
	}
	return state
}

// review has a limit looked at again at a time.
func (tx *Tx) review(name store.Limit, due time.Time) error {
	tx.AfterCommit(func() { tx.runner.expectReview(due) })
	return tx.AddReviews(&store.Review{DueAt: due, Name: name})
}
