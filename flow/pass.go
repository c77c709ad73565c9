package flow

import "context"

// A pass computes a route in a scope: the plan's main route, or the branches that
// an any or all has chosen. Its own goroutine runs cheap nodes, and any node that
// nothing could overlap. Only the others get a goroutine.
type pass struct {
	scope  *scope
	route  *route
	caller *cell
	roles  []role // for each stop, or nil if all are needed
}

// A role says why a branch's pass visits a stop.
type role uint8

const (
	unwanted role = iota
	needed
	chosen // its guard has passed already
)

func (p pass) role(stop int) role {
	if p.roles == nil {
		return needed
	}
	return p.roles[stop]
}

func (p pass) run(ctx context.Context) *Error {
	for stop := range p.route.overlapFrom {
		if p.role(stop) == unwanted {
			continue
		}
		if outcome := p.visit(ctx, stop); outcome != nil {
			return outcome
		}
	}
	if p.route.overlapFrom < len(p.route.stops) {
		return (&overlap{pass: p}).run(ctx)
	}
	return nil
}

// visit returns once the stop's node has ended, whichever pass computes it.
func (p pass) visit(ctx context.Context, stop int) *Error {
	s, slot := p.scope, p.route.stops[stop].slot
	c := &s.cells[slot]
	if !s.plan.branches {
		p.take(slot)
		c.state, c.failure = c.compute(ctx, false)
		return c.failure
	}
	if claimed, outcome := p.claim(ctx, slot); !claimed {
		return outcome
	}
	final, outcome := c.compute(ctx, p.role(stop) == chosen)
	s.mu.Lock()
	defer s.mu.Unlock()
	c.state, c.failure = final, outcome
	if c.done != nil {
		close(c.done)
		c.done = nil
	}
	return outcome
}

func (p pass) take(slot int) {
	s := p.scope
	c, planned := &s.cells[slot], &s.plan.slots[slot]
	c.node, c.scope, c.slot, c.caller, c.state = planned.node, s, int32(slot), p.caller, running
	if planned.main {
		c.caller = s.fork // what it sees does not depend on which pass came first
	}
}

// claim takes a cell that other passes may want too, or else waits for its outcome.
// A cell is claimed only when it can start, so no two passes wait for each other.
func (p pass) claim(ctx context.Context, slot int) (claimed bool, outcome *Error) {
	s := p.scope
	c := &s.cells[slot]
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.state == running && ctx.Err() == nil {
		if c.done == nil {
			c.done = make(chan struct{})
		}
		done := c.done
		s.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	// A branch that has given up leaves its cells to those that still need them.
	abandoned := c.state == canceled && c.failure.class != aborted
	switch {
	case ctx.Err() != nil:
		return false, interruption()
	case c.state != idle && !abandoned:
		return false, c.failure
	}
	p.take(slot)
	return true, nil
}

// An overlap is the part of a pass in which nodes may run side by side.
type overlap struct {
	pass
	unmet   []int32 // for each stop, how many of those it needs have yet to end
	ready   []int
	running int
	ended   chan ending
	outcome *Error
}

type ending struct {
	stop    int
	outcome *Error
}

func (o *overlap) run(ctx context.Context) *Error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.countNeeds()
	for {
		for len(o.ready) > 0 && !o.outcome.stopsWork() {
			stop := o.ready[0]
			o.ready = o.ready[1:]
			if !o.spawn(ctx, cancel, stop) {
				o.settle(ending{stop, o.visit(ctx, stop)})
			}
		}
		if o.running == 0 {
			return o.outcome
		}
		if o.outcome.stopsWork() {
			cancel()
		}
		o.running--
		o.settle(<-o.ended)
	}
}

func (o *overlap) countNeeds() {
	stops, first := o.route.stops, o.route.overlapFrom
	o.unmet = make([]int32, len(stops))
	o.ready = make([]int, 0, len(stops)-first)
	for stop := first; stop < len(stops); stop++ {
		for _, need := range stops[stop].needs {
			if need >= first {
				o.unmet[stop]++
			}
		}
		if o.unmet[stop] == 0 && o.role(stop) != unwanted {
			o.ready = append(o.ready, stop)
		}
	}
}

// spawn visits a stop in a new goroutine, if that is worthwhile and allowed.
func (o *overlap) spawn(ctx context.Context, cancel context.CancelFunc, stop int) bool {
	s := o.scope
	alone := o.running == 0 && len(o.ready) == 0
	inFork := s.fork != nil
	if alone || s.plan.slots[o.route.stops[stop].slot].node.cheap || inFork && !s.run.hireHelper() {
		return false
	}
	if o.ended == nil {
		o.ended = make(chan ending, len(o.route.stops))
	}
	o.running++
	go func() {
		outcome := o.visit(ctx, stop)
		if inFork {
			s.run.dismissHelper()
		}
		if outcome.stopsWork() {
			cancel() // the pass itself may be busy with a node
		}
		o.ended <- ending{stop, outcome}
	}()
	return true
}

func (o *overlap) settle(e ending) {
	if e.outcome != nil {
		o.outcome = graver(o.outcome, e.outcome)
		return
	}
	for _, next := range o.route.stops[e.stop].next {
		if o.unmet[next]--; o.unmet[next] == 0 && o.role(next) != unwanted {
			o.ready = append(o.ready, next)
		}
	}
}
