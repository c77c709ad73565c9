package server_test

import (
	"slices"
	"testing"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const billsAll = `{topic: in, match: "true", run: echo}`

func billing(name string) catalog.Deployment {
	return shop("workflow/echo", unnamedEcho, "rule/"+name, billsAll)
}

func wantEachBilledOnce(t *testing.T, s *servicetest.Service, want ...string) {
	t.Helper()
	s.Settle()
	s.Await("/v1/runs?status=succeeded", len(want))
	if got := slices.Sorted(slices.Values(servicetest.Column(s.List("/v1/runs"), "result"))); !slices.Equal(got, want) {
		t.Errorf("the runs gave %v, want %v", got, want)
	}
}

func TestRollingBackARenamedRuleUndoesTheRename(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		for i, name := range []string{"a", "b", "c"} {
			deploy(s.Client, 200, billing(name))
			s.Send("in", numbered(0, i+1)...)
		}
		s.Expect(409, "POST", "/v1/rules/c/rollback", "", `roll back the rule \"b\"`)
		s.Expect(200, "PATCH", "/v1/rules/c", `{match: n >= 0}`)
		s.Expect(200, "POST", "/v1/rules/c/pause", "")
		s.Send("in", numbered(3, 4)...)
		s.Await("/v1/audit?outcome=paused&kind=match", 1)

		wantFields(t, s.Expect(200, "POST", "/v1/rules/a/rollback", "", `the rule \"c\" is deleted`), "project", "shop", "paused", "true", "queued", "1")
		wantColumn(t, s.List("/v1/rules"), "name", "a")
		wantFields(t, s.Get("/v1/rules/a"), "warnings", "null")
		s.Expect(200, "POST", "/v1/rules/a/resume", "")
		s.Send("in", numbered(0, 5)...)
		s.Expect(200, "POST", "/v1/rules/b/rollback", "", `the rule \"a\" is deleted`)
		s.Send("in", numbered(0, 6)...)

		// Files that go back to an earlier name are a rename too, even if the rule's work has changed since.
		deploy(s.Client, 200, billing("c"), `"renamed_from":"b"`)
		deploy(s.Client, 200, shop("workflow/echo", unnamedEcho, "workflow/other", unnamedEcho, "rule/c", `{topic: in, match: n >= 0, run: other}`))
		deploy(s.Client, 200, billing("a"), `"renamed_from":"c"`)
		s.Send("in", numbered(0, 7)...)
		wantEachBilledOnce(t, s, "0", "1", "2", "3", "4", "5", "6")
	})
}

func TestARollbackThatWouldActTwiceNamesTheOtherRule(t *testing.T) {
	s := servicetest.Start(t, servicetest.Config(t))
	deploy(s.Client, 200, billing("a"))
	deploy(s.Client, 200, shop("workflow/new", unnamedEcho, "rule/b", `{topic: in, match: "true", run: new}`))
	s.Expect(409, "POST", "/v1/rules/a/rollback", "", `\"b\" does its work now`, `no workflow \"echo\"`)
	wantFields(t, s.Expect(200, "POST", "/v1/workflows/echo/rollback", ""), "project", "shop")

	s.Post("/v1/rules", `{name: a, topic: elsewhere, match: "true", run: echo}`)
	s.Expect(409, "POST", "/v1/rules/a/rollback", "", `\"b\" does its work now`, "another rule has the name")

	s.Expect(204, "DELETE", "/v1/rules/b", "")
	s.Post("/v1/rules", `{name: copy, topic: in, match: "true", run: new}`)
	s.Expect(409, "POST", "/v1/rules/b/rollback", "", `the rule \"copy\" does the work`)
	wantColumn(t, s.List("/v1/rules"), "name", "a", "copy")
}

