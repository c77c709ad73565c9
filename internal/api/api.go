// Package api is the HTTP interface. One table of routes gives the handlers, the
// rights that each needs and the OpenAPI document.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/api/access"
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
	Limits    limits.Limits
	Store     *store.Store
	Bus       bus.Bus
	Catalog   *catalog.Catalog
	Decoder   *intake.Decoder
	Decider   *decide.Decider
	Inspector *inspect.Inspector
	Runner    *runs.Runner
	Operator  *operations.Operator
	Airflow   *airflow.Follower
	Notifier  *notify.Notifier
	Telemetry *telemetry.Telemetry
	Verifier  *identity.Verifier
	Proxies   routing.Proxies
	Door      *access.Door
	Version   string
	// Ready says why the instance should get no traffic, or is nil.
	Ready func(context.Context) error
}

type server struct {
	Config
	catalog *catalog.Catalog
	store   *store.Store
	log     *slog.Logger
	hooks   *hooks
}

// A right is who may use a route: any client for itself or with a grant of that
// operation, or one of those below. The caller's role must allow it too; see [abilities].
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
	w    http.ResponseWriter
	who  auth.Caller
	pass access.Pass
}

// New returns the handler of every route.
func New(config Config) *http.ServeMux {
	s := &server{
		Config: config, catalog: config.Catalog, store: config.Store,
		log: config.Telemetry.Log,
	}
	routes := slices.Concat(
		s.definitionRoutes(), s.guardPutWorkflow(s.eventRoutes()), s.keptEventRoutes(), s.runRoutes(), s.logRoutes(), s.graphRoutes(), s.approvalRoutes(),
		s.auditRoutes(), s.failureRoutes(), s.operationRoutes(), s.workbenchRoutes(), s.previewRoutes(), s.routeErrorRoutes(),
		s.meRoutes(), s.tokenRoutes(), s.signInRoutes(), s.overviewRoutes(), s.airflowRoutes(), s.healthRoutes(),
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
	ability, withdraws := rt.ability(), rt.withdraws()
	return func(w http.ResponseWriter, plain *http.Request) {
		r := &request{Request: plain, w: w}
		err := s.authorise(r, rt.right, ability)
		if err == nil {
			err = rt.doc.checkQuery(r.URL.RawQuery)
		}
		if err == nil {
			err = rt.handle(r)
		}
		if err != nil {
			s.writeProblem(r, err)
		} else if withdraws {
			s.Door.AwaitOthers(r.Context()) // the answer ends only when this handler returns
		}
	}
}
