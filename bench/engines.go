package main

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"quamina.net/go/quamina"

	"github.com/pollen-flow/pollen/pql"
)

// A matcher takes rules as text and events as bytes.
type matcher interface {
	add(key int, rule spelling) error
	count(event []byte) (int, error)
}

type pollenMatcher struct {
	index *pql.Index[int]
	keys  []int
}

func newPollenMatcher() (matcher, error) { return &pollenMatcher{index: pql.NewIndex[int]()}, nil }

func (m *pollenMatcher) add(key int, rule spelling) error {
	parsed, err := pql.Parse(rule.pql)
	if err == nil {
		m.index.Add(key, parsed)
	}
	return err
}

func (m *pollenMatcher) count(event []byte) (_ int, err error) {
	m.keys, err = m.index.Match(m.keys[:0], event, time.Now())
	return len(m.keys), err
}

// matchAll takes events in batches, as the service does.
func (m *pollenMatcher) matchAll(events [][]byte) {
	for some := range slices.Chunk(events, pql.BatchSize) {
		batch, now := m.index.Batch(some), time.Now()
		for _, event := range some {
			m.keys, _ = batch.MatchUnder(nil, m.keys[:0], event, now) // count has checked each
		}
		batch.Release()
	}
}

type quaminaMatcher struct{ *quamina.Quamina }

func newQuaminaMatcher() (matcher, error) {
	q, err := quamina.New()
	return quaminaMatcher{q}, err
}

func (m quaminaMatcher) add(key int, rule spelling) error { return m.AddPattern(key, rule.quamina) }

func (m quaminaMatcher) count(event []byte) (int, error) {
	keys, err := m.MatchesForEvent(event)
	return len(keys), err
}

// An exprMatcher is what one writes without an index: decode the event, and try each rule.
type exprMatcher struct {
	programs []*vm.Program
	machine  vm.VM
}

type exprScope struct {
	Event map[string]any `expr:"e"`
}

func newExprMatcher() (matcher, error) { return &exprMatcher{}, nil }

func (m *exprMatcher) add(_ int, rule spelling) error {
	program, err := expr.Compile(rule.expr, expr.Env(&exprScope{}), expr.AsBool())
	m.programs = append(m.programs, program)
	return err
}

func (m *exprMatcher) count(event []byte) (int, error) {
	scope := &exprScope{}
	if err := json.Unmarshal(event, &scope.Event); err != nil {
		return 0, err
	}
	matches := 0
	for _, program := range m.programs {
		held, err := m.machine.Run(program, scope)
		if err != nil {
			return 0, err
		}
		if held == true {
			matches++
		}
	}
	return matches, nil
}
