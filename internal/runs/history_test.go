package runs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
)

// midnight is when a world's clock starts.
var midnight = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *world) logs() Logs { return LogsOf(w.run("r")) }

// printedLines lists the lines of the run r, each as step#attempt:text.
func (w *world) printedLines() (lines []string) {
	for _, line := range w.logs().Lines {
		lines = append(lines, fmt.Sprintf("%s#%d:%s", line.Step, line.Attempt, line.Text))
	}
	return lines
}

// attemptsOf lists a step's attempts in the run r, each as number:status:start+duration, and its error's code.
func (w *world) attemptsOf(step string) (attempts []string) {
	for _, a := range w.logs().Attempts {
		if a.Step != step {
			continue
		}
		text := fmt.Sprintf("%d:%s:%v+%v", a.Attempt, a.Status, a.StartedAt.Sub(midnight), time.Duration(a.DurationMS*1e6))
		if a.Error != nil {
			text += ":" + string(a.Error.Code)
		}
		attempts = append(attempts, text)
	}
	return attempts
}

// nodeOf shows a node of the run r as status:attempts:start+duration.
func (w *world) nodeOf(name string) string {
	w.Helper()
	var nodes map[string]NodeView
	w.must(json.Unmarshal(ViewOf(w.run("r")).Nodes, &nodes))
	n := nodes[name]
	if n.StartedAt.IsZero() {
		return fmt.Sprintf("%s:%d", n.Status, n.Attempts)
	}
	return fmt.Sprintf("%s:%d:%v+%v", n.Status, n.Attempts, n.StartedAt.Sub(midnight), n.took())
}

// slowly answers with each status in turn after a second, and from then on with 200.
func slowly(statuses ...int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if time.Sleep(time.Second); len(statuses) > 0 {
			w.WriteHeader(statuses[0])
			statuses = statuses[1:]
		}
	}
}

func TestWakesRepeatNoLineAndNoAttempt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/a", slowly())
		w.workflow(`
name: f
nodes:
  call: {http: {url: "http://web.test/a"}}
  say: {body: "console.log('twice'); console.log('twice'); 1", depends: [call]}
  nap: {sleep: 1h, when: "console.log('guard'); true", depends: [say]}
  short: {sleep: 1m, depends: [call]}
  clock: {body: "console.log('at', Date.now() > 0); 1", depends: [short]}
  out: {body: "console.log('done'); 1", depends: [nap, clock]}`)
		w.start("f", "r")
		w.pass(time.Second)
		w.want("the sleep", w.attemptsOf("nap"), "[1:waiting:1s+0s]")
		w.awaitWake()
		w.want("the sleep after a wake", w.nodeOf("nap"), "waiting:1:1s+1m0s")
		w.awaitWake()
		w.wantStatuses("succeeded", "r")
		w.want("lines", w.printedLines(), "[say#1:twice say#1:twice nap#1:guard clock#1:at true out#1:done]")
		w.want("the time of a line", w.logs().Lines[3].At.Sub(midnight), "1m1s")
		w.want("nodes", []string{w.nodeOf("call"), w.nodeOf("say"), w.nodeOf("nap")}, "[succeeded:1:0s+1s succeeded:1:1s+0s succeeded:1:1s+1h0m0s]")
		w.want("attempts", [][]string{w.attemptsOf("call"), w.attemptsOf("nap")}, "[[1:succeeded:0s+1s] [1:succeeded:1s+1h0m0s]]")
	})
}

