package runs

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/flow"
)

func (w *world) shownNode(name string) NodeView {
	w.Helper()
	for _, node := range NodesOf(ViewOf(w.run("r")).Nodes) {
		if node.Name == name {
			return node
		}
	}
	w.Fatalf("the run has no node %s", name)
	return NodeView{}
}

// waits lists what a run waits for, each as for:step:text, and how long after midnight it ends.
func (w *world) waits(id string) (texts []string) {
	w.Helper()
	view, err := w.Describe(w.Context(), w.run(id))
	w.must(err)
	for _, wait := range view.Waits {
		text := fmt.Sprintf("%s:%s:%s", wait.For, wait.Step, wait.Text)
		if !wait.Until.IsZero() {
			text += "@" + wait.Until.Sub(midnight).Round(time.Minute).String()
		}
		texts = append(texts, text)
	}
	return texts
}

// items lists the totals of a fork of the run r, and then each item as index:status:result and the codes of its errors.
func (w *world) items(q ItemQuery) (texts []string) {
	w.Helper()
	q.Limit = 10
	page, err := w.Items(w.Context(), w.run("r"), q)
	w.must(err)
	texts = append(texts, fmt.Sprintf("%d/%d/%d", page.Total, page.Failed, page.Waiting))
	for _, item := range page.Items {
		text := fmt.Sprintf("%d:%s:%s", item.Index, item.Status, []byte(item.Result))
		for _, step := range item.Steps {
			if step.Error != nil {
				text += fmt.Sprintf("!%s,covered=%v", step.Error.Code, step.Covered)
			}
		}
		texts = append(texts, text)
	}
	return texts
}

func TestANodeShowsItsTimeSoFarAndEndsWithItsRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })
		w.workflow(`{name: f, nodes: {call: {http: {url: "http://web.test/slow"}}, nap: {sleep: 1h, depends: call}, out: {body: 1, depends: nap}}}`)
		w.start("f", "r")
		w.pass(40 * time.Second)
		w.want("a call under way", w.nodeOf("call"), "running:1:0s+40s")
		w.pass(320 * time.Second)
		w.want("a sleep under way", w.nodeOf("nap"), "waiting:1:1m0s+5m0s")
		w.did(w.Cancel(w.Context(), admin, "r"))
		w.pass(time.Hour)
		w.want("once canceled", []string{w.nodeOf("call"), w.nodeOf("nap"), w.nodeOf("out")}, "[succeeded:1:0s+1m0s canceled:1:1m0s+5m0s canceled:0]")
	})
}

func TestARunThatIsBeingUndoneKeepsItsErrorAndWaitsOnlyForItsUndo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })
		w.workflow(`{name: f, target: out, nodes: {a: {http: {url: "http://web.test/a"}, undo: back}, nap: {sleep: 1h, depends: a},
			short: {sleep: 1m, depends: a}, bad: {body: "throw 1", depends: short}, out: {body: 1, depends: [nap, bad]},
			rest: {sleep: 10m}, back: {http: {url: "http://web.test/slow"}, depends: rest}}}`)
		w.start("f", "r")
		w.pass(time.Minute)
		w.want("its waits", w.waits("r"), "[sleep:a[undo]/rest:the end of its sleep@11m0s]")
		w.awaitWake()
		w.pass(5 * time.Second)
		w.want("its error", ViewOf(w.run("r")).Error.Node, "bad")
		w.want("its nodes", []flow.Status{w.shownNode("nap").Status, w.shownNode("back").Status}, "[canceled running]")
		w.pass(time.Minute)
		w.wantStatuses("failed", "r")
	})
}

func TestANodeShowsAFailureThatOnErrorHasCovered(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/flaky", slowly(503))
		w.workflow(`{name: f, nodes: {covered: {body: "throw 1", on_error: "7"}, mended: {http: {url: "http://web.test/flaky"}, retry: {interval: 1s}},
			nap: {sleep: 1m, depends: [covered, mended]}}}`)
		w.start("f", "r")
		w.pass(3 * time.Second)
		w.awaitWake()
		covered, mended := w.shownNode("covered"), w.shownNode("mended")
		w.want("covered", []any{covered.Status, covered.Covered, covered.Error.Code, covered.Result}, "[succeeded true script 7]")
		w.want("mended by a retry", []any{mended.Attempts, mended.Covered, mended.Error == nil}, "[2 false true]")
	})
}

func TestARunSaysWhatHoldsItUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/down", func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(503) })
		w.web.handle("/busy", func(reply http.ResponseWriter, _ *http.Request) {
			reply.Header().Set("Retry-After", "600")
			reply.WriteHeader(429)
		})
		w.web.handle("/hang", hang)
		const nap = `nodes: {a: {sleep: 1h}}`
		for i, c := range []struct{ definition, first, second string }{
			{`nodes: {a: {wait: {topic: in, match: paid, key: order, equals: "'A-' + 1"}, timeout: 2h}}`, `[event:a:an event on in that matches paid, whose order is "A-1"@2h0m0s]`, ""},
			{`nodes: {a: {http: {url: "http://web.test/down"}, retry: {interval: 5m}}}`, "[retry:a:its next attempt@5m0s]", ""},
			{`nodes: {a: {http: {url: "http://web.test/busy"}, retry: {max: 1}}}`, "[server:a:the end of a pause that the server has asked for@10m0s]", ""},
			{`retry_interval: 1m, nodes: {a: {http: {url: "http://web.test/down"}}}`, "[retry::retry 1 of 8@1m0s]", ""},
			{`slots: 0, ` + nap, "[pool::a slot in the pool admin/f4, which is paused]", ""},
			{`slots: 1, nodes: {a: {http: {url: "http://web.test/hang"}}}`, "[]", "[pool::a slot in the pool admin/f5, which has 1]"},
			{`concurrency: 1, ` + nap, "[sleep:a:the end of its sleep@1h0m0s]", "[concurrency::another run to end, since the workflow is at its concurrency limit]"},
			{`throttle: {limit: 1, every: 1h}, ` + nap, "[sleep:a:the end of its sleep@1h0m0s]", "[throttle::its throttle, which allows the workflow no more starts for now]"},
		} {
			name := fmt.Sprint("f", i)
			w.workflow(`{name: ` + name + `, ` + c.definition + `}`)
			w.start(name, name+"-1")
			if w.want(c.definition, w.waits(name+"-1"), c.first); c.second != "" {
				w.start(name, name+"-2")
				w.want(c.definition+", behind another run", w.waits(name+"-2"), c.second)
			}
		}
	})
}

func TestTheItemsOfAForkThatHasFailedShowHowFarEachCame(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/2", slowly(400))
		w.workflow(`{name: f, target: each, nodes: {xs: {body: "[0, 1, 2, 3]"}, each: {fork: {node: twice, parallel: 1}, depends: xs},
			call: {http: {url: "http://web.test/#{item}"}}, twice: {body: "if (item == 1) throw 1; item * 2", on_error: "-1", depends: call}}}`)
		w.start("f", "r")
		w.pass(time.Second)
		w.want("after the failure", w.items(ItemQuery{Node: "each"}), "[4/2/0 0:succeeded: 1:succeeded:!script,covered=true 2:failed:!http,covered=false 3:unrecorded:]")
		w.want("the failed ones from 2 on", w.items(ItemQuery{Node: "each", Only: flow.StatusFailed, From: 2}), "[4/2/0 2:failed:!http,covered=false]")
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		w.pass(time.Second)
		w.want("after a retry", w.items(ItemQuery{Node: "each"}), "[4/1/0 0:succeeded:0 1:succeeded:-1!script,covered=true 2:succeeded:4 3:succeeded:6]")
		w.want("the fork's count", w.shownNode("each").FailedItems, 1)
	})
}

func TestItemsAreNotMatchedWithResultsThatAreNotTheirs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, target: out, nodes: {xs: {body: "[1, 1, 2]"}, same: {body: item}, bad: {body: "throw 1"}, out: {body: 1, depends: [few, covered, unused]},
			few: {fork: {node: same, unique: true}, depends: xs},
			covered: {fork: {node: bad, parallel: 1}, on_error: "[7, 8, 9]", depends: xs},
			unused: {fork: {node: same}, when: "false", otherwise: "[7, 8, 9]", depends: xs}}}`)
		w.start("f", "r")
		w.want("with unique", w.items(ItemQuery{Node: "few"}), "[3/0/0 0:succeeded: 1:succeeded: 2:succeeded:]")
		w.want("with on_error", w.items(ItemQuery{Node: "covered"}), "[3/1/0 0:failed:!script,covered=true 1:unrecorded: 2:unrecorded:]")
		w.want("with otherwise", w.items(ItemQuery{Node: "unused"}), "[0/0/0]")
	})
}

func TestALoopShowsItsTurnsSoFar(t *testing.T) {
	inWorld(t, func(w *world) {
		w.web.handle("/page", slowly())
		w.workflow(`{name: f, target: pages, nodes: {pages: {loop: {node: get, first: "1", next: "item < 5 && item + 1"}}, get: {http: {url: "http://web.test/page"}}}}`)
		w.start("f", "r")
		w.pass(3500 * time.Millisecond)
		w.want("while it runs", w.items(ItemQuery{Node: "pages"})[0], "3/0/0")
		w.pass(time.Minute)
		w.want("at its end", w.items(ItemQuery{Node: "pages", From: 4}), `[5/0/0 4:succeeded:"ok"]`)
	})
}

func TestTheItemThatFailsAForkIsListedAfterAnyNumberOfCoveredErrors(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, target: each, nodes: {xs: {body: "Array.from({length: 100}, (_, i) => i)"}, each: {fork: {node: last, parallel: 1}, depends: xs},
			noisy: {body: "throw 'x'.repeat(1000)", on_error: "0"}, last: {body: "if (item == 99) throw 1; 1", depends: noisy}}}`)
		w.start("f", "r")
		w.want("the last item", w.items(ItemQuery{Node: "each", Only: flow.StatusFailed, From: 99})[1:], "[99:failed:!script,covered=false]")
	})
}

func TestAFailureIsNotTakenForCoveredOnceAGuardSkipsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: f, nodes: {a: {when: "new Date().getMinutes() == 0", body: "throw 1", otherwise: "7"}}}`)
		w.start("f", "r")
		w.pass(time.Minute)
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		node := w.shownNode("a")
		w.want("the node", []any{node.Status, node.Covered, node.Error == nil}, "[succeeded false true]")
	})
}
