// Package identity checks the JSON Web Tokens of a route's end users, by the keys that their issuer publishes.
// A [Provider] uses the same checks to sign people in to the service itself.
package identity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/maypok86/otter/v2"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/value"
)

const (
	mostTokenBytes = 16 << 10
	cacheBytes     = 32 << 20
	mostIssuers    = 1000
	// clockSkew is how far an issuer's clock may be ahead of this one.
	clockSkew = time.Minute
)

// Only these prove anything, since anyone can read a published key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// A Trust says whose tokens count. A token must be for one of the audiences. Without JWKS, the issuer says where its keys are.
type Trust struct {
	Issuer, JWKS string
	Audience     []string
}

// Check refuses a trust that no token could meet, or that tokens for any other service would.
func (t *Trust) Check() error {
	switch {
	case t.Issuer == "":
		return errors.New("jwt needs an issuer")
	case len(t.Audience) == 0 || slices.Contains(t.Audience, ""):
		return errors.New("jwt needs an audience, or it would take the tokens that the issuer has made for other services")
	case t.JWKS != "" && !isAddress(t.JWKS):
		return errors.New("jwks must be an address such as https://id.example/keys")
	case t.JWKS == "" && !isAddress(t.Issuer):
		return errors.New("the issuer must be an address such as https://id.example, unless jwks says where its keys are")
	case strings.Contains(t.Issuer, "/.well-known/"):
		return errors.New("the issuer is the token's iss, which ends before /.well-known/")
	}
	return nil
}

func isAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}

// An Identity is what a token says. It is shared, and must not be changed.
type Identity struct {
	// Subject tells the issuer's users apart. A token without sub is a user of its own.
	Subject string
	Claims  *value.Object

	issuer         string
	audience       []string
	starts, lapses time.Time
	signedUnder    *keySet
}

// A Verifier checks tokens, and remembers those whose signatures it has checked.
type Verifier struct {
	clientFor func(owner string) *http.Client
	log       *slog.Logger
	issuers   *otter.Cache[source, *issuer]
	seen      *otter.Cache[seenToken, *Identity]
}

type seenToken struct {
	*issuer
	token string
}

// NewVerifier fetches each owner's keys with that owner's client, so that the outbound guard applies.
func NewVerifier(clientFor func(owner string) *http.Client, log *slog.Logger) *Verifier {
	const parsedCopies = 6
	return &Verifier{
		clientFor: clientFor, log: log,
		issuers: otter.Must(&otter.Options[source, *issuer]{MaximumSize: mostIssuers}),
		seen: otter.Must(&otter.Options[seenToken, *Identity]{
			MaximumWeight: cacheBytes, Weigher: func(key seenToken, _ *Identity) uint32 { return uint32(parsedCopies * len(key.token)) },
		}),
	}
}

// Verify returns whom a token stands for. An error is a refusal that a stranger may read.
func (v *Verifier) Verify(ctx context.Context, owner string, trust *Trust, token string) (*Identity, error) {
	if len(token) > mostTokenBytes {
		return nil, refusal.Unauthenticated.Errorf("the token is longer than %d bytes", mostTokenBytes)
	}
	from := v.issuerOf(source{owner, trust.Issuer, trust.JWKS})
	if known, ok := v.seen.GetIfPresent(seenToken{from, token}); ok && known.signedUnder == from.current() {
		if err := known.check(trust); err != nil {
			return nil, err
		}
		return known, nil
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, refusal.Unauthenticated.Errorf("the token is no JWT that is signed with RSA, ECDSA or Ed25519")
	}
	// The claims come first, since they are cheap to refuse. Nothing is granted on them until the signature has held.
	who, err := readClaims(signed.UnsafePayloadWithoutVerification())
	if err == nil {
		err = who.check(trust)
	}
	if err == nil {
		who.signedUnder, err = from.verify(ctx, signed)
	}
	if err != nil {
		return nil, err
	}
	if who.Subject == "" {
		who.Subject = fmt.Sprintf("token %x", sha256.Sum256(signed.UnsafePayloadWithoutVerification()))
	}
	v.seen.Set(seenToken{from, token}, who)
	return who, nil
}

func (v *Verifier) issuerOf(at source) *issuer {
	found, ok := v.issuers.GetIfPresent(at)
	if !ok {
		found, _ = v.issuers.SetIfAbsent(at, &issuer{source: at, client: v.clientFor(at.owner), log: v.log})
	}
	return found
}

func readClaims(payload []byte) (*Identity, error) {
	parsed, _ := value.Parse(payload) // what does not parse is no object
	claims, ok := parsed.(*value.Object)
	if !ok {
		return nil, refusal.Unauthenticated.Errorf("the token's claims are no JSON object")
	}
	claim := func(name string) value.Value {
		v, _ := claims.Get(name)
		return v
	}
	who := &Identity{Claims: claims, issuer: value.Text(claim("iss"))}
	if subject := claim("sub"); subject != nil {
		who.Subject = value.Text(subject)
	}
	audience, isList := claim("aud").([]value.Value)
	if !isList {
		audience = []value.Value{cmp.Or(claim("aud"), claim("client_id"))} // Cognito's access tokens have only the second
	}
	for _, item := range audience {
		if name, ok := item.(string); ok {
			who.audience = append(who.audience, name)
		}
	}
	var lapses, starts bool
	who.lapses, lapses = timeOf(claim("exp"))
	if who.starts, starts = timeOf(claim("nbf")); !lapses || !starts && claim("nbf") != nil {
		return nil, refusal.Unauthenticated.Errorf("the token needs exp, and both exp and nbf must be numbers of seconds")
	}
	return who, nil
}

func timeOf(claim value.Value) (time.Time, bool) {
	const farthest = 1 << 40
	seconds, err := strconv.ParseFloat(string(value.Marshal(claim)), 64)
	if err != nil {
		return time.Time{}, false
	}
	return time.Unix(int64(max(0, min(seconds, farthest))), 0), true
}

func (who *Identity) check(trust *Trust) error {
	switch now := time.Now(); {
	case !sameIssuer(who.issuer, trust.Issuer):
		return refusal.Unauthenticated.Errorf("the token is from another issuer")
	case !slices.ContainsFunc(who.audience, func(name string) bool { return slices.Contains(trust.Audience, name) }):
		return refusal.Unauthenticated.Errorf("the token is for another audience")
	case !now.Before(who.lapses):
		return refusal.Unauthenticated.Errorf("the token has expired")
	case now.Add(clockSkew).Before(who.starts):
		return refusal.Unauthenticated.Errorf("the token is not valid yet")
	}
	return nil
}

// sameIssuer overlooks a last slash, which some issuers have and their users leave out.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
