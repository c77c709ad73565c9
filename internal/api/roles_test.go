package api_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

const (
	everyone  = "viewer sender operator author owner"
	readers   = "viewer operator author owner"
	senders   = "sender operator author owner"
	operators = "operator author owner"
	authors   = "author owner"
	owners    = "owner"
)

// allowedRoles is what the manual promises, written apart from the service's own table. The first pattern that fits counts.
var allowedRoles = []struct{ route, roles string }{
	{`^GET /v1/me$`, everyone},
	{` /v1/(tokens|users)`, owners},
	{`/call$|^POST /v1/(topics/x|airflow)/events$`, senders},
	{`^GET |^POST /v1/(previews|backtests|deployments/plan)$`, readers},
	{` /v1/clients`, owners},
	{` /v1/(runs|failures|operations|backfills|approvals)|/(runs|pause|resume)$`, operators},
	{` /v1/(workflows|rules|topics|pools|connections|secrets|vars|deployments)(/x(/rollback)?)?$`, authors},
}

func rolesFor(route string) (roles []string, listed bool) {
	for _, row := range allowedRoles {
		if regexp.MustCompile(row.route).MatchString(route) {
			return strings.Fields(row.roles), true
		}
	}
	return strings.Fields(operators), false
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop, deputy := s.AddClient("shop"), s.AddClient("deputy")
		shop.Post("/v1/users", `{client_id: deputy, operations: [read, trigger, manage]}`)
		forShop := []string{"X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test"}
		for role := range strings.FieldsSeq(everyone) {
			admin := s.InRole(role)
			callers := map[string]*servicetest.Client{
				"admin": admin, "admin for shop": admin.With(forShop...), "shop": shop.InRole(role), "deputy for shop": deputy.InRole(role).With(forShop...),
			}
			eachRoute(t, s, func(method, path string) {
				roles, listed := rolesFor(method + " " + path)
				for name, caller := range callers {
					reply, err := caller.Try(method, path, "")
					servicetest.Must(t, err)
					// Only the admin has the right to every route. The others may be refused for that too.
					forRole := strings.Contains(reply.Body, "has the role "+role)
					if allowed := slices.Contains(roles, role); allowed && listed && (forRole || reply.Status == http.StatusUnauthorized) ||
						!allowed && (reply.Status != http.StatusForbidden || name == "admin" && !forRole) {
						t.Errorf("%s %s by the %s of %s: got %d %.200s", method, path, role, name, reply.Status, reply.Body)
					}
				}
			})
		}
	})
}

func TestMeSaysWhatTheRoleAndTheGrantAllow(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop, deputy := s.AddClient("shop"), s.AddClient("deputy")
		shop.Post("/v1/users", `{client_id: deputy, operations: [read, manage]}`)
		s.Post("/v1/topics", `{name: in, readers: shop, writers: shop}`)
		s.Post("/v1/topics", `{name: unsaid, readers: shop}`)
		s.Expect(200, "GET", "/v1/me", "", `"by":"admin","role":"owner","may":["read","send","operate","author","own"]`)
		shop.InRole("sender").Expect(200, "GET", "/v1/me", "", `"client":"shop","by":"sender","role":"sender","may":["send"]`,
			`"topics":[{"name":"in","read":false,"write":true,"built_in":false}]`)
		shop.InRole("viewer").Expect(200, "GET", "/v1/me", "", `"may":["read"]`, `{"name":"in","read":true,"write":false`)
		deputy.With("X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test").Expect(200, "GET", "/v1/me", "", `"may":["read","author"]`)
	})
}

