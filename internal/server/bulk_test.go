package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const redriveAllOnLatest = `{"action": "redrive", "all": true, "version": "latest"}`

// beginBulk returns the path of its operation.
func beginBulk(c *servicetest.Client, body string) string {
	return c.Expect(http.StatusAccepted, "POST", "/v1/operations", body).Header.Get("Location")
}

func inBulk(t *testing.T, c *servicetest.Client, body string) servicetest.Reply {
	t.Helper()
	return awaitOperation(t, c, beginBulk(c, body), "status", "done")
}

// failMany leaves the failures of some runs of picky.
func failMany(c *servicetest.Client, count int) []servicetest.Reply {
	addPickyRule(c)
	c.Send("in", numbered(0, count)...)
	return c.Await("/v1/failures", count)
}

// moveToShut has the next version of a workflow run in a paused pool, so that an operation stops after its first run.
func moveToShut(c *servicetest.Client, workflow string) {
	c.Post("/v1/pools", `{name: shut, slots: 0}`)
	c.Put("/v1/workflows/picky", strings.Replace(workflow, "{", "{pool: shut, ", 1))
}

// wantOnceEach checks that the audit trail has an outcome once for each of some runs.
func wantOnceEach(t *testing.T, c *servicetest.Client, outcome string, count int) {
	t.Helper()
	ids := servicetest.Column(c.Await("/v1/audit?kind=run&outcome="+outcome, count), "run_id")
	if slices.Sort(ids); len(slices.Compact(ids)) != count {
		t.Errorf("a run was %s twice", outcome)
	}
}

func TestBulkWorkActsOnceOnWhatWasSelected(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		const count = 520 // more than one row of a worklist has
		s := servicetest.Start(t, config)
		failMany(s.Client, count)
		total := fmt.Sprint(count)
		wantFields(t, s.Expect(200, "POST", "/v1/operations", `{"action": "redrive", "filter": {"code": "script"}, "dry_run": true}`), "total", total)
		s.Await("/v1/operations", 0)

		// Each fails again at once, and so matches again.
		op := inBulk(t, s.Client, `{"action": "redrive", "filter": {"code": "script", "since": "1h"}}`)
		wantFields(t, op, "total", total, "done", total, "refused", "0", "filter.code", "script", "client", "admin")
		s.Settle()
		wantOnceEach(t, s.Client, "retried", count)
		redriven := "/v1/operations/" + op.Text("id")
		wantFields(t, s.Get(redriven), "runs.counted", total, "runs.failed", total, "outdated", "null", "followed", "null")
		wantFields(t, s.Await("/v1/audit?kind=failure", count)[0], "outcome", "redriven", "workflow", "picky", "actor", "admin", "by", op.Text("by"))

		s.Put("/v1/workflows/picky", mendedWorkflow)
		for _, action := range []string{"redrive", "retry"} {
			wantFields(t, s.Expect(200, "POST", "/v1/operations", `{"action": "`+action+`", "all": true, "dry_run": true}`), "outdated", total)
		}
		op = inBulk(t, s.Client, `{"action": "retry", "filter": {"status": "failed"}, "version": "latest"}`)
		s.Settle()
		wantFields(t, s.Get("/v1/operations/"+op.Text("id")), "done", total, "runs.succeeded", total, "runs.failed", "0")
		wantFields(t, s.Get(redriven), "runs.retried", total, "runs.succeeded", "0")
		wantFields(t, s.Get("/v1/runs?status=succeeded&count=true&limit=1"), "count", total)
		s.Await("/v1/failures", 0)

		s.Expect(409, "POST", "/v1/operations", `{"action": "rerun", "filter": {"workflow": "picky"}}`, "520 of the 520 selected runs have succeeded")
		op = inBulk(t, s.Client, `{"action": "rerun", "filter": {"workflow": "picky", "status": "succeeded"}}`)
		s.Settle()
		wantFields(t, s.Get("/v1/runs?count=true&limit=1"), "count", fmt.Sprint(2*count), "items.0.cause.operation", op.Text("id"), "items.0.cause.type", "rerun")

		wantFields(t, s.Get("/v1/operations/"+op.Text("id")), "runs.succeeded", total, "runs.partial", "null")

		wantFields(t, inBulk(t, s.Client, `{"action": "cancel", "all": true}`), "total", "0")
		wantFields(t, s.Expect(200, "POST", "/v1/operations", `{"action": "retry", "all": true, "dry_run": true}`), "total", "0")
		ids := strings.Join(servicetest.Column(s.List("/v1/runs")[:30], "id"), `", "`)
		op = inBulk(t, s.Client, `{"action": "cancel", "filter": {"ids": ["`+ids+`"]}}`)
		wantFields(t, op, "done", "0", "refused", "30", "refusals.19.reason", "the run has already succeeded", "refusals.20", "null")
	})
}

