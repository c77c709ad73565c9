package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// napper is a workflow with further keys, whose runs wait until they are canceled.
func napper(keys string) string {
	return `{name: nap, params: {k: {type: any, default: null}, n: {type: int, default: 0}}, nodes: {nap: {sleep: 24h}}, ` + keys + `}`
}

// keyedEvents has one event for each letter, which is its k. The ids and ns count from first.
func keyedEvents(first int, keys string) (events []string) {
	for i, k := range keys {
		events = append(events, fmt.Sprintf(`{"messageId": "m%d", "n": %[1]d, "k": "%c"}`, first+i, k))
	}
	return events
}

func cancelRun(c *servicetest.Client, run servicetest.Reply) {
	c.Expect(200, "POST", "/v1/runs/"+run.Text("id")+"/cancel", "")
}

func TestRunsWaitForTheirKey(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		const stops = `, cancel_on: {topic: stop, key: n, equals: n}`
		s.Post("/v1/workflows", napper(`concurrency: {key: k}`+stops))
		s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: nap}`)
		s.Send("in", append(keyedEvents(0, "aaaaab"), `{"n": 9}`)...)
		wantColumn(t, s.Await("/v1/runs?status=waiting", 2), "params.n", "0", "5")
		held := s.Await("/v1/runs?status=queued", 4)
		wantFields(t, held[0], "status", "queued", "waits_for", `it waits for another run to end, since the key "a" is at its concurrency limit`)
		wantWhy(t, s.Client, "all", "m1", "triggered", "pool", `which is held back: it waits for another run to end, since the key "a" is at`)
		wantFields(t, s.Get("/v1/pools/admin%2Fnap"), "queued", "0", "held", "4", "oldest_wait_ms", "0")
		if failure := s.Await("/v1/failures", 1)[0]; !strings.Contains(failure.Body, "the concurrency key k: it is missing") {
			t.Errorf("an event without the key gave %s", failure.Body)
		}
		s.Expect(422, "POST", "/v1/workflows/nap/runs", `{"params": {"k": {}}}`, "is a map")

		s.Send("stop", `{"n": 1}`)
		s.AwaitRun(held[0].Text("id"), "canceled")
		s.Send("stop", `{"n": 0}`)
		wantFields(t, s.AwaitRun(held[1].Text("id"), "waiting"), "waits_for", "null")
		wantColumn(t, s.List("/v1/runs?status=queued"), "params.n", "3", "4")

		s.Put("/v1/workflows/nap", napper(`concurrency: {key: k, limit: 2}`+stops))
		s.AwaitRun(held[2].Text("id"), "waiting")
		wantColumn(t, s.List("/v1/runs?status=queued"), "params.n", "4")
		s.Put("/v1/workflows/nap", napper(`slots: 4`))
		s.AwaitRun(held[3].Text("id"), "waiting")
	})
}

func TestASkippedMessageIsRemembered(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", napper(`concurrency: {key: k, excess: skip}`))
		s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: nap}`)
		s.Send("in", keyedEvents(0, "aab")...)
		first := s.Await("/v1/runs?status=waiting", 2)[0]
		wantFields(t, s.Await("/v1/audit?outcome=skipped", 1)[0], "message_id", "m1", "run_id", "null", "reason", `the key "a" is at its concurrency limit`)
		wantWhy(t, s.Client, "all", "m1", "skipped", "pool", `did not fire: its run of "nap" was skipped, as the key "a" is at its concurrency limit`)
		s.Expect(409, "POST", "/v1/workflows/nap/runs", `{"params": {"k": "a"}}`, "skipped")
		wantColumn(t, s.List("/v1/audit?outcome=skipped"), "kind", "match", "run")

		cancelRun(s.Client, first)
		s.Send("in", keyedEvents(1, "aba")...)
		wantColumn(t, s.Await("/v1/audit?rule=all", 6), "outcome", "triggered", "skipped", "triggered", "duplicate", "duplicate", "triggered")
	})
}

