package decide_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

const echo = `{name: echo, params: {n: int}, nodes: {out: {body: n}}}`

// start has one rule, named r, with further keys.
func start(t *testing.T, keys string) *servicetest.Service {
	s := servicetest.StartInMemory(t, servicetest.Config(t))
	s.Post("/v1/workflows", echo)
	s.Post("/v1/rules", ruleWith(keys))
	return s
}

func ruleWith(keys string) string {
	return `{name: r, topic: in, match: "true", run: echo, ` + keys + `}`
}

func send(s *servicetest.Service, doc string, n int) {
	s.Send("in", fmt.Sprintf(`{"messageId": "m%d", "doc": %q, "n": %[1]d}`, n, doc))
}

func want(t *testing.T, s *servicetest.Service, path, field, values string) {
	t.Helper()
	if got := strings.Join(servicetest.Column(s.List(path), field), " "); got != values {
		t.Errorf("%s at %s: got %q, want %q", path, time.Now().Format(time.TimeOnly), got, values)
	}
}

func explain(t *testing.T, s *servicetest.Service, id, summary string) {
	t.Helper()
	if got := s.Get("/v1/rules/r/explain?message_id=" + id).Text("summary"); !strings.Contains(got, summary) {
		t.Errorf("%s: got %q, want %q", id, got, summary)
	}
}

func TestADebounceActsOnceItsKeyIsQuiet(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := start(t, `debounce: {quiet: 3s, key: doc}`)
		send(s, "a", 1)
		send(s, "b", 2)
		servicetest.Pass(2 * time.Second)
		send(s, "a", 3)
		send(s, "a", 3)
		servicetest.Pass(2900 * time.Millisecond)
		want(t, s, "/v1/runs", "result", "2")
		explain(t, s, "m1", "did not fire: a later event came before it had been quiet for 3s")
		explain(t, s, "m3", "has not fired yet: its debounce holds the event, and acts on it at 2000-01-01T00:00:05Z")

		servicetest.Pass(300 * time.Millisecond)
		want(t, s, "/v1/runs", "result", "2 3")
		want(t, s, "/v1/audit?message_id=m3", "outcome", "windowed duplicate triggered")
		explain(t, s, "m3", "The rule fired")
	})
}

func TestADebounceKeepsItsLimitOverARestart(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		s := servicetest.StartInMemory(t, config)
		s.Post("/v1/workflows", echo)
		s.Post("/v1/rules", ruleWith(`debounce: {quiet: 3s, at_most: 5s}`))
		for n := range 4 {
			send(s, "a", n)
			servicetest.Pass(time.Second)
			s.Stop()
			time.Sleep(time.Second)
			s = servicetest.StartInMemory(t, config)
		}
		want(t, s, "/v1/runs", "result", "2")
		s.Stop()
		time.Sleep(24 * time.Hour)
		s = servicetest.StartInMemory(t, config)
		servicetest.Pass(time.Second)
		want(t, s, "/v1/runs", "result", "2 3")
	})
}

func TestAnEditAccountsForWhatAGateHolds(t *testing.T) {
	for keys, outcomes := range map[string]string{
		`enabled: true`:                "windowed triggered",
		`window: 1h`:                   "windowed triggered",
		`debounce: 1h, enabled: false`: "windowed dropped",
	} {
		t.Run(keys, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				s := start(t, `debounce: 2s`)
				send(s, "a", 1)
				servicetest.Pass(time.Second)
				s.Put("/v1/rules/r", ruleWith(keys))
				servicetest.Pass(2 * time.Second)
				want(t, s, "/v1/audit?rule=r", "outcome", outcomes)
			})
		})
	}
}

func TestAnEditedGateTakesEffectAndKeepsTheOrder(t *testing.T) {
	for _, c := range []struct{ before, after, acted string }{
		{`debounce: {quiet: 1h, key: doc}`, `window: {every: 1s, key: doc}`, "1 2 3"},
		{`debounce: {quiet: 1h, key: doc}`, `enabled: true`, "1 2 3"},
		{`debounce: {quiet: 1h, key: doc}`, `debounce: {quiet: 1s, key: [doc]}`, "1 2 3"},
		{`debounce: {quiet: 1h, key: doc}`, `debounce: {quiet: 1s, key: doc}`, "2 3"},
		{`window: 1h`, `window: 1s`, "1 3"},
		{`window: 1h`, `window: 2h`, "1"},
		{`window: 1h`, `debounce: 1s`, "1 2 3"},
		{`window: {every: 1h, fire: last}`, `window: {every: 1h, fire: last, key: doc}`, "1"},
	} {
		t.Run(c.before+" to "+c.after, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				s := start(t, c.before)
				send(s, "a", 1)
				servicetest.Pass(time.Second)
				s.Put("/v1/rules/r", ruleWith(c.after))
				for n := 2; n <= 3; n++ {
					send(s, "a", n)
					servicetest.Pass(1500 * time.Millisecond)
				}
				want(t, s, "/v1/runs", "result", c.acted)
			})
		})
	}
}