func TestBulkWorkLeavesWhatHasChangedSince(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		failures := failMany(s.Client, 4)
		runs := servicetest.Column(s.List("/v1/runs"), "id")
		moveToShut(s.Client, mendedWorkflow)
		op := beginBulk(s.Client, `{"action": "retry", "filter": {"status": "failed"}, "version": "latest"}`)
		awaitOperation(t, s.Client, op, "waits_for", "shut")
		s.Expect(200, "POST", "/v1/runs/"+runs[2]+"/retry", "")
		s.AwaitRun(runs[2], "failed")
		s.Put("/v1/pools/shut", `{slots: 4}`)
		wantFields(t, awaitOperation(t, s.Client, op, "status", "done"), "total", "4", "done", "3", "refused", "1", "waits_for", "null",
			"refusals.0.run_id", runs[2], "refusals.0.reason", "the run has been retried since it was selected")

		left := s.Await("/v1/failures", 1)[0].Text("id")
		op = fmt.Sprintf(`{"action": "dismiss", "filter": {"ids": [%s, "%[1]s", "%s"]}}`, left, failures[0].Text("id"))
		wantFields(t, inBulk(t, s.Client, op), "total", "2", "done", "1", "refused", "1", "refusals.0.failure_id", failures[0].Text("id"))
		s.Await("/v1/failures", 0)
		wantFields(t, inBulk(t, s.Client, `{"action": "rerun", "filter": {"ids": ["`+runs[0]+`", "none"]}}`), "done", "1", "refusals.0.run_id", "none")
	})
}

func TestBulkWorkOutlivesItsProcess(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		p := servicetest.StartProcess(t, storeFlags(config)...)
		failMany(p.Client, 100)
		p.Put("/v1/workflows/picky", strings.Replace(mendedWorkflow, "{", "{slots: 1, ", 1))
		op := beginBulk(p.Client, `{"action": "rerun", "all": true}`)
		servicetest.Eventually(t, "the operation to begin", func() bool { return p.Get(op).Text("done") != "0" })
		p.Crash()

		s := servicetest.Start(t, config)
		wantFields(t, awaitOperation(t, s.Client, op, "status", "done"), "total", "100", "done", "100")
		s.Settle()
		repeated := servicetest.Column(s.Await("/v1/runs?status=succeeded", 100), "cause.run_id")
		wantColumn(t, s.List("/v1/runs?status=failed"), "id", repeated...)
	})
}

func TestInstancesShareBulkWorkWithoutDoublingIt(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Database = servicetest.Postgres(t)
	first := servicetest.Start(t, config)
	failMany(first.Client, 60)
	moveToShut(first.Client, pickyWorkflow)
	op := beginBulk(first.Client, redriveAllOnLatest)
	awaitOperation(t, first.Client, op, "done", "1")

	config.Data = t.TempDir()
	second := servicetest.Start(t, config)
	twin := beginBulk(second.Client, redriveAllOnLatest)
	first.Stop()
	second.Put("/v1/pools/shut", `{slots: 4}`)
	one, other := awaitOperation(t, second.Client, op, "status", "done"), awaitOperation(t, second.Client, twin, "status", "done")
	if done, refused := one.At("done").(int64)+other.At("done").(int64), one.At("refused").(int64)+other.At("refused").(int64); done != 60 || refused != 59 {
		t.Errorf("two operations did %d and refused %d", done, refused)
	}
	wantOnceEach(t, second.Client, "retried", 60)
}

func TestBulkWorkHoldsUpNeitherLiveRunsNorOtherPools(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	failMany(s.Client, 30)
	s.Post("/v1/workflows", strings.Replace(pickyWorkflow, "picky", "other", 1))
	s.Run("other", `{"n": 1}`)
	s.Await("/v1/failures", 31)
	s.Put("/v1/workflows/other", strings.Replace(mendedWorkflow, "picky", "other", 1))
	moveToShut(s.Client, mendedWorkflow)
	op := beginBulk(s.Client, redriveAllOnLatest)
	s.Await("/v1/runs?workflow=other&status=succeeded", 1)
	wantFields(t, awaitOperation(t, s.Client, op, "waits_for", "shut"), "done", "2")
	s.Await("/v1/runs?status=queued", 1)

	s.Expect(204, "DELETE", op, "")
	s.Put("/v1/pools/shut", `{slots: 4}`)
	s.Settle()
	wantFields(t, s.Get(op), "status", "canceled", "total", "31", "done", "2")
	s.Await("/v1/failures", 29)
	wantColumn(t, s.List("/v1/audit?kind=operation"), "outcome", "started", "canceled")
}

