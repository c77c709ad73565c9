package ui_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func startWithProvider(t *testing.T) (*servicetest.Service, *servicetest.Issuer, *browser) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	config, issuer := servicetest.Config(t), servicetest.NewIssuer(t)
	issuer.Register(&config)
	s := servicetest.Start(t, config)
	return s, issuer, newBrowser(t, s.URL)
}

// leavingBy does something that loads another document, and waits for that.
func (b *browser) leavingBy(act func()) {
	b.t.Helper()
	evaluate[bool](b, `() => (window.isOld = true)`)
	act()
	servicetest.Eventually(b.t, "another document", func() bool {
		isNew, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.isOld && !!document.querySelector("h1")`))
		return isNew && err == nil // there is an error while neither document is there
	})
}

func (b *browser) visitProvider() {
	b.t.Helper()
	b.focus("button", "Sign in with your organization")
	b.leavingBy(func() { b.do(chromedp.KeyEvent(kb.Enter)) })
}

func (b *browser) token() string {
	return evaluate[string](b, `() => sessionStorage.getItem("pollen-token")`)
}

func TestAPersonSignsInChoosesSwitchesAndSignsOut(t *testing.T) {
	s, issuer, b := startWithProvider(t)
	s.Post("/v1/clients", `{id: billing, members: {ann@shop.example: viewer}}`)
	s.Post("/v1/clients", `{id: shop, members: {ann@shop.example: owner}}`)
	b.see("button", "your organization")
	b.inspect("sign-in-organization")

	b.allowRefusal("/v1/sign-in/finish")
	issuer.ExpectAddress("bob@shop.example")
	b.open("#/tokens")
	b.visitProvider()
	b.see(".notice", "bob@shop.example is a member of no client")

	issuer.ExpectAddress("ann@shop.example")
	b.visitProvider()
	b.inspect("sign-in-choose")
	b.press("button", "shop, as owner")
	b.see("h1", "Tokens")
	b.see(".account", "ann@shop.example, owner")
	b.inspect("signed-in")
	if address := evaluate[string](b, `() => location.href`); address != s.URL+"/#/tokens" {
		t.Errorf("the address is %s", address)
	}

	b.leavingBy(func() {
		evaluate[bool](b, `() => Object.assign(document.querySelector(".client-switch"), {value: "billing"}).dispatchEvent(new Event("change"))`)
	})
	b.see(".account", "ann@shop.example, viewer")

	copied := s.Bearing(b.token())
	copied.Expect(200, "GET", "/v1/me", "", `"client":"billing"`)
	b.press("button", "Sign out")
	b.see("h1", "Sign in")
	servicetest.Eventually(t, "the sign-in to end at the service", func() bool {
		reply, _ := copied.Try("GET", "/v1/me", "")
		return reply.Status == 401
	})
}

func TestASignInThatEndsLosesNoDraft(t *testing.T) {
	s, issuer, b := startWithProvider(t)
	s.Post("/v1/clients", `{id: accounts, members: {ann@shop.example: viewer}}`)
	s.Post("/v1/clients", `{id: admin, members: {ann@shop.example: owner}}`)
	issuer.ExpectAddress("ann@shop.example")
	b.visitProvider()
	b.press("button", "admin, as owner")
	b.see(".account", "ann@shop.example")
	b.open("#/clients/accounts")
	b.fill("email", "books@shop.example")

	s.Bearing(b.token()).Expect(204, "DELETE", "/v1/sign-in", "")
	b.allowRefusal("/v1/")
	b.press("button", "Save")
	b.visitProvider()
	b.see(".notice", "your unsaved draft")
	b.press("button", "Save")
	b.see(".toast", "Saved")
	s.Expect(200, "GET", "/v1/clients/accounts", "", "books@shop.example")
	s.Expect(200, "GET", "/v1/audit?limit=1", "", `"by":"ann@shop.example"`)
	if b.askedToStay.Load() != 0 {
		t.Error("the browser asked before it went to the provider")
	}
}

// Otherwise a link could sign its reader in as whoever made it.
func TestALinkWithSomeoneElsesCodeSignsNobodyIn(t *testing.T) {
	s, issuer, b := startWithProvider(t)
	s.Post("/v1/clients", `{id: shop, members: {bob@shop.example: owner}}`)
	issuer.ExpectAddress("bob@shop.example")
	back := s.VisitProvider()
	b.leavingBy(func() {
		evaluate[bool](b, `(address) => (location.assign(address), true)`, s.URL+"/v1/sign-in/callback?state="+back.State+"&code="+back.Code)
	})
	b.see(".notice", "not begun in this tab")
}