func TestARunThatPrintsAndRetriesNothingStoresNoHistory(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, nodes: {xs: {body: "[1, 2]"}, each: {fork: {node: nap}, depends: [xs]}, nap: {sleep: 1m}, last: {sleep: 1m, depends: [each]}}}`)
		w.start("f", "r")
		w.awaitWake()
		w.want("a history while it is parked", strings.Contains(string(w.run("r").Record), "history"), false)
		w.awaitWake()
		w.want("a history at its end", strings.Contains(string(w.run("r").Record), "history"), false)
		w.want("nodes", []string{w.nodeOf("each"), w.nodeOf("last")}, "[succeeded:1:0s+1m0s succeeded:1:1m0s+1m0s]")
	})
}

func TestAttemptsAddUpOverPausesParksAndRetriesOfTheRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/a", slowly(503, 500, 502))
		w.workflow(`{name: f, max_retry_count: 0, nodes: {a: {http: {url: "http://web.test/a"}, retry: {max: 1, interval: 1m}}}}`)
		w.start("f", "r")
		w.pass(time.Second)
		w.want("in the pause", w.nodeOf("a"), "waiting:1:0s+1s")
		w.awaitWake()
		w.pass(time.Second)
		w.wantStatuses("failed", "r")
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		w.pass(time.Second)
		w.awaitWake()
		w.pass(time.Second)
		w.want("attempts", w.attemptsOf("a"), "[1:failed:0s+1s:http 2:failed:1m1s+1s:http 3:failed:1m2s+1s:http 4:succeeded:2m3s+1s]")
		w.want("the second error's status", w.logs().Attempts[1].Error.Status, 500)
		w.want("the node", w.nodeOf("a"), "succeeded:4:0s+2m4s")
	})
}

func TestEachFailedAttemptShowsItsLines(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, nodes: {ok: {body: "print('ok'); 1"}, bad: {body: "print('try'); throw new Error('no')", retry: {max: 1, interval: 1s}, depends: [ok]}}}`)
		w.start("f", "r")
		w.pass(time.Second)
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		w.pass(time.Second)
		w.want("lines", w.printedLines(), "[ok#1:ok bad#1:try bad#2:try bad#3:try bad#4:try]")
		w.want("nodes", []string{w.nodeOf("ok"), w.nodeOf("bad")}, "[succeeded:1:0s+0s failed:4:0s+2s]")
	})
}

func TestAHandledFailureIsListedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`
name: f
nodes:
  own: {body: "print('own'); throw 1", on_error: "print('handler'); 0"}
  pick: {any: [inner], on_error: "0", depends: [own]}
  inner: {body: "print('inner'); throw 1"}
  xs: {body: "[1]", depends: [pick]}
  each: {fork: {node: item}, on_error: "0", depends: [xs]}
  item: {body: "print('item'); throw 1"}
  one: {sleep: 1m}
  two: {sleep: 1m, depends: [one]}
  out: {body: 1, depends: [two, each]}`)
		w.start("f", "r")
		w.awaitWake()
		w.awaitWake()
		w.wantStatuses("succeeded", "r")
		w.want("lines", w.printedLines(), "[own#1:own own#1:handler inner#1:inner each[0]/item#1:item]")
		for _, step := range []string{"own", "inner", "each[0]/item"} {
			w.want(step, w.attemptsOf(step), "[1:failed:0s+0s:script]")
		}
	})
}

func TestAReplayThatFailsIsANewAttempt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, nodes: {nap: {sleep: 1m}, out: {body: 1, depends: [nap, late]},
			late: {body: "print('look'); if (new Date().getMinutes() > 0) throw 1; 1"}}}`)
		w.start("f", "r")
		w.awaitWake()
		w.want("lines", w.printedLines(), "[late#1:look late#2:look]")
		w.want("attempts", w.attemptsOf("late"), "[1:succeeded:0s+0s 2:failed:1m0s+0s:script]")
	})
}

func TestAForksItemsKeepTheirLinesAndFailures(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/2", slowly(503))
		w.workflow(`
