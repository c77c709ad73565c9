package ui_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// takeToken reads the token that a dialog shows, and closes that.
func (b *browser) takeToken() string {
	b.t.Helper()
	b.see("dialog .secret button", "Copy")
	token := evaluate[string](b, `() => document.querySelector(".secret code").textContent`)
	b.press("dialog button", "Done")
	b.seeNo("body", token)
	return token
}

func (b *browser) addMember(who, role string) {
	b.t.Helper()
	b.press("button", "Add a member")
	send(b, input.InsertText, input.InsertTextParams{Text: who})
	evaluate[bool](b, `(role) => {
		const list = document.querySelector(".member:last-child select");
		list.value = role;
		return list.dispatchEvent(new Event("change", {bubbles: true}));
	}`, role)
}

func TestMakingAndRevokingAToken(t *testing.T) {
	s, n, b := startBehindNetwork(t)
	first := s.Post("/v1/clients", `{id: shop}`).Text("token")
	b.inspect("sign-in")
	b.seeNo("button", "your organization")
	b.signIn(first)
	b.open("#/tokens")
	b.see("tr", "shop", "this one", "owner")
	b.inspect("tokens-first")

	b.press("button", "New token")
	b.fill("name", "CI deploy")
	b.choose("role", "author")
	b.choose("expires_in", "90d")
	b.inspect("tokens-new")
	slow := n.delayAnswers("POST /v1/tokens")
	b.doubleClick("dialog button", "Create the token")
	slow.await(t)
	slow.end()
	b.see("dialog", "not shown again")
	b.inspect("tokens-shown")
	made := s.Bearing(b.takeToken())
	made.Expect(200, "GET", "/v1/me", "", `"by":"CI deploy","role":"author"`, "expires_at")
	if got := servicetest.Column(s.Bearing(first).List("/v1/tokens"), "name"); !slices.Equal(got, []string{"shop", "CI deploy"}) {
		t.Errorf("the tokens are %q", got)
	}
	viewer := s.Bearing(first).AddToken(strings.Repeat("dashboard", 11), "viewer")
	b.open("#/tokens")
	b.inspect("tokens-full")

	b.press(`button[data-key="revoke CI deploy"]`, "Revoke")
	b.see("dialog h2", "CI deploy")
	b.press("dialog button", "Revoke the token")
	b.seeNo("tr", "CI deploy")
	made.Expect(401, "GET", "/v1/me", "")

	other := newBrowser(t, s.URL)
	other.signIn(viewer)
	other.allowRefusal("/v1/tokens")
	other.open("#/tokens")
	other.see("main", "Not allowed", "takes the role owner")
}

func TestGivingAndChangingAGrant(t *testing.T) {
	s, b := start(t)
	token := s.Post("/v1/clients", `{id: shop}`).Text("token")
	shop, portal := s.Bearing(token), s.AddClient("portal").With("X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test")
	b.signIn(token)
	b.open("#/grants")
	b.inspect("grants-empty")
	b.allowRefusal("/v1/users")
	b.press("button", "New grant")
	b.fill("client_id", "portl")
	b.press("dialog button", "Save the grant")
	b.see("dialog .notice", `no client "portl"`)
	b.inspect("grants-new")
	b.fill("client_id", "portal")
	b.press("dialog button", "Save the grant")
	b.see("tr", "portal", "read")
	portal.Expect(200, "GET", "/v1/me", "", `"may":["read"]`)
	b.inspect("grants-full")

	b.press("button", "Change")
	b.click("[name=manage]")
	shop.Put("/v1/users/portal", `{operations: [read, trigger]}`)
	b.press("dialog button", "Save the grant")
	b.see("dialog .notice", "Not saved")
	b.press("dialog button", "Cancel")
	b.see("tr", "read, trigger")
	b.press("button", "Delete")
	b.press("dialog button", "Delete the grant")
	b.see(".empty", "No grants")
	portal.Expect(403, "GET", "/v1/me", "")
}

func TestAClientFromAddingToPurging(t *testing.T) {
	s, b := start(t)
	b.signIn(servicetest.AdminToken)
	b.open("#/clients")
	b.inspect("clients-empty")
	b.press("button", "New client")
	b.fill("id", "shop")
	b.press("dialog button", "Add the client")
	first := s.Bearing(b.takeToken())
	first.Get("/v1/me")

	b.press("td a", "shop")
	b.inspect("client-empty")
	b.addMember("ann@shop.example", "author")
	b.addMember("4711", "viewer")
	b.allowRefusal("/v1/clients/")
	s.Put("/v1/clients/shop", `{email: ops@shop.example}`)
	b.press("button", "Save")
	b.press("button", "Add that to my draft")
	b.press("button", "Save")
	b.see(".toast", "Saved version 3")
	s.Expect(200, "GET", "/v1/clients/shop", "", `"members":{"ann@shop.example":"author","4711":"viewer"}`, "ops@shop.example")
	b.inspect("client-full")

	b.press("button", "Replace its tokens")
	b.press("dialog button", "Replace all its tokens")
	s.Bearing(b.takeToken()).Get("/v1/me")
	first.Expect(401, "GET", "/v1/me", "")

	b.press("button", "Delete")
	b.press("dialog button", "Delete the client")
	b.press("button", "Restore")
	b.press("dialog button", "Restore the client")
	s.Bearing(b.takeToken()).Get("/v1/me")

	b.press("td a", "admin")
	b.addMember("platform", "operator")
	b.press("button", "Save")
	b.see(".toast", "Saved version 1 of admin")
	s.AddClient("gone")
	s.Expect(204, "DELETE", "/v1/clients/gone", "")
	b.open("#/clients")
	b.see("tr", "admin", "platform")
	b.inspect("clients-full")
	b.press("button", "Purge")
	b.fill("confirmation", "shop")
	b.press("dialog button", "Purge the client")
	b.see("dialog .notice", "Nothing is erased")
	b.fill("confirmation", "gone")
	b.press("dialog button", "Purge the client")
	b.seeNo("h2", "Deleted clients")
	s.Await("/v1/deleted-clients", 0)

	viewer := newBrowser(t, s.URL)
	viewer.signIn(s.AddToken("dashboard", "viewer"))
	viewer.open("#/clients/shop")
	viewer.see("main", "ann@shop.example, as author")
	viewer.seeNo("main button", "")
}
