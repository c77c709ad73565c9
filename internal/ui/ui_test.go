package ui_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestThePagesAreOpenButCarryNoRights(t *testing.T) {
	nobody := servicetest.Start(t, servicetest.Config(t)).With("Authorization", "")
	for path, kind := range map[string]string{"/": "text/html", "/ui/app.js": "text/javascript", "/ui/base.css": "text/css"} {
		header := nobody.Get(path).Header
		if !strings.HasPrefix(header.Get("Content-Type"), kind) || header.Get("Set-Cookie") != "" ||
			!strings.Contains(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has the headers %v", path, header)
		}
		nobody.With("If-None-Match", header.Get("ETag")).Expect(http.StatusNotModified, "GET", path, "")
	}
	for _, path := range []string{"/ui/", "/ui/pages", "/ui/index.html", "/ui/ui.go"} {
		nobody.Expect(http.StatusNotFound, "GET", path, "")
	}
	nobody.Expect(http.StatusUnauthorized, "POST", "/", "")

	// Another site's form or script can add neither the token nor a header of its own.
	preflight := nobody.With("Origin", "https://shop.example", "Access-Control-Request-Method", "POST").Expect(http.StatusUnauthorized, "OPTIONS", "/v1/rules", "")
	if allowed := preflight.Header.Get("Access-Control-Allow-Origin"); allowed != "" {
		t.Errorf("the routes are open to %s", allowed)
	}
}