name: f
target: each
nodes:
  xs: {body: "[1, 2]"}
  each: {fork: {node: nap, parallel: 1}, depends: [xs]}
  say: {body: "print(item); 1"}
  call: {http: {url: "http://web.test/#{item}"}, retry: {interval: 1s}, depends: [say]}
  nap: {sleep: {for: item * 60000}, timeout: 90s, on_error: "0", depends: [call]}`)
		w.start("f", "r")
		w.pass(3 * time.Second)
		w.awaitWake()
		w.awaitWake()
		w.wantStatuses("succeeded", "r")
		w.want("lines", w.printedLines(), "[each[0]/say#1:1 each[1]/say#1:2]")
		w.want("the call that failed", w.attemptsOf("each[1]/call"), "[1:failed:0s+1s:http 2:succeeded:2s+1s]")
		w.want("the sleep that timed out", w.attemptsOf("each[1]/nap"), "[1:failed:3s+1m30s:timeout]")
		w.want("the item that did not fail", w.attemptsOf("each[0]/call"), "[]")
	})
}

func TestAnInstantRunKeepsItsError(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, engine: zmb, nodes: {a: {body: 1}, b: {body: "missing", depends: [a]}}}`)
		w.want("instant", Flows{}.Instant(w.order("f", "r").Workflow, ""), true)
		w.start("f", "r")
		w.want("attempts", [][]string{w.attemptsOf("a"), w.attemptsOf("b")}, "[[1:succeeded:0s+0s] [1:failed:0s+0s:script]]")
	})
}

// atOnce takes every flow for instant. No built-in engine proves a script cheap if it prints, but an embedder's may.
type atOnce struct{ Flows }

func (atOnce) Instant(*catalog.Workflow, string) bool { return true }

func TestAnInstantRunKeepsItsLines(t *testing.T) {
	inWorld(t, func(w *world) {
		w.executors = []Executor{atOnce{}}
		w.workflow(`{name: f, nodes: {a: {body: "print('hello'); 1"}}}`)
		started, err := w.Start(w.Context(), admin, w.order("f", "r"))
		w.must(err)
		w.want("its status at once, and its lines", []any{started.Status, w.printedLines()}, "[succeeded [a#1:hello]]")
		w.want("events with a line", strings.Contains(fmt.Sprint(w.published(bus.Lifecycle, "result", "error")), "hello"), false)
	})
}

func TestACrashKeepsWhatTheLastSnapshotHad(t *testing.T) {
	inWorld(t, func(stopped *world) {
		stopped.web.handle("/b", hang)
		stopped.workflow(`{name: f, nodes: {say: {body: "print('once'); 1"},
			a: {http: {url: "http://web.test/a"}, depends: [say]}, b: {http: {url: "http://web.test/b"}, depends: [a]}}}`)
		stopped.start("f", "r")
		stopped.pass(5 * time.Second)
		stopped.want("while it runs", []any{stopped.printedLines(), stopped.attemptsOf("b")}, "[[say#1:once] [1:running:0s+5s]]")
		stopped.shutDown()
		w := stopped.instanceOn(stopped.store)
		w.did(nil, w.takeOver(w.Context(), w.claims()))
		w.want("lines", w.printedLines(), "[say#1:once]")
		w.want("attempts", [][]string{w.attemptsOf("a"), w.attemptsOf("b")}, "[[1:succeeded:0s+0s] [1:interrupted:0s+1s 2:succeeded:5s+0s]]")
		w.want("dropped", w.logs().AttemptsDropped, false)
	})
}

func TestACrashBeforeAnySnapshotInventsNoTimes(t *testing.T) {
	inWorld(t, func(stopped *world) {
		stopped.web.handle("/b", hang)
		stopped.workflow(`{name: f, ` + twoCalls + `}`)
		stopped.start("f", "r")
		stopped.shutDown()
		w := stopped.instanceOn(stopped.store)
		w.did(nil, w.takeOver(w.Context(), w.claims()))
		w.want("the recalled node, and whether attempts are missing", []any{w.nodeOf("a"), w.logs().AttemptsDropped}, "[succeeded:1 true]")
	})
}

