package runs

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// There is one way to park. A step names a key, a time or both, and the attempt's ending stores those of all its
// steps. Whoever resolves a key writes the step's result, and then the run is queued, as it is when a time comes.
// A key is resolved by an arrival under it: an event, the answer to an approval, or the news that a child has ended.
// A pause has only a time, so it needs no resolver.

// parks are those that an attempt deals with. The attempt's mutex guards them.
type parks struct {
	read      map[store.Key]*store.Park                // from the store, by step: those of the items that the attempt computes
	wanted    map[store.Item]map[store.Key]*store.Park // by this attempt
	asks      map[store.Key]*store.Approval            // by step
	abandoned map[int64]bool                           // the forks that nothing waits for any more
	// inForks is set if the store had parks of forks' items when the attempt began.
	inForks bool
}

func (p *parks) note(read []*store.Park) {
	if p.read == nil {
		p.read = map[store.Key]*store.Park{}
	}
	for _, park := range read {
		p.read[park.Step] = park
	}
}

func (p *parks) want(park *store.Park) {
	if p.wanted == nil {
		p.wanted = map[store.Item]map[store.Key]*store.Park{}
	}
	if p.wanted[park.Item] == nil {
		p.wanted[park.Item] = map[store.Key]*store.Park{}
	}
	p.wanted[park.Item][park.Step] = park
}

// changes lists what an ending has to write. Unless the attempt is complete, it may have
// stopped short of a step that it would have parked again, so it deletes only what it replaces.
func (p *parks) changes(complete bool) (gone, added []*store.Park) {
	wanted := map[store.Key]bool{}
	for item, steps := range p.wanted {
		if p.abandoned[item.Fork] {
			continue
		}
		for step, park := range steps {
			wanted[step] = true
			old := p.read[step]
			if old != nil && old.Item == park.Item && bytes.Equal(old.Key, park.Key) && old.DueAt.UnixMicro() == park.DueAt.UnixMicro() {
				continue // writing it again would undo a resolution that came meanwhile
			}
			if added = append(added, park); old != nil {
				gone = append(gone, old)
			}
		}
	}
	for step, old := range p.read {
		if complete && !wanted[step] {
			gone = append(gone, old)
		}
	}
	return gone, added
}

// readParks reads those outside the forks. The others are read once the flow reaches their fork.
func (a *Attempt) readParks(read store.Reader) error {
	outside, err := read.Parks(a.Run.Seq, 0)
	if err != nil {
		return err
	}
	a.parks.note(outside)
	a.parks.inForks, err = read.ParksInForks(a.Run.Seq)
	return err
}

func (a *Attempt) newPark(step, reason string) *store.Park {
	return &store.Park{Run: a.Run.Seq, Item: store.ItemOf(flow.ItemOf(step)), Step: store.KeyOf(step), Name: step, Reason: reason}
}

func (a *Attempt) park(park *store.Park) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parks.want(park)
}

// parkOn returns the park of a step that waits for a key. It has the deadline and the result that the step's last park had.
func (a *Attempt) parkOn(step, reason string, key store.Key, timeout time.Duration) *store.Park {
	park := a.newPark(step, reason)
	park.Key, park.Since = key[:], store.AtOnce
	a.mu.Lock()
	defer a.mu.Unlock()
	if earlier := cmp.Or(a.parks.wanted[park.Item][park.Step], a.parks.read[park.Step]); earlier != nil {
		park.Deadline, park.Result = earlier.Deadline, earlier.Result
	} else if timeout > 0 {
		park.Deadline = time.Now().Add(timeout)
	}
	park.DueAt = park.Deadline
	return park
}

func isOverdue(park *store.Park) bool {
	return !park.Deadline.IsZero() && !time.Now().Before(park.Deadline)
}

// Abandon forgets what a step and those inside it have parked on. With children, it also cancels the runs that they wait for.
func (a *Attempt) Abandon(step string, children bool) error {
	item := store.ItemOf(flow.ItemOf(step))
	a.mu.Lock()
	maps.DeleteFunc(a.parks.wanted[item], func(_ store.Key, park *store.Park) bool {
		rest, inside := strings.CutPrefix(park.Name, step)
		return inside && (rest == "" || rest[0] == '[' || rest[0] == '#')
	})
	if item.Fork == 0 { // the step may be a fork
		if a.parks.abandoned == nil {
			a.parks.abandoned = map[int64]bool{}
		}
		a.parks.abandoned[store.ItemOf(step, 0).Fork] = true
	}
	a.mu.Unlock()
	if !children {
		return nil
	}
	return a.cancelChildren(step)
}

// ParkUntil has the run resumed at that time, if it parks.
func (a *Attempt) ParkUntil(step string, until time.Time, why flow.Pause, connection string) {
	park := a.newPark(step, string(why))
	park.DueAt, park.Subject = until, connection
	a.park(park)
}

// wholeFork is the index of the park that makes every item of a fork due.
const wholeFork = -1

// Revisit has every item of a fork computed when the run next reaches it. It wakes no run.
func (a *Attempt) Revisit(fork string) {
	a.park(&store.Park{Run: a.Run.Seq, Item: store.ItemOf(fork, wholeFork), Step: store.KeyOf(fork, "revisit"), DueAt: store.AtOnce})
}

