package decide

import (
	"slices"

	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// The events that a gate has gathered act as one match: the last of them, which has the others with it.

// all yields the matches that came with m, and then m.
func (m *match) all(yield func(*match) bool) {
	for _, earlier := range m.with {
		if !yield(earlier) {
			return
		}
	}
	yield(m)
}

// chain is the deepest among the events, so that no loop of runs can hide in a batch.
func (m *match) chain() runs.Chain {
	chain := m.event.Chain
	for _, earlier := range m.with {
		if other := earlier.event.Chain; other.Depth > chain.Depth {
			chain.Root, chain.Depth = other.Root, other.Depth
		}
	}
	return chain
}

// roomInRun is how many bytes the events of one run may have. It leaves a flow room to build a request or a result from all of them.
func (d *Decider) roomInRun() int { return min(d.limits.BatchBytes, d.limits.ResultBytes) / 4 }

// openAll reads the data of m's events, latest first, for as long as they fit in a run. The rest are left out.
func (j judge) openAll(m *match) error {
	bytes := store.WholeSize(m.event.JSON)
	for _, earlier := range slices.Backward(m.with) {
		// A join has few parts, and needs them all.
		if bytes += store.WholeSize(earlier.event.JSON); earlier.event.JSON == nil || bytes > j.roomInRun() && earlier.part == "" {
			earlier.leftOut = true
		} else if err := j.books.open(earlier.event); err != nil {
			return err
		}
	}
	return j.books.open(m.event)
}

// events is what a run gets of the gathered events: a list, or for a join a map by part.
func (m *match) events() value.Value {
	list, byPart := make([]value.Value, 0, len(m.with)+1), value.NewObject(0)
	for _, part := range m.rule.Gate.Parts() {
		byPart.Set(part.Key.Value, nil)
	}
	for member := range m.all {
		if _, isPart := byPart.Get(member.part); isPart {
			byPart.Set(member.part, member.event.Parsed())
		} else if !member.leftOut {
			list = append(list, member.event.Parsed())
		}
	}
	if m.rule.Gate.Parts() != nil {
		return byPart
	}
	return list
}
