package ui_test

import (
	"net/http"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestAConnectionIsEditedWithoutLosingItsPassword(t *testing.T) {
	s, b := start(t)
	shop := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	b.signIn(servicetest.AdminToken)
	b.open("#/connections")
	b.inspect("connections-empty")
	b.press("a", "New connection")
	b.fill("name", "shop")
	b.fill("http.url", shop.URL)
	b.press("summary", "a name and a password")
	b.fill("http.basic.username", "ann")
	b.fill("http.basic.password", "hunter2")
	b.press("button", "Save")
	b.see(".heading", "Version 1")
	if got := b.valueOf("http.basic.password"); got != "***" {
		t.Errorf("the password shows as %q", got)
	}
	b.fill("rate", "10/s")
	b.press("button", "Save")
	b.see(".heading", "Version 2")
	b.inspect("connection")
	s.Expect(200, "GET", "/v1/connections/shop", "", "10/s")
	s.Post("/v1/workflows", `{name: ask, nodes: {out: {http: {connection: shop, url: /stock}}}}`)
	s.Expect(200, "POST", "/v1/workflows/ask/call", "")

	b.open("#/new-connection")
	b.fill("name", "lake")
	b.choose("kind", "postgres")
	b.fill("postgres", "postgres://app:#{secret.LAKE}@db.example/lake")
	b.press("button", "Save")
	b.see(".heading", "lake", "Version 1")
	b.open("#/connections")
	b.see("tr", "lake", "PostgreSQL")
	b.inspect("connections-full")
}

func TestSecretsAndVarsAreSetAndAStaleChangeIsShown(t *testing.T) {
	s, b := start(t)
	b.signIn(servicetest.AdminToken)
	b.open("#/secrets")
	b.inspect("secrets-empty")
	b.press("button", "New secret")
	b.fill("name", "SHOP_KEY")
	b.fill("value", "hunter2\n")
	b.screenshot("secret-new")
	b.press("dialog button", "Save")
	b.see("tr", "SHOP_KEY", "by admin")
	b.inspect("secrets-full")
	shop := servicetest.NewMock(t, nil)
	s.Post("/v1/workflows", `{name: ask, nodes: {out: {http: {url: "`+shop.URL+`/#{secret.SHOP_KEY}"}}}}`)
	s.Expect(200, "POST", "/v1/workflows/ask/call", "")
	shop.Await("/hunter2", 1)

	s.Post("/v1/vars", `{name: SHOP_URL, value: "https://a.example", description: Where orders go}`)
	b.open("#/vars")
	b.inspect("vars-full")
	b.press("button", "Change")
	b.fill("value", "https://mine.example")
	s.Expect(200, "PATCH", "/v1/vars/SHOP_URL", `{value: "https://theirs.example"}`)
	b.allowRefusal("/v1/vars/SHOP_URL")
	b.press("dialog button", "Save")
	b.see("dialog", "Not saved", "https://theirs.example")
	b.press("dialog button", "Save")
	b.see("tr", "https://mine.example", "Where orders go")
	b.press("td a", "3")
	b.press("button", "Roll back")
	b.press("dialog button", "Roll back to version 2")
	b.see("tr", "4", "current")
	s.Expect(200, "GET", "/v1/vars/SHOP_URL", "", "theirs")
}