// DueItems lists the items of a fork with a step that can go on, and reports whether any others are parked.
func (a *Attempt) DueItems(fork string) (items []int, othersParked bool, err error) {
	whole := store.ItemOf(fork, wholeFork)
	a.mu.Lock()
	revisit := a.parks.wanted[whole] != nil
	a.mu.Unlock()
	if revisit || !a.parks.inForks {
		return nil, false, nil
	}
	var due []*store.Park
	err = a.persist(func() (err error) {
		due, othersParked, err = a.runner.store.Read(a.ctx).DueParks(a.Run.Seq, whole.Fork, a.started)
		return err
	})
	if len(due) > 0 && due[0].Item == whole {
		return nil, false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parks.note(due)
	for _, park := range due {
		items = append(items, int(park.Index))
	}
	return slices.Compact(items), othersParked, err
}

// ParkedItems reads what a fork's items, or a loop's turns, have parked on.
func (a *Attempt) ParkedItems(fork string) error {
	if !a.parks.inForks {
		return nil
	}
	return a.persist(func() error {
		all, err := a.runner.store.Read(a.ctx).Parks(a.Run.Seq, store.ItemOf(fork, 0).Fork)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.parks.note(all)
		return err
	})
}

// AllItems also reads all that they have recorded, which is quicker than asking for each.
func (a *Attempt) AllItems(fork string) error {
	if err := a.ParkedItems(fork); err != nil || !a.parks.inForks {
		return err
	}
	return a.persist(func() error { return a.readSteps(a.runner.store.Read(a.ctx)) })
}

// ItemEnded forgets what an item of a fork has parked on in this attempt.
func (a *Attempt) ItemEnded(fork string, index int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.parks.wanted) > 0 {
		delete(a.parks.wanted, store.ItemOf(fork, index))
	}
}

// keysOf lists the keys of parks, each once.
func keysOf(parks []*store.Park) []store.ParkedKey {
	keys := map[store.ParkedKey]bool{}
	for _, park := range parks {
		if park.Key != nil {
			keys[store.ParkedKey{Run: park.Run, Key: store.Key(park.Key)}] = true
		}
	}
	return slices.Collect(maps.Keys(keys))
}

// lockParkKeys comes before the runs are locked.
func (tx *Tx) lockParkKeys(all []*ending) error {
	var keys []store.Key
	for _, e := range all {
		for _, parked := range keysOf(e.added) {
			keys = append(keys, parked.Key)
		}
		if e.waitingParent() != nil {
			keys = append(keys, childKey(e.Run.Seq, e.Run.Life))
		}
	}
	return tx.lockKeys(keys)
}

// lockKeys is [store.Tx.LockParkKeys]. To keep the order of locks, a transaction should name all of its keys at once.
func (tx *Tx) lockKeys(keys []store.Key) error {
	if keys = slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return tx.lockedKeys[key] }); len(keys) == 0 {
		return nil
	}
	if tx.lockedKeys == nil {
		tx.lockedKeys = make(map[store.Key]bool, len(keys))
	}
	for _, key := range keys {
		tx.lockedKeys[key] = true
	}
	return tx.LockParkKeys(keys...)
}

// saveParks stores what an attempt has parked on, and finds when its run is next due. The run and the keys are locked.
func (tx *Tx) saveParks(state *store.RunState, e *ending) error {
	for _, fork := range e.abandoned {
		if err := tx.DropFork(state.Seq, fork); err != nil {
			return err
		}
	}
	if err := cmp.Or(tx.ChangeParks(e.gone, e.added), tx.openApprovals(e)); err != nil {
		return err
	}
	// An event may have come since its step looked.
	var unsure []*store.Park
	for _, park := range e.added {
		if park.Passed > 0 {
			if count, err := tx.CountArrivals(park); err != nil {
				return err
			} else if count <= park.Passed {
				continue
			}
		}
		unsure = append(unsure, park)
	}
	keys, err := tx.WithArrivals(keysOf(unsure))
	if err != nil {
		return err
	}
	resolved, err := tx.ResolveWithArrivals(keys)
	if err != nil || e.Record.Status != flow.StatusWaiting {
		return err
	}
	state.Poked = state.Poked || slices.Contains(resolved, true)
	// The attempt has dealt with all that was due when it started, or could not reach it.
	e.wakeAt, err = tx.NextDue(state.Seq, e.attempt.started)
	for _, park := range e.added {
		if park.Index != wholeFork { // it may be due before the start, if the clock has been set back
			e.wakeAt = Earlier(e.wakeAt, park.DueAt)
		}
	}
	return err
}

// resume queues a run with a step that has been resolved. A running one looks again before it parks.
func (tx *Tx) resume(state *store.RunState) error {
	if state.Status == store.Waiting {
		return tx.transition(state, moveWake, nil)
	}
	state.Poked = state.Status == store.Running || state.Ahead
	return nil
}

// update locks runs, changes each and saves them.
func (tx *Tx) update(seqs []int64, change func(*store.RunState) error) error {
	states, err := tx.LockRuns(seqs...)
	if err != nil {
		return err
	}
	for _, state := range states {
		if err := change(state); err != nil {
			return err
		}
	}
	return tx.SaveRuns(slices.Collect(maps.Values(states))...)
}

// wakeDue queues the runs whose retry, park or timeout is due.
func (r *Runner) wakeDue(ctx context.Context) error {
	for {
		due, err := r.store.Read(ctx).RunsDue(time.Now(), commitSize)
		if len(due) == 0 {
			return err
		}
		err = r.Transact(ctx, func(tx *Tx) error {
			return tx.update(due, func(state *store.RunState) error {
				if state.WakeAt.IsZero() || state.WakeAt.After(tx.Now) {
					return nil
				}
				return tx.transition(state, moveWake, nil)
			})
		})
		if err != nil || len(due) < commitSize {
			return err
		}
	}
}
