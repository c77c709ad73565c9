package flow

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

var raceKind = define(kind{
	name: "race", key: "race", doc: "Starts these nodes together, gives {node, result} of the first to succeed, and cancels the rest.",
	branches: true, races: true,
}, compileRace)

func compileRace(l *loader, d draft, callees *nodeNames) {
	if n := d.section; n.IsNull() || n.Kind == document.List && len(n.Items) == 0 {
		l.Addf(n.Position, "race needs a list of nodes")
	}
	d.calls = l.findNodes(*callees, "race")
	d.perform, d.repeatable = performRace, true
}

// An entrant is one of a race's nodes, and how it has fared.
type entrant struct {
	node    *node
	pass    pass
	outcome *Error
	at      time.Time // when it succeeded
}

func performRace(ctx context.Context, c *cell) (value.Value, *Error) {
	callees, failure := branchWork{}.choose(ctx, c)
	if failure != nil {
		return nil, failure
	}
	if c.traceChoice(callees); len(callees) == 0 {
		c.attempts++
		return nil, permanentf(CodeNoMatch, "no guard holds, of %s", listOf(names(c.node.calls)))
	}
	return c.retrying(ctx, func() (value.Value, *Error) {
		c.passTo(nil).forgetFailures()
		race := func() (value.Value, *Error) { return c.runRace(ctx, callees) }
		name, failure := c.stable(ctx, winnerKey, false, race)
		if failure == nil && !slices.Contains(names(c.node.calls), name.(string)) { // the winner is one of an earlier version
			name, failure = c.stable(ctx, rematchKey, false, race)
		}
		if failure == nil && c.node.acts {
			failure = c.scope.run.journal.flush()
		}
		if failure != nil {
			return nil, failure
		}
		// A replay has only recalled the name.
		winner := &entrant{node: c.scope.run.flow.byName[name.(string)]}
		if winner.pass = c.passTo([]*node{winner.node}); winner.run(ctx) != nil {
			return nil, winner.outcome
		}
		c.passTo(callees).cancelUnfinished()
		result := value.ObjectOf("node", name, "result", c.scope.cellOf(winner.node).result)
		return result, c.checkResult(result)
	})
}

func (e *entrant) run(ctx context.Context) *Error {
	if e.outcome = e.pass.run(ctx); e.outcome == nil {
		if ended := e.pass.scope.cellOf(e.node); ended.state == skipped {
			e.outcome = permanentf(CodeGuard, "%q was skipped because %s", e.node.name, ended.whySkipped())
		}
	}
	return e.outcome
}

// runRace returns the winner's name. A resumed run may find that several entrants which only wait are ready.
// Those go first, and their true times decide, so that the winner does not depend on when the run was woken.
func (c *cell) runRace(ctx context.Context, callees []*node) (value.Value, *Error) {
	var all, active []*entrant
	var winner *entrant
	for _, callee := range callees {
		e := &entrant{node: callee, pass: c.passTo([]*node{callee})}
		all = append(all, e)
		if failure := c.recallLoss(ctx, e); failure != nil {
			return nil, failure
		} else if e.outcome != nil {
			continue
		}
		if c.scope.run.virtual == nil && (!c.canPark() || !e.pass.onlyWaits()) {
			active = append(active, e)
		} else if e.run(ctx) == nil {
			if e.at, e.outcome = e.pass.readyAt(ctx); e.outcome == nil && (winner == nil || e.at.Before(winner.at)) {
				winner = e
			}
		}
	}
	if winner == nil {
		winner = firstToSucceed(ctx, active)
	} else if failure := c.awaitBacklog(ctx, winner, all); failure != nil {
		return nil, failure
	}
	for _, e := range all {
		if e.outcome != nil && e.outcome.class == aborted {
			return nil, e.outcome
		}
	}
	if winner == nil {
		return nil, c.undecided(all)
	}
	return winner.node.name, c.abandon(c.node.exclusive)
}

// firstToSucceed returns once all have stopped. It is nil if none has succeeded.
func firstToSucceed(ctx context.Context, entrants []*entrant) (winner *entrant) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first sync.Once
	var running sync.WaitGroup
	for _, e := range entrants {
		running.Go(func() {
			if outcome := e.run(ctx); outcome == nil {
				first.Do(func() { winner = e })
				cancel()
			} else if outcome.class == aborted {
				cancel()
			}
		})
	}
	running.Wait()
	return winner
}

// onlyWaits reports whether the pass is over at once in a durable run, since all that it does is to park or to find that it need not.
func (p pass) onlyWaits() bool {
	for i, stop := range p.route.stops {
		if p.role(i) != unwanted && p.scope.plan.slots[stop.slot].node.works {
			return false
		}
	}
	return true
}

