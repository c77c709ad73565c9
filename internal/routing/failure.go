package routing

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// RequestIDHeader carries the id by which the owner finds a failure.
const RequestIDHeader = "X-Request-Id"

// RefusalStatus has the status of each kind of refusal.
var RefusalStatus = map[refusal.Kind]int{
	refusal.Invalid:         http.StatusUnprocessableEntity,
	refusal.Malformed:       http.StatusBadRequest,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.WrongMethod:     http.StatusMethodNotAllowed,
	refusal.Conflict:        http.StatusConflict,
	refusal.Stale:           http.StatusPreconditionFailed,
	refusal.TooLarge:        http.StatusRequestEntityTooLarge,
	refusal.TooSlow:         http.StatusRequestTimeout,
	refusal.Unsupported:     http.StatusUnsupportedMediaType,
	refusal.Busy:            http.StatusTooManyRequests,
	refusal.Unavailable:     http.StatusServiceUnavailable,
}

// FlowStatus has the status of each code of a run's failure for which that is not 422.
var FlowStatus = map[flow.Code]int{
	flow.CodeScript:   http.StatusInternalServerError,
	flow.CodeInternal: http.StatusInternalServerError,
	flow.CodeHTTP:     http.StatusBadGateway,
	flow.CodeSQL:      http.StatusBadGateway,
	flow.CodeCanceled: http.StatusServiceUnavailable,
	flow.CodeTimeout:  http.StatusGatewayTimeout,
}

var (
	codes         = strings.Fields("params guard script timeout http sql no_match limit canceled internal")
	stateOrStatus = regexp.MustCompile(`^([0-9A-Z]{2}[0-9A-Z]{2}[0-9]|[1-5][0-9][0-9])$`)
)

func (c *Compiler) errors(written spec.Map[errorKeys]) map[string]errorKeys {
	statuses := map[string]errorKeys{}
	for _, entry := range written {
		key := entry.Key.Value
		if !slices.Contains(codes, key) && !stateOrStatus.MatchString(key) {
			c.in.Addf(entry.Key.At, "errors: %.60q is no SQLSTATE, no HTTP status, and none of the codes %s%s", key, strings.Join(codes, ", "), diag.Suggest(strings.ToLower(key), codes))
		} else if entry.Node.IsNull() {
			c.in.Addf(entry.Key.At, "errors: %s needs a status, such as 404", key)
		}
		c.in.CheckText(entry.Node)
		statuses[key] = entry.Value
	}
	return statuses
}

func (r *Route) mapping(failure *flow.Error) errorKeys {
	return cmp.Or(r.errors[failure.State], r.errors[strconv.Itoa(failure.Status)], r.errors[string(failure.Code)])
}

// Expects reports whether the route's errors make a failure the caller's mistake.
func (r *Route) Expects(failure *flow.Error) bool {
	status := r.mapping(failure).Status
	return status != 0 && status < http.StatusInternalServerError
}

// Expects is [Route.Expects] for the route with an id. The set may be nil.
func (s *Set) Expects(route string, failure *flow.Error) bool {
	return s != nil && slices.ContainsFunc(s.Routes, func(r *Route) bool { return r.ID == route && r.Expects(failure) })
}

// Failure makes the RFC 9457 problem of an error. It shows a refusal's message, and nothing of any other's.
// r is nil for a request that fits no route.
func (r *Route) Failure(err error, requestID string) *Answer {
	status, code, detail := http.StatusServiceUnavailable, "", "the service cannot do this now; try again"
	if failure, ok := errors.AsType[*flow.Error](err); ok && r != nil {
		mapped := r.mapping(failure)
		status, code = cmp.Or(mapped.Status, FlowStatus[failure.Code], http.StatusUnprocessableEntity), string(failure.Code)
		if detail = "the request did not succeed; the service's owner finds out why by its id"; r.Expects(failure) {
			detail = cmp.Or(http.StatusText(status), detail)
		}
		detail = cmp.Or(mapped.Detail, detail)
	} else if refused, ok := errors.AsType[*refusal.Error](err); ok {
		status, detail = RefusalStatus[refused.Kind], validText(refused.Message)
	}
	problem := value.ObjectOf("title", cmp.Or(http.StatusText(status), "Error"), "status", int64(status), "detail", detail)
	if code != "" {
		problem.Set("code", code)
	}
	problem.Set("request_id", requestID)
	a := &Answer{Status: status, ContentType: "application/problem+json", Header: http.Header{RequestIDHeader: {requestID}}, Body: append(value.Marshal(problem), '\n')}
	if status == http.StatusUnauthorized {
		a.Header.Set("WWW-Authenticate", "Bearer")
	}
	return a
}

// ErrNoToken refuses a request without the token that its route needs.
var ErrNoToken = refusal.Unauthenticated.Errorf("send a valid token as the header Authorization: Bearer TOKEN")

// Miss refuses a request that fits no route, and gives the answer its Allow. near is a route that has the path, or nil.
func (t *Table) Miss(r *http.Request, answer http.Header) (near *Route, _ error) {
	var allowed []string
	for _, method := range Methods {
		if route := t.FindAs(method, r); route != nil {
			near, allowed = cmp.Or(near, route), append(allowed, method)
		}
	}
	if trimmed, hasSlash := strings.CutSuffix(r.URL.Path, "/"); near == nil && hasSlash && !strings.HasSuffix(trimmed, "/") {
		if near, _ = t.Miss(&http.Request{URL: &url.URL{Path: trimmed}}, http.Header{}); near != nil {
			return near, refusal.NotFound.Errorf("there is no route %.200s; leave out its last /", r.URL.Path)
		}
	}
	if near == nil {
		return nil, refusal.NotFound.Errorf("there is no route %.200s", r.URL.Path)
	}
	answer.Set("Allow", strings.Join(allowed, ", "))
	return near, refusal.WrongMethod.Errorf("this address takes %s", strings.Join(allowed, ", "))
}