func TestAReplacedRunIsUndoneBeforeTheNextStarts(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		undone := make(chan struct{})
		s, book, back := servicetest.Start(t, config), servicetest.NewMock(t, nil), servicetest.NewMock(t, heldUntil(undone))
		s.Post("/v1/workflows", `{name: f, params: {k: any, n: int}, concurrency: {key: k, excess: replace}, nodes: {
			book: {http: {url: "`+book.URL+`/book?#{n}"}, undo: back}, back: {http: {url: "`+back.URL+`/back"}}, nap: {sleep: 24h, depends: book}}}`)
		s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: f}`)
		s.Send("in", keyedEvents(0, "a")...)
		s.Await("/v1/runs?status=waiting", 1)
		s.Send("in", keyedEvents(1, "aaa")...)
		back.Await("/back", 1)
		s.Await("/v1/runs?status=canceled", 2)
		wantColumn(t, s.List("/v1/runs"), "status", "undoing", "canceled", "canceled", "queued")
		close(undone)
		wantColumn(t, s.Await("/v1/runs?status=waiting", 1), "params.n", "3")
		if booked := book.Requests("/book"); len(booked) != 2 {
			t.Errorf("%d runs have started", len(booked))
		}
	})
}

func TestChildrenMeetTheirLimits(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", napper(`concurrency: 1`))
		s.Post("/v1/workflows", `{name: waits, nodes: {out: {call: {workflow: nap}}}}`)
		s.Post("/v1/workflows", `{name: leaves, nodes: {out: {call: {workflow: nap, wait: false}}}}`)
		first := s.AwaitRun(s.Run("nap", "{}"), "waiting")
		parent := s.AwaitRun(s.Run("waits", "{}"), "waiting")
		s.Await("/v1/runs?status=queued&parent="+parent.Text("id"), 1)
		cancelRun(s.Client, first)
		s.Await("/v1/runs?status=waiting&parent="+parent.Text("id"), 1)

		s.Put("/v1/workflows/nap", napper(`concurrency: {excess: skip}`))
		wantFields(t, s.AwaitRun(s.Run("waits", "{}"), "failed"),
			"error.code", "limit", "error.message", `the run of "nap" was skipped: the workflow is at its concurrency limit`)
		wantFields(t, s.AwaitRun(s.Run("leaves", "{}"), "succeeded"), "result", `{"run_id":null}`)
		s.Expect(200, "POST", "/v1/workflows/leaves/call", "{}", `{"run_id":null}`)
		s.Await("/v1/audit?outcome=skipped", 3)

		// The parent of a run that is replaced is not left waiting.
		s.Put("/v1/workflows/nap", napper(`concurrency: {excess: replace}`))
		s.Run("nap", "{}")
		wantFields(t, s.AwaitRun(parent.Text("id"), "failed"), "error.code", "canceled")
	})
}

func TestAChildMayNotWaitForItsAncestorsKey(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", `{name: between, params: {k: any}, nodes: {out: {body: 1}}}`)
	s.Post("/v1/workflows", `{name: keyed, params: {k: any, next: {default: null}}, concurrency: {key: k, limit: 5},
		nodes: {out: {call: {workflow: between, params: {k: "#{next}"}}, when: "next != null"}}}`)
	s.Put("/v1/workflows/between", `{params: {k: any}, nodes: {out: {call: {workflow: keyed, params: {k: "#{k}"}}}}}`)
	wantFields(t, s.AwaitRun(s.Run("keyed", `{"k": 1, "next": 2}`), "failed"), "error.code", "guard") // of the child, which has started
	id := s.Run("keyed", `{"k": 1, "next": 1}`)
	if message := s.AwaitRun(id, "failed").Text("error.message"); !strings.Contains(message, "could wait for ever: the run "+id+" waits for it") {
		t.Error(message)
	}
}

func TestHeldRunsAreABacklogButNoStall(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		config.Limits.Backlog, config.AlertBacklog, config.AlertStall = 4, 4, time.Second
		s := servicetest.StartInMemory(t, config)
		team := s.AddClient("team")
		s.Post("/v1/workflows", `{name: alert, events: runs, params: {type: any}, nodes: {out: {body: type}}}`)
		s.Post("/v1/rules", `{name: alerts, topic: pollen.alerts, match: 'pool = "team/nap"', run: alert}`)
		team.Post("/v1/workflows", napper(`throttle: {limit: 1, every: 1h}`))
		for range 5 {
			team.Run("nap", "{}")
			servicetest.Pass(time.Second)
		}
		servicetest.Pass(15 * time.Second)
		wantColumn(t, s.List("/v1/runs?rule=alerts"), "result", "backlog.high")
		team.Expect(429, "POST", "/v1/workflows/nap/runs", "{}")
	})
}

func TestAShortThrottleKeepsItsRate(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		s.Post("/v1/workflows", napper(`throttle: {limit: 1, every: 30ms}`))
		for range 10 {
			s.Run("nap", "{}")
		}
		servicetest.Pass(280 * time.Millisecond)
		if started := len(s.List("/v1/runs?status=waiting")); started != 10 {
			t.Errorf("%d runs have started", started)
		}
	})
}

func TestLimitsThatAreRefused(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/pools", `{name: shared, slots: 1}`)
	for keys, want := range map[string]string{
		"concurrency: {key: custmer}":                         `f:4:20: the key of concurrency is computed from the run's parameters, and the workflow has none named \"custmer\"; did you mean`,
		"throttle: {limit: 1, every: 1s, key: [customer, x]}": `none named \"x\"`,
		"concurrency: 0":                                      "f:4:14",
		"concurrency: {excess: drop}":                         "one of queue, skip, replace",
		"throttle: {limit: 5, every: 60}":                     "unit",
		"throttle: {every: 1m}":                               `needs the key \"limit\"`,
		"slots: 2\npool: shared":                              "f:4:8: slots sizes a workflow's own pool",
		"slots: -1":                                           "f:4:8",
		"concurrency: {key: customer}\nschedule: '@daily'":    "schedule: ",
	} {
		s.Expect(422, "POST", "/v1/workflows", "name: f\nparams: {customer: {default: null}}\nnodes: {out: {body: 1}}\n"+keys, want)
	}
}

