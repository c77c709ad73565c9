package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A Registration is what the organization's OIDC provider knows Pollen by.
type Registration struct {
	Issuer, ClientID string
	ClientSecret     string   // "" for a public client
	Scopes           []string // to ask for beside the usual ones
	GroupsClaim      string
}

// Check refuses a registration with which nobody could sign in, or anybody on the network could.
func (r *Registration) Check() error {
	if r.Issuer == "" || r.ClientID == "" {
		return errors.New("--oidc-issuer and --oidc-client-id must be given together")
	}
	u, err := url.Parse(r.Issuer)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		return errors.New("--oidc-issuer must be an https address such as https://id.shop.example; only one on loopback may be http")
	}
	if strings.Contains(u.Path, "/.well-known/") {
		return errors.New("--oidc-issuer ends before /.well-known/")
	}
	return nil
}

// IsLoopback reports whether a host's name or address is this machine's own.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// A Provider signs people in by the authorization code flow, with PKCE.
type Provider struct {
	Registration
	verifier  *Verifier
	client    *http.Client
	described atomic.Pointer[description]
}

// NewProvider asks the provider nothing until someone signs in, so that its outage does not keep the service from starting.
func NewProvider(registration Registration, verifier *Verifier) *Provider {
	return &Provider{Registration: registration, verifier: verifier, client: verifier.clientFor(auth.Admin)}
}

// An Attempt is what must be kept, unread by others, between sending someone to the provider and their return.
type Attempt struct{ Redirect, State, Nonce, Verifier string }

// Begin returns the address to send a person to. The provider then sends them to redirect, with state and a code.
func (p *Provider) Begin(ctx context.Context, redirect, state string) (address string, _ Attempt, _ error) {
	attempt := Attempt{Redirect: redirect, State: state, Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	described, err := p.describe(ctx)
	if err != nil {
		return "", attempt, err
	}
	return p.flow(described, redirect).AuthCodeURL(state, oauth2.S256ChallengeOption(attempt.Verifier), oauth2.SetAuthURLParam("nonce", attempt.Nonce)), attempt, nil
}

// Finish trades the code for the person. An error is a refusal that a stranger may read.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string) (*store.Person, error) {
	described, err := p.describe(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, p.client), 2*fetchTimeout)
	defer cancel()
	tokens, err := p.flow(described, attempt.Redirect).Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < http.StatusInternalServerError {
		// Its description may quote the client's secret, so only the code is passed on.
		return nil, refusal.Unauthenticated.Errorf("the provider refused the sign-in (%.60s); try again, and if it stays so have the admin check --oidc-client-id and POLLEN_OIDC_CLIENT_SECRET",
			cmp.Or(refused.ErrorCode, refused.Response.Status))
	} else if err != nil {
		return nil, p.away(err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	who, err := p.verifier.Verify(ctx, auth.Admin, &Trust{Issuer: p.Issuer, Audience: []string{p.ClientID}}, signed)
	if err != nil {
		return nil, refusal.KindOf(err).Errorf("the provider's answer does not count: %v", err)
	}
	if party := textOf(who.Claims, "azp"); textOf(who.Claims, "nonce") != attempt.Nonce || party != "" && party != p.ClientID {
		return nil, refusal.Unauthenticated.Errorf("the provider's answer is for another sign-in")
	}
	more, err := p.askAbout(ctx, described, who, tokens.AccessToken)
	if err != nil {
		return nil, p.away(err)
	}
	return p.personOf(who, more), nil
}

func (p *Provider) describe(ctx context.Context) (*description, error) {
	if known := p.described.Load(); known != nil {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	described, err := discover(ctx, p.client, p.Issuer)
	if err == nil && (!isAddress(described.Authorization) || !isAddress(described.Token)) {
		err = errors.New("it names no authorization_endpoint and token_endpoint")
	}
	if err != nil {
		return nil, p.away(err)
	}
	p.described.Store(described)
	return described, nil
}

// away keeps the cause for the log, since it may name hosts of the private network.
func (p *Provider) away(cause error) error {
	if !errors.Is(cause, context.Canceled) {
		p.verifier.log.Warn("cannot use the provider for a sign-in", "issuer", p.Issuer, "error", cause)
	}
	return refusal.Unavailable.Errorf("the organization's provider cannot be used now; the service's log says why")
}

func (p *Provider) flow(described *description, redirect string) *oauth2.Config {
	config := &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, RedirectURL: redirect, Scopes: []string{"openid", "email", "profile"},
		Endpoint: oauth2.Endpoint{AuthURL: described.Authorization, TokenURL: described.Token},
	}
	// Some providers give groups only for this scope, and others refuse a scope that they do not know.
	if slices.Contains(described.Scopes, "groups") && !slices.Contains(p.Scopes, "groups") {
		config.Scopes = append(config.Scopes, "groups")
	}
	if config.Scopes = append(config.Scopes, p.Scopes...); p.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config
}

// askAbout returns the claims of the provider's userinfo, where some providers keep the address or the groups.
// It returns none if the token has both.
func (p *Provider) askAbout(ctx context.Context, described *description, who *Identity, accessToken string) (*value.Object, error) {
	_, hasAddress := who.Claims.Get("email_verified")
	if _, hasGroups := who.Claims.Get(p.GroupsClaim); hasAddress && hasGroups || described.UserInfo == "" {
		return value.NewObject(0), nil
	}
	var text json.RawMessage
	if err := getJSON(ctx, p.client, described.UserInfo, accessToken, &text); err != nil {
		return nil, err
	}
	parsed, _ := value.Parse(text) // what does not parse is no object
	claims, _ := parsed.(*value.Object)
	if claims == nil || textOf(claims, "sub") != who.Subject {
		return nil, errors.New("its userinfo is not about the person who signed in")
	}
	return claims, nil
}

// personOf takes each fact from the token if that has it, and otherwise from more.
func (p *Provider) personOf(who *Identity, more *value.Object) *store.Person {
	having := func(claim string) *value.Object {
		if _, ok := who.Claims.Get(claim); ok {
			return who.Claims
		}
		return more
	}
	person := new(store.Person)
	if claims := having("email_verified"); textOf(claims, "email_verified") == "true" { // some providers send it as text
		person.Address = textOf(claims, "email")
	}
	// People choose their other names themselves, so the subject goes with those, and no one passes for someone else.
	called := cmp.Or(textOf(having("name"), "name"), textOf(having("preferred_username"), "preferred_username"), "someone")
	person.Name = cmp.Or(person.Address, fmt.Sprintf("%.100s (%.255s)", called, who.Subject))

	groups, _ := having(p.GroupsClaim).Get(p.GroupsClaim)
	listed, isList := groups.([]value.Value)
	if !isList {
		listed = []value.Value{groups}
	}
	for _, group := range listed {
		if name, ok := group.(string); ok {
			person.Groups = append(person.Groups, name)
		}
	}
	return person
}

func textOf(claims *value.Object, name string) string {
	if claim, _ := claims.Get(name); claim != nil {
		return value.Text(claim)
	}
	return ""
}
