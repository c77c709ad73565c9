package api_test

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func expectTokens(t *testing.T, c *servicetest.Client, want ...string) {
	t.Helper()
	if got := servicetest.Column(c.List("/v1/tokens"), "name"); !slices.Equal(got, want) {
		t.Fatalf("the tokens are %q, want %q", got, want)
	}
}

func TestATokenIsShownOnceAndEndsWhenItsTimeIsUp(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop := s.AddClient("shop")
		secret := shop.Post("/v1/tokens", `{"name": " nightly job ", "role": "Viewer", "expires_in": "2s"}`).Text("token")
		shop.Expect(409, "POST", "/v1/tokens", `{"name": "nightly job", "role": "viewer"}`, "already")
		expectTokens(t, shop, "shop", "nightly job")
		expectTokens(t, s.Client, "admin")
		if next := shop.Get("/v1/tokens?limit=1").Text("next"); shop.Get("/v1/tokens?cursor="+next).Text("items.0.name") != "shop" {
			t.Error("the second page lacks the first token")
		}
		for _, path := range []string{"/v1/tokens", "/v1/audit"} {
			if body := shop.Get(path).Body; strings.Contains(body, secret) || !strings.Contains(body, "nightly job") {
				t.Errorf("%s has %s", path, body)
			}
		}
		shop.Bearing(secret).Get("/v1/runs")
		servicetest.Pass(2 * time.Second)
		shop.Bearing(secret).Expect(401, "GET", "/v1/runs", "", "expired")
		shop.Expect(200, "GET", "/v1/tokens", "", `"expired":true`)
		shop.Bearing(shop.AddToken("nightly job", "viewer")).Get("/v1/runs")
		shop.Bearing(secret).Expect(401, "GET", "/v1/runs", "")

		for body, says := range map[string]string{
			`{"role": "viewer"}`:                                   "name must be",
			`{"name": "ann@shop.example", "role": "viewer"}`:       "name must be",
			`{"name": "a"}`:                                        "role must be",
			`{"name": "a", "role": "admin"}`:                       "role must be",
			`{"name": "a", "role": "viewer", "expires_in": 3600}`:  "such as 12h",
			`{"name": "a", "role": "viewer", "expires_in": "-1h"}`: "such as 12h",
			`{"name": "a", "role": "viewer", "expires": "1h"}`:     "unknown key",
		} {
			shop.Expect(422, "POST", "/v1/tokens", body, says)
		}
		shop.Expect(409, "POST", "/v1/tokens", `{"name": "shop", "role": "viewer"}`, "first token")
		shop.Expect(404, "DELETE", "/v1/tokens/nightly%20jo", "", "nightly job")
		s.Expect(409, "DELETE", "/v1/tokens/admin", "", "POLLEN_ADMIN_TOKEN")
	})
}

func TestWhatBecomesOfAClientsTokens(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		void := func(clients ...*servicetest.Client) {
			t.Helper()
			for _, c := range clients {
				c.Expect(401, "GET", "/v1/me", "")
			}
		}
		first := s.AddClient("shop")
		second := first.InRole("owner")
		if changed := s.Put("/v1/clients/shop", `{email: new@shop.example}`); changed.At("token") != nil {
			t.Errorf("a change gave a token: %s", changed.Body)
		}
		first.Get("/v1/me")

		second.Expect(204, "DELETE", "/v1/tokens/shop", "")
		s.Put("/v1/clients/shop", `{email: newer@shop.example}`)
		void(first)
		expectTokens(t, second, "owner")
		second.Expect(200, "GET", "/v1/audit?kind=token&outcome=revoked", "", `"by":"owner"`, `"name":"shop"`)

		replaced := s.Bearing(s.Expect(200, "POST", "/v1/clients/shop/token", "", "newer@").Text("token"))
		void(first, second)
		expectTokens(t, replaced, "shop")

		viewer := replaced.InRole("viewer")
		s.Expect(204, "DELETE", "/v1/clients/shop", "")
		void(replaced, viewer)
		restored := s.Bearing(s.Expect(200, "POST", "/v1/clients/shop/restore", "").Text("token"))
		void(replaced, viewer)
		expectTokens(t, restored, "shop")

		viewer = restored.InRole("viewer")
		s.Expect(204, "DELETE", "/v1/clients/shop", "")
		s.Expect(200, "POST", "/v1/clients/shop/purge", "")
		expectTokens(t, s.AddClient("shop"), "shop")
		void(restored, viewer)
	})
}

func TestALastUseOutlastsARestart(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		used := s.AddToken("used", "viewer")
		s.AddToken("unused", "viewer")
		s.Bearing(used).Get("/v1/me")
		before := servicetest.Column(s.List("/v1/tokens")[1:], "last_used_at")
		s.Stop()
		s = servicetest.Start(t, config)
		if after := servicetest.Column(s.List("/v1/tokens")[1:], "last_used_at"); before[0] == "null" || before[1] != "null" || !slices.Equal(before, after) {
			t.Errorf("the last uses were %q, and are %q", before, after)
		}
	})
}

func TestATokenBeginsAndEndsOnEveryInstanceAtOnce(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Database = servicetest.Postgres(t)
	one, other := servicetest.Start(t, config), servicetest.Start(t, config)
	for range 2 {
		token := other.Bearing(one.AddToken("ci", "viewer"))
		token.Get("/v1/me")
		one.Expect(204, "DELETE", "/v1/tokens/ci", "")
		token.Expect(401, "GET", "/v1/me", "")
	}
	first := other.Bearing(one.Post("/v1/clients", `{id: shop}`).Text("token"))
	first.Get("/v1/me")
	one.Expect(200, "POST", "/v1/clients/shop/token", "")
	first.Expect(401, "GET", "/v1/me", "")
}

// An instance that has not been started follows the catalog no more than a frozen one does.
func TestAnInstanceThatIsBehindCatchesUpOrOutlastsTheStore(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Database = servicetest.Postgres(t)
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: w, nodes: {a: {body: 1}}}`)
	revoked, kept := s.AddToken("revoked", "sender"), s.AddToken("kept", "sender")
	service, err := server.Open(t.Context(), config)
	servicetest.Must(t, err)
	web := httptest.NewServer(service.Handler())
	t.Cleanup(func() {
		web.Close()
		servicetest.Must(t, service.Close())
	})
	behind := servicetest.NewClient(t, web.URL)

	behind.Bearing(revoked).Get("/v1/workflows/w/call")
	s.Expect(204, "DELETE", "/v1/tokens/revoked", "")
	behind.Bearing(revoked).Expect(401, "GET", "/v1/workflows/w/call", "")

	s.AddToken("spare", "sender")
	s.Expect(204, "DELETE", "/v1/tokens/spare", "") // it lasts until the lease has run out again
	s.Stop()
	servicetest.AlterDatabase(t, config.Database, "ALLOW_CONNECTIONS false")
	servicetest.Disconnect(t, config.Database)
	behind.Expect(503, "GET", "/v1/runs", "")
	behind.Bearing(kept).Get("/v1/workflows/w/call")
}
