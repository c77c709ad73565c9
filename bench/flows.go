package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"golang.org/x/sync/errgroup"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

const fourNodes = `
params: {ai: int, bi: int}
nodes:
  a: {body: ai}
  b: {body: bi}
  c: {body: a + b, depends: [a, b]}
  d: {body: c ** 2, depends: [c]}
`

// preparedRun loads a flow and checks its result once. It returns a function that runs it again.
func preparedRun(source string, params *value.Object, want value.Value) (func(), error) {
	f, err := flow.Load("bench.yaml", []byte(source), flow.Config{})
	if err != nil {
		return nil, err
	}
	got, err := f.Run(context.Background(), params, flow.Options{})
	if err != nil {
		return nil, err
	}
	if !value.Equal(got, want) {
		return nil, fmt.Errorf("the flow gave %v, not %v", got, want)
	}
	return func() { _, _ = f.Run(context.Background(), params, flow.Options{}) }, nil
}

func benchFourNodes() error {
	byHand, err := fourNodesByHand()
	if err != nil {
		return err
	}
	if got, err := byHand(); err != nil || got != 900.0 {
		return fmt.Errorf("errgroup and expr gave %v and the error %w", got, err)
	}
	t := newTable("The four-node example, loaded once: CPU time of a run", "engine", "Pollen", "errgroup + expr", "Pollen takes")
	for _, engine := range []string{"zmb", "js"} {
		run, err := preparedRun("engine: "+engine+fourNodes, value.ObjectOf("ai", 10, "bi", 20), int64(900))
		if err != nil {
			return err
		}
		costs := costsOf(run, func() { _, _ = byHand() })
		cost, peer := costs[0], costs[1]
		t.add(engine, cost, peer, fmt.Sprintf("%.2f×", float64(cost)/float64(peer)))
		summary.add("four nodes in memory, "+engine, "errgroup + expr", ratio(peer, cost), "≥ 3×")
	}
	t.print()
	return nil
}

// fourNodesByHand is the graph as one would write it in Go: expressions compiled
// once, a and b side by side in an errgroup, then c and d in the caller's goroutine.
func fourNodesByHand() (func() (any, error), error) {
	programs := map[string]*vm.Program{}
	for name, text := range map[string]string{"a": "ai", "b": "bi", "c": "a + b", "d": "c ** 2"} {
		program, err := expr.Compile(text)
		if err != nil {
			return nil, err
		}
		programs[name] = program
	}
	return func() (any, error) {
		params, results := map[string]any{"ai": 10, "bi": 20}, map[string]any{}
		var mu sync.Mutex
		group, _ := errgroup.WithContext(context.Background())
		for _, name := range []string{"a", "b"} {
			group.Go(func() error {
				result, err := expr.Run(programs[name], params)
				mu.Lock()
				defer mu.Unlock()
				results[name] = result
				return err
			})
		}
		err := group.Wait()
		if err == nil {
			results["c"], err = expr.Run(programs["c"], results)
		}
		if err != nil {
			return nil, err
		}
		return expr.Run(programs["d"], results)
	}, nil
}

// Each shape gives the line of node i, from 1. With n nodes before it, the last node's value is n.
var flowShapes = []struct {
	name string
	node func(i int) string
	last func(n int) string
}{
	{
		"chain",
		func(i int) string { return fmt.Sprintf("{body: n%d + n0 + 1, depends: [n%[1]d]}", i-1) },
		func(n int) string { return fmt.Sprintf("{body: n%d, depends: [n%[1]d]}", n) },
	},
	{
		"fan",
		func(i int) string { return fmt.Sprintf("{body: n0 + %d, depends: [n0]}", i) },
		func(n int) string { return fmt.Sprintf("{body: n%d, depends: [%s]}", n, nodeNames(n)) },
	},
	{
		"fan of loops",
		func(i int) string { return fmt.Sprintf("{body: 'for (x : [0:2]) { n0 }; %d', depends: [n0]}", i) },
		func(n int) string { return fmt.Sprintf("{body: n%d, depends: [%s]}", n, nodeNames(n)) },
	},
	{
		"two chains from one root",
		func(i int) string { return fmt.Sprintf("{body: n0 + %d, depends: [n%d]}", i, max(i-2, 0)) },
		func(n int) string { return fmt.Sprintf("{body: n%d, depends: [n%d, n%[1]d]}", n, n-1) },
	},
}

