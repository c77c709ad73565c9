package api

import (
	"net/http"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// anyRole marks a route that needs no ability.
const anyRole auth.Ability = ""

// abilities is the one table of what a role must allow for each route. A route is found by its method and path, and
// failing that by its right. So a new route is closed to all but the roles that its right suggests, until it gets a line here.
var abilities = struct {
	byRoute         map[string]auth.Ability
	toGet, toChange map[right]auth.Ability
}{
	toGet: map[right]auth.Ability{
		auth.Read: auth.ToRead, auth.Trigger: auth.ToOperate, auth.Manage: auth.ToAuthor, adminOnly: auth.ToRead, ownerOnly: auth.ToOwn,
	},
	toChange: map[right]auth.Ability{
		auth.Read: auth.ToOperate, auth.Trigger: auth.ToOperate, auth.Manage: auth.ToAuthor, adminOnly: auth.ToOwn, ownerOnly: auth.ToOwn,
	},
	byRoute: map[string]auth.Ability{
		"GET /v1/me": anyRole,

		"POST /v1/previews":         auth.ToRead,
		"POST /v1/backtests":        auth.ToRead,
		"POST /v1/deployments/plan": auth.ToRead,

		"POST /v1/topics/{name}/events":  auth.ToSend,
		"GET /v1/workflows/{name}/call":  auth.ToSend,
		"POST /v1/workflows/{name}/call": auth.ToSend,
		"POST /v1/airflow/events":        auth.ToSend,

		"POST /v1/approvals/{id}":      auth.ToOperate,
		"POST /v1/rules/{name}/pause":  auth.ToOperate,
		"POST /v1/rules/{name}/resume": auth.ToOperate,
		"POST /v1/pools/{name}/pause":  auth.ToOperate,
		"POST /v1/pools/{name}/resume": auth.ToOperate,

		"PATCH /v1/topics/{name}":         auth.ToAuthor,
		"POST /v1/topics/{name}/rollback": auth.ToAuthor,
		"POST /v1/topics":                 auth.ToAuthor,
		"PUT /v1/topics/{name}":           auth.ToAuthor,
		"DELETE /v1/topics/{name}":        auth.ToAuthor,
		"POST /v1/pools":                  auth.ToAuthor,
	},
}

// ability is what a caller's role must allow.
func (rt route) ability() auth.Ability {
	if ability, listed := abilities.byRoute[rt.method+" "+rt.path]; listed {
		return ability
	}
	if rt.right == anyone || rt.path == "" { // the second only says that there is no such route
		return anyRole
	}
	byRight := abilities.toChange
	if rt.method == http.MethodGet {
		byRight = abilities.toGet
	}
	if ability, listed := byRight[rt.right]; listed {
		return ability
	}
	return auth.ToOwn
}

// withdraws reports whether the route can take away a token, a member or a grant.
func (rt route) withdraws() bool {
	return rt.ability() == auth.ToOwn && (rt.method == http.MethodPut || rt.method == http.MethodDelete || strings.HasSuffix(rt.path, "/token"))
}

// guardPutWorkflow has routes refuse the events with which a sender or an operator could change its own client's workflows.
func (s *server) guardPutWorkflow(sending []route) []route {
	for i, rt := range sending {
		sending[i].handle = func(r *request) error {
			for _, client := range []string{r.who.Owner, string(r.who.Actor)} {
				if !r.who.Can(auth.ToAuthor) && s.catalog.ChangesWorkflows(client, r.PathValue("name")) {
					return refusal.Forbidden.Errorf("a rule of %s changes workflows on this topic's events, so sending them takes the role author or owner", client)
				}
			}
			return rt.handle(r)
		}
	}
	return sending
}
