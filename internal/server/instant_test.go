package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const halveWorkflow = `{name: halve, pool: p, params: {n: int}, nodes: {a: {body: n}, b: {body: a / 2, when: a % 2 == 0, depends: [a]}}}`

func TestAnInstantRunEndsAsAQueuedOneDoes(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/pools", `{name: p, slots: 1}`)
		s.Post("/v1/workflows", halveWorkflow)
		s.Post("/v1/workflows", `{name: note, params: {type: str, node: any, sequence: int, run_id: str}, nodes: {out: {body: "[sequence, type, node]"}}}`)
		s.Post("/v1/rules", `{name: notes, topic: pollen.lifecycle, match: workflow = "halve", run: note}`)
		start := func(id string, n int) servicetest.Reply {
			return s.Post("/v1/workflows/halve/runs", fmt.Sprintf(`{"id": %q, "params": {"n": %d}}`, id, n))
		}
		wantFields(t, start("instant-good", 4), "status", "succeeded", "result", "2", "nodes.a.result", "4")
		wantFields(t, start("instant-bad", 3), "status", "failed", "error.code", "guard")
		s.Expect(409, "POST", "/v1/workflows/halve/runs", `{"id": "instant-good", "params": {"n": 8}}`)

		s.Put("/v1/pools/p", `{slots: 0}`)
		wantFields(t, start("queued-good", 4), "status", "queued")
		wantFields(t, start("queued-bad", 3), "status", "queued")
		s.Put("/v1/pools/p", `{slots: 1}`)
		s.Await("/v1/failures", 2)
		// A retry goes on from the stored epoch and sequence, so its events are new.
		for _, id := range []string{"instant-bad", "queued-bad"} {
			s.Expect(200, "POST", "/v1/runs/"+id+"/retry", "")
		}
		s.Await("/v1/failures", 2)

		heard := map[string][]string{}
		for _, run := range s.Await("/v1/runs?workflow=note&status=succeeded", 12) {
			way, outcome, _ := strings.Cut(run.Text("params.run_id"), "-")
			heard[way] = append(heard[way], outcome+run.Text("result"))
		}
		if instant, queued := slices.Sorted(slices.Values(heard["instant"])), slices.Sorted(slices.Values(heard["queued"])); !slices.Equal(instant, queued) {
			t.Errorf("instant runs announced %v, and queued ones %v", instant, queued)
		}
		wantFields(t, s.Get("/v1/runs/instant-good"), "status", "succeeded", "result", "2")
	})
}

func TestAnInstantRunWaitsItsTurn(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		release := make(chan struct{})
		mock := servicetest.NewMock(t, heldUntil(release))
		s.Post("/v1/pools", `{name: p, slots: 1}`)
		s.Post("/v1/workflows", halveWorkflow)
		s.Post("/v1/workflows", `{name: slow, pool: p, nodes: {call: {http: {url: "`+mock.URL+`/x"}}}}`)
		s.Post("/v1/rules", `{name: even, topic: in, match: n % 2 = 0, run: halve}`)
		s.Post("/v1/rules", `{name: odd, topic: in, match: n % 2 = 1, run: slow}`)
		s.Send("in", numbered(0, 3)...)
		mock.Await("/x", 1)
		s.Send("in", numbered(4, 5)...)
		if got := strings.Join(servicetest.Column(s.Await("/v1/runs", 4), "status"), " "); got != "succeeded running queued queued" {
			t.Errorf("the runs are %s", got)
		}
		close(release)
		s.Await("/v1/runs?status=succeeded", 4)
	})
}

func TestAPlainFlowThatProvesSlowIsQueued(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	body := strings.Repeat(`text + "b" == text or `, 40) + "1"
	s.Post("/v1/workflows", `{name: heavy, engine: python, nodes: {out: {body: 'text = "a" * 20000000; `+body+`'}}}`)
	wantFields(t, s.Post("/v1/workflows/heavy/runs", `{}`), "status", "succeeded")
	second := s.Post("/v1/workflows/heavy/runs", `{}`)
	wantFields(t, second, "status", "queued")
	s.AwaitRun(second.Text("id"), "succeeded")
}
