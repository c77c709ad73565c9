package flow_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// A gauge watches how much work is under way at once.
type gauge struct {
	mu               sync.Mutex
	now, most, total int
	samples          []int
}

// goroutines is the median, since the runtime's count jumps while the collector runs.
func (g *gauge) goroutines() int { return slices.Sorted(slices.Values(g.samples))[len(g.samples)/2] }

func (g *gauge) work() {
	g.mu.Lock()
	g.now, g.total = g.now+1, g.total+1
	g.most, g.samples = max(g.most, g.now), append(g.samples, runtime.NumGoroutine())
	g.mu.Unlock()
	runtime.Gosched()
	g.mu.Lock()
	g.now--
	g.mu.Unlock()
}

func numbers(n int) *value.Object {
	items := make([]value.Value, n)
	for i := range items {
		items[i] = int64(i)
	}
	return value.ObjectOf("xs", items)
}

func TestAForkKeepsToItsParallel(t *testing.T) {
	var g gauge
	handler := func(w http.ResponseWriter, r *http.Request) {
		g.work()
		fmt.Fprint(w, r.URL.Path[1:])
	}
	f := load(t, `
params: {xs: list}
nodes:
  items: {body: xs, engine: zmb}
  each: {fork: {node: call, parallel: 4}, depends: [items]}
  call: {http: {url: "#{base}/#{item}", format: json}}`, serve(t, handler))
	for items, client := range map[int]*http.Client{500: nil, 100_000: inMemory(handler)} {
		g = gauge{}
		before, params := runtime.NumGoroutine(), numbers(items)
		got, err := f.Run(t.Context(), params, flow.Options{Client: client})
		if want, _ := params.Get("xs"); err != nil || !value.Equal(got, want) {
			t.Fatalf("%d items: wrong result, or %v", items, err)
		}
		if g.total != items || g.most > 4 || g.goroutines() > before+100 {
			t.Errorf("%d items: %d calls, %d at once, %d goroutines", items, g.total, g.most, g.goroutines())
		}
	}
}

func TestRecursiveForksShareTheirGoroutines(t *testing.T) {
	var g gauge
	engine := goEngine(func(context.Context, string, *script.Env) (value.Value, error) {
		g.work()
		return int64(1), nil
	})
	f := load(t, `
engine: zmb
params: {n: int}
nodes:
  count: {any: [leaf, both]}
  leaf: {when: n == 0, body: one, depends: [one]}
  one: {engine: go, body: one}
  smaller: {body: "[n - 1, n - 1, n - 1]"}
  left: {fork: {node: count, var: n}, depends: [smaller]}
  right: {fork: {node: count, var: n}, depends: [smaller]}
  both: {body: sum(left) + sum(right), depends: [left, right]}`, engine.config())
	before := runtime.NumGoroutine()
	wantResult(t, f.Record(t.Context(), value.ObjectOf("n", 5), flow.Options{Target: "count"}), "7776")
	if g.goroutines() > before+2000 {
		t.Errorf("%d goroutines", g.goroutines())
	}
}

func TestForkLimits(t *testing.T) {
	var g gauge
	engine := goEngine(func(context.Context, string, *script.Env) (value.Value, error) {
		g.work()
		return strings.Repeat("x", 5000), nil
	})
	cfg := engine.config()
	cfg.Limits = flow.Limits{ForkItems: 1000, ValueBytes: 10_000}
	f := load(t, `
params: {xs: list}
nodes:
  items: {body: xs}
  each: {fork: {node: large}, depends: [items]}
  distinct: {fork: {node: large, unique: true}, depends: [items]}
  large: {engine: go, body: large}`, cfg)
	wantFailure(t, f.Record(t.Context(), numbers(1001), flow.Options{Target: "each"}), flow.CodeLimit, "fork limit of 1000")
	wantFailure(t, f.Record(t.Context(), numbers(1000), flow.Options{Target: "each"}), flow.CodeLimit, "value limit of 10000 bytes")
	if g.total > 100 {
		t.Errorf("%d items ran before the limit struck", g.total)
	}
	if _, err := f.Run(t.Context(), numbers(1000), flow.Options{Target: "distinct"}); err != nil {
		t.Error(err)
	}
}
