package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func withProvider(t *testing.T, config server.Config) (*servicetest.Service, *servicetest.Issuer) {
	issuer := servicetest.NewIssuer(t)
	issuer.Register(&config)
	return servicetest.Start(t, config), issuer
}

func TestWhoIsAMember(t *testing.T) {
	t.Parallel()
	s, issuer := withProvider(t, servicetest.Config(t))
	s.Post("/v1/clients", `{id: shop, members: {Kim@Shop.example: Author, ops: operator, watchers: viewer, "group:leads@shop.example": owner}}`)
	for _, c := range []struct{ claims, userInfo, want string }{
		{`{"email": "kIM@shop.EXAMPLE", "email_verified": true}`, `{}`, "kIM@shop.EXAMPLE author"},
		{`{"email": "kim@shop.example", "email_verified": "true", "groups": ["watchers"]}`, `{}`, "kim@shop.example author"},
		{`{}`, `{"email": "al@shop.example", "email_verified": true, "groups": ["watchers", "ops"]}`, "al@shop.example operator"},
		{`{"email": "kim@shop.example", "name": "Kim", "groups": "watchers"}`, `{}`, "Kim (u-1) viewer"},
		{`{"groups": ["leads@shop.example"]}`, `{}`, "someone (u-1) owner"},

		{`{"email": "kim@shop.example", "email_verified": false}`, `{"email_verified": true}`, ""},
		{`{"email": "kim@shop.example"}`, `{"email": "al@shop.example", "email_verified": true}`, ""},
		{`{"email": "\u212Aim@shop.example", "email_verified": true}`, `{}`, ""},
		{`{"email": "leads@shop.example", "email_verified": true}`, `{}`, ""},
		{`{"email": "ops", "email_verified": true}`, `{}`, ""},
		{`{"groups": ["kim@shop.example", "OPS", ""]}`, `{}`, ""},
	} {
		if issuer.Expect(c.claims, c.userInfo); c.want == "" {
			s.FinishSignIn(s.VisitProvider(), 403, "member of no client")
		} else if me := s.Bearing(s.SignIn()).Get("/v1/me"); me.Text("by")+" "+me.Text("role") != c.want {
			t.Errorf("%s with %s is %s, want %s", c.claims, c.userInfo, me.Body, c.want)
		}
	}
	for members, says := range map[string]string{
		`{ops: boss}`: "role must be", `{ops: }`: "role must be", `{"*": viewer}`: "one group's name", `{"@shop.example": viewer}`: "not one person's",
		`{"*@shop.example": viewer}`: "not one person's", `{a@b.example: viewer, A@B.example: owner}`: "twice", `[ops]`: "map",
	} {
		s.Expect(422, "PUT", "/v1/clients/shop", "members: "+members, says)
	}
}

func TestAPersonHasTheRolesOfTheMoment(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, issuer := withProvider(t, config)
		other := s
		if config.Database != "" { // then each step may reach another instance
			issuer.Register(&config)
			other = servicetest.Start(t, config)
		}
		s.AddClient("closed")
		s.Post("/v1/clients", `{id: shop, members: {ann@shop.example: author}}`)
		if admins := s.Post("/v1/clients", `{id: admin, members: {ann@shop.example: viewer}}`); admins.At("token") != nil {
			t.Errorf("the admin's members came with a token: %s", admins.Body)
		}
		issuer.ExpectAddress("ann@shop.example")
		token := other.FinishSignIn(s.VisitProvider(), 200, `[{"client":"admin","role":"viewer"},{"client":"shop","role":"author"}]`).Text("token")
		asAdmin, asShop := other.Bearing(token), other.Bearing(access.ActingAs(token, "shop"))
		asAdmin.Get("/metrics")
		asAdmin.Expect(403, "PUT", "/v1/clients/admin", `{members: {ann@shop.example: owner}}`)
		other.Bearing(access.ActingAs(token, "closed")).Expect(401, "GET", "/v1/me", "", "not a member")
		asShop.Post("/v1/vars", `{name: v, value: 1}`)
		asShop.Expect(200, "GET", "/v1/audit", "", `"actor":"shop","by":"ann@shop.example","role":"author"`)

		s.Put("/v1/clients/shop", `{}`)
		asShop.Expect(401, "GET", "/v1/me", "", "not a member")
		s.Expect(409, "DELETE", "/v1/clients/admin", "")
		s.Expect(409, "POST", "/v1/clients/admin/token", "")
		asAdmin.Get("/v1/me")
		s.Bearing(access.ActingAs(token, "shop")).Expect(204, "DELETE", "/v1/sign-in", "")
		asAdmin.Expect(401, "GET", "/v1/me", "", "sign in again")
	})
}