func TestCancelingInBulkStartsNoQueuedRun(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		mock := servicetest.NewMock(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s.Post("/v1/workflows", `{name: slow, slots: 2, params: {n: int}, nodes: {out: {http: {url: "`+mock.URL+`/call"}}}}`)
		s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: slow}`)
		s.Send("in", numbered(0, 80)...)
		s.Await("/v1/runs", 80)
		mock.Await("/call", 2)
		wantFields(t, inBulk(t, s.Client, `{"action": "cancel", "filter": {"workflow": "slow"}}`), "done", "80")
		s.Await("/v1/runs?status=canceled", 80)
		wantFields(t, inBulk(t, s.Client, `{"action": "cancel", "filter": {"workflow": "slow"}}`), "total", "0")
		if calls := len(mock.Requests("/call")); calls != 2 {
			t.Errorf("%d runs made their call", calls)
		}
	})
}

func TestEventsAreRedrivenInBulkWithoutBeingSkipped(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, mock := servicetest.Start(t, config), refusingMock(t)
		s.Post("/v1/topics", `{name: in, transform: "if (event.n < 10) throw new Error('low'); event"}`)
		addPickyRule(s.Client)
		s.Put("/v1/workflows/picky", `{params: {n: string}, nodes: {out: {body: n}}}`)
		s.Send("in", numbered(0, 20)...)
		s.Await("/v1/failures", 20)
		wantColumn(t, s.List("/v1/failures/groups"), "count", "10", "10")
		op := inBulk(t, s.Client, `{"action": "redrive", "filter": {"kind": "match"}}`)
		if wantFields(t, op, "done", "0", "refused", "10"); !strings.Contains(op.Text("refusals.0.reason"), "it still fails") {
			t.Errorf("got %s", op.Body)
		}

		s.Put("/v1/topics/in", `{}`)
		s.Put("/v1/workflows/picky", `{params: {n: int}, concurrency: {limit: 1, excess: skip}, nodes: {out: {http: {url: "`+mock.URL+`/good"}}}}`)
		op = inBulk(t, s.Client, `{"action": "redrive", "all": true}`)
		s.Await("/v1/runs?status=succeeded", 20)
		wantFields(t, s.Get("/v1/operations/"+op.Text("id")), "done", "20", "refused", "0", "runs.succeeded", "20")
		s.Await("/v1/failures", 0)
		wantFields(t, inBulk(t, s.Client, `{"action": "rerun", "all": true}`), "done", "20")
		s.Await("/v1/runs?status=succeeded", 40)
	})
}

func TestARepeatedRequestGivesTheSameOperation(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		failMany(s.Client, 3)
		const rerun = `{"action": "rerun", "filter": {"since": "1h"}}`
		keyed := s.With("Idempotency-Key", "k")
		var requests sync.WaitGroup
		for range 4 {
			requests.Go(func() {
				if reply, err := keyed.Try("POST", "/v1/operations", rerun); err != nil || reply.Status != http.StatusAccepted {
					t.Errorf("got %v %s", err, reply.Body)
				}
			})
		}
		requests.Wait()
		wantFields(t, inBulk(t, keyed, rerun), "id", s.Await("/v1/operations", 1)[0].Text("id"))
		s.Await("/v1/runs", 6)
		keyed.Expect(422, "POST", "/v1/operations", `{"action": "cancel", "filter": {"since": "1h"}}`, "another request")
		wantFields(t, inBulk(t, s.AddClient("shop").With("Idempotency-Key", "k"), rerun), "total", "0")

		keyed = s.With("Idempotency-Key", "b")
		wantFields(t, s.Get(beginBackfill(keyed, backfillAll)), "id", s.Get(beginBackfill(keyed, backfillAll)).Text("id"))
	})
}

func TestBulkWorkThatIsRefused(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	for body, why := range map[string]string{
		`{}`:                                                             "action must be one of",
		`{"action": "delete", "all": true}`:                              "action must be one of",
		`{"action": "dismiss"}`:                                          "all: true",
		`{"action": "cancel", "filter": {}}`:                             "every run",
		`{"action": "cancel", "workflow": "a"}`:                          "unknown key",
		`{"action": "cancel", "filter": "a"}`:                            "filter cannot be",
		`{"action": "retry", "all": true, "version": 2}`:                 "can only be",
		`{"action": "cancel", "all": true, "version": "latest"}`:         "takes no version",
		`{"action": "cancel", "filter": {"workfow": "a"}, "all": true}`:  "unknown filter",
		`{"action": "redrive", "filter": {"status": "failed"}}`:          "unknown filter",
		`{"action": "cancel", "filter": {"q": " ", "status": "queued"}}`: "q is blank",
		`{"action": "cancel", "filter": {"workflow": null}}`:             "workflow is blank",
		`{"action": "cancel", "filter": {"status": ["queued"]}}`:         "one value",
		`{"action": "cancel", "filter": {"status": "late"}}`:             "status must be",
		`{"action": "dismiss", "filter": {"since": "lately"}}`:           "since must be",
		`{"action": "dismiss", "filter": {"ids": []}, "all": true}`:      "1 to 1000",
		`{"action": "dismiss", "filter": {"ids": [1], "kind": "run"}}`:   "no other key",
		`{"action": "cancel", "filter": {"ids": ["a\u0000b"]}}`:          "not an id",
	} {
		s.Expect(422, "POST", "/v1/operations", body, why)
	}
	s.Await("/v1/operations", 0)
}

func TestWhoMayActInBulk(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	owner, portal := s.AddClient("owner"), s.AddClient("portal")
	owner.Post("/v1/workflows", `{name: picky, target: out, params: {n: int}, nodes: {inner: {body: "throw new Error('private')"}, out: {body: inner, depends: [inner]}}}`)
	run := owner.Post("/v1/workflows/picky/runs", `{"node": "inner", "params": {"n": 1}}`).Text("id")
	failure := owner.Await("/v1/failures", 1)[0].Text("id")
	wantFields(t, inBulk(t, portal, `{"action": "dismiss", "filter": {"ids": [`+failure+`]}}`), "done", "0", "refused", "1")
	wantFields(t, inBulk(t, portal, `{"action": "retry", "filter": {"ids": ["`+run+`"]}}`), "done", "0", "refused", "1")

	const rerunAll = `{"action": "rerun", "all": true}`
	delegate := runAs(portal, "owner").With("Idempotency-Key", "k")
	owner.Post("/v1/users", `{client_id: portal, operations: [read]}`)
	delegate.Expect(403, "POST", "/v1/operations", rerunAll)
	owner.Put("/v1/users/portal", `{operations: [trigger]}`)
	delegate.Expect(403, "POST", "/v1/operations", `{"action": "retry", "filter": {"q": "1"}, "dry_run": true}`, "grant to read")
	// The run's target is not exposed.
	op := beginBulk(delegate, rerunAll)
	wantFields(t, awaitOperation(t, owner, op, "status", "done"), "refused", "1", "client", "portal")
	delegate.Expect(403, "GET", op, "")
	delegate.Expect(202, "POST", "/v1/operations", rerunAll, "details are shown only")
	op = beginBulk(runAs(portal, "owner"), `{"action": "dismiss", "filter": {"workflow": "picky"}}`)
	wantFields(t, awaitOperation(t, owner, op, "status", "done"), "done", "1")
	wantFields(t, owner.Await("/v1/audit?kind=failure", 1)[0], "actor", "portal")
}

// A run that is taken up again is older than a live one, and a queue goes by age.
func TestALiveRunDoesNotWaitForABulkRedrive(t *testing.T) {
	for name, limit := range map[string]string{"pool": "slots: 1", "limit": "concurrency: 1"} {
		t.Run(name, func(t *testing.T) {
			servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
				s, turns := servicetest.Start(t, config), make(chan struct{})
				mock := servicetest.NewMock(t, func(_ http.ResponseWriter, r *http.Request) {
					select {
					case <-turns:
					case <-r.Context().Done():
					}
				})
				failMany(s.Client, 60)
				s.Put("/v1/workflows/picky", `{`+limit+`, params: {n: int}, nodes: {out: {http: {url: "`+mock.URL+`/call"}}}}`)
				op := beginBulk(s.Client, redriveAllOnLatest)
				mock.Await("/call", 1)
				live := s.Run("picky", `{"n": -1}`)
				// Each call ends only once the operation has had its chance to queue another run.
				for calls := 1; s.Get("/v1/runs/"+live).Text("status") == "queued"; calls++ {
					if calls > 45 {
						t.Fatalf("the live run is still queued after %d others: %s", calls, s.Get(op).Body)
					}
					time.Sleep(20 * time.Millisecond)
					turns <- struct{}{}
					mock.Await("/call", calls+1)
				}
				close(turns)
				wantFields(t, awaitOperation(t, s.Client, op, "status", "done"), "done", "60")
			})
		})
	}
}
