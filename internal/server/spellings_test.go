package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// The first release left these stores. They have:
//   - the rules margin, with price-discount > 5, and dead, with detail-type = "x";
//   - a run on a replaced version that has the constant 01234 and waits for paid-owed = 0, and then
//     for paid-owed = 1, whose event has come already;
//   - the schedule * * * * ? *.
func TestStoredSpellingsKeepTheirMeaning(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, on server.Config) {
		config := restoreFixture(t, on, "spellings/format-1")
		started := time.Now()
		servicetest.Start(t, config).Stop() // a second start must not announce it again
		s := servicetest.Start(t, config)

		wantFields(t, s.Get("/v1/rules/margin"), "match", "price - discount > 5", "version", "1", "error", "null")
		s.Send("in", `{"price": 9, "discount": 1, "n": 1}`, `{"price": 9, "discount": 8, "n": 2}`)
		wantColumn(t, s.Await("/v1/runs?rule=margin&status=succeeded", 1), "result", "1")

		dead := s.Get("/v1/rules/dead")
		if dead.Text("match") != `detail-type = "x"` || !strings.Contains(dead.Text("error"), "`detail-type`") {
			t.Errorf("got %s", dead.Body)
		}
		wantColumn(t, s.List("/v1/audit?outcome=rewritten"), "name", "margin", "ticks")
		wantFields(t, s.Get("/v1/topics/pollen.alerts/events"), "items.0.event.type", "definitions.rewritten", "items.0.event.count", "2",
			"items.1.event.type", "definition.broken", "items.1.event.rule", "dead", "items.2", "null")

		s.Send("payments", `{"paid": 1, "owed": 1, "n": 1}`)
		wantFields(t, s.AwaitRun("parked", "succeeded"), "result", "[1234,1,2]", "version", "1")

		servicetest.Eventually(t, "a tick of the schedule", func() bool {
			latest := s.Get("/v1/runs?workflow=ticks&limit=1").Text("items.0.created_at")
			created, _ := time.Parse(time.RFC3339, latest) // there may be none yet
			return created.After(started)
		})
		if ticks := s.Get("/v1/workflows/ticks"); ticks.At("next_ticks.2") == nil {
			t.Errorf("got %s", ticks.Body)
		}
		s.Put("/v1/rules/dead", "{topic: in, run: echo, match: '`detail-type` = \"x\"'}")
		s.Send("in", `{"detail-type": "x", "n": 3}`)
		wantColumn(t, s.Await("/v1/runs?rule=dead&status=succeeded", 1), "result", "3")
	})
}