func TestACanceledRunKeepsItsHistory(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, nodes: {say: {body: "print('hi'); 1"}, nap: {sleep: 1h, depends: [say]}}}`)
		w.start("f", "r")
		w.pass(time.Minute)
		w.did(w.Cancel(w.Context(), admin, "r"))
		w.pass(time.Minute)
		w.want("once canceled", w.attemptsOf("nap"), "[1:canceled:0s+1m0s]")
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		w.awaitWake()
		w.want("once retried", []any{w.printedLines(), w.attemptsOf("nap")}, "[[say#1:hi] [1:succeeded:0s+1h0m0s]]")
	})
}

func TestAnAttemptThatReachesNoNodeKeepsTheEarlierOnes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, timeout: 2m, nodes: {say: {body: "print('hi'); 7"}, nap: {sleep: {for: "60 * 60000"}, depends: [say]}}}`)
		w.start("f", "r")
		w.awaitWake()
		w.wantStatuses("failed", "r")
		w.want("what it had done", []any{w.printedLines(), w.nodeOf("say"), w.attemptsOf("nap")}, "[[say#1:hi] succeeded:1:0s+0s [1:canceled:0s+2m0s]]")
		w.want("its result", strings.Contains(string(w.run("r").Record), `"result":7`), true)
	})
}

func TestLogsAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		script       string
		lines, bytes int
		dropped      bool
	}{
		"just within":   {"for (let i = 0; i < 64; i++) print('x'.repeat(1023))", 64, 64 * 1023, false},
		"one line more": {"for (let i = 0; i < 65; i++) print('x'.repeat(1023))", 64, 64 * 1023, true},
		"one long line": {"print('é'.repeat(1e6))", 1, logBytes - 2, true},
		"empty lines":   {"for (let i = 0; i < 20000; i++) print('')", logLines, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.workflow(`{name: f, nodes: {say: {body: "` + c.script + `; 1"}, nap: {sleep: 1m, depends: [say]}}}`)
				w.start("f", "r")
				w.awaitWake()
				logs, bytes := w.logs(), 0
				for _, line := range logs.Lines {
					bytes += len(line.Text)
				}
				w.want("lines, bytes and dropped", []any{len(logs.Lines), bytes, logs.LinesDropped}, []any{c.lines, c.bytes, c.dropped})
			})
		})
	}
}

func TestAttemptsAreBounded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`
name: f
nodes:
  xs: {body: "Array.from({length: 500}, (_, i) => i)"}
  each: {fork: {node: bad, parallel: 1}, depends: [xs]}
  bad: {body: "throw 'x'.repeat(5000)", on_error: "0"}
  last: {body: "throw 1", retry: {max: 99, interval: 1s}, depends: [each]}`)
		w.start("f", "r")
		w.pass(100 * time.Second)
		w.want("the first item", w.attemptsOf("each[0]/bad"), "[1:failed:0s+0s:script]")
		w.want("a node's first and last", w.attemptsOf("last"), "[1:failed:0s+0s:script 100:failed:1m39s+0s:script]")
		w.want("its count, and dropped", []any{w.nodeOf("last"), w.logs().AttemptsDropped}, "[failed:100:0s+1m39s true]")
		w.want("a small record", len(w.run("r").Record) < failureBytes*5/4, true)
	})
}

func TestNoSecretReachesTheLogs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.define(catalog.KindSecret, `{name: KEY, value: hunter2hunter2}`)
		w.web.handle("/a", func(reply http.ResponseWriter, r *http.Request) {
			http.Error(reply, r.URL.RawQuery, http.StatusBadRequest)
		})
		w.workflow(`{name: f, nodes: {a: {http: {url: "http://web.test/a?key=#{secret.KEY}"}, on_error: "print(error.message, error.body); 0"}}}`)
		w.start("f", "r")
		record := string(w.run("r").Record)
		w.want("masked, and in clear", []bool{strings.Contains(w.printedLines()[0], "key=***"), strings.Contains(record, "hunter2")}, "[true false]")
	})
}

func TestWhatANodePrintsForAnItemIsListedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(fakeWorkflow(""))
		w.start("fake", "r")
		say := func(steps ...string) {
			for _, step := range steps {
				w.fake.working["r"].history.observe(flow.Event{Kind: flow.NodePrinted, Step: step, InFork: true, Text: "not yet", Line: 1}, false)
			}
		}
		say("poll[1]")
		w.end("r", passingFault)
		w.awaitWake()
		say("poll[2]", "poll[1]", "poll[2]")
		w.end("r", success)
		w.want("lines and attempts", []any{w.printedLines(), w.logs().Attempts}, "[[poll[1]#1:not yet poll[2]#1:not yet] []]")
	})
}
