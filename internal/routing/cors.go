package routing

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// Origins are those whose pages may read a route's answers. A nil one has none.
type Origins struct {
	fixed    []string // as browsers spell them
	withVars []setting
}

// Read implements [spec.Type].
func (o *Origins) Read(r *spec.Reader, n *document.Node, what string) {
	r.CheckText(n)
	var written []setting
	if !r.Read(n, &written, what) {
		return
	}
	for _, s := range written {
		if text, isFixed := s.Fixed(); !isFixed {
			o.withVars = append(o.withVars, s)
		} else if origins, err := parseOrigins(text); err != nil {
			r.Addf(s.at, "%s: %v", what, err)
		} else if o.fixed = append(o.fixed, origins...); len(origins) == 0 {
			r.Addf(n.Position, "%s has an empty item; YAML reads # as a comment, so put #{var.NAME} in quotes", what)
		}
	}
}

// Schema implements [spec.Type].
func (*Origins) Schema() string { return spec.AnyOf(new([]setting)) }

// parseOrigins reads several too, since a var is one text.
func parseOrigins(list string) (origins []string, err error) {
	for text := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		if text != "*" {
			if text, err = parseOrigin(text); err != nil {
				return nil, err
			}
		}
		origins = append(origins, text)
	}
	return origins, nil
}

func parseOrigin(text string) (string, error) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil {
		return "", fmt.Errorf(`%.80q is no origin; write one such as https://app.example or http://localhost:5173, or "*" for any`, text)
	}
	host := strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	if ascii, err := idna.Punycode.ToASCII(host); err == nil {
		host = ascii
	}
	switch origin := u.Scheme + "://" + host; {
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return "", fmt.Errorf("a browser sends no path with its origin; write %s", origin)
	case strings.Contains(strings.TrimPrefix(host, "*."), "*"):
		return "", fmt.Errorf("%.80q: a * can stand only for subdomains, as in https://*.app.example", text)
	default:
		return origin, nil
	}
}

// Allow reports whether an origin is among them. The error is that of a var, which then allows none.
func (o *Origins) Allow(origin string, vars Vars) (allowed bool, unusable error) {
	if o == nil || origin == "" {
		return false, nil
	}
	fits := func(listed string) bool {
		scheme, domain, isWild := strings.Cut(listed, "*")
		return listed == origin || isWild && strings.HasPrefix(origin, scheme) && strings.HasSuffix(origin[len(scheme):], domain)
	}
	if slices.ContainsFunc(o.fixed, fits) {
		return true, nil
	}
	for _, s := range o.withVars {
		var origins []string
		text, err := s.fill(vars)
		if err == nil {
			origins, err = parseOrigins(text)
		}
		if err != nil {
			unusable = fmt.Errorf("cors: %w", err)
		} else if slices.ContainsFunc(origins, fits) {
			return true, nil
		}
	}
	return false, unusable
}

// Share adds to an answer the headers that let a page of an allowed origin read it. It allows no cookies, since no route gets any.
func (r *Route) Share(answer http.Header, origin string, vars Vars) (allowed bool, unusable error) {
	if r.Origins == nil {
		return false, nil
	}
	answer.Add("Vary", "Origin")
	if allowed, unusable = r.Origins.Allow(origin, vars); allowed {
		answer["Access-Control-Allow-Origin"], answer["Access-Control-Expose-Headers"] = []string{origin}, []string{r.exposed}
	}
	return allowed, unusable
}

// MethodAsked is the request's method, or for a preflight the one that it asks about.
func MethodAsked(r *http.Request) (method string, isPreflight bool) {
	if asked := r.Header["Access-Control-Request-Method"]; r.Method == http.MethodOptions && len(asked) > 0 {
		return asked[0], true
	}
	return r.Method, false
}

// Preflight answers a browser that asks whether a page may send a request. It has no token yet.
func Preflight(r *http.Request, allowed bool) (*Answer, error) {
	if !allowed {
		return nil, refusal.Forbidden.Errorf("the origin %.100q is not among the route's cors", r.Header.Get("Origin"))
	}
	method, _ := MethodAsked(r)
	header := http.Header{"Access-Control-Allow-Methods": {method}, "Access-Control-Max-Age": {"600"}, "Vary": {"Access-Control-Request-Method, Access-Control-Request-Headers"}}
	if asked := r.Header["Access-Control-Request-Headers"]; len(asked) > 0 {
		header["Access-Control-Allow-Headers"] = asked
	}
	return &Answer{Status: http.StatusNoContent, Header: header}, nil
}