func TestAnOwnerResizesAWorkflowsOwnPool(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		const pool = "/v1/pools/team%2Fnap"
		s := servicetest.Start(t, config)
		team, other := s.AddClient("team"), s.AddClient("other")
		s.Post("/v1/pools", `{name: shared, slots: 1}`)
		team.Expect(404, "PUT", pool, `{slots: 0}`)
		team.Post("/v1/workflows", napper(`slots: 3`))
		wantFields(t, team.Get(pool), "slots", "3", "defined_slots", "null")
		wantFields(t, team.Put(pool, `{slots: 0}`), "name", "team/nap", "slots", "0", "defined_slots", "3")
		team.Put(pool, team.Get(pool).Body)
		team.Expect(422, "PUT", pool, `{slot: 1}`)
		for _, method := range []string{"GET", "PUT", "DELETE"} {
			other.Expect(403, method, pool, `{slots: 1}`)
			runAs(other, "team").Expect(403, method, pool, `{slots: 1}`)
			team.Expect(403, method, "/v1/pools/shared", `{slots: 1}`)
		}

		// The pause outlasts an edit and a restart.
		team.Put("/v1/workflows/nap", napper(`slots: 5`))
		id := team.Run("nap", "{}")
		s.Stop()
		s = servicetest.Start(t, config)
		team.URL, other.URL = s.URL, s.URL
		wantFields(t, team.Get(pool), "slots", "0", "defined_slots", "5", "queued", "1")
		team.Expect(204, "DELETE", pool, "")
		team.AwaitRun(id, "waiting")
		wantFields(t, team.Get(pool), "slots", "5", "defined_slots", "null")

		team.Post("/v1/users", `{client_id: other, operations: [manage]}`)
		runAs(other, "team").Put(pool, `{slots: 7}`)
		s.Put(pool, `{slots: 0}`)
		team.Put("/v1/workflows/nap", napper(`pool: shared`))
		team.Expect(409, "PUT", pool, `{slots: 1}`, "shared")
		team.Put("/v1/workflows/nap", napper(`events: runs`))
		wantFields(t, team.Get(pool), "slots", "16")
		trail := team.List("/v1/audit?kind=pool")
		wantColumn(t, trail, "outcome", "resized", "resized", "reset", "resized", "resized", "reset")
		wantFields(t, trail[3], "name", "team/nap", "actor", "other", "reason", "slots: 7")
	})
}

