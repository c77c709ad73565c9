package runs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

// In a busy pool a slot would stand idle while one run's ending and the next one's claim are committed. So an instance
// claims the next runs ahead, and starts one the moment that an attempt is over. The ending's transaction
// then records that the slot has changed hands. Until then the newcomer may call and record steps, but reports nothing.
const (
	// claimLife bounds how long a run is kept from other instances, and how stale a claim can be after a freeze.
	claimLife = 250 * time.Millisecond
	// A line claims no more runs than have ended in the last one or two of these spans.
	paceSpan     = 75 * time.Millisecond
	mostAhead    = 512
	leastToClaim = 4
)

// A line is one pool as this instance sees it.
type line struct {
	executing int
	ready     []claimedRun // oldest first
	slots     int          // of the pool when they were claimed
	// These count the attempts that have ended in the span that began at paceFrom, and in the one before.
	pace     [2]int
	paceFrom time.Time
}

type claimedRun struct {
	*store.Run
	expires time.Time
}

type lines struct {
	mu     sync.Mutex
	byPool map[string]*line
}

// with calls use under the mutex.
func (ls *lines) with(pool string, use func(*line)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byPool[pool] == nil {
		ls.byPool[pool] = new(line)
	}
	use(ls.byPool[pool])
}

func (ls *lines) enter(pool string) { ls.with(pool, func(l *line) { l.executing++ }) }

func (ls *lines) executing(pool string) (count int) {
	ls.with(pool, func(l *line) { count = l.executing })
	return count
}

// claimedFor reports whether a pool still has the size at which its runs were claimed.
func (ls *lines) claimedFor(pool string, slots int) (same bool) {
	ls.with(pool, func(l *line) { same = l.slots == slots })
	return same
}

func (l *line) recentEndings(now time.Time) int {
	if age := now.Sub(l.paceFrom); age >= 2*paceSpan {
		l.pace, l.paceFrom = [2]int{}, now
	} else if age >= paceSpan {
		l.pace, l.paceFrom = [2]int{0, l.pace[0]}, now
	}
	return l.pace[0] + l.pace[1]
}

// expire keeps a run that is in a line from starting. The whole line is given back, so that it stays in order.
func (ls *lines) expire(pool string, seq int64) {
	ls.with(pool, func(l *line) {
		if slices.ContainsFunc(l.ready, func(c claimedRun) bool { return c.Seq == seq }) {
			l.ready[0].expires = never
		}
	})
}

func (ls *lines) expireAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byPool {
		if len(l.ready) > 0 {
			l.ready[0].expires = never
		}
	}
}

func (l *line) isStale(slots int) bool {
	return len(l.ready) > 0 && (l.slots != slots || !time.Now().Before(l.ready[0].expires))
}

func (l *line) drain() (claims []store.Claim) {
	for _, run := range l.ready {
		claims = append(claims, store.Claim{ID: run.Seq, Epoch: run.Epoch})
	}
	l.ready = nil
	return claims
}

// leaveLine counts the attempt as over, once.
func (a *Attempt) leaveLine() {
	if a.left {
		return
	}
	a.left = true
	run, slots := a.Run, a.runner.catalog.Slots(a.Run.Pool)
	share := a.runner.share(slots)
	a.runner.lines.with(run.Pool, func(l *line) {
		// Another instance takes a moment to notice a slot, which is worth it only if the queue is long.
		a.offers = share < slots && l.executing > share && a.started.Sub(run.QueuedAt) > timerTick
		l.executing--
		l.recentEndings(time.Now())
		l.pace[0]++
	})
}

// passSlot starts the next run of the line, if there is one.
func (a *Attempt) passSlot() {
	r, pool := a.runner, a.Run.Pool
	// After a crash it must be clear which run was executing, so one that has been interrupted passes nothing on.
	if a.leaveLine(); a.successor != nil || a.offers || a.Run.Interruptions > 0 {
		return
	}
	r.dispatch.mu.Lock()
	defer r.dispatch.mu.Unlock()
	slots := r.catalog.Slots(pool)
	r.lines.with(pool, func(l *line) {
		if len(l.ready) > 0 && !l.isStale(slots) && !r.dispatch.stopping {
			a.successor = newSuccession(l.ready[0].Run)
			l.ready[0], l.ready = claimedRun{}, l.ready[1:]
		}
	})
	if a.successor != nil {
		r.launchOne(a.successor.run, a.successor)
	}
}

// A succession is the passing of a slot to a run that was claimed ahead. Its methods allow nil, for none.
type succession struct {
	run     *store.Run
	at      time.Time
	settled context.Context // its cause is errFenced unless the store has recorded the succession
	end     context.CancelCauseFunc
}

