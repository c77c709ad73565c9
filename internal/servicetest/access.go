package servicetest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Bearing returns a client that sends another token.
func (c *Client) Bearing(token string) *Client { return c.With("Authorization", "Bearer "+token) }

// AddToken makes a token of the caller's client, and returns its secret.
func (c *Client) AddToken(name, role string) string {
	c.t.Helper()
	return c.Post("/v1/tokens", fmt.Sprintf(`{"name": %q, "role": %q}`, name, role)).Text("token")
}

// InRole returns the same client with a new token, which has the role's name.
func (c *Client) InRole(role string) *Client {
	c.t.Helper()
	return c.Bearing(c.AddToken(role, role))
}

// Return is where a sign-in stands once the provider has sent the browser back.
type Return struct{ Ticket, State, Code string }

// VisitProvider begins a sign-in, and follows its redirects as a browser would.
func (c *Client) VisitProvider() Return {
	c.t.Helper()
	begun := c.Expect(http.StatusOK, "POST", "/v1/sign-in/start", fmt.Sprintf(`{"url": %q}`, c.URL))
	response, err := c.http.Get(begun.Text("url"))
	Must(c.t, err)
	Must(c.t, response.Body.Close())
	query, isPage := strings.CutPrefix(response.Request.URL.String(), c.URL+"/#/signed-in?")
	back, err := url.ParseQuery(query)
	if err != nil || !isPage {
		c.t.Fatalf("the browser ended at %s with %s", response.Request.URL, response.Status)
	}
	return Return{begun.Text("ticket"), back.Get("state"), back.Get("code")}
}

// FinishSignIn expects that status and those texts.
func (c *Client) FinishSignIn(back Return, status int, texts ...string) Reply {
	c.t.Helper()
	return c.Expect(status, "POST", "/v1/sign-in/finish", fmt.Sprintf(`{"ticket": %q, "state": %q, "code": %q}`, back.Ticket, back.State, back.Code), texts...)
}

// SignIn returns the token of whomever the service's [Issuer] expects.
func (c *Client) SignIn() string {
	c.t.Helper()
	return c.FinishSignIn(c.VisitProvider(), http.StatusOK).Text("token")
}
