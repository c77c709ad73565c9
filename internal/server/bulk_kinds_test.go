package server_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func redriveKind(t *testing.T, s *servicetest.Service, kind string) servicetest.Reply {
	t.Helper()
	return inBulk(t, s.Client, `{"action": "redrive", "filter": {"kind": "`+kind+`"}}`)
}

func TestUndosAndNoticesAreRedrivenInBulk(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		var mended atomic.Bool
		mock := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/charge" && !mended.Load() {
				w.WriteHeader(http.StatusBadRequest)
			}
		})
		s.Post("/v1/workflows", `{name: told, notify: {webhook: "`+mock.URL+`/hook"}, nodes: {out: {body: 1}}}`)
		s.Post("/v1/workflows", `{name: saga, target: send, nodes: {charge: {http: {url: "`+mock.URL+`/charge"}, undo: refund},
			refund: {http: {url: "`+mock.URL+`/refund"}}, send: {http: {url: "`+mock.URL+`/send"}, depends: [charge]}}}`)
		for range 3 {
			s.Run("told", "{}")
			s.Run("saga", "{}")
		}
		s.Await("/v1/failures?kind=notice", 3)
		s.Await("/v1/failures?kind=undo", 3)

		mended.Store(true)
		wantFields(t, redriveKind(t, s, "notice"), "done", "3", "refused", "0")
		mock.Await("/hook", 6)
		op := redriveKind(t, s, "undo")
		wantFields(t, op, "done", "3", "refused", "0")
		mock.Await("/refund", 6)
		s.Settle()
		wantFields(t, s.Get("/v1/operations/"+op.Text("id")), "runs.succeeded", "3", "runs.failed", "0")
		wantColumn(t, s.List("/v1/runs?workflow=saga"), "undone", `["charge"]`, `["charge"]`, `["charge"]`)
		s.Await("/v1/failures?kind=undo", 0)
		s.Await("/v1/failures?kind=notice", 0)
	})
}

func TestWhatAWaitHasMissedIsRedrivenInBulk(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, id := overworkAWait(t, config)
		_, waits := awaitAside(t, s.Client)
		count := fmt.Sprint(len(waits))

		// With a higher limit the wait can judge them.
		s.Stop()
		config.Limits.RuleWork = 10_000_000
		s = servicetest.Start(t, config)
		wantFields(t, redriveKind(t, s, "aside"), "done", "1", "refused", "0")
		s.AwaitRun(id, "succeeded")
		wantFields(t, redriveKind(t, s, "wait"), "done", count, "refused", "0")
		s.Await("/v1/failures", 0)
	})
}