func newSuccession(run *store.Run) *succession {
	s := &succession{run: run, at: time.Now().UTC().Truncate(time.Microsecond)}
	s.settled, s.end = context.WithCancelCause(context.Background())
	return s
}

// settle says whether the succession stands. Only the first call counts.
func (s *succession) settle(stands bool) {
	if s != nil && stands {
		s.end(nil)
	} else if s != nil {
		s.end(errFenced)
	}
}

// onFailure calls f, in a goroutine, if the succession turns out not to stand.
func (s *succession) onFailure(f func()) {
	context.AfterFunc(s.settled, func() {
		if !s.await() {
			f()
		}
	})
}

// await reports, once that is known, whether the succession stands.
func (s *succession) await() bool {
	if s == nil {
		return true
	}
	<-s.settled.Done()
	return !errors.Is(context.Cause(s.settled), errFenced)
}

// begin records a succession. state is the newcomer's, and vacant says whether its slot has been given up.
func (tx *Tx) begin(s *succession, state *store.RunState, vacant bool) (err error) {
	claimed := state != nil && state.Ahead && state.Epoch == s.run.Epoch
	if claimed && vacant {
		state.StartedAt, tx.pool(state.Pool).passed = Earlier(state.StartedAt, s.at), true
		err = tx.transition(state, moveBegin, nil)
	} else if claimed {
		err = tx.unclaim(state)
	}
	// It may have been recorded already, by a commit whose answer was lost.
	stands, canceling := Holds(state, s.run.Epoch), state != nil && state.Canceling
	tx.AfterCommit(func() {
		if s.settle(stands); stands && canceling {
			tx.runner.stop(s.run.Seq, s.run.Epoch)
		}
	})
	return err
}

// claimAhead fills up the line of a full pool in which runs end quickly. In a pool of one, each run waits
// until the end of the last is stored, since a crash in between would otherwise change their order.
func (tx *Tx) claimAhead(pool string, slots int) error {
	r, wanted, expires := tx.runner, 0, time.Now().Add(claimLife)
	holder := r.holder()
	r.lines.with(pool, func(l *line) {
		width := min(r.share(slots), mostAhead/2)
		if pace := l.recentEndings(time.Now()); pace >= leastToClaim && len(l.ready) < width && (len(l.ready) == 0 || l.slots == slots) {
			wanted = min(2*width, pace) - len(l.ready)
		}
	})
	if slots < 2 || holder == released {
		return nil
	}
	claimed, err := tx.ClaimAhead(pool, wanted, holder)
	if len(claimed) > 0 {
		tx.AfterCommit(func() {
			r.lines.with(pool, func(l *line) {
				for _, run := range claimed {
					l.ready = append(l.ready, claimedRun{run, expires})
				}
				l.slots = slots
			})
		})
	}
	return err
}

// giveBackStale returns the lines that may no longer start to their queues.
func (r *Runner) giveBackStale(ctx context.Context) error {
	var claims []store.Claim
	r.lines.mu.Lock()
	for pool, l := range r.lines.byPool {
		if l.isStale(r.catalog.Slots(pool)) {
			claims = append(claims, l.drain()...)
		} else if l.executing == 0 && len(l.ready) == 0 && l.recentEndings(time.Now()) == 0 {
			delete(r.lines.byPool, pool)
		}
	}
	r.lines.mu.Unlock()
	if len(claims) == 0 {
		return nil
	}
	// If this fails, the instance finds that it holds them in vain, and takes them over.
	return r.Transact(ctx, func(tx *Tx) error { return tx.giveBack(claims) })
}

// giveBack returns to their queues those of the claims that are ahead and still stand.
func (tx *Tx) giveBack(claims []store.Claim) error {
	epochs := make(map[int64]int64, len(claims))
	for _, claim := range claims {
		epochs[claim.ID] = claim.Epoch
	}
	return tx.update(slices.Collect(maps.Keys(epochs)), func(state *store.RunState) error {
		if !state.Ahead || state.Epoch != epochs[state.Seq] {
			return nil
		}
		return tx.unclaim(state)
	})
}

// unclaim returns a locked run that is ahead to its queue, or ends it if it has been canceled meanwhile.
func (tx *Tx) unclaim(state *store.RunState) error {
	state.Ahead, state.Holder, state.Poked, tx.pool(state.Pool).joined = false, "", false, true
	if !state.Canceling {
		return nil
	}
	found, err := tx.RunsBySeq([]int64{state.Seq})
	if err != nil {
		return err
	}
	return tx.cancelIdle(found[0], state)
}
