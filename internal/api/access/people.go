package access

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// A person's token is personPrefix, a secret, a dot and the client that they act as. Thus one sign-in serves all
// their clients, and no tab changes the client of another. Their role is looked up anew for each request.
const personPrefix = auth.TokenPrefix + "person_"

// AttemptTime is how long someone may take at the provider.
const AttemptTime = 15 * time.Minute

// A ticket is an attempt to sign in. Its caller keeps it, sealed, so any instance can finish what another began.
type ticket struct {
	identity.Attempt
	ExpiresAt time.Time
}

var (
	errNoProvider = refusal.NotFound.Errorf("this service has no --oidc-issuer, so it takes only tokens")
	errSignedOut  = refusal.Unauthenticated.Errorf("your sign-in has ended; sign in again")
)

// ActingAs returns a person's token for another of their clients.
func ActingAs(token, client string) string {
	secret, _, _ := strings.Cut(token, ".")
	return secret + "." + client
}

// seal binds a text to its purpose and to the provider, so that a change of provider ends all sign-ins.
func (d *Door) seal(purpose, text string) string {
	return base64.RawURLEncoding.EncodeToString(d.Vault.Seal(d.Provider.Issuer+" "+d.Provider.ClientID, purpose, text))
}

func (d *Door) open(purpose, sealed string) (text string, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil || d.Provider == nil {
		return "", false
	}
	text, err = d.Vault.Open(d.Provider.Issuer+" "+d.Provider.ClientID, purpose, data)
	return text, err == nil
}

// BeginSignIn returns where to send a person, and the ticket with which to finish.
func (d *Door) BeginSignIn(ctx context.Context, redirect, state string) (address, sealed string, err error) {
	if d.Provider == nil {
		return "", "", errNoProvider
	}
	address, attempt, err := d.Provider.Begin(ctx, redirect, state)
	text, _ := json.Marshal(ticket{attempt, time.Now().Add(AttemptTime)}) // plain fields
	return address, d.seal("ticket", string(text)), err
}

// A Welcome is a finished sign-in.
type Welcome struct {
	Token     string               `json:"token" doc:"It ends in a dot and the first of the clients. Put another of them there to act as that one"`
	By        string               `json:"by" doc:"The person's address"`
	ExpiresAt time.Time            `json:"expires_at"`
	Clients   []catalog.Membership `json:"clients"`
}

// FinishSignIn takes the state and the code with which the provider has sent a person back.
func (d *Door) FinishSignIn(ctx context.Context, sealed, state, code string) (*Welcome, error) {
	if d.Provider == nil {
		return nil, errNoProvider
	}
	var t ticket
	if text, ok := d.open("ticket", sealed); !ok || json.Unmarshal([]byte(text), &t) != nil || t.State != state {
		return nil, refusal.Unauthenticated.Errorf("this sign-in was not begun here; sign in again")
	} else if time.Now().After(t.ExpiresAt) {
		return nil, refusal.Unauthenticated.Errorf("this sign-in took too long; sign in again")
	}
	person, err := d.Provider.Finish(ctx, t.Attempt, code)
	if err == nil {
		err = d.Catalog.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	welcome := &Welcome{By: person.Name, ExpiresAt: time.Now().Add(d.SignInTime).UTC().Truncate(time.Millisecond), Clients: d.Catalog.Memberships(person)}
	if len(welcome.Clients) == 0 {
		return nil, memberOfNothing(person)
	}
	secret := rand.Text()
	digest := auth.DigestOf(secret)
	welcome.Token = ActingAs(personPrefix+d.seal("sign-in", secret), welcome.Clients[0].Client)
	return welcome, d.Store.Write(ctx, func(tx *store.Tx) error {
		return tx.AddSignIn(digest[:], store.SignIn{Person: *person, ExpiresAt: welcome.ExpiresAt})
	})
}

// memberOfNothing says what the provider has told, which is what the admin needs to know.
func memberOfNothing(person *store.Person) error {
	known := "no group"
	if len(person.Groups) > 0 {
		known = "the groups " + strings.Join(person.Groups, ", ")
	}
	if person.Address == "" {
		known = "no verified address and " + known
	}
	return refusal.Forbidden.Errorf("%s is a member of no client; ask the admin to add you. The provider gives %.1000s", person.Name, known)
}

// readPersonsToken refuses a forgery without a look at the store, since only the service can seal a secret.
func (d *Door) readPersonsToken(token string) (digest auth.Digest, client string, ok bool) {
	sealed, client, _ := strings.Cut(strings.TrimPrefix(token, personPrefix), ".")
	secret, ok := d.open("sign-in", sealed)
	return auth.DigestOf(secret), client, ok
}

func (d *Door) admitPerson(ctx context.Context, token string) (Pass, error) {
	digest, client, ok := d.readPersonsToken(token)
	if !ok {
		return Pass{}, errSignedOut
	}
	in, err := d.Store.Read(ctx).SignIn(digest[:])
	if err != nil {
		return Pass{}, err
	} else if in == nil || !time.Now().Before(in.ExpiresAt) {
		return Pass{}, errSignedOut
	}
	if err := d.Catalog.Refresh(ctx); err != nil {
		return Pass{}, err
	}
	role := d.Catalog.RoleOf(&in.Person, client)
	if role == "" {
		return Pass{}, refusal.Unauthenticated.Errorf("%s is not a member of %.100q", in.Name, client)
	}
	return Pass{auth.Caller{Actor: auth.As(client), Owner: client, By: in.Name, Role: role}, in.ExpiresAt, &in.Person}, nil
}

// SignOut ends the sign-in behind an Authorization header, if there is one, for all of its clients.
func (d *Door) SignOut(ctx context.Context, header string) error {
	digest, _, ok := d.readPersonsToken(Bearer(header))
	if !ok {
		return nil
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error { return tx.EndSignIn(digest[:]) })
}
