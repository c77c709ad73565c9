package api

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/routing"
)

// The provider sends everyone back to callbackPath, so that is the one address to register with it.
// From there they go on to the pages, or to LoginPath on the loopback port of their `pollen login`.
const (
	callbackPath = "/v1/sign-in/callback"
	LoginPath    = "/pollen-login"
)

// SignInWays says how one may sign in.
type SignInWays struct {
	Organization bool `json:"organization" doc:"People may sign in through an OIDC provider"`
}

// A SignInStart asks to sign in through the organization's provider.
type SignInStart struct {
	URL  string `json:"url" doc:"The service's address, as the browser reaches it"`
	Port uint16 `json:"port,omitzero" required:"false" doc:"Where on 127.0.0.1 a command waits for the browser. Without it the browser returns to the pages"`
}

// A SignInTicket is a sign-in that has begun.
type SignInTicket struct {
	URL    string `json:"url" doc:"Where to send the browser"`
	State  string `json:"state" doc:"The browser comes back with it"`
	Ticket string `json:"ticket" doc:"To keep from others until then"`
}

// A SignInFinish has the ticket, and what the browser has come back with.
type SignInFinish struct {
	Ticket string `json:"ticket"`
	State  string `json:"state"`
	Code   string `json:"code"`
}

// signingIn bounds how often the strangers at one address make the service call the provider.
var signingIn = &routing.Rate{Rate: connect.Rate{Spacing: 100 * time.Millisecond}, Burst: 200}

type signIns struct {
	*server
	limiter *routing.Limiter
}

func (s *server) signInRoutes() []route {
	in := signIns{s, routing.NewLimiter()}
	return []route{
		{"GET", "/v1/sign-in", anyone, in.ways, doc{summary: "Say whether people may sign in through their organization", reply: SignInWays{}}},
		{"POST", "/v1/sign-in/start", anyone, in.start, doc{summary: "Begin a sign-in", body: SignInStart{}, reply: SignInTicket{}}},
		{"GET", callbackPath, anyone, in.sendOn, doc{summary: "Take the browser from the provider back to where the sign-in began", anyQuery: true, status: http.StatusSeeOther}},
		{"POST", "/v1/sign-in/finish", anyone, in.finish, doc{summary: "Trade the provider's code for a person's token", body: SignInFinish{}, reply: access.Welcome{}}},
		{"DELETE", "/v1/sign-in", anyone, in.signOut, doc{summary: "End the sign-in whose token is sent", status: http.StatusNoContent}},
	}
}

func (in signIns) ways(r *request) error {
	return r.reply(http.StatusOK, SignInWays{in.Door.Provider != nil})
}

// read takes a stranger's request, which must be small and not one of a flood.
func (in signIns) read(r *request, into any) error {
	const mostBytes = 16 << 10
	if in.limiter.Take(signingIn, in.Proxies.AddressOf(r.Request)) > 0 {
		return refusal.Busy.Errorf("too many sign-ins come from your address; try again in a moment")
	}
	body, err := r.read(mostBytes, "sign-in", eventsCost)
	if err != nil {
		return err
	}
	if json.Unmarshal(body, into, json.RejectUnknownMembers(true)) != nil {
		return refusal.Invalid.Errorf("the body must be the JSON object that /openapi.json describes for this route")
	}
	return nil
}

func (in signIns) start(r *request) error {
	var asked SignInStart
	if err := in.read(r, &asked); err != nil {
		return err
	}
	// Behind a proxy only the caller knows this address. The provider refuses any that the admin has not registered.
	base, err := url.Parse(asked.URL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || strings.ContainsAny(asked.URL, "?#") {
		return refusal.Invalid.Errorf("url must be the service's address, such as https://pollen.shop.example")
	}
	begun := SignInTicket{State: rand.Text()}
	if asked.Port != 0 {
		begun.State += "-" + strconv.Itoa(int(asked.Port))
	}
	if begun.URL, begun.Ticket, err = in.Door.BeginSignIn(r.Context(), strings.TrimSuffix(base.String(), "/")+callbackPath, begun.State); err != nil {
		return err
	}
	return r.reply(http.StatusOK, begun)
}

// sendOn decides nothing: the code is of use only to whoever has the ticket.
func (in signIns) sendOn(r *request) error {
	given, passed := r.URL.Query(), url.Values{}
	for _, name := range []string{"state", "code", "error", "error_description"} {
		if given.Has(name) {
			passed.Set(name, given.Get(name))
		}
	}
	place := "../../#/signed-in" // relative, since a proxy may serve the pages under a path
	_, suffix, _ := strings.Cut(given.Get("state"), "-")
	if port, err := strconv.ParseUint(suffix, 10, 16); err == nil && in.Door.Provider != nil {
		place = "http://127.0.0.1:" + strconv.FormatUint(port, 10) + LoginPath
	}
	header := r.w.Header()
	header.Set("Location", place+"?"+passed.Encode())
	header.Set("Cache-Control", "no-store")
	r.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (in signIns) finish(r *request) error {
	var given SignInFinish
	if err := in.read(r, &given); err != nil {
		return err
	}
	welcome, err := in.Door.FinishSignIn(r.Context(), given.Ticket, given.State, given.Code)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, welcome)
}

// signOut is open to anyone, so that someone who is no longer a member can end their sign-in too.
func (in signIns) signOut(r *request) error {
	err := in.Door.SignOut(r.Context(), r.Header.Get("Authorization"))
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
