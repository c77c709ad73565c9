package flow_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// goEngine runs one Go function for every script, which it passes the script's text.
type goEngine func(ctx context.Context, text string, env *script.Env) (value.Value, error)

type goProgram struct {
	engine goEngine
	text   string
}

func (e goEngine) Compile(src script.Source) (script.Program, error) {
	return goProgram{e, src.Text}, nil
}

func (p goProgram) Run(ctx context.Context, env *script.Env) (value.Value, error) {
	return p.engine(ctx, p.text, env)
}

func (e goEngine) config() flow.Config {
	return flow.Config{Engines: map[string]script.Engine{"go": e}}
}

// slowly is a client whose calls take as long as their path says, such as /2s. With a query they then fail.
func slowly(calls *atomic.Int32) *http.Client {
	return inMemory(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		pause, _ := time.ParseDuration(r.URL.Path[1:])
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
		}
		if r.URL.RawQuery != "" {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
}

// These runs are on a fake clock, so their times are exact.
func TestTiming(t *testing.T) {
	call := func(pause string) string { return fmt.Sprintf("http: {url: 'a.test/%s'}", pause) }
	expand := strings.NewReplacer("1S", call("1s"), "2S", call("2s"), "9S", call("9s"), "1H", call("1h"), "FAIL", call("0s?fail"), "FLOP", call("1s?fail"))
	e := func(n float64) time.Duration { return time.Duration(math.Exp(n) * float64(time.Second)) }
	for _, c := range []struct {
		name, nodes string
		took        time.Duration
		calls       int32
		code        flow.Code
		recoverable bool
	}{
		{name: "calls overlap", nodes: "a: {2S}, b: {2S}, end: {body: 1, depends: [a, b]}", took: 2 * time.Second, calls: 2},
		{name: "no barrier between levels", nodes: "a: {1S}, b: {1S, depends: [a]}, c: {2S}, end: {body: 1, depends: [b, c]}", took: 2 * time.Second, calls: 3},
		{name: "branches overlap and share", nodes: "d: {1S}, a: {2S, depends: [d]}, b: {2S, depends: [d]}, end: {all: [a, b]}", took: 3 * time.Second, calls: 3},
		{name: "two anys share", nodes: "d: {1S}, a: {any: [d]}, b: {any: [d]}, end: {all: [a, b]}", took: time.Second, calls: 1},
		{name: "sixteen items at a time", nodes: "l: {body: 'Array(33).fill(0)'}, a: {1S}, end: {fork: {node: a}, depends: [l]}", took: 3 * time.Second, calls: 33},
		{name: "a wide fork", nodes: "l: {body: 'Array(1500).fill(0)'}, a: {1S}, end: {fork: {node: a, parallel: 1500}, depends: [l]}", took: time.Second, calls: 1500},
		{name: "a failure cancels", nodes: "a: {9S}, b: {FLOP}, end: {body: 1, depends: [a, b]}", took: time.Second, calls: 2, code: flow.CodeHTTP, recoverable: true},
		{name: "counter", nodes: "end: {FAIL, retry: {strategy: counter, max: 3, interval: 1s}}", took: 3 * time.Second, calls: 4, code: flow.CodeHTTP, recoverable: true},
		{name: "exp", nodes: "end: {FAIL, retry: {strategy: EXP, max: 3, interval: 1000}}", took: e(0) + e(1) + e(2), calls: 4, code: flow.CodeHTTP, recoverable: true},
		{name: "nop", nodes: "end: {FAIL, retry: {strategy: nop, max: 3, interval: 1s}}", calls: 1, code: flow.CodeHTTP, recoverable: true},
		{name: "a timeout wakes a retry", nodes: "end: {FAIL, timeout: 1500, retry: {max: 9, interval: 1s}}", took: 1500 * time.Millisecond, calls: 2, code: flow.CodeTimeout, recoverable: true},
		{name: "the default limit", nodes: "end: {1H}", took: 5 * time.Minute, calls: 1, code: flow.CodeTimeout, recoverable: true},
		{name: "a retry of all repeats only what failed", nodes: "d: {1S}, a: {FAIL, depends: [d]}, end: {all: [a], retry: {max: 2, interval: 0}}", took: time.Second, calls: 4, code: flow.CodeHTTP, recoverable: true},
		{name: "a retry of a fork", nodes: "l: {body: '[1]'}, a: {FLOP}, end: {fork: {node: a}, depends: [l], retry: {max: 1, interval: 0}}", took: 2 * time.Second, calls: 2, code: flow.CodeHTTP, recoverable: true},
		{
			name: "a branch that gives up leaves a shared node to the other", took: 4 * time.Second, calls: 3,
			nodes: "d: {2S}, a: {any: [d], timeout: 1999999999ns, on_error: 0}, late: {1S}, b: {any: [d], depends: [late]}, end: {all: [a, b]}",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := load(t, "target: end\nnodes: {"+expand.Replace(c.nodes)+"}")
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				start := time.Now()
				record := f.Record(t.Context(), nil, flow.Options{Client: slowly(&calls)})
				if took := time.Since(start); (took-c.took).Abs() > time.Microsecond || calls.Load() != c.calls {
					t.Errorf("%d calls in %v, want %d in %v", calls.Load(), took, c.calls, c.took)
				}
				if failure := *orZero(record.Error); failure.Code != c.code || failure.Recoverable != c.recoverable {
					t.Errorf("got %#v", failure)
				}
			})
		})
	}
}

