package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

var (
	ruleCounts     = []int{100, 10_000, 100_000}
	quaminaTargets = map[int]string{100: "≥ 1.1×", 100_000: "≥ 3×"}
)

// A trial is what one engine did with one set of rules.
type trial struct {
	load, addOne, perEvent time.Duration
	heap                   int64
	counts                 []int  // the matches of each event that it was given
	pass                   func() // matches every event again; nil if that would take too long
}

func benchMatching() error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	speed := newTable(fmt.Sprintf("Events a second on one core, over %d distinct events of about %d bytes", eventCount, averageSize()),
		"rules", "number", "matches an event", "Pollen", "cost ÷ cost at 100", "Quamina", "Pollen ÷ Quamina", "expr, each rule in turn")
	loading := newTable(fmt.Sprintf("Loading %d rules from text", ruleCounts[len(ruleCounts)-1]),
		"rules", "Pollen", "Quamina", "Pollen's heap", "Quamina's heap", "Pollen, one more")
	for _, w := range workloads {
		var trials []*trial // three for each count
		for _, count := range ruleCounts {
			pollen, quamina, expr, err := compareMatchers(w, count)
			if err != nil {
				return fmt.Errorf("%s, %d rules: %w", w.name, count, err)
			}
			trials = append(trials, pollen, quamina, expr)
		}
		retime(trials)
		var pollen, quamina, expr *trial
		for i, count := range ruleCounts {
			pollen, quamina, expr = trials[3*i], trials[3*i+1], trials[3*i+2]
			lead := "-"
			if quamina != nil {
				lead = ratio(quamina.perEvent, pollen.perEvent)
				summary.add(fmt.Sprintf("matching %d rules, %s", count, w.name), "Quamina", lead, quaminaTargets[count])
			}
			speed.add(w.name, count, pollen.matchRate(), pollen.rate(), ratio(pollen.perEvent, trials[0].perEvent), quamina.rate(), lead, expr.rate())
		}
		loading.add(w.name, pollen.loadTime(), quamina.loadTime(), pollen.heapSize(), quamina.heapSize(), pollen.addOne.Round(100*time.Nanosecond))
	}
	speed.print()
	fmt.Printf("\nMatch counts agree event by event. A figure with * is from the events that fitted in %v.\n", patience())
	fmt.Println("Quamina stops reading after the last field that its rules mention. Pollen validates the whole event.")
	loading.print()
	return nil
}

func averageSize() int {
	total := 0
	for _, event := range orderEvents(ruleCounts[0], "customer") {
		total += len(event)
	}
	return total / eventCount
}

func compareMatchers(w workload, count int) (pollen, quamina, expr *trial, err error) {
	events := orderEvents(count, w.customerField)
	if pollen, err = runTrial(newPollenMatcher, w, count, events); err != nil {
		return nil, nil, nil, fmt.Errorf("pollen: %w", err)
	}
	peer := func(name string, create func() (matcher, error)) *trial {
		t, failure := runTrial(create, w, count, events)
		if failure == nil {
			failure = t.agreesWith(pollen)
		}
		if failure != nil {
			err = fmt.Errorf("%s: %w", name, failure)
		}
		return t
	}
	if w.rule(0).quamina != "" {
		quamina = peer("quamina", newQuaminaMatcher)
	}
	expr = peer("expr", newExprMatcher)
	return pollen, quamina, expr, err
}

// patience is how long an engine gets for one pass over the events.
func patience() time.Duration { return *minTime }

func runTrial(create func() (matcher, error), w workload, count int, events [][]byte) (*trial, error) {
	m, err := create()
	if err != nil {
		return nil, err
	}
	var t trial
	heapBefore := liveHeap()
	const last = 20
	load, errFirst := addRules(m, w, 0, count-last)
	rest, errLast := addRules(m, w, count-last, count)
	if err := errors.Join(errFirst, errLast); err != nil {
		return nil, err
	}
	t.load, t.addOne = load+rest, rest/last
	t.heap = liveHeap() - heapBefore

	start := cpuUsed()
	for _, event := range events {
		matches, err := m.count(event)
		if err != nil {
			return nil, err
		}
		if t.counts = append(t.counts, matches); len(t.counts)%16 == 0 && cpuUsed()-start > patience() {
			break
		}
	}
	t.perEvent = (cpuUsed() - start) / time.Duration(len(t.counts))
	if pollen, ok := m.(*pollenMatcher); ok && len(t.counts) == len(events) {
		t.pass = func() { pollen.matchAll(events) }
	} else if len(t.counts) == len(events) {
		t.pass = func() {
			for _, event := range events {
				_, _ = m.count(event) // the pass above has checked each
			}
		}
	}
	return &t, nil
}

// retime has the trials that are quick enough take turns.
func retime(trials []*trial) {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t == nil || t.pass == nil })
	var passes []func()
	for _, t := range trials {
		passes = append(passes, t.pass)
	}
	for i, cost := range costsOf(passes...) {
		trials[i].perEvent = cost / eventCount
	}
}

// addRules returns the CPU time of adding the rules from first up to end.
func addRules(m matcher, w workload, first, end int) (spent time.Duration, err error) {
	rules := make([]spelling, 0, end-first)
	for i := first; i < end; i++ {
		rules = append(rules, w.rule(i))
	}
	spent = cpuTime(func() {
		for i := 0; i < len(rules) && err == nil; i++ {
			err = m.add(first+i, rules[i])
		}
	})
	return spent, err
}

func (t *trial) agreesWith(pollen *trial) error {
	for i := range min(len(t.counts), len(pollen.counts)) {
		if t.counts[i] != pollen.counts[i] {
			return fmt.Errorf("event %d has %d matches, and %d in Pollen", i, t.counts[i], pollen.counts[i])
		}
	}
	return nil
}

func (t *trial) matchRate() string {
	total := 0
	for _, count := range t.counts {
		total += count
	}
	return fmt.Sprintf("%.2f", float64(total)/float64(len(t.counts)))
}

func (t *trial) rate() string {
	switch {
	case t == nil:
		return "-"
	case len(t.counts) < eventCount:
		return fmt.Sprintf("%d*", int(time.Second/t.perEvent))
	}
	return fmt.Sprint(int(time.Second / t.perEvent))
}

func (t *trial) loadTime() string {
	if t == nil {
		return "-"
	}
	return t.load.Round(time.Millisecond).String()
}

func (t *trial) heapSize() string {
	if t == nil {
		return "-"
	}
	return fmt.Sprintf("%d MB", t.heap/1e6)
}
