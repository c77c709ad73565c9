package operations

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// An operation keeps only a few of its runs queued: as many as their pool has slots, or as it gets through in a moment if that is more.
// Queues are first in, first out, so a live run waits for no more than those. And since the operation counts only its own runs,
// it keeps those places however long the queue is.
const (
	moment = 100 * time.Millisecond
	// mostAtOnce bounds one transaction.
	mostAtOnce = 500
	// mostUnderway bounds the runs that are queued, running or retrying, so that an outage of what they call holds the operation up.
	mostUnderway = 1000

	soonestLook, latestLook = 2 * time.Millisecond, 200 * time.Millisecond
)

// A pace follows the runs that a job has started. It forgets them at a restart, which costs a queue one further round.
type pace struct {
	store    *store.Store
	backlog  int     // the limit on a client's, of which half is left to live events
	underway []int64 // the runs that were queued, running or retrying at the last look, and any since

	since         time.Time   // the start of the present moment
	through, rate int         // how many runs have come to rest in this moment, and in the last
	queue         store.Queue // where most of its runs were, when last any were queued
	rest          rest
}

func (j *job) newPace() *pace {
	return &pace{store: j.Store, backlog: j.Limits.Backlog, since: time.Now(), rest: rest{factor: 1}}
}

// follow notes the runs that a transaction has started, once it has committed.
func (p *pace) follow(tx *runs.Tx) {
	tx.AfterCommit(func() {
		for _, run := range tx.Started {
			if run.Seq != 0 {
				p.underway = append(p.underway, run.Seq)
			}
		}
	})
}

// turn waits until further runs may be started, and returns how many. It asks for the slots at each look, since a pool may be resized.
func (p *pace) turn(ctx context.Context, slotsNow func() (int, error)) (int, error) {
	return p.rest.until(ctx, func() (int, error) {
		slots, err := slotsNow()
		if err != nil {
			return 0, err
		}
		return p.look(ctx, slots)
	})
}

// A rest leaves the store to others between turns, for some times as long as the last turn took.
type rest struct {
	factor float64
	turned time.Time // when the last turn began
}

// until rests, and then looks for room until there is some.
func (r *rest) until(ctx context.Context, look func() (room int, _ error)) (int, error) {
	var pause time.Duration
	if !r.turned.IsZero() {
		pause = time.Duration(r.factor * float64(min(time.Since(r.turned), latestLook)))
	}
	for began := time.Now(); duty.Sleep(ctx, pause, nil); pause = min(soonestLook+time.Since(began)/8, latestLook) {
		if room, err := look(); room > 0 || err != nil {
			r.turned = time.Now()
			return room, err
		}
	}
	return 0, ctx.Err()
}

func (p *pace) look(ctx context.Context, slots int) (room int, _ error) {
	states, err := p.store.Read(ctx).LiveStates(p.underway)
	if err != nil {
		return 0, err
	}
	before, queued := len(p.underway), 0
	queues := map[store.Queue]int{}
	p.underway = p.underway[:0]
	for _, state := range states {
		if state.Status != store.Waiting {
			p.underway = append(p.underway, state.Seq)
		}
		if state.Status == store.Queued {
			queue := store.Queue{Pool: state.Pool, HeldBy: state.HeldBy}
			if queued, queues[queue] = queued+1, queues[queue]+1; queues[queue] > queues[p.queue] {
				p.queue = queue
			}
		}
	}
	p.through += before - len(p.underway)
	if passed := time.Since(p.since); passed >= moment {
		p.since, p.through, p.rate = time.Now(), 0, int(time.Duration(p.through)*moment/passed)
	}
	return min(max(slots, p.rate, 1)-queued, p.most(slots)-len(p.underway), mostAtOnce), nil
}

// most is how many runs may be under way.
func (p *pace) most(slots int) int { return min(max(mostUnderway, 2*slots), max(p.backlog/2, 1)) }