func orZero(failure *flow.Error) *flow.Error {
	if failure == nil {
		return &flow.Error{}
	}
	return failure
}

func TestRandomPausesStayInRange(t *testing.T) {
	f := load(t, "nodes: {a: {http: {url: a.test/0s?fail}, retry: {strategy: random, max: 50, interval: 1s}}}")
	synctest.Test(t, func(t *testing.T) {
		var pauses []time.Duration
		last := time.Now()
		f.Record(t.Context(), nil, flow.Options{Client: slowly(new(atomic.Int32)), Observer: func(event flow.Event) {
			if event.Attempt > 1 {
				pauses = append(pauses, time.Since(last))
			}
			last = time.Now()
		}})
		least, most := slices.Min(pauses), slices.Max(pauses)
		if len(pauses) != 50 || least < 500*time.Millisecond || most > 1500*time.Millisecond || least == most {
			t.Errorf("%d pauses from %v to %v", len(pauses), least, most)
		}
	})
}

func TestTheCallersContextEndsTheRun(t *testing.T) {
	f := load(t, "nodes: {a: {http: {url: a.test/1h}, retry: {max: 5}, on_error: 1}}")
	synctest.Test(t, func(t *testing.T) {
		options := flow.Options{Client: slowly(new(atomic.Int32))}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		record := f.Record(ctx, nil, options)
		if record.Status != flow.StatusCanceled || !errors.Is(record.Error, context.Canceled) || record.Node("a").Status != flow.StatusCanceled {
			t.Errorf("got %+v", record)
		}
		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantFailure(t, f.Record(ctx, nil, options), flow.CodeTimeout, "deadline")
	})
}

func TestATimeoutStopsEveryEngine(t *testing.T) {
	for engine, endless := range map[string]string{
		"js": "for (;;) {}", "zmb": "while (true) { 1 }", "jq": "last(repeat(1))", "python": "for i in range(1 << 60): pass",
	} {
		f := load(t, fmt.Sprintf("timeout: 30\nnodes: {spin: {engine: %s, body: %q}}", engine, endless))
		wantFailure(t, f.Record(t.Context(), nil, flow.Options{}), flow.CodeTimeout, `node "spin"`)
	}
}

func TestATimeoutHangsUpOnADrippingResponse(t *testing.T) {
	const drips = 6000
	var dripped atomic.Int32
	t.Cleanup(func() { // after the server has waited for its handler
		if dripped.Load() == drips {
			t.Error("the server dripped to the end")
		}
	})
	cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil && dripped.Add(1) < drips {
			fmt.Fprint(w, " ")
			w.(http.Flusher).Flush()
			time.Sleep(5 * time.Millisecond)
		}
	})
	f := load(t, `nodes: {drip: {http: {url: "#{base}"}, timeout: 100}}`, cfg)
	wantFailure(t, f.Record(t.Context(), nil, flow.Options{}), flow.CodeTimeout, "100ms")
}