func TestWhatIsRestoredIsItsProjectsAgain(t *testing.T) {
	s := servicetest.Start(t, servicetest.Config(t))
	deploy(s.Client, 200, shop("topic/in", `id: n`, "pool/spare", `slots: 1`, "workflow/echo", unnamedEcho, "rule/a", billsAll, "rule/b", `{topic: in, match: n = 1, run: echo}`))
	deploy(s.Client, 200, billing("a"))
	for _, path := range []string{"/v1/topics/in", "/v1/pools/spare", "/v1/rules/b"} {
		wantFields(t, s.Expect(200, "POST", path+"/rollback", ""), "project", "shop")
	}
	s.Expect(200, "POST", "/v1/rules/b/pause", "")
	deploy(s.Client, 409, billing("a"), "is paused")
	s.Expect(204, "DELETE", "/v1/rules/b", "")
	wantFields(t, s.Expect(200, "POST", "/v1/rules/b/rollback", ""), "state", "paused", "project", "shop")
	s.Expect(200, "POST", "/v1/rules/b/resume", "")
	deploy(s.Client, 200, billing("a"))
	wantColumn(t, s.List("/v1/rules"), "name", "a")
}

func TestADeploymentNoticesTheTwinOfAnUnchangedRule(t *testing.T) {
	s := servicetest.Start(t, servicetest.Config(t))
	deploy(s.Client, 200, billing("a"))
	s.Post("/v1/rules", `{name: copy, topic: in, match: "true", run: echo}`)
	unpruned := billing("a")
	unpruned.Prune = false
	deploy(s.Client, 422, unpruned, `the rule \"copy\" is not among the files and does the same as the rule \"a\"`)
	deploy(s.Client, 200, billing("a"))
	wantColumn(t, s.List("/v1/rules"), "name", "a")

	deploy(s.Client, 200, catalog.Deployment{Keep: true, Definitions: []catalog.Upload{{Kind: "rule", Name: "theirs", Text: billsAll, Project: "other"}}})
	deploy(s.Client, 200, billing("a"), `of the project \"other\", so each event acts twice`)
	wantColumn(t, s.List("/v1/rules"), "name", "a", "theirs")
}

func TestADeploymentDropsNoHeldEventsUnsaid(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		deploy(s.Client, 200, billing("a"))
		s.Expect(200, "POST", "/v1/rules/a/pause", "")
		s.Send("in", numbered(0, 2)...)
		s.Await("/v1/audit?outcome=paused&kind=match", 2)
		noRule := shop("workflow/echo", unnamedEcho)
		deploy(s.Client, 409, noRule, "events in its queue (2)")
		deploy(s.Client, 200, billing("b"))
		deploy(s.Client, 200, shop("workflow/echo", unnamedEcho, "rule/b", `{topic: in, match: "true", run: echo, enabled: false}`), "drops the events in its queue (2)")

		deploy(s.Client, 200, shop("workflow/echo", unnamedEcho, "rule/pairs", `{topic: two, match: "true", batch: {size: 2, every: 1h}, run: {workflow: echo, params: {n: $events}}}`))
		s.Send("two", numbered(0, 1)...)
		s.Await("/v1/audit?outcome=windowed", 1)
		deploy(s.Client, 200, noRule, "the events that it holds are dropped")
	})
}

func TestPruningARuleHandsItsMessageIDsToItsYoungerTwin(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		deploy(s.Client, 200, billing("old"))
		s.Send("in", numbered(0, 2)...)
		wantEachBilledOnce(t, s, "0", "1")
		kept := billing("new")
		kept.Prune, kept.Keep = false, true
		deploy(s.Client, 200, kept)
		wantFields(t, s.Get("/v1/rules/old"), "state", "enabled")
		deploy(s.Client, 200, billing("new"), `"renamed_from":"old"`)
		wantFields(t, s.Get("/v1/rules/new"), "project", "shop")
		s.Send("in", numbered(0, 3)...)
		wantEachBilledOnce(t, s, "0", "1", "2")
		if met := s.List("/v1/audit?outcome=duplicate"); len(met) != 2 {
			t.Errorf("the repeated events met a rule %d times, want 2", len(met))
		}
	})
}