func TestTheAuditTrailNamesTheTokenAndItsRole(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop := s.AddClient("shop")
		shop.Bearing(shop.AddToken("CI deploy", "author")).Post("/v1/workflows", `{name: w, routes: {POST /go: {node: a, durable: true}}, nodes: {a: {body: 1}}}`)
		shop.Expect(200, "GET", "/v1/audit?kind=workflow", "", `"actor":"shop","by":"CI deploy","role":"author"`)
		shop.InRole("sender").Expect(200, "POST", "/api/~shop/go", "")
		shop.Expect(200, "GET", "/v1/audit?kind=run", "", `"by":"sender","role":"sender"`)
		s.InRole("viewer").With("X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test").Expect(403, "DELETE", "/v1/workflows/w", "")
		shop.Expect(200, "GET", "/v1/audit?kind=request", "", `"outcome":"denied"`, `"actor":"admin","by":"viewer","role":"viewer"`)
	})
}

func TestASenderReadsNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		s.Post("/v1/topics", `{name: hidden_topic}`)
		s.Post("/v1/workflows", `{name: hidden_flow, target: open, routes: {GET /open: open}, nodes: {open: {body: 1}, hidden_node: {body: 2}}}`)
		s.Post("/v1/workflows", `{name: bad, nodes: {hidden_node: {body: "throw 'hidden text'"}}}`)
		sender := s.InRole("sender")
		sender.Expect(200, "GET", "/v1/workflows/hidden_flow/call", "", "1")
		for path, status := range map[string]int{
			"/v1/workflows/hidden_flo/call": 404, "/v1/workflows/hidden_flow/call?node=hidden_nod": 403, "/v1/workflows/bad/call": 500, "/v1/topics/hidden_topi/events": 403,
		} {
			leak := regexp.MustCompile(`hidden_node|hidden text|hidden_topic|did you mean`)
			if told := sender.Expect(status, "POST", path, "{}").Body; leak.MatchString(told) {
				t.Errorf("%s told a sender: %s", path, told)
			}
			if told, _ := s.Try("POST", path, "{}"); !leak.MatchString(told.Body) {
				t.Errorf("%s has nothing to withhold: %s", path, told.Body)
			}
		}
		sender.Expect(403, "GET", "/v1/workflows/hidden_flow/call?node=hidden_node", "")
		sender.Expect(200, "GET", "/api/open", "")
		s.InRole("viewer").Expect(403, "GET", "/api/open", "", "has the role viewer")
	})
}

func TestEventsThatChangeWorkflowsTakeAnAuthor(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop, other := s.AddClient("shop"), s.AddClient("other")
		s.Post("/v1/topics", `{name: in, readers: "*", writers: "*"}`)
		const rule = `{name: put, topic: in, match: flow != null, put_workflow: {definition: flow}`
		operator := shop.InRole("operator")
		other.Post("/v1/rules", rule+"}")
		operator.Send("in", `{}`) // another client's rule cannot shut it out
		shop.Post("/v1/rules", rule+"}")
		operator.Expect(403, "POST", "/v1/topics/in/events", `{"flow": {"name": "w", "nodes": {"a": {"body": 1}}}}`, "author")
		shop.InRole("author").Send("in", `{}`)
		shop.Put("/v1/rules/put", rule+", enabled: false}")
		operator.Send("in", `{}`)
	})
}

func TestNoSideDoorWidensARoleOrRevivesAToken(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		replaced := s.AddClient("shop")
		author := s.InRole("author")
		for kind, text := range map[string]string{"client": "members: {ops: owner}", "grant": "operations: [manage]", "token": "role: owner"} {
			author.Expect(422, "POST", "/v1/deployments", `{"definitions": [{"kind": "`+kind+`", "name": "shop", "text": "`+text+`"}]}`, "none of those")
		}
		current := s.Bearing(s.Expect(200, "POST", "/v1/clients/shop/token", "").Text("token"))
		s.Expect(200, "PATCH", "/v1/clients/shop", `{email: other@shop.example}`)
		s.Expect(200, "POST", "/v1/clients/shop/rollback", `{"version": 1}`, "shop@shop.example")
		replaced.Expect(401, "GET", "/v1/me", "")
		current.Get("/v1/me")
	})
}
