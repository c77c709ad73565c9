// Package access finds out who is behind a request: the admin's first token, one of the catalog's tokens,
// or a person who has signed in through the organization's provider. What they may then do is package auth's matter.
package access

import (
	"context"
	"crypto/subtle"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// Config is what a [Door] works with.
type Config struct {
	Store      *store.Store
	Catalog    *catalog.Catalog
	AdminToken string

	Provider   *identity.Provider // nil if people cannot sign in
	SignInTime time.Duration
	Vault      *auth.Vault // whose key all instances share
}

// A Door is safe for concurrent use.
type Door struct {
	Config
	admin catalog.Token
	uses  uses

	checked     atomic.Pointer[time.Time] // when the latest look at the store that succeeded began
	looking     singleflight.Group
	failedAfter *time.Time // what checked was when a look last failed; only the look that is under way uses it
}

// New returns a door that has seen no token yet.
func New(config Config) *Door {
	d := &Door{Config: config, admin: catalog.Token{Name: auth.Admin, Client: auth.Admin, Role: auth.Owner, Digest: auth.DigestOf(config.AdminToken)}}
	d.checked.Store(new(time.Time))
	return d
}

// A Pass is who has come in. Its caller acts for its own client.
type Pass struct {
	auth.Caller
	ExpiresAt time.Time     // zero if it does not expire
	Person    *store.Person // nil for a token
}

// ErrUnknown refuses a request with no token, or with one that is not or no longer known.
var ErrUnknown = refusal.Unauthenticated.Errorf("send a valid token as the header Authorization: Bearer TOKEN")

// Bearer returns the token in an Authorization header, or "".
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit returns whom an Authorization header stands for. An error that is not a refusal is the store's.
func (d *Door) Admit(ctx context.Context, header string) (Pass, error) {
	secret := Bearer(header)
	digest := auth.DigestOf(secret)
	token, found := d.admin, secret != "" && subtle.ConstantTimeCompare(digest[:], d.admin.Digest[:]) == 1
	if !found && strings.HasPrefix(secret, personPrefix) {
		return d.admitPerson(ctx, secret)
	} else if !found && strings.HasPrefix(secret, auth.TokenPrefix) {
		token, found = d.findToken(ctx, digest)
	}
	switch {
	case !found:
		return Pass{}, ErrUnknown
	case token.Expired():
		return Pass{}, refusal.Unauthenticated.Errorf("the token %q expired at %s", token.Name, token.ExpiresAt.UTC().Format(time.RFC3339))
	}
	d.uses.note(&token)
	return Pass{Caller: auth.Caller{Actor: auth.As(token.Client), Owner: token.Client, By: token.Name, Role: token.Role}, ExpiresAt: token.ExpiresAt}, nil
}

func (d *Door) findToken(ctx context.Context, digest auth.Digest) (catalog.Token, bool) {
	d.catchUp(ctx)
	if token, found := d.Catalog.TokenWith(digest); found {
		return token, true
	}
	d.lookAgain(ctx) // another instance may have just made it
	return d.Catalog.TokenWith(digest)
}
