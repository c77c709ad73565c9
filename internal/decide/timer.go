package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// slotsAtOnce bounds a transaction that releases or drops held events, and rulesAtOnce how many rules it locks.
const slotsAtOnce, rulesAtOnce = 200, 100

// A clock gives the time up to which a rule's events are decided.
type clock func(*catalog.Rule) (time.Time, error)

// keepTime is the one timer of all gates and queues. A rule's time stands at the point up to which all of its
// topics have been decided, or a backlog would lose the events that should change the outcome.
func (d *Decider) keepTime(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		horizons := map[string]time.Time{}
		_, more, err = d.tendAll(ctx, time.Now(), func(rule *catalog.Rule) (horizon time.Time, err error) {
			for _, topic := range rule.Topics() {
				if horizons[topic].IsZero() && err == nil {
					horizons[topic], err = d.bus.Horizon(ctx, topic)
				}
				horizon = runs.Earlier(horizon, horizons[topic])
			}
			return horizon, err
		})
	}
	return err
}

// RunOut moves every rule's time on, as at the end of a replay, and reports whether any had work to do.
// A gate of silence goes on only to silenceUntil. Zero stands for the end of time.
func (d *Decider) RunOut(ctx context.Context, until, silenceUntil time.Time) (worked bool, err error) {
	for more := true; more && err == nil; {
		var found bool
		found, more, err = d.tendAll(ctx, dusk, func(rule *catalog.Rule) (time.Time, error) {
			if rule.Gate.Traits().Silence {
				return runs.Earlier(silenceUntil, dusk), nil
			}
			return runs.Earlier(until, dusk), nil
		})
		worked = worked || found
	}
	return worked, err
}

// A chore is a rule that may have work up to a time. rule is nil if it is gone or disabled.
type chore struct {
	id      store.RuleID
	rule    *catalog.Rule
	horizon time.Time
}

// tendAll gives each rule that is due one turn. It reports whether any was due, and whether any has more to do at once.
func (d *Decider) tendAll(ctx context.Context, by time.Time, clock clock) (found, more bool, err error) {
	chores, stuck := d.choresDue(ctx, by, clock)
	for found = len(chores) > 0; len(chores) > 0 && err == nil; {
		var done int
		err = d.transact(ctx, func(t *transaction) (err error) {
			some := chores[:min(len(chores), rulesAtOnce)]
			err = t.lockChores(some)
			for done = 0; done < len(some) && err == nil && (done == 0 || t.hasTime()); done++ {
				var again bool
				again, err = t.tend(some[done])
				more = more || again
			}
			return err
		})
		chores = chores[done:]
	}
	return found, more, errors.Join(stuck, err)
}

// choresDue leaves out the rules about which it fails to learn, so that those hold up no other.
func (d *Decider) choresDue(ctx context.Context, by time.Time, clock clock) (chores []chore, failure error) {
	due, err := d.store.Read(ctx).HoldingsDue(by)
	if len(due) == 0 {
		return nil, err
	}
	// A rule that this instance does not know must really be gone before its events are dropped.
	if err := d.catalog.Refresh(ctx); err != nil {
		return nil, err
	}
	for _, h := range due {
		c := chore{id: h.RuleID, rule: d.catalog.RuleOf(h.RuleID)}
		isDue, err := true, error(nil)
		if c.rule == nil || !c.rule.Enabled {
			c.rule = nil
		} else if h.DroppedTo == 0 {
			c.horizon, isDue, err = d.isDue(ctx, c.rule, h, clock)
		}
		if failure = cmp.Or(failure, err); isDue && err == nil {
			chores = append(chores, c)
		}
	}
	return chores, failure
}

func (d *Decider) isDue(ctx context.Context, rule *catalog.Rule, h *store.Holding, clock clock) (horizon time.Time, due bool, err error) {
	ordered := rule.Gate.Traits().Ordered
	if rule.Paused || ordered && rule.IsAside() { // which is missing events that could change the outcome
		return horizon, false, nil
	}
	if h.Queued > 0 && rule.Run != nil && !d.replay {
		if full, err := d.runner.Full(ctx, rule.Run.Owner); full || err != nil {
			return horizon, false, err
		}
	}
	horizon, err = clock(rule)
	return horizon, !h.Due.After(horizon) || h.Queued > 0 && !ordered, err
}

func (t *transaction) lockChores(chores []chore) error {
	ids := make([]store.RuleID, len(chores))
	for i, c := range chores {
		ids[i] = c.id
	}
	puts := slices.ContainsFunc(chores, func(c chore) bool { return c.rule != nil && c.rule.PutWorkflow != nil })
	return errors.Join(t.lockCatalogIf(puts), t.lockRules(ids...))
}

func (t *transaction) hasTime() bool { return !t.isFull() && time.Since(t.began) < pieceTime }

// tend does a bounded part of a rule's work, and reports whether there may be more.
func (t *transaction) tend(c chore) (more bool, err error) {
	h := t.holdings[c.id]
	switch {
	case h.DroppedTo > 0:
		return true, t.recordDropped(h)
	case c.rule == nil && !h.Due.IsZero(): // a piece that was under way has left events behind
		return true, t.tx.DropGates(c.id)
	case c.horizon.IsZero():
		return false, nil
	}
	h.recount = true
	until := c.horizon
	if h.Queued > 0 {
		first, err := t.tx.FirstHeld(h.Holding, nil, 1)
		if len(first) == 0 {
			return false, err
		}
		until = runs.Earlier(until, first[0].Time)
	}
	if more, err = t.advanceDue(c.rule, dawn, until); more || err != nil || h.Queued == 0 {
		return more, err
	}
	return t.pump(c.rule, h, c.horizon)
}

// advanceDue advances some of the live slots of a locked rule that are due within a period, and reports whether there may be more.
func (t *transaction) advanceDue(rule *catalog.Rule, from, until time.Time) (more bool, err error) {
	rows, err := t.tx.GatesDue(rule.ID(), "", from, until, slotsAtOnce)
	for i := 0; i < len(rows) && err == nil; i++ {
		if i > 0 && !t.hasTime() {
			return true, nil
		}
		err = t.judge().advance(rule, t.adopt(rows[i]), until)
	}
	return len(rows) == slotsAtOnce, err
}
