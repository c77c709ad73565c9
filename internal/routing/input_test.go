package routing_test

import (
	"strings"
	"testing"
)

func TestABodyIsReadAsItWasSavedOrDeclared(t *testing.T) {
	const source = `{routes: {POST /a: a}, params: {name: {type: string, default: none}}, nodes: {a: {body: "[name, request.body]"}}}`
	const form, both = "application/x-www-form-urlencoded", `["Zoë",{"name":"Zoë"}]`
	for _, c := range [][3]string{
		{form, "\uFEFF{\"name\": \"Zoë\"}\r\n", both},
		{"text/plain", "\xFF\xFE{\x00}\x00", `["none",{}]`},
		{form, "\uFEFFname=Zo%C3%AB\r\n", both},
		{form + "; charset=ISO-8859-1", "name=Zo%EB", both},
		{"application/json; charset=ISO-8859-15", "{\"name\": \"Zo\xEB\"}", both},
		{"application/json; charset=ISO-8859-1", `{"name": "Zoë"}`, both},
		{"text/csv; charset=windows-1252", "Zo\xEB,5", `["none","Zoë,5"]`},
		{"text/csv", "\uFEFFa,b", `["none","a,b"]`},
		{"text/csv; charset=klingon", "a,b", `415,"detail":"the charset \"klingon\" is not known`},
		{form, "note=Zo%EB", `415,"detail":"the form's field \"note\" is not UTF-8`},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a.png\"\r\n\r\n\x89PNG\r\n--b--\r\n", `\"photo\" is not UTF-8`},
	} {
		if _, answer := exchange(t, source, "POST /a", c[1], "Content-Type", c[0]); !strings.Contains(string(answer.Body), c[2]) {
			t.Errorf("%s %q: got %s, want %s", c[0], c[1], answer.Body, c[2])
		}
	}
}

func TestTextThatYAMLCutsOffIsRefused(t *testing.T) {
	const route = "routes:\n  GET /a:\n"
	for _, keys := range []string{
		route + "    headers:\n      X-Order: Order #{id}",
		route + "    errors:\n      guard:\n        status: 404\n        detail: See rule #5",
		route + "    cors: https://a.example #{var.MORE}",
		route + "auth:\n  jwt:\n    issuer: https://a.example\n    audience: #{var.AUDIENCE}",
		route + "auth:\n  jwt:\n    issuer: https://a.example\n    audience: shop\n    jwks: #{var.KEYS}",
	} {
		_, err := compile("w", "params: {id: int}\nnodes: {a: {body: id}}\n"+keys, nil)
		if err == nil || strings.Count(err.Error(), "as a comment") != 1 {
			t.Errorf("%s\ngave %v", keys, err)
		}
	}
}
