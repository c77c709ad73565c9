package server_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

// The workflow picky fails while n is a number, and its rule cannot act on any other n.
const (
	pickyWorkflow  = `{name: picky, params: {n: int}, nodes: {out: {body: "throw new Error('no ' + n)"}}}`
	mendedWorkflow = `{name: picky, params: {n: any}, nodes: {out: {body: n}}}`
)

func addPickyRule(c *servicetest.Client) {
	c.Post("/v1/workflows", pickyWorkflow)
	c.Post("/v1/rules", `{name: all, topic: in, match: "true", run: picky}`)
}

func queryOf(filter value.Value) string {
	query := url.Values{}
	for key, v := range filter.(*value.Object).All() {
		query.Set(key, value.Text(v))
	}
	return query.Encode()
}

func TestFailuresAreFilteredAndGroupedByCause(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		addPickyRule(s.Client)
		s.Send("in", numbered(0, 4)...)
		s.Await("/v1/failures", 4)
		s.Send("in", `{"n": "a\u0000"}`, `{"n": "b"}`)
		s.Await("/v1/failures", 6)
		s.Run("picky", `{"n": 9}`)
		all := s.Await("/v1/failures", 7)
		last := url.QueryEscape(all[6].Text("time"))
		shop := s.AddClient("shop")
		shop.Post("/v1/workflows", pickyWorkflow)
		shop.Run("picky", `{"n": 1}`)
		shop.Await("/v1/failures?workflow=picky", 1)

		for query, count := range map[string]int{
			"workflow=picky": 7, "workflow=other": 0, "rule=all": 6, "kind=run": 5, "kind=+Match": 2, "code=script": 5, "node=out": 5, "topic=in": 6,
			"kind=run&rule=all": 4, "since=1h": 7, "until=1h": 0, "since=" + last: 1, "until=" + last: 6, "workflow=%00": 0, "rule=": 7,
		} {
			if listed, counted := s.List("/v1/failures?"+query), s.Get("/v1/failures?count=true&limit=1&"+query).Text("count"); len(listed) != count || counted != value.Text(int64(count)) {
				t.Errorf("%s lists %d and counts %s, want %d", query, len(listed), counted, count)
			}
		}
		// A page of a filter with several causes has the newest of them all.
		page := s.Get("/v1/failures?workflow=picky&limit=4")
		paged := slices.Concat(page.Items(), s.Get("/v1/failures?workflow=picky&cursor="+page.Text("next")).Items())
		slices.Reverse(paged)
		wantColumn(t, paged, "id", servicetest.Column(all, "id")...)

		groups := s.Get("/v1/failures/groups").Items()
		wantColumn(t, groups, "count", "4", "2", "1")
		wantFields(t, groups[0], "kind", "run", "code", "script", "workflow", "picky", "node", "out", "rule", "all",
			"first_at", all[0].Text("time"), "last_at", all[3].Text("time"), "message", all[3].Text("message"))
		for i, want := range [][]servicetest.Reply{all[:4], all[4:6], all[6:]} {
			wantColumn(t, s.List("/v1/failures?"+queryOf(groups[i].At("filter"))), "id", servicetest.Column(want, "id")...)
		}
		wantColumn(t, s.Get("/v1/failures/groups?kind=run&until="+last).Items(), "count", "4")
		wantColumn(t, s.Get("/v1/failures/groups?cursor="+s.Get("/v1/failures/groups?limit=1").Text("next")).Items(), "count", "2", "1")
		for query, why := range map[string]string{"kind=runs": "one of", "since=5": "duration", "group=7": "id of a group", "flow=a": "unknown", "code=a&code=b": "twice"} {
			s.Expect(422, "GET", "/v1/failures?"+query, "", why)
			s.Expect(422, "GET", "/v1/failures/groups?"+query, "", why)
		}

		s.Expect(204, "DELETE", "/v1/failures/"+all[0].Text("id"), "")
		wantFields(t, s.Await("/v1/audit?kind=failure", 1)[0], "outcome", "dismissed", "workflow", "picky", "rule", "all",
			"run_id", all[0].Text("run_id"), "message_id", all[0].Text("message_id"), "reason", "script: "+all[0].Text("message"))
	})
}

func TestFailuresOfTheFirstFormatCanBeFiltered(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, on server.Config) {
		config := restoreFixture(t, on, "stores/format-1")
		s := servicetest.Start(t, config)
		wantColumn(t, s.List("/v1/failures?workflow=fails&code=script"), "run_id", "fails")
		s.Run("fails", "{}")
		s.Await("/v1/failures", 2)
		wantColumn(t, s.List("/v1/failures/groups"), "count", "2")
	})
}
