package api

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/value"
)

// describing bounds each address, since a document costs as much as its owner has routes.
var describing = &routing.Rate{Rate: connect.Rate{Spacing: 200 * time.Millisecond}, Burst: 100}

// describe answers with the OpenAPI document of the routes that the caller may call.
func (s *served) describe(v *visit, method string, isPreflight bool) (*routing.Answer, error) {
	if !routing.IsSafe(method) {
		v.w.Header().Set("Allow", "GET, HEAD")
		return nil, refusal.WrongMethod.Errorf("this address takes GET")
	}
	if err := v.refuseFor(s.limiter.Take(describing, s.Proxies.AddressOf(v.Request))); err != nil {
		return nil, err
	}
	origin, vars := v.Header.Get("Origin"), s.catalog.Vars(v.owner)
	open := slices.IndexFunc(v.table.Routes, func(r *routing.Route) bool { allowed, _ := r.Origins.Allow(origin, vars); return allowed })
	if allowed := open >= 0 && s.share(v, v.table.Routes[open]); isPreflight {
		return v.preflight(allowed)
	}
	// Whoever may read the workflows knows all their routes, and may have no end user's token.
	pass, notAdmitted := s.Door.Admit(v.Context(), v.Header.Get("Authorization"))
	v.who = pass.Caller
	v.who.Owner = v.owner
	routes, passes := v.table.Routes, map[string]bool{}
	if notAdmitted != nil || !s.mayRead(&v.request) {
		routes = slices.DeleteFunc(slices.Clone(routes), func(r *routing.Route) bool {
			way := string(r.Auth.Scheme)
			if r.Auth.Scheme == routing.JWT {
				trust, _ := r.Auth.Trust(vars) // identify then fails too
				way = fmt.Sprintf("%#v", trust)
			}
			if _, tried := passes[way]; !tried {
				_, err := s.identify(v, r)
				passes[way] = err == nil
			}
			return !passes[way]
		})
		if len(routes) == 0 {
			return nil, routing.ErrNoToken
		}
	}
	const bytesPerRoute = 16 << 10
	if err := v.hold(bytesPerRoute * len(routes)); err != nil {
		return nil, err
	}
	return &routing.Answer{Status: http.StatusOK, ContentType: "application/json", Body: append(value.Marshal(routing.Describe(routes, v.base)), '\n')}, nil
}
