package server_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const takesEvents = `{name: takes, params: {events: {type: any, default: 0}}, nodes: {out: {body: "1"}}}`

func TestEveryGateSaysWhatItsKeysHold(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", takesEvents)
		gates := []struct{ name, keys, held, first, waitsFor, then string }{
			{"window", `{every: 1h, key: shop, fire: last}`, "1", "b", "its interval to close", "act"},
			{"debounce", `{quiet: 1h, key: shop}`, "1", "b", "1h without an event", "act"},
			{"batch", `{every: 1h, size: 5, key: shop}`, "2", "a", "3 more events", "act"},
			{"count", `{within: 1h, at_least: 3, key: shop}`, "2", "a", "1 more event", "expire"},
			{"absent", `{for: 1h, key: shop}`, "1", "b", "1h without an event", "act"},
			{"join", `{within: 1h, key: shop, parts: {one: n = 1, two: n = 2, three: n = 3, stock: {topic: other}}}`, "2", "a", "three and stock", "expire"},
		}
		for _, g := range gates {
			s.Post("/v1/rules", fmt.Sprintf(`{name: %s, topic: in, match: "true", run: takes, %[1]s: %s}`, g.name, g.keys))
		}
		s.Send("in", `{"messageId": "a", "shop": "ely", "n": 1}`, `{"messageId": "b", "shop": "ely", "n": 2}`)
		s.Await("/v1/audit?outcome=windowed", 2*len(gates))
		for _, g := range gates {
			keys := s.Get("/v1/rules/" + g.name + "/keys")
			wantFields(t, keys, "items.0.key", "ely", "items.0.held", g.held, "items.0.first.message_id", g.first, "items.0.first.topic", "in",
				"items.0.waits_for", g.waitsFor, "items.0.then", g.then, "items.1", "null", "next", "null", "queue", "null")
			since, _ := time.Parse(time.RFC3339, keys.Text("items.0.first.time"))
			if due, _ := time.Parse(time.RFC3339, keys.Text("items.0.due")); due.Sub(since).Round(time.Second) != time.Hour {
				t.Errorf("the %s holds from %v until %v", g.name, since, due)
			}
		}
	})
}

func TestKeysArePagedAndSearched(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		addEchoRule(s.Client, "window: {every: 1h, fire: last, key: [shop, n]}")
		s.Post("/v1/rules", `{name: first, topic: in, match: n = 7, run: echo, window: {every: 1h, key: n}}`)
		var events, want []string
		for n := range 25 { // they arrive together, so only their keys tell their places apart
			events, want = append(events, fmt.Sprintf(`{"shop": "Ely", "n": %d}`, n)), append(want, fmt.Sprint("Ely, ", n))
		}
		s.Send("in", events...)
		s.Send("in", `{"shop": "a\u0000`+strings.Repeat("é", 300)+`", "n": 0}`)
		want = append(want, "a\x00"+strings.Repeat("é", 99)+"…")
		s.Settle()
		found := func(search string) (keys []string) {
			for cursor := ""; cursor != "null"; {
				page := s.Get("/v1/rules/all/keys?limit=2&cursor=" + cursor + "&q=" + url.QueryEscape(search))
				keys, cursor = append(keys, servicetest.Column(page.Items(), "key")...), page.Text("next")
			}
			return keys
		}
		if all := found(""); all[25] != want[25] || !slices.Equal(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(want))) {
			t.Errorf("the pages have %q", all)
		}
		if some := found(" Ely, 2 "); len(some) != 6 || some[0] != "Ely, 2" {
			t.Errorf("a whole key gives %q, and not itself and then the five that contain it", some)
		}
		for search, count := range map[string]int{"ely": 25, `["Ely", 7]`: 1, "%": 0} {
			if some := found(search); len(some) != count {
				t.Errorf("%s gives %q", search, some)
			}
		}
		wantFields(t, s.Get("/v1/rules/first/keys"), "items", "[]")
		wantFields(t, s.Get("/v1/rules/first/keys?q=7"), "items.0.key", "7", "items.0.held", "0", "items.0.then", "close")
		s.Expect(422, "GET", "/v1/rules/all/keys?cursor=5", "", "cursor must be")
		s.Expect(422, "GET", "/v1/rules/all/keys?limit=0", "", "limit must be")
		s.Expect(404, "GET", "/v1/rules/al/keys", "", "did you mean")
	})
}

func TestOnlyAReaderOfTheTopicSeesWhatARuleHolds(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	shop := s.AddClient("shop")
	s.Post("/v1/topics", `{name: in, readers: [shop]}`)
	s.Post("/v1/topics", `{name: other, readers: [shop]}`)
	const gate = "window: {every: 1h, fire: last, key: n}"
	addEchoRule(shop, gate)
	s.Send("in", numbered(0, 1)...)
	s.Settle()
	shop.Put("/v1/rules/all", `{topic: in, match: "true", run: echo, paused: true, `+gate+`}`)
	s.Send("in", numbered(1, 13)...)
	s.Settle()
	wantFields(t, shop.Get("/v1/rules/all/keys"), "items.0.key", "0", "queue.count", "12", "queue.first.0.message_id", "m1", "queue.first.10", "null")
	wantFields(t, shop.Get("/v1/rules"), "items.0.queued", "12", "items.0.state", "paused")

	s.Put("/v1/topics/in", `{}`)
	shop.Expect(403, "GET", "/v1/rules/all/keys", "", "may not read")
	shop.Put("/v1/rules/all", `{topic: other, match: "true", run: echo, paused: true, `+gate+`}`)
	for _, query := range []string{"", "?q=0"} {
		wantFields(t, shop.Get("/v1/rules/all/keys"+query), "items", "[]", "queue.first", "[]")
	}
}