func TestAPurgeTakesHeldRunsAndWhatLimitsAndGatesKnow(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: in}`)
		join := func(id string) *servicetest.Client {
			c := s.AddClient(id)
			s.Put("/v1/topics/in", `{readers: "*"}`)
			c.Post("/v1/workflows", napper(`concurrency: {key: k}, throttle: {limit: 1, every: 1h}`))
			c.Post("/v1/rules", `{name: pairs, topic: in, match: "true", count: {at_least: 2, within: 1h}, run: nap}`)
			return c
		}
		// The neighbours' names sort on either side of the names of the team's limits.
		old, neighbours := join("team"), []*servicetest.Client{join("team-a"), join("team0")}
		for _, c := range append(neighbours, old) {
			first := c.Run("nap", `{"k": "a"}`)
			c.AwaitRun(first, "waiting")
		}
		old.Run("nap", `{"k": "a"}`)
		old.Run("nap", `{"k": "b"}`)
		old.Put("/v1/pools/team%2Fnap", `{slots: 0}`)
		s.Send("in", keyedEvents(0, "x")...)
		old.Await("/v1/audit?outcome=windowed", 1)

		s.Expect(204, "DELETE", "/v1/clients/team", "")
		purgeClient(t, s.Client, "team")
		newcomer := join("team")
		wantFields(t, newcomer.Get("/v1/pools/team%2Fnap"), "slots", "16", "held", "0")
		s.Send("in", keyedEvents(1, "ya")...)
		wantFields(t, newcomer.Await("/v1/runs?status=waiting", 1)[0], "params.n", "2")
		for _, c := range neighbours {
			if held := c.Await("/v1/runs?status=queued", 1)[0]; !strings.Contains(held.Text("waits_for"), "throttle") {
				t.Errorf("a neighbour's run is %s", held.Body)
			}
		}
	})
}

func TestThePoolOfAProjectsWorkflowStaysResizedOverAReload(t *testing.T) {
	t.Parallel()
	const pool = "/v1/pools/admin%2Fnap"
	config, _, write := emptyProject(t)
	write("workflows/nap.yaml", napper(`slots: 3`))
	s := servicetest.Start(t, config)
	s.Put(pool, `{slots: 0}`)
	id := s.Run("nap", "{}")
	write("workflows/nap.yaml", napper(`slots: 5`))
	servicetest.Eventually(t, "the edit", func() bool { return s.Get(pool).Text("defined_slots") == "5" })
	s.Stop()
	s = servicetest.Start(t, config)
	wantFields(t, s.Get(pool), "slots", "0", "queued", "1")
	s.Expect(204, "DELETE", pool, "")
	s.AwaitRun(id, "waiting")
}

func TestRunningAgainMeetsTodaysLimits(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", napper(`slots: 4`))
		old, keyless := s.AwaitRun(s.Run("nap", `{"k": "a"}`), "waiting"), s.AwaitRun(s.Run("nap", "{}"), "waiting")
		cancelRun(s.Client, old)
		cancelRun(s.Client, keyless)
		s.Put("/v1/workflows/nap", napper(`concurrency: {key: k}`))
		holder := s.AwaitRun(s.Run("nap", `{"k": "a"}`), "waiting")

		const latest = `{"version": "latest"}`
		s.Expect(201, "POST", "/v1/runs/"+old.Text("id")+"/rerun", "{}", "concurrency limit")
		s.Expect(200, "POST", "/v1/runs/"+old.Text("id")+"/retry", latest, "concurrency limit")
		s.Expect(422, "POST", "/v1/runs/"+keyless.Text("id")+"/rerun", "{}", "the concurrency key k")
		s.Expect(409, "POST", "/v1/runs/"+keyless.Text("id")+"/retry", latest, "the concurrency key k")
		cancelRun(s.Client, holder)
		wantFields(t, s.AwaitRun(old.Text("id"), "waiting"), "version", "2")
		s.Await("/v1/runs?status=queued", 1)
	})
}