func TestAGreedyScriptFailsAlone(t *testing.T) {
	cfg := flow.Config{Limits: flow.Limits{HeapBytes: 96 << 20}}
	for _, c := range [][2]string{
		{"js", "const all = []; for (let i = 0; i < 2000; i++) all.push('x'.repeat(1 << 20) + i); 1"},
		{"js", "'x'.repeat(2 ** 31)"},
		{"zmb", "all = []; for (i : [0:2000]) { all += 'x' ** 1000000 }; 1"},
		{"python", "'x' * (1 << 29)"},
		{"jq", `"x" * 2000000000`},
	} {
		f := load(t, fmt.Sprintf("nodes: {greedy: {engine: %s, body: %q}, modest: {body: '[1].map(x => x)'}}", c[0], c[1]), cfg)
		wantFailure(t, f.Record(t.Context(), nil, flow.Options{Target: "greedy"}), flow.CodeLimit, "")
		runtime.GC()
		wantResult(t, f.Record(t.Context(), nil, flow.Options{Target: "modest"}), "[1]")
	}
}

func TestAFaultyEngineFailsOnlyItsNode(t *testing.T) {
	engine := goEngine(func(_ context.Context, text string, _ *script.Env) (value.Value, error) {
		if text == "panic" {
			panic("a bug")
		}
		return struct{}{}, nil
	})
	f := load(t, `nodes: {a: {engine: go, body: panic}, b: {engine: go, body: alien}}`, engine.config())
	wantFailure(t, f.Record(t.Context(), nil, flow.Options{Target: "a"}), flow.CodeScript, "panicked: a bug")
	wantFailure(t, f.Record(t.Context(), nil, flow.Options{Target: "b"}), flow.CodeScript, "is not a value")
}

func TestAGuardIsEvaluatedOnce(t *testing.T) {
	var asked []string
	engine := goEngine(func(_ context.Context, text string, _ *script.Env) (value.Value, error) {
		if asked = append(asked, text); text == "body" {
			return nil, errors.New("no")
		}
		return true, nil
	})
	f := load(t, `{engine: go, nodes: {a: {when: guard, body: body, retry: {max: 1, interval: 0}}, b: {any: [a], retry: {max: 1, interval: 0}}}}`, engine.config())
	for target, want := range map[string]string{"a": "guard body body", "b": "guard body body body body"} {
		asked = nil
		if f.Record(t.Context(), nil, flow.Options{Target: target}); strings.Join(asked, " ") != want {
			t.Errorf("%s evaluated %v", target, asked)
		}
	}
}

func TestTheObserverHearsEveryStep(t *testing.T) {
	f := load(t, `
engine: zmb
nodes:
  a/b: {body: "println('hi'); [0]"}
  each: {fork: {node: one}, depends: [a/b]}
  one: {body: 1 / item, retry: {max: 1, interval: 0}, on_error: 7}
  off: {when: false, body: 1, depends: [each]}`)
	var heard []string
	f.Record(t.Context(), nil, flow.Options{Observer: func(e flow.Event) {
		kind := []string{flow.NodeStarted: "started", flow.NodeRetrying: "retrying", flow.NodePrinted: "printed", flow.NodeEnded: "ended"}[e.Kind]
		heard = append(heard, fmt.Sprintf("%s %s %v %d %s%s%s %v", e.Step, kind, e.InFork, e.Attempt, e.Status, e.Text, orZero(e.Error).Code, e.Result))
	}})
	want := `a%2Fb started false 0  <nil>
a%2Fb printed false 1 hi <nil>
a%2Fb ended false 1 succeeded [0]
each started false 0  <nil>
each[0]/one started true 0  <nil>
each[0]/one retrying true 1 script <nil>
each[0]/one ended true 2 succeeded 7
each ended false 1 succeeded [7]
off started false 0  <nil>
off ended false 0 skipped <nil>`
	if got := strings.Join(heard, "\n"); got != want {
		t.Errorf("heard\n%s", got)
	}
}

func TestRunsOfOneFlowDoNotMix(t *testing.T) {
	f := load(t, `
params: {n: int}
nodes:
  items: {body: "[n, n + 1]"}
  each: {fork: {node: pick}, depends: [items]}
  pick: {all: [left, right]}
  shared: {body: "items.push(0); item * items.length"}
  left: {body: Number(shared), depends: [shared]}
  right: {any: [left]}
  end: {body: "each.map(x => x.left + x.right)", depends: [each]}`)
	var runs sync.WaitGroup
	for n := range 50 {
		runs.Go(func() {
			got, err := f.Run(t.Context(), value.ObjectOf("n", n), flow.Options{})
			if want := fmt.Sprintf("[%d,%d]", 6*n, 6*n+6); err != nil || value.Text(got) != want {
				t.Errorf("got %v, %v; want %s", got, err, want)
			}
		})
	}
	runs.Wait()
}