func nodeNames(n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("n", i+1)
	}
	return strings.Join(names, ", ")
}

func benchFlowSizes() error {
	t := newTable("Loading a flow and running it once: CPU time", "shape", "1,000 nodes", "10,000 nodes", "growth")
	for _, shape := range flowShapes {
		var works []func()
		for _, n := range []int{1000, 10_000} {
			var source strings.Builder
			source.WriteString("engine: zmb\nnodes:\n  n0: {body: 0}\n")
			for i := 1; i <= n; i++ {
				fmt.Fprintf(&source, "  n%d: %s\n", i, shape.node(i))
			}
			fmt.Fprintf(&source, "  last: %s\n", shape.last(n))
			if _, err := preparedRun(source.String(), nil, int64(n)); err != nil {
				return err
			}
			works = append(works, func() { _, _ = preparedRun(source.String(), nil, int64(n)) })
		}
		costs := costsOf(works...)
		t.add(shape.name, costs[0].Round(time.Microsecond), costs[1].Round(time.Microsecond), ratio(costs[1], costs[0]))
	}
	t.print()
	return nil
}

// Each of these makes a list, out, with an item for each of xs.
var itemFlows = []struct {
	name, nodes string
	fewer       int
}{
	{"fork", "out: {fork: {node: one, var: x}, depends: [items]}, one: {body: x.n * 2}", 10_000},
	{"fork of loops", "out: {fork: {node: one, var: x}, depends: [items]}, one: {body: 'for (i : [0:2]) { x.n }'}", 10_000},
	{"fork in a fork", "out: {fork: {node: inner, var: x}, depends: [items]}, pair: {body: '[x.n, 1]'}, " +
		"inner: {fork: {node: one, var: y}, depends: [pair]}, one: {body: 'for (i : [0:2]) { y }'}", 10_000},
	{"mapping", `out: {transform: {apply: {_each: "#.", twice: $.n * 2}}, depends: [items]}`, 1000},
	{"mapping with //", `out: {transform: {apply: {_each: "@//n", "*": "#../n"}}, depends: [items]}`, 1000},
}

func benchItemCounts() error {
	t := newTable("A run over a list: CPU time", "node", "items", "time", "items", "time", "growth")
	for _, f := range itemFlows {
		source := "engine: zmb\nparams: {xs: list}\nnodes: {items: {body: xs}, count: {body: size(out), depends: [out]}, " + f.nodes + "}"
		var works []func()
		for _, n := range []int{f.fewer, 10 * f.fewer} {
			items := make([]value.Value, n)
			for i := range items {
				items[i] = value.ObjectOf("n", i)
			}
			run, err := preparedRun(source, value.ObjectOf("xs", items), int64(n))
			if err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			works = append(works, run)
		}
		costs := costsOf(works...)
		t.add(f.name, f.fewer, costs[0].Round(time.Microsecond), 10*f.fewer, costs[1].Round(time.Microsecond), ratio(costs[1], costs[0]))
	}
	t.print()
	return nil
}

func benchHeavyScripts() error {
	t := newTable("Heavy independent scripts: best time on the clock, which needs two idle cores", "engine", "one", "two", "two take", "two runs of one, side by side, take")
	for _, heavy := range [][2]string{
		{"zmb", "s = 0; for (i : [0:2000000]) { s = (s + i) % 200 }; 1"},
		{"js", "let s = 0; for (let i = 0; i < 500000; i++) s = (s + i) % 200; 1"},
	} {
		var works []func()
		for _, depends := range []string{"a", "a, b"} {
			source := fmt.Sprintf("engine: %s\ntarget: end\nnodes: {a: {body: %q}, b: {body: %[2]q}, end: {body: a, depends: [%s]}}", heavy[0], heavy[1], depends)
			run, err := preparedRun(source, nil, int64(1))
			if err != nil {
				return err
			}
			works = append(works, run)
		}
		// This shows how much of a second core the machine has to give.
		works = append(works, func() {
			var other sync.WaitGroup
			other.Go(works[0])
			works[0]()
			other.Wait()
		})
		best := slices.Repeat([]time.Duration{math.MaxInt64}, len(works))
		for range 15 {
			for i, work := range works {
				start := time.Now()
				work()
				best[i] = min(best[i], time.Since(start).Round(100*time.Microsecond))
			}
		}
		t.add(heavy[0], best[0], best[1], ratio(best[1], best[0]), ratio(best[2], best[0]))
	}
	t.print()
	return nil
}
