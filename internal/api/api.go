// Package api is the HTTP interface. One table of routes gives the handlers, the
// rights that each needs and the OpenAPI document.
package api

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/notify"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/runs/airflow"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
)

// The headers with which one client acts for another.
const (
	HeaderRunAs    = "X-Acp-Orchestrate-As-Clientid"
	HeaderReferrer = "Referrer"
)

// Config is what the routes serve.
type Config struct {
	Limits     limits.Limits
	Store      *store.Store
	Bus        bus.Bus
	Catalog    *catalog.Catalog
	Decoder    *intake.Decoder
	Decider    *decide.Decider
	Inspector  *inspect.Inspector
	Runner     *runs.Runner
	Operator   *operations.Operator
	Airflow    *airflow.Follower
	Notifier   *notify.Notifier
	Telemetry  *telemetry.Telemetry
	Verifier   *identity.Verifier
	Proxies    routing.Proxies
	AdminToken string
	Version    string
	// Ready says why the instance should get no traffic, or is nil.
	Ready func(context.Context) error
}

type server struct {
	Config
	catalog *catalog.Catalog
	store   *store.Store
	log     *slog.Logger
	admin   auth.Digest
	hooks   *hooks
}

// A right is who may use a route: any client for itself or with a grant of that
// operation, or one of those below.
type right = auth.Action

const (
	anyone    right = "anyone"
	adminOnly right = "admin"
	ownerOnly right = "owner" // see [auth.Grants]
)

type route struct {
	method, path string
	right        right
	handle       func(*request) error
	doc          doc
}

// A request is one authorised call of a route.
type request struct {
	*http.Request
	w   http.ResponseWriter
	who auth.Caller
}

// New returns the handler of every route.
func New(config Config) *http.ServeMux {
	s := &server{
		Config: config, catalog: config.Catalog, store: config.Store,
		log: config.Telemetry.Log, admin: auth.DigestOf(config.AdminToken),
	}
	routes := slices.Concat(
		s.definitionRoutes(), s.eventRoutes(), s.keptEventRoutes(), s.runRoutes(), s.logRoutes(), s.graphRoutes(), s.approvalRoutes(),
		s.auditRoutes(), s.failureRoutes(), s.operationRoutes(), s.workbenchRoutes(), s.previewRoutes(), s.routeErrorRoutes(),
		s.meRoutes(), s.overviewRoutes(), s.airflowRoutes(), s.healthRoutes(),
	)
	routes = append(routes, openAPIRoute(append(slices.Clip(routes), hookRoute), config.Version))

	mux := http.NewServeMux()
	s.mountHooks(mux)
	methods := map[string][]string{}
	for _, rt := range routes {
		mux.Handle(rt.method+" "+rt.path, s.serve(rt))
		methods[rt.path] = append(methods[rt.path], rt.method)
	}
	for path, allowed := range methods {
		if byID := path[:strings.LastIndex(path, "/")] + "/{id}"; byID != path && methods[byID] != nil {
			continue // the pattern would conflict with those for an id, which answer in its place
		}
		mux.Handle(path, s.serve(route{right: ownerOnly, doc: doc{anyQuery: true}, handle: func(r *request) error {
			r.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refusal.WrongMethod.Errorf("this route takes %s", strings.Join(allowed, ", "))
		}}))
	}
	mux.Handle("/api/", s.newServed())
	mux.Handle("/", s.serve(route{right: ownerOnly, doc: doc{anyQuery: true}, handle: func(r *request) error {
		return refusal.NotFound.Errorf("there is no route %s; /openapi.json lists them", r.URL.Path)
	}}))
	return mux
}

func (s *server) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, plain *http.Request) {
		r := &request{Request: plain, w: w}
		err := s.authorise(r, rt.right)
		if err == nil {
			err = rt.doc.checkQuery(r.URL.RawQuery)
		}
		if err == nil {
			err = rt.handle(r)
		}
		if err != nil {
			s.writeProblem(r, err)
		}
	}
}

func (s *server) authorise(r *request, needs right) error {
	if needs == anyone {
		return nil
	}
	actor := s.authenticate(r.Header.Get("Authorization"))
	if actor == "" {
		r.w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal.Unauthenticated.Errorf("send a valid token as the header Authorization: Bearer TOKEN")
	}
	r.who = auth.Caller{Actor: actor, Owner: cmp.Or(r.Header.Get(HeaderRunAs), string(actor)), By: "first", Role: auth.Owner}
	if needs == adminOnly && !s.mayAdminister(r) {
		return refusal.Forbidden.Errorf("only the admin may use this route")
	}
	if actor == auth.As(r.who.Owner) {
		return nil
	}
	return s.authoriseRunAs(r, needs)
}

// mayAdminister reports whether a request has the rights to the service itself. Whoever acts for a client has only that client's.
func (s *server) mayAdminister(r *request) bool {
	return s.catalog.May(r.who.Actor, auth.Manage, auth.Service{}) && s.catalog.May(auth.As(r.who.Owner), auth.Manage, auth.Service{})
}

func (s *server) authenticate(header string) auth.Principal {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	digest := auth.DigestOf(strings.TrimSpace(token))
	if subtle.ConstantTimeCompare(digest[:], s.admin[:]) == 1 {
		return auth.Admin
	}
	return auth.As(s.catalog.ClientWithToken(digest))
}

// authoriseRunAs also audits the request, whether or not it is allowed.
func (s *server) authoriseRunAs(r *request, needs right) error {
	const maxReferrer = 1000
	who := &r.who
	if who.Referrer = cmp.Or(r.Header.Get(HeaderReferrer), r.Referer()); who.Referrer == "" || len(who.Referrer) > maxReferrer {
		return refusal.Malformed.Errorf("to act for another client, also send the header referrer, of at most %d bytes, saying where the request comes from", maxReferrer)
	}
	var refused error
	outcome := "allowed"
	var what auth.Resource = auth.Tenant(who.Owner)
	if needs == ownerOnly {
		what = auth.Grants(who.Owner)
	}
	if !s.catalog.May(who.Actor, needs, what) {
		outcome, refused = decide.Denied, refusal.Forbidden.Errorf("%s has no grant to do this for %q, who can give one with POST /v1/users", who.Actor, who.Owner)
	}
	if !s.catalog.Exists(who.Owner) {
		return cmp.Or(refused, refusal.NotFound.Errorf("there is no client %q", who.Owner))
	}
	record := who.Did("request", outcome, r.Method+" "+r.URL.Path[:min(len(r.URL.Path), maxReferrer)])
	return errors.Join(refused, s.store.Write(r.Context(), func(tx *store.Tx) error { return tx.Audit(record) }))
}