func TestExplainSaysWhatAnEditDidToAHeldEvent(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := start(t, `debounce: 1h`)
		send(s, "a", 1)
		servicetest.Pass(time.Second)
		s.Put("/v1/rules/r", ruleWith(`debounce: {quiet: 1h, key: doc}`))
		send(s, "a", 2)
		servicetest.Pass(1100 * time.Millisecond)
		if told := s.Get("/v1/rules/r/explain?message_id=m1").Body; !strings.Contains(told, "because the rule was edited") {
			t.Errorf("got %s", told)
		}
		s.Put("/v1/rules/r", ruleWith(`debounce: {quiet: 1h, key: doc}, enabled: false`))
		explain(t, s, "m2", "the rule was disabled or deleted")
	})
}

func TestAnEventThatLacksItsKeyFailsAndCanBeRedriven(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := start(t, `window: {every: 1h, key: [Doc, n]}`)
		send(s, "a", 1)
		send(s, "b", 2)
		servicetest.Pass(time.Second)
		want(t, s, "/v1/audit?rule=r", "outcome", "failed failed")
		explain(t, s, "m2", "the window's key failed (the key [Doc, n]: there is no field Doc; did you mean doc?)")
		s.Put("/v1/rules/r", ruleWith(`window: {every: 1h, key: doc}`))
		for _, id := range servicetest.Column(s.List("/v1/failures"), "id") {
			s.Expect(200, "POST", "/v1/failures/"+id+"/redrive", "")
		}
		want(t, s, "/v1/runs", "result", "1 2")
	})
}

func TestAParameterThatIsNullByASlipFailsTheMatch(t *testing.T) {
	for expr, message := range map[string]string{
		`Doc`:       "did you mean doc?",
		`doc + doc`: "concat",
		`"gold"`:    `write '"gold"' for the text`,
		`gold`:      "",
		`"doc"`:     "",
		`'"gold"'`:  "",
	} {
		t.Run(expr, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				s := servicetest.StartInMemory(t, servicetest.Config(t))
				s.Post("/v1/workflows", `{name: w, params: {v: {type: string, default: none}}, nodes: {out: {body: v}}}`)
				s.Post("/v1/rules", `{name: r, topic: in, match: "true", run: {workflow: w, params: {v: `+expr+`}}}`)
				send(s, "a", 1)
				servicetest.Pass(time.Second)
				if message == "" {
					want(t, s, "/v1/runs", "result", map[string]string{`gold`: "none", `"doc"`: "a", `'"gold"'`: "gold"}[expr])
					return
				}
				want(t, s, "/v1/audit?message_id=m1", "outcome", "failed")
				explain(t, s, "m1", message)
			})
		})
	}
}

func TestAChainOfRunsStopsAtItsDepth(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		config.Limits.ChainDepth = 3
		s := servicetest.StartInMemory(t, config)
		s.Post("/v1/workflows", echo)
		s.Post("/v1/rules", `{name: r, topic: pollen.lifecycle, match: type = "run.succeeded", run: {workflow: echo, params: {n: result + 1}}}`)
		s.Run("echo", `{"n": 0}`)
		servicetest.Pass(time.Second)
		want(t, s, "/v1/audit?rule=r", "outcome", "triggered triggered loop")
	})
}

// The service and a backtest have one judge, so they must agree on any events, through any gate.
func TestABacktestCountsWhatTheServiceDid(t *testing.T) {
	for i, gate := range []string{
		`window: {every: 1s, key: doc}`, `window: {every: 1s, key: doc, fire: last}`, `window: {every: 1s, key: doc, fire: both}`,
		`debounce: {quiet: 700ms, key: doc}`, `debounce: {quiet: 700ms, at_most: 1s}`,
	} {
		t.Run(gate, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				s, random := start(t, gate), rand.New(rand.NewPCG(1, uint64(i)))
				for n := range 60 {
					if n%7 == 0 {
						s.Send("in", `{"doc": "a", "n": "no number"}`)
					}
					send(s, string(rune('a'+random.IntN(3))), n-random.IntN(2))
					servicetest.Pass(time.Duration(random.IntN(400)) * time.Millisecond)
				}
				servicetest.Pass(3 * time.Second)
				last := map[string]string{}
				counts := map[string]int{}
				for _, record := range s.List("/v1/audit?rule=r") {
					id, outcome := record.Text("message_id"), record.Text("outcome")
					if counts[outcome]++; outcome == "duplicate" {
						continue
					} else if last[id] != "" {
						counts[last[id]]--
					}
					last[id] = outcome
				}
				tally := s.Expect(200, "POST", "/v1/backtests", fmt.Sprintf(`{"rule": %q}`, ruleWith(gate)))
				for _, outcome := range []string{"triggered", "duplicate", "windowed", "failed"} {
					if got := tally.Text("draft." + outcome); got != fmt.Sprint(counts[outcome]) || outcome != "failed" && got == "0" {
						t.Errorf("%s: the backtest has %s, and the service %d", outcome, got, counts[outcome])
					}
				}
			})
		})
	}
}
