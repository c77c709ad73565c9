package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// costly is PQL that meets a work limit of 500 on an event of wordy, and would hold.
const costly = `not text.contains("needle")`

func wordy(first, end int) (events []string) {
	for n := first; n < end; n++ {
		events = append(events, fmt.Sprintf(`{"messageId": "m%d", "n": %[1]d, "text": %q}`, n, strings.Repeat("hay ", 2500)))
	}
	return events
}

// awaitAside returns the failure that sets something aside, and those before it.
func awaitAside(t *testing.T, c *servicetest.Client) (aside servicetest.Reply, others []servicetest.Reply) {
	t.Helper()
	for _, failure := range c.List("/v1/failures") {
		if failure.Text("kind") == "aside" {
			aside = failure
		} else {
			others = append(others, failure)
		}
	}
	if aside.Body == "" {
		t.Fatalf("nothing was set aside after %d failures", len(others))
	}
	return aside, others
}

func redrive(c *servicetest.Client, failures ...servicetest.Reply) {
	for _, failure := range failures {
		c.Expect(200, "POST", "/v1/failures/"+failure.Text("id")+"/redrive", "")
	}
}

func TestARuleThatKeepsMeetingTheWorkLimitIsSetAsideAndCanCatchUp(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, topic string) {
		config.Limits.RuleWork = 500
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: `+topic+`, readers: [greedy]}`)
		s.Post("/v1/workflows", echoWorkflow)
		putRule(s.Client, 201, "modest", topic, `match: "true"`)
		s.Post("/v1/rules", `{name: alerts, topic: pollen.alerts, match: kind = "aside", run: echo}`)
		greedy := s.AddClient("greedy")
		greedy.Post("/v1/workflows", echoWorkflow)
		s.Send(topic, wordy(100, 101)...) // before the rule, so never for it
		s.Settle()
		putRule(greedy, 201, "costly", topic, "match: '"+costly+"'")
		s.Send(topic, wordy(0, 30)...)
		s.Await("/v1/runs?rule=modest&status=succeeded", 31)
		aside, failed := awaitAside(t, greedy)
		s.Await("/v1/runs?rule=alerts", 1)

		s.Stop()
		s = servicetest.Start(t, config)
		greedy = runAs(s.Client, "greedy")
		s.Send(topic, wordy(30, 35)...)
		s.Await("/v1/runs?rule=modest&status=succeeded", 36)
		if len(failed) > 15 || len(greedy.List("/v1/failures")) != len(failed)+1 {
			t.Fatalf("it was set aside after %d failures, and has %d now", len(failed), len(greedy.List("/v1/failures")))
		}

		putRule(greedy, 200, "costly", topic, "match: n >= 0")
		s.Send(topic, wordy(35, 36)...)
		greedy.Await("/v1/runs", 1)
		redrive(greedy, append(failed, aside)...)
		greedy.Await("/v1/runs?status=succeeded", 36)
		greedy.Await("/v1/audit?outcome=duplicate", 0)
	})
}

func TestACostlyKeyOrParameterSetsARuleAsideToo(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Limits.RuleWork = 500
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: w, params: {a: {type: any, default: 0}}, nodes: {out: {body: a}}}`)
	rules := map[string]string{
		"key":       `run: w, debounce: {quiet: 1h, key: '` + costly + `'}`,
		"parameter": `run: {workflow: w, params: {a: '` + costly + `'}}`,
	}
	for name, keys := range rules {
		s.Post("/v1/rules", `{name: `+name+`, topic: in, match: "true", `+keys+`}`)
	}
	s.Send("in", wordy(0, 30)...)
	s.Settle()
	for name := range rules {
		wantFields(t, s.Get("/v1/rules/"+name), "state", "aside")
		if failed := len(s.List("/v1/failures?kind=match&rule=" + name)); failed > 15 {
			t.Errorf("the rule %s was set aside after %d failures", name, failed)
		}
	}
}

func TestCostlyParametersBehindAGateSetARuleAsideAtItsNextMatch(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Limits.RuleWork = 500
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: w, params: {a: any}, nodes: {out: {body: a}}}`)
	s.Post("/v1/rules", `{name: gated, topic: in, match: true, window: {every: 1h, key: n}, run: {workflow: w, params: {a: '`+costly+`'}}}`)
	for _, events := range [][]string{wordy(0, 12), wordy(12, 30)} {
		s.Send("in", events...)
		s.Settle()
	}
	wantFields(t, s.Get("/v1/rules/gated"), "state", "aside")
	if failed := len(s.List("/v1/failures?kind=match&rule=gated")); failed > 13 {
		t.Errorf("the rule was set aside after %d failures", failed)
	}
}

func TestDismissingItsFailureLetsARuleGoOn(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Limits.RuleWork = 500
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", echoWorkflow)
	putRule(s.Client, 201, "costly", "in", "match: '"+costly+"'")
	s.Send("in", append(wordy(0, 12), `{"n": 1, "text": "missed"}`)...)
	s.Settle()
	aside, _ := awaitAside(t, s.Client)
	s.Expect(204, "DELETE", "/v1/failures/"+aside.Text("id"), "")
	s.Send("in", `{"n": 2, "text": "heard"}`)
	wantResults(t, s, "costly", "2")
}

// overworkAWait starts a run whose wait is set aside before the event comes that it would take.
func overworkAWait(t *testing.T, config server.Config) (s *servicetest.Service, runID string) {
	config.Limits.RuleWork = 500
	s = servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: f, nodes: {came: {wait: {topic: in, match: '`+costly+`'}}}}`)
	id := s.Run("f", "{}")
	s.AwaitRun(id, "waiting")
	s.Send("in", append(wordy(0, 30), `{"n": 30, "text": "short"}`)...)
	s.Settle()
	return s, id
}

func TestAWaitThatKeepsMeetingTheWorkLimitIsSetAsideAndCanCatchUp(t *testing.T) {
	t.Parallel()
	s, id := overworkAWait(t, servicetest.Config(t))
	aside, failed := awaitAside(t, s.Client)
	if wantFields(t, aside, "workflow", "f", "topic", "in"); len(failed) > 15 {
		t.Errorf("it was set aside after %d failures", len(failed))
	}
	redrive(s.Client, aside)
	wantFields(t, s.AwaitRun(id, "succeeded"), "result.n", "30")
}

func TestAWindowStillHoldsForEventsThatARuleMissed(t *testing.T) {
	t.Parallel()
	const every = 200 * time.Millisecond
	config := servicetest.Config(t)
	config.Limits.RuleWork = 500
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", echoWorkflow)
	putRule(s.Client, 201, "costly", "in", "window: 200ms, match: '"+costly+"'")
	s.Send("in", wordy(0, 10)...) // one piece, which is too quick for a strike to be forgiven
	s.Settle()
	aside, struck := awaitAside(t, s.Client)
	for first := 20; first < 26; first += 2 {
		time.Sleep(every)
		s.Send("in", wordy(first, first+2)...)
	}
	wantWhy(t, s.Client, "costly", "m20", "unrecorded", "match", "set aside")
	time.Sleep(every)
	putRule(s.Client, 200, "costly", "in", "window: 200ms, match: n >= 0")
	s.Send("in", wordy(30, 31)...)
	wantResults(t, s, "costly", "30")
	redrive(s.Client, append(struck, aside)...)
	wantResults(t, s, "costly", "0", "20", "22", "24", "30")
}
