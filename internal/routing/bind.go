package routing

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/value"
)

// An Input is all that a request gives a run.
type Input struct {
	Params  *value.Object
	Request *value.Object // nil if the flow cannot read it
}

// ClientClaims are the claims of whoever calls with a Pollen token.
func ClientClaims(client string) *value.Object { return value.ObjectOf("iss", "pollen", "sub", client) }

// SeesClaims reports whether the route's runs get a request. A durable one always does, so that its owner sees who has asked.
func (r *Route) SeesClaims() bool { return r.reads.any || r.Durable }

// Bind makes a run's input of a request that fits the route under base. It does not read the request's own Body.
// claims are nil for an unknown caller. An error is a refusal that the caller may read.
func (r *Route) Bind(request *http.Request, base string, data []byte, claims *value.Object) (in Input, err error) {
	var query url.Values
	if request.URL.RawQuery != "" {
		if query, err = url.ParseQuery(request.URL.RawQuery); err != nil {
			return in, refusal.Malformed.Errorf("the query cannot be read: %v", err)
		}
	}
	body, err := parseBody(request.Header.Get("Content-Type"), data, r.nesting)
	if err == nil && r.reads.body {
		err = body.notText
	} else if err == nil && len(r.params) > 0 {
		err = body.checkFields()
	}
	if err != nil {
		return in, err
	}
	path := request.URL.EscapedPath()
	for range strings.Count(base, "/") { // base may have been sent escaped
		_, rest, _ := strings.Cut(path[1:], "/")
		path = path[max(len(path)-len(rest)-1, 0):]
	}
	fields, _ := body.value.(*value.Object)
	in.Params = value.NewObject(len(r.params))
	for i := range r.params {
		p := &r.params[i]
		v, given := fields.Get(p.Name)
		if text, ok := r.wildcard(p.Name, path); ok {
			v, err = r.Flow.ParseParam(p.Name, text)
			given = true
		} else if texts := query[p.Name]; !isLeftEmpty(p, texts) {
			v, err = r.parseField(p, texts)
			given = true
		} else if texts := body.form[p.Name]; body.form != nil {
			if given = !isLeftEmpty(p, texts); given {
				v, err = r.parseField(p, texts)
			}
		}
		if err != nil {
			return in, refusal.Malformed.Errorf("%v", err)
		} else if given {
			in.Params.Set(p.Name, v)
		}
	}
	if err := r.Flow.CheckParams(in.Params); err != nil {
		return in, refusal.Malformed.Errorf("%v", err)
	}
	if r.SeesClaims() {
		in.Request = r.requestOf(request, body.value, claims)
	}
	return in, nil
}

func (r *Route) requestOf(request *http.Request, body value.Value, claims *value.Object) *value.Object {
	seen := value.NewObject(5)
	seen.Set("method", request.Method)
	seen.Set("path", validText(request.URL.Path))
	seen.Set("headers", r.reads.headersOf(request))
	if seen.Set("body", nil); r.reads.body {
		seen.Set("body", body)
	}
	if seen.Set("claims", nil); claims != nil {
		seen.Set("claims", claims)
	}
	return seen
}

// isLeftEmpty also holds for what a browser sends of a number field that nobody has filled in.
func isLeftEmpty(p *flow.Param, texts []string) bool {
	return len(texts) == 0 || len(texts) == 1 && texts[0] == "" && p.Type != "string" && p.Type != "any"
}

// parseField converts a field of a query or a form.
func (r *Route) parseField(p *flow.Param, texts []string) (value.Value, error) {
	switch first := texts[0]; {
	case p.Type == "list" && !strings.HasPrefix(first, "["), len(texts) > 1 && (p.Type == "list" || p.Type == "any"):
		if !utf8.ValidString(strings.Join(texts, " ")) {
			return nil, errors.New(`parameter "` + p.Name + `" is not UTF-8 text`)
		}
		return listOf(texts), nil
	case len(texts) > 1:
		return nil, errors.New(`parameter "` + p.Name + `" is given twice`)
	case p.Type == "bool" && first == "on": // a checkbox
		return true, nil
	default:
		return r.Flow.ParseParam(p.Name, first)
	}
}

func listOf(texts []string) []value.Value {
	list := make([]value.Value, len(texts))
	for i, text := range texts {
		list[i] = validText(text)
	}
	return list
}
