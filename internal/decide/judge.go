package decide

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A judge takes a match past duplicates, its gate and the limits on chains, to its action.
// It is the only code that does. What it must remember, it keeps in its books.
type judge struct {
	*Decider
	books books
}

// books are a judge's memory: a transaction in the service, and maps in a [Sandbox].
type books interface {
	// slotOf returns the state of the match's key at its rule's gate.
	slotOf(*match) (*slot, error)
	// latestDue is zero, unless the rule has been edited since so that its gate must end sooner.
	latestDue(*catalog.Rule) time.Time
	// hold puts a match in a slot, and vacate forgets the one that the slot holds for a part.
	hold(s *slot, m *match, alone bool) error
	vacate(s *slot, part string)
	// take removes the matches that a slot holds from up to a time, and returns them in order, as matches of rule.
	take(rule *catalog.Rule, s *slot, upTo time.Time) ([]*match, error)
	// oldest is the time of the earliest match that a slot holds, or zero.
	oldest(*slot) (time.Time, error)
	// open must be called before the data of an event that was taken is read.
	open(*event) error
	outages() ([]gate.Outage, error)
	// countInChain counts one more action that goes back to the event root, and returns the total.
	countInChain(root string) (int64, error)
	// newWorkflows are those that earlier matches have put, and that the catalog does not have yet.
	newWorkflows() map[store.Name]*catalog.Workflow
	// enter carries out and records a decision, which also holds for the matches that came with m.
	enter(m *match, made decision) error
}

// A decision is what a judge has made of a match.
type decision struct {
	outcome, reason string
	action          *action   // if it is triggered or has failed
	due             time.Time // of the slot, if the gate held it back
}

// decide is for a match whose message id is new to its rule, or else is a duplicate.
func (j judge) decide(m *match, isNew bool) error {
	switch {
	case !isNew:
		return j.books.enter(m, decision{outcome: Duplicate})
	case m.action == nil:
		return j.offer(m)
	}
	return j.act(m)
}

// act is for a match that has passed its gate.
func (j judge) act(m *match) error {
	d, err := j.settle(m)
	if err != nil {
		return err
	}
	return j.books.enter(m, d)
}

// settle works out what comes of acting on a match.
func (j judge) settle(m *match) (decision, error) {
	if reason, err := j.loops(m.chain()); reason != "" || err != nil {
		return decision{outcome: Loop, reason: reason}, err
	}
	action, newer := m.action, j.books.newWorkflows()
	if action == nil || action.failure == nil && action.put == nil && len(newer) > 0 {
		if action = j.plan(m, newer); action.metLimit() && m.rule.Gate.Gate != nil && !m.dry {
			j.meter.owe(m.rule)
		}
	}
	switch {
	case action.failure != nil:
		return decision{outcome: Failed, reason: fmt.Sprintf("%.1000s", action.failure.message), action: action}, nil
	case action.denied != "":
		return decision{outcome: Denied, reason: action.denied}, nil
	}
	return decision{outcome: Triggered, action: action}, nil
}

// loops says why a chain of runs must stop here, or is "".
func (j judge) loops(chain runs.Chain) (string, error) {
	if chain.Depth == 0 {
		return "", nil
	}
	if chain.Depth >= j.limits.ChainDepth {
		return fmt.Sprintf("the chain of runs has reached the depth limit of %d", j.limits.ChainDepth), nil
	}
	// The chain's first run is not among those counted.
	if actions, err := j.books.countInChain(chain.Root); err != nil || actions < int64(j.limits.ChainRuns) {
		return "", err
	}
	return fmt.Sprintf("one event has led to the limit of %d runs", j.limits.ChainRuns), nil
}