// noteReady keeps the time at which a node's result came about, if a race will ask.
func (c *cell) noteReady(at time.Time) {
	if c.node.raced && !at.IsZero() && c.scope.run.journal != nil {
		c.note(readyKey, at.UnixMicro())
	}
}

// readyAt is when the last of the nodes of a pass that has succeeded got its result.
func (p pass) readyAt(ctx context.Context) (latest time.Time, _ *Error) {
	for i, stop := range p.route.stops {
		c := &p.scope.cells[stop.slot]
		if p.role(i) == unwanted || !c.node.acts || c.state != succeeded {
			continue
		}
		micros, known, failure := p.scope.run.journal.recall(ctx, c.step()+readyKey, nil)
		if failure != nil {
			return latest, failure
		}
		at := p.scope.run.now()
		if known {
			at = time.UnixMicro(micros.(int64))
		}
		if at.After(latest) {
			latest = at
		}
	}
	return latest, nil
}

// backlogPoll is how often a race looks whether a topic has caught up.
const backlogPoll = 200 * time.Millisecond

// awaitBacklog keeps a sleep from beating an event that came in time and is still undecided.
// The waits have looked already, so the race is run once more after the news that there is none.
func (c *cell) awaitBacklog(ctx context.Context, winner *entrant, all []*entrant) *Error {
	host, run := c.host(), c.scope.run
	rivals := slices.DeleteFunc(slices.Clone(run.flow.waits), func(w Wait) bool { return !run.flow.byName[w.Node].raced })
	if host == nil || len(rivals) == 0 || !winner.pass.sleeps() || !slices.ContainsFunc(all, func(e *entrant) bool { return !e.outcome.stopsWork() && e != winner }) {
		return nil
	}
	if _, decided, failure := c.recall(ctx, decidedKey); decided || failure != nil {
		return failure
	}
	if slices.ContainsFunc(rivals, func(w Wait) bool { return !host.Decided(w.Topic, winner.at) }) {
		return c.parkUntil(time.Now().Add(backlogPoll), PauseBacklog)
	}
	c.note(decidedKey, true)
	return cmp.Or(run.journal.flush(), c.parkUntil(time.Now(), PauseBacklog))
}

func (p pass) sleeps() bool {
	for i, stop := range p.route.stops {
		if p.role(i) != unwanted && p.scope.plan.slots[stop.slot].node.pauses {
			return true
		}
	}
	return false
}

// undecided is the outcome of a race in which nobody has succeeded yet.
func (c *cell) undecided(all []*entrant) *Error {
	var first, again, waiting *Error
	var out []*entrant
	for _, e := range all {
		switch failure := e.outcome; {
		case failure.class == interrupted:
			return failure
		case failure.class == parked:
			waiting = failure
		case failure.Recoverable && c.willRetry():
			again = cmp.Or(again, failure)
		default:
			first, out = cmp.Or(first, failure), append(out, e)
		}
	}
	if again == nil && waiting == nil {
		return first
	}
	// The race goes on in a later attempt, which must not start those again.
	for _, e := range out {
		c.note(c.lossKey(e), []value.Value{string(e.outcome.Code), e.outcome.Node, e.outcome.Message, int64(e.outcome.Status)})
	}
	return cmp.Or(c.scope.run.journal.flush(), again, waiting)
}

func (c *cell) lossKey(e *entrant) string {
	return lostKey + c.try() + ":" + url.PathEscape(e.node.name)
}

func (c *cell) recallLoss(ctx context.Context, e *entrant) *Error {
	if !c.mayPark() {
		return nil
	}
	loss, lost, failure := c.recall(ctx, c.lossKey(e))
	if fields, _ := loss.([]value.Value); lost {
		e.outcome = &Error{Code: Code(fields[0].(string)), Node: fields[1].(string), Message: fields[2].(string), Status: int(fields[3].(int64))}
	}
	return failure
}

// cancelUnfinished shows the nodes as canceled that only the race wanted, and that have not ended.
func (p pass) cancelUnfinished() {
	s := p.scope
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range p.caller.node.exclusive {
		slot, planned := s.plan.byName[n.name]
		if !planned || s.plan.slots[slot].main {
			continue
		}
		stop, inRoute := p.route.at[n]
		if c := &s.cells[slot]; c.state == waiting || c.state == idle && inRoute && p.role(stop) != unwanted {
			c.state, c.failure = canceled, interruption()
		}
	}
}
