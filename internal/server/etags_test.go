package server_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func etagOf(t *testing.T, reply servicetest.Reply) string {
	t.Helper()
	if etag := reply.Header.Get("ETag"); etag == "" || etag != reply.Text("etag") {
		t.Fatalf("the header has the ETag %q, and the body is %s", etag, reply.Body)
	}
	return reply.Text("etag")
}

func TestAStaleChangeOfAnyKindIsRefused(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.AddClient("ann")
		s.Post("/v1/workflows", `{name: bake, nodes: {out: {body: "1"}}}`)
		for path, bodies := range map[string][2]string{
			"/v1/topics/a":      {`{id: a}`, `{id: b}`},
			"/v1/pools/a":       {`{slots: 1}`, `{slots: 2}`},
			"/v1/connections/a": {`{http: "https://a.example"}`, `{http: "https://b.example"}`},
			"/v1/workflows/a":   {`{nodes: {out: {body: "1"}}}`, `{definition: {nodes: {out: {body: "2"}}}}`},
			"/v1/rules/a":       {`{topic: t, match: n = 1, run: bake}`, `{topic: t, match: n = 2, run: bake}`},
			"/v1/secrets/a":     {`{value: a}`, `{value: b}`},
			"/v1/vars/a":        {`{value: a}`, `{value: b}`},
			"/v1/users/ann":     {`{operations: read}`, `{operations: manage}`},
			"/v1/clients/a":     {`{email: a@shop.example}`, `{email: b@shop.example}`},
		} {
			onlyNew := s.With("If-None-Match", "*")
			s.With("If-Match", "*").Expect(412, "PUT", path, bodies[0])
			first := etagOf(t, onlyNew.Expect(201, "PUT", path, bodies[0]))
			onlyNew.Expect(412, "PUT", path, bodies[1], "already exists")
			second := etagOf(t, s.With("If-Match", `"other", W/`+first).Put(path, bodies[1]))
			s.With("If-Match", first).Expect(412, "PUT", path, bodies[1], "has been changed")
			s.With("If-Match", first).Expect(412, "DELETE", path, "")
			s.With("If-Match", "").Expect(412, "DELETE", path, "")
			if got := etagOf(t, s.Get(path)); got != second {
				t.Errorf("%s has the ETag %s, want %s", path, got, second)
			}
			s.With("If-Match", second).Expect(204, "DELETE", path, "")
			s.With("If-Match", second).Expect(412, "PUT", path, bodies[0], "has been deleted")
			s.With("If-Match", second).Expect(412, "DELETE", path, "")
			if path != "/v1/clients/a" { // whose id stays taken
				s.Expect(201, "PUT", path, bodies[0])
				s.With("If-Match", first).Expect(412, "PUT", path, bodies[1])
			}
		}

		const pool = "/v1/pools/admin%2Fbake"
		defined := etagOf(t, s.Get(pool))
		resized := etagOf(t, s.With("If-Match", defined).Put(pool, `{slots: 3}`))
		s.With("If-Match", defined).Expect(412, "PUT", pool, `{slots: 4}`)
		s.With("If-Match", defined).Expect(412, "DELETE", pool, "")
		s.With("If-Match", resized).Expect(204, "DELETE", pool, "")
		s.With("If-Match", defined).Expect(412, "PUT", pool, `{slots: 4}`)
	})
}

func TestOfTwoInstancesThatSaveOverOneVersionOneIsRefused(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Database = servicetest.Postgres(t)
	instances := []*servicetest.Service{servicetest.Start(t, config), servicetest.Start(t, config)}
	etag := instances[0].Post("/v1/vars", `{name: a, value: first}`).Text("etag")
	for round := range 10 {
		var saved atomic.Int32
		var racing sync.WaitGroup
		read := etag
		for i := range 4 {
			racing.Go(func() {
				reply, err := instances[i%2].With("If-Match", read).Try("PUT", "/v1/vars/a", fmt.Sprintf("{value: v%d-%d}", round, i))
				if reply.Status == http.StatusOK && saved.Add(1) == 1 {
					etag = reply.Text("etag")
				} else if err != nil || reply.Status != http.StatusPreconditionFailed {
					t.Errorf("got %d %s, %v", reply.Status, reply.Body, err)
				}
			})
		}
		if racing.Wait(); saved.Load() != 1 {
			t.Fatalf("%d saves went through", saved.Load())
		}
	}
}
