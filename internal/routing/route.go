// Package routing describes the routes by which a flow is an HTTP API, and has the part of serving them that needs no service.
// So the service and `pollen test` give the same answer to the same request.
//
// [Compiler] turns a workflow's [Keys] into a [Set] of routes. An [Index] has those of all workflows and finds their conflicts,
// and a [Table] finds one owner's route for a request. [Route.Bind] makes a run's input of that request, and
// [Route.Answer] and [Route.Failure] make the answer of its outcome.
package routing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Set is the routes of one version of a workflow. It is immutable.
type Set struct {
	*store.Definition
	Flow   *flow.Flow
	Routes []*Route // in file order

	params  []flow.Param
	reads   reading
	nesting int
}

// A Route is an address, and how a flow answers it.
type Route struct {
	*Set
	pattern
	Pattern     string // in its one spelling
	ID          string // the same in every version of the workflow that has this pattern
	At          diag.Position
	Node        string
	Description string
	Auth        *Auth
	Origins     *Origins // nil for none
	Rate        *Rate    // nil for none; routes that have the workflow's share it
	Cache       time.Duration
	Durable     bool
	Wait        time.Duration

	status  int // unless a script gives it
	script  *flow.ReplyScript
	headers []header
	exposed string // the headers that a page of another origin may read
	errors  map[string]errorKeys
	bounded bool // its run ends in time by itself
}

// String is the route's pattern.
func (r *Route) String() string { return r.Pattern }

// A Compiler makes the routes of one workflow.
type Compiler struct {
	in   *spec.Reader
	root *document.Node
	keys *Keys
	set  *Set
}

// NewCompiler checks keys, which in has read from root. Faults go to in.
func NewCompiler(in *spec.Reader, root *document.Node, keys *Keys, of *store.Definition) *Compiler {
	c := &Compiler{in, root, keys, &Set{Definition: of}}
	for _, key := range spec.Keys(new(accessKeys)) {
		if n := root.Get(key); !n.IsNull() && root.Get("routes") == nil {
			in.Addf(n.Position, "%s applies only to routes, and this workflow has none", key)
		}
	}
	for i := range keys.Routes {
		c.set.Routes = append(c.set.Routes, c.route(&keys.Routes[i]))
	}
	return c
}

var usualAuth = &Auth{Scheme: Token}

func (c *Compiler) route(entry *spec.Entry[routeKeys]) *Route {
	keys := &entry.Value
	r := &Route{
		Set: c.set, At: entry.Key.At, Node: keys.Node.Value, Description: keys.Description, Cache: keys.Cache.Duration, Durable: keys.Durable, Wait: usualWait,
		Auth: cmp.Or(keys.Auth, c.keys.Auth, usualAuth), Origins: cmp.Or(keys.CORS, c.keys.CORS), Rate: cmp.Or(keys.Rate, c.keys.Rate),
	}
	var err error
	if r.pattern, err = parsePattern(entry.Key.Value); err != nil {
		r.pattern = pattern{}
		c.in.Addf(r.At, "the route %.100s: %v", entry.Key.Value, err)
	}
	r.Pattern = r.pattern.String()
	r.ID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.set.Name.Name+"\x00"+r.Pattern)))
	if keys.Wait != nil {
		if r.Wait = keys.Wait.Duration; !r.Durable {
			c.in.Addf(entry.Node.Get("wait").Position, "wait is for a route with durable: true; the flow's timeout bounds any other")
		}
	}
	if r.Cache > 0 && r.Durable {
		c.in.Addf(entry.Node.Get("cache").Position, "a durable route has no cache; a repeated Idempotency-Key gets the first answer")
	} else if r.Cache > 0 && !IsSafe(r.Method) && r.Method != "" {
		c.in.Addf(entry.Node.Get("cache").Position, "only the answers to GET are cached")
	}
	r.errors = c.errors(keys.Errors)
	return r
}

// IsSafe reports whether a method only reads.
func IsSafe(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// Replies is for [flow.Config].
func (c *Compiler) Replies(compiler flow.ReplyCompiler) {
	for i, r := range c.set.Routes {
		c.status(r, c.keys.Routes[i].Value.Status, compiler)
		c.headers(r, c.keys.Routes[i].Value.Headers, compiler)
	}
}

// Finish checks the routes against their flow, which was loaded from files. It gives nil for a workflow without routes.
func (c *Compiler) Finish(f *flow.Flow, files fs.FS, nesting int) (_ *Set, warnings diag.Problems) {
	set := c.set
	if len(set.Routes) == 0 {
		return nil, nil
	}
	set.Flow, set.params, set.nesting = f, f.Params(), nesting
	if n := c.root.Get("params").Get("request"); n != nil {
		c.in.Addf(n.Position, "a workflow with routes cannot have a parameter named request, since a caller could then forge request.claims; rename it")
	}
	set.reads = survey(c.root, f, files, &warnings)
	index := NewIndex()
	for i, r := range set.Routes {
		c.checkTarget(r, cmp.Or(c.keys.Routes[i].Value.Node.At, r.At))
		c.checkClaims(r, c.keys.Routes[i].Node, files)
		if r.segments == nil {
			continue
		}
		c.checkWildcards(r, &warnings)
		if r.Cache > 0 && set.reads.allHeaders {
			warnings.Addf(r.At, "the route %s caches only among requests whose headers are all the same, since the word request at %v may read any; "+
				"name each that it needs, as in request.headers['x-tenant']", r, set.reads.allAt)
		}
		if other := index.Conflict(r, func(*Route) bool { return true }); other != nil {
			c.in.Addf(r.At, "%s", r.ConflictWith(other))
		}
		index.add(r)
	}
	return set, warnings
}

func (c *Compiler) checkTarget(r *Route, at diag.Position) {
	var err error
	if r.Node, err = r.Flow.Target(r.Node); err != nil {
		c.in.Addf(at, "the route %s: %v", r, err)
	} else if node := r.Flow.Awaiting(r.Node); node != "" && !r.Durable {
		c.in.Addf(at, "the route %s needs the node %q, which only a durable run can wait for; add durable: true", r, node)
	}
	r.bounded = r.Flow.Timeout() > 0 || r.Flow.Cheap(r.Node)
}

func (c *Compiler) checkWildcards(r *Route, warnings *diag.Problems) {
	var names []string
	for _, p := range r.params {
		names = append(names, p.Name)
	}
	for _, s := range r.segments {
		if s.wildcard != "" && !slices.Contains(names, s.wildcard) {
			c.in.Addf(r.At, "the route %s: {%s} is no parameter%s", r, s.wildcard, cmp.Or(diag.Suggest(s.wildcard, names), "; declare it under params"))
		}
	}
	if strings.HasSuffix(r.Path, "/") {
		warnings.Addf(r.At, "the route %s takes every path that starts so; for that path alone, end it with {$}", r)
	}
}

// ConflictWith explains why two routes cannot both be served.
func (r *Route) ConflictWith(other *Route) string {
	whose := ""
	if other.Name != r.Name {
		whose = fmt.Sprintf(" of the workflow %q", other.Name.Name)
	}
	return fmt.Sprintf("the route %s conflicts with %s%s: some request fits both, and neither is the more specific", r, other, whose)
}

// Limit bounds the time of a run that is not durable.
func (r *Route) Limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.bounded && r.script == nil {
		return ctx, func() {}
	}
	// A flow's own timeout comes first, so that it is the one that its failure names.
	return context.WithTimeout(ctx, r.Flow.Timeout()+usualTimeout)
}