func TestASignInCountsOnlyForWhoeverBeganIt(t *testing.T) {
	t.Parallel()
	s, issuer := withProvider(t, servicetest.Config(t))
	s.Post("/v1/clients", `{id: shop, members: {ops: viewer}}`)
	issuer.Expect(`{"groups": ["ops"]}`, `{}`)
	mine, theirs := s.VisitProvider(), s.VisitProvider()
	s.FinishSignIn(servicetest.Return{Ticket: mine.Ticket, State: theirs.State, Code: theirs.Code}, 401, "not begun here")
	s.FinishSignIn(servicetest.Return{Ticket: "x" + mine.Ticket, State: mine.State, Code: mine.Code}, 401, "not begun here")
	s.FinishSignIn(servicetest.Return{Ticket: mine.Ticket, State: mine.State, Code: theirs.Code}, 401, "invalid_grant") // by PKCE
	token := s.FinishSignIn(mine, 200).Text("token")
	s.FinishSignIn(mine, 401, "invalid_grant")
	s.Bearing("pollen_person_"+mine.Ticket+".shop").Expect(401, "GET", "/v1/me", "")
	s.Bearing(token).Get("/v1/me")

	for claim, says := range map[string]string{
		`"nonce": "other"`: "another sign-in", `"azp": "other"`: "another sign-in", `"aud": "other"`: "another audience", `"iss": "https://other.example"`: "another issuer", `"exp": 1`: "expired",
	} {
		issuer.Expect(`{"groups": ["ops"], `+claim+`}`, `{}`)
		s.FinishSignIn(s.VisitProvider(), 401, says)
	}
	issuer.Expect(`{}`, `{"sub": "someone else", "groups": ["ops"]}`)
	s.FinishSignIn(s.VisitProvider(), 503)

	back := s.VisitProvider()
	issuer.Down.Store(true)
	s.FinishSignIn(back, 503, "provider")
	s.Bearing(token).Get("/v1/me")
}

func TestASignInExpires(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.SignIn.Lasts = time.Millisecond
	s, issuer := withProvider(t, config)
	s.Post("/v1/clients", `{id: shop, members: {ann@shop.example: viewer}}`)
	issuer.ExpectAddress("ann@shop.example")
	ann := s.Bearing(s.SignIn())
	servicetest.Eventually(t, "the sign-in to end", func() bool {
		reply, _ := ann.Try("GET", "/v1/me", "")
		return reply.Status == http.StatusUnauthorized
	})
}

func TestTheCallbackLeadsOnlyToThePagesOrToLoopback(t *testing.T) {
	t.Parallel()
	s, _ := withProvider(t, servicetest.Config(t))
	for state, want := range map[string]string{"A": "../../#/signed-in?", "A-4711": "http://127.0.0.1:4711/pollen-login?", "A-1@shop.example": "../../#/signed-in?"} {
		request, err := http.NewRequest("GET", s.URL+"/v1/sign-in/callback?other=1&code=a%23b&state="+url.QueryEscape(state), nil)
		servicetest.Must(t, err)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // it follows no redirect
		servicetest.Must(t, err)
		servicetest.Must(t, response.Body.Close())
		if got := response.Header.Get("Location"); got != want+"code=a%23b&state="+url.QueryEscape(state) {
			t.Errorf("the state %s leads to %s", state, got)
		}
	}
	s.Expect(422, "POST", "/v1/sign-in/start", `{"url": "javascript:1"}`, "url must be")
}

func TestSignInNeedsAWholeRegistration(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{{"https://id.example", "", "together"}, {"http://id.example", "pollen", "https"}, {"https://id.example/.well-known/openid-configuration", "pollen", "ends before"}} {
		config := servicetest.Config(t)
		config.SignIn.Issuer, config.SignIn.ClientID = c[0], c[1]
		if _, err := server.Open(t.Context(), config); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%q gave %v", c, err)
		}
	}
	s := servicetest.Start(t, servicetest.Config(t))
	s.Expect(200, "GET", "/v1/sign-in", "", `"organization":false`)
	s.Expect(404, "POST", "/v1/sign-in/start", `{"url": "`+s.URL+`"}`, "--oidc-issuer")
	s.Bearing("pollen_person_AAAA.shop").Expect(401, "GET", "/v1/me", "")
}
