package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A call is one effect that a story has on the outside world. Behind a gate, n says which of the story's events it is about.
type call struct {
	step     string
	story, n int
}

func (c call) String() string {
	return fmt.Sprintf("%s of the story %d (event %d)", c.step, c.story, c.n)
}

type entry struct {
	after    call   // must have been answered first, unless it is zero
	key      string // the Idempotency-Key under which it first came
	answered bool
}

// A ledger is the mock's own account of the calls that must come, and of those that have.
type ledger struct {
	mu       sync.Mutex
	entries  map[call]*entry
	answered int
	repeats  int
	faults   []error
}

func (l *ledger) expect(c, after call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[c] = &entry{after: after}
}

// arrive notes a call, and reports whether this is its first time.
func (l *ledger) arrive(c call, key string) (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e := l.entries[c]; {
	case e == nil:
		l.faults = append(l.faults, fmt.Errorf("%s should not have been called", c))
	case key == "" || e.key != "" && e.key != key:
		l.faults = append(l.faults, fmt.Errorf("%s was done under the keys %q and %q", c, e.key, key))
	case e.key != "":
		l.repeats++
	default:
		if e.key = key; e.after != (call{}) && !l.entries[e.after].answered {
			l.faults = append(l.faults, fmt.Errorf("%s came before %s was answered", c, e.after))
		}
		return true
	}
	return false
}

func (l *ledger) answer(c call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[c]; e != nil && !e.answered {
		e.answered = true
		l.answered++
	}
}

func (l *ledger) owed() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries) - l.answered
}

// wrongs are the first few calls that should not have come as they did.
func (l *ledger) wrongs() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.faults) == 0 {
		return nil
	}
	return fmt.Errorf("%d calls were wrong:\n%w", len(l.faults), errors.Join(l.faults[:min(len(l.faults), 10)]...))
}

// missing says how many calls of each step are owed, and the earliest story of those.
func (l *ledger) missing() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	stories := map[string][]int{}
	for c, e := range l.entries {
		if !e.answered {
			stories[c.step] = append(stories[c.step], c.story)
		}
	}
	var parts []string
	for _, step := range slices.Sorted(maps.Keys(stories)) {
		parts = append(parts, fmt.Sprintf("%s: %d from the story %d;", step, len(stories[step]), slices.Min(stories[step])))
	}
	return fmt.Sprint(parts)
}

func (l *ledger) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("The mock got %d calls, and %d repeats under the same key.", l.answered, l.repeats)
}
