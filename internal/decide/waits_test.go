package decide_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func waiter(version int) string {
	return fmt.Sprintf(`{name: w, params: {n: int}, nodes: {
		reply: {wait: {topic: in, match: n != -%d, key: n, equals: n}}, out: {body: reply.doc, depends: [reply]}}}`, version)
}

func countArrivals(t *testing.T, config server.Config) (count int) {
	db, err := sql.Open("sqlite", filepath.Join(config.Data, "pollen.db"))
	servicetest.Must(t, err)
	defer db.Close()
	servicetest.Must(t, db.QueryRowContext(t.Context(), `SELECT count(*) FROM arrivals`).Scan(&count))
	return count
}

func TestAnEventIsStoredOnlyForTheWaitsThatMayStillAsk(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		s, sent := servicetest.StartInMemory(t, config), 100
		wantCopies := func(when string, want int) {
			t.Helper()
			servicetest.Pass(25 * time.Second)
			before := countArrivals(t, config)
			sent++
			send(s, "other", sent)
			servicetest.Pass(time.Second)
			if got := countArrivals(t, config) - before; got != want {
				t.Errorf("%s, an event is stored %d times, want %d", when, got, want)
			}
		}
		s.Post("/v1/workflows", waiter(1))
		first := s.Run("w", `{"n": 1}`)
		for version := 2; version <= 5; version++ {
			s.Put("/v1/workflows/w", waiter(version))
		}
		wantCopies("with a run on the first of five versions", 2)
		s.Put("/v1/workflows/w", waiter(3))
		wantCopies("back on the third", 2)
		s.Expect(204, "DELETE", "/v1/workflows/w", "")
		wantCopies("after the deletion", 1)
		s.Expect(200, "POST", "/v1/runs/"+first+"/cancel", "")
		wantCopies("after the last run", 0)
		s.Stop()
		s = servicetest.StartInMemory(t, config)
		send(s, "meanwhile", 1)
		wantCopies("after a restart", 0)

		s.Expect(200, "POST", "/v1/runs/"+first+"/retry", "")
		if got := s.AwaitRun(first, "succeeded").Text("result"); got != "meanwhile" {
			t.Errorf("the retried run gave %s", got)
		}
		wantCopies("after the retry has ended", 0)
	})
}

func TestARunDoesNotTakeItsOwnCauseFromARedrivenWait(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		config := servicetest.Config(t)
		usualWork := config.Limits.RuleWork
		config.Limits.RuleWork = 500
		s := servicetest.StartInMemory(t, config)
		s.Post("/v1/workflows", `{name: w, nodes: {
			next: {wait: {topic: in, match: 'not doc.contains("needle")'}}, out: {body: next.n, depends: [next]}}}`)
		s.Post("/v1/rules", `{name: r, topic: in, match: n = 1, run: w}`)
		send(s, "needle", 0) // so that the cause is not at the topic's first position
		send(s, strings.Repeat("hay ", 2500), 1)
		servicetest.Pass(time.Second)
		want(t, s, "/v1/failures", "kind", "wait")

		s.Stop()
		config.Limits.RuleWork = usualWork
		s = servicetest.StartInMemory(t, config)
		s.Expect(200, "POST", "/v1/failures/"+s.List("/v1/failures")[0].Text("id")+"/redrive", "")
		send(s, "hay", 2)
		servicetest.Pass(time.Second)
		want(t, s, "/v1/runs", "result", "2")
	})
}
