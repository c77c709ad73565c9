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
	"github.com/pollen-flow/pollen/value"
)

// wantFound compares the ids of the runs that a query lists, or their message ids if they have one.
func wantFound(t *testing.T, c *servicetest.Client, query string, want ...string) {
	t.Helper()
	var got []string
	for _, run := range c.List("/v1/runs?" + query) {
		if got = append(got, run.Text("id")); run.At("message_id") != nil {
			got[len(got)-1] = run.Text("message_id")
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%.80s finds %q, want %q", query, got, want)
	}
}

func searchFor(text string) string { return "q=" + url.QueryEscape(text) }

func TestARunIsFoundByAnyParameter(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: w, params: {v: any, last: {type: any, default: 0}}, nodes: {out: {body: "1"}}}`)
		const odd = "a\"b\\c\n\x00<é>%_'\u2028😀"
		long := strings.Repeat("long ", 7000) + "text"
		for id, params := range map[string]string{
			"int": `{"v": 4711}`, "text": `{"v": "4711"}`, "float": `{"v": 4711.0}`, "last": `{"v": [1, {"a": "}"}], "last": 4711}`,
			"longer": `{"v": 47110}`, "within": `{"v": "A-4711"}`, "nested": `{"v": {"order": 4711}}`, "quoted": `{"v": "x\":4711,"}`, "zeros": `{"v": "04711"}`,
			"price": `{"v": 19.9}`, "huge": `{"v": 7615917337495251231}`, "flag": `{"v": true}`, "escaped": `{"v": "M\u00fcller"}`,
			"odd": value.Text(value.ObjectOf("v", odd)), "payload": value.Text(value.ObjectOf("v", long, "last", "behind")),
		} {
			s.Post("/v1/workflows/w/runs", fmt.Sprintf(`{"id": "run-%s", "params": %s}`, id, params))
		}
		for text, want := range map[string]string{
			"4711": "float int last text", " \u00a04711\u200b\r\n": "float int last text", `"4711"`: "text", "A-4711": "within", "a-4711": "", "471": "", "04711": "zeros", //nolint:gocritic // pasted blanks
			"19.90": "price", "7615917337495251231": "huge", "7615917337495251230": "", "true": "flag", "Müller": "escaped", odd: "odd", "%": "", "v": "",
			long: "payload", "behind": "payload", "run-int": "int", "run-fl": "flag float",
		} {
			wantFound(t, s.Client, searchFor(text), strings.Fields(strings.TrimSuffix(strings.ReplaceAll(" "+want, " ", " run-"), "run-"))...)
		}
		wantFound(t, s.AddClient("other"), "q=4711")
		s.Expect(422, "GET", "/v1/runs?q=%FF", "", "not text")
		s.Expect(422, "GET", "/v1/runs?q=1&q=2", "", "given twice")
		wantFields(t, s.Get("/v1/runs?q=4711&limit=1&count=true"), "count", "4", "count_capped", "null")
	})
}

func TestARunIsFoundByItsMessageOrItsEvent(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: w, params: {event: any}, nodes: {out: {body: "1"}}}`)
		s.Post("/v1/rules", `{name: r, topic: in, match: "true", run: w}`)
		other := s.AddClient("other")
		s.Put("/v1/topics/in", `{readers: [other]}`)
		s.Post("/v1/users", `{client_id: other, operations: [trigger]}`)
		other.Post("/v1/rules", `{name: theirs, topic: in, match: order = "A-3", run: {workflow: w, owner: admin}}`)
		s.Send("in", `{"messageId": "m\"1", "order": "A-1", "shop": {"id": "deep"}}`, `{"messageId": 17, "order": "A-2", "pad": "`+strings.Repeat("x", 9000)+`"}`)
		s.Send("in", `{"messageId": "m3", "order": "A-3"}`)
		first := s.Await("/v1/runs?status=succeeded", 4)[0]
		for text, want := range map[string][]string{`m"1`: {`m"1`}, "A-1": {`m"1`}, "A-2": {"17"}, "17": {"17"}, "deep": nil, "m3": {"m3", "m3"}} {
			wantFound(t, s.Client, searchFor(text), want...)
		}
		// An order number must not find the runs whose ids happen to start with it.
		wantFound(t, s.Client, "q="+first.Text("id")[:4])
		wantFound(t, s.Client, "q="+first.Text("id")[:8], first.Text("message_id"))

		// These runs have no parameter that holds their message id.
		s.Post("/v1/workflows", `{name: bare, nodes: {out: {body: "1"}}}`)
		s.Post("/v1/rules", `{name: bare, topic: more, match: "true", run: bare}`)
		s.Send("more", `{"messageId": "m4"}`, `{"messageId": "m44"}`)
		s.Post("/v1/runs/"+s.Await("/v1/runs?status=succeeded&q=m4", 1)[0].Text("id")+"/rerun", `{}`)
		wantFound(t, s.Client, "q=m4", "m4", "m4")
	})
}

func TestRunsAreFoundByWhenTheyEndedOrBegan(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: w, nodes: {out: {sleep: 1h}}}`)
		for _, id := range []string{"early", "late", "live"} {
			s.Post("/v1/workflows/w/runs", `{"id": "`+id+`"}`)
			s.AwaitRun(id, "waiting")
		}
		s.Expect(200, "POST", "/v1/runs/early/cancel", "")
		ended := s.Expect(200, "POST", "/v1/runs/late/cancel", "").Text("finished_at")
		wantFound(t, s.Client, "since="+ended, "late")
		wantFound(t, s.Client, "until="+ended, "early", "live")
		wantFound(t, s.Client, "since=1h&status=Waiting", "live")
		wantFound(t, s.Client, "until=1h")
		wantFound(t, s.Client, "since=2020-01-01&workflow=w&status=canceled", "early", "late")
		// A plus that is not escaped arrives as a space.
		at, err := time.Parse(time.RFC3339Nano, ended)
		servicetest.Must(t, err)
		wantFound(t, s.Client, "since="+at.In(time.FixedZone("", 2*3600)).Format(time.RFC3339Nano), "late")
		s.Expect(422, "GET", "/v1/runs?since=1h&until=2h", "", "after until")
		s.Expect(422, "GET", "/v1/runs?until=soon", "", "until must be")
		s.Expect(404, "GET", "/v1/runs?parent=nobody", "")
	})
}

func TestARulesRunsAreListedOverItsWorkflows(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: a, nodes: {out: {body: "1"}}}`)
		s.Post("/v1/workflows", `{name: b, nodes: {out: {body: "1"}}}`)
		s.Post("/v1/rules", `{name: r, topic: in, match: "true", run: a}`)
		for n, workflow := range []string{"b", "a", "b"} {
			s.Put("/v1/rules/r", `{topic: in, match: "true", run: `+workflow+`}`)
			s.Send("in", numbered(n, n+1)...)
			s.Await("/v1/runs", n+1)
		}
		for _, list := range []string{"runs", "audit"} {
			page := s.Get("/v1/" + list + "?rule=r&limit=2")
			wantColumn(t, page.Items(), "message_id", "m2", "m1")
			wantColumn(t, s.Get("/v1/"+list+"?rule=r&cursor="+page.Text("next")).Items(), "message_id", "m0")
		}
	})
}
