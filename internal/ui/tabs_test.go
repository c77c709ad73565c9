package ui_test

import (
	"net/http"
	"testing"
)

func TestATabActsOnlyAsTheClientThatItShows(t *testing.T) {
	s, first := start(t)
	tokens := map[string]string{}
	for _, id := range []string{"shop", "bank"} {
		tokens[id] = s.Post("/v1/clients", `{id: `+id+`}`).Text("token")
	}
	second := first.newTab() // before anyone has signed in
	first.click("[name=lasting]")
	first.signIn(tokens["shop"])
	first.open("#/new-workflow")
	second.click("[name=lasting]")
	second.signIn(tokens["bank"])

	first.press("button", "Save")
	first.see("h1", "greet")
	first.see(".account", "shop")
	s.With("Authorization", "Bearer "+tokens["shop"]).Get("/v1/workflows/greet")
	s.With("Authorization", "Bearer "+tokens["bank"]).Expect(http.StatusNotFound, "GET", "/v1/workflows/greet", "")

	third := first.newTab()
	third.see(".account", "bank")
	third.press("button", "Sign out")
	for _, tab := range []*browser{first, second} {
		tab.see(".sign-in", "signed out in another tab")
		tab.reload()
		tab.see("h1", "Sign in")
	}
}

func TestAnExpiredSignInRepeatsTheSaveOnlyForTheSameClient(t *testing.T) {
	s, b := start(t)
	shop, bank := s.AddClient("shop"), s.AddClient("bank")
	b.allowRefusal("/v1/")
	for _, c := range []struct {
		name, next, title string
		stored            int
	}{{"one", bank.AddToken("other", "author"), "New workflow", http.StatusNotFound}, {"two", shop.AddToken("again", "author"), "two", http.StatusOK}} {
		b.signIn(shop.AddToken(c.name, "author"))
		b.open("#/new-workflow")
		b.fill("definition", "{name: "+c.name+", nodes: {a: {body: 1}}}")
		// The press comes first, since the menu's own requests would meet the refusal too.
		evaluate[bool](b, `() => (addEventListener("submit", (event) => window.held ??= (event.stopPropagation(), event.preventDefault(), event.submitter), true), true)`)
		b.press("button", "Save")
		shop.Expect(http.StatusNoContent, "DELETE", "/v1/tokens/"+c.name, "")
		evaluate[bool](b, `() => (held.form.requestSubmit(held), true)`)
		b.see("dialog", "no longer valid")
		b.signIn(c.next)
		b.see("h1", c.title)
		shop.Expect(c.stored, "GET", "/v1/workflows/"+c.name, "")
		bank.Expect(http.StatusNotFound, "GET", "/v1/workflows/"+c.name, "")
		evaluate[bool](b, `() => (sessionStorage.clear(), true)`)
		b.reload()
	}
}
