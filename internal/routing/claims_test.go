package routing_test

import (
	"strings"
	"testing"
)

func TestARouteWithoutAuthCannotReadAClaim(t *testing.T) {
	t.Parallel()
	files := map[string][]byte{"who.js": []byte("request.claims.sub"), "known.js": []byte("request.claims != null")}
	for nodes, refused := range map[string]bool{
		`a: {body: request.claims.sub}`:                                              true,
		`a: {body: "request['claims']['sub']", engine: python}`:                      true,
		`a: {body: "@_/who.js"}`:                                                     true,
		`a: {when: "request.claims.role == request.body.role", body: 1}`:             true,
		`a: {body: b, depends: b}, b: {http: {url: "a.test/#{request.claims.sub}"}}`: true,
		`a: {all: [b]}, b: {body: request.claims.sub}`:                               true,
		`a: {body: 1, undo: b}, b: {body: request.claims.sub}`:                       true,

		`a: {body: 1}, b: {body: request.claims.sub, depends: a}`:                   false,
		`a: {body: 1, description: It has no request.claims.sub}`:                   false,
		`a: {body: "request.claims?.sub"}`:                                          false,
		`a: {body: "request.claims.sub ?? 'nobody'", engine: zmb}`:                  false,
		`a: {when: request.claims != null, body: request.claims.sub, otherwise: 0}`: false,
		`a: {when: "@_/known.js", body: request.claims.sub, otherwise: 0}`:          false,
		`a: {when: "request.path == '/api/mine'", body: request.claims.sub}`:        false,
		`a: {body: request.claims.sub, depends: request}, request: {body: 1}`:       false,
	} {
		_, err := compile("w", `{routes: {GET /mine: a, GET /open: {node: a, auth: none}}, nodes: {`+nodes+`}}`, files)
		if refused && (err == nil || !strings.Contains(err.Error(), "GET /open has auth: none") || strings.Contains(err.Error(), "/mine")) || !refused && err != nil {
			t.Errorf("%s: got %v", nodes, err)
		}
	}
	_, err := compile("w", `{auth: none, routes: {GET /a: {headers: {X-User: "#{request.claims.sub}"}}}, nodes: {a: {body: 1}}}`, nil)
	if err == nil || !strings.Contains(err.Error(), "request.claims is null") {
		t.Errorf("a claim in a header: got %v", err)
	}
}
