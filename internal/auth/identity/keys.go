package identity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// The key set of go-oidc is not used: it asks the issuer again for each bad token, and keeps a withdrawn key until one comes.
const (
	// keyLife is how long a key that its issuer has withdrawn may still count, while the issuer answers.
	keyLife = 5 * time.Minute
	// fetchGap keeps strangers' tokens from flooding the issuer. A token with a new key waits it out, and is not refused.
	fetchGap          = time.Second
	fetchTimeout      = 10 * time.Second
	mostDocumentBytes = 1 << 20
	mostKeys          = 100
)

// A source is where one owner finds an issuer's keys.
type source struct{ owner, name, jwks string }

// A keySet is replaced only if the keys change, since each remembered token names the one under which it was checked.
type keySet struct{ keys []jose.JSONWebKey }

type issuer struct {
	source
	client *http.Client
	log    *slog.Logger

	keys     atomic.Pointer[keySet]
	renewAt  atomic.Int64 // in Unix nanoseconds
	fetching singleflight.Group
	// Only the one fetch that is under way uses these.
	lastTry time.Time
	failing bool
}

// current returns the keys, or nil. If they are old, it has them renewed in the background.
func (i *issuer) current() *keySet {
	if due, now := i.renewAt.Load(), time.Now(); due != 0 && now.UnixNano() >= due && i.renewAt.CompareAndSwap(due, now.Add(fetchTimeout).UnixNano()) {
		i.startRenewal()
	}
	return i.keys.Load()
}

// verify returns the keys among which one has made the signature.
func (i *issuer) verify(ctx context.Context, signed *jose.JSONWebSignature) (*keySet, error) {
	known := i.current()
	if known.haveSigned(signed) {
		return known, nil
	}
	select {
	case <-ctx.Done():
		return nil, refusal.Unavailable.Errorf("the token's issuer has not answered in time")
	case fetched := <-i.startRenewal():
		if latest := i.keys.Load(); latest != known && latest.haveSigned(signed) {
			return latest, nil
		} else if fetched.Err != nil {
			return nil, refusal.Unavailable.Errorf("the keys of the token's issuer cannot be fetched now")
		}
	}
	return nil, refusal.Unauthenticated.Errorf("the token's signature is not its issuer's")
}

// haveSigned allows a nil set.
func (s *keySet) haveSigned(signed *jose.JSONWebSignature) bool {
	if s == nil {
		return false
	}
	header := signed.Signatures[0].Header
	for _, key := range s.keys {
		if (header.KeyID == "" || key.KeyID == "" || key.KeyID == header.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			if _, err := signed.Verify(key); err == nil {
				return true
			}
		}
	}
	return false
}

// startRenewal joins the fetch that is under way, if there is one.
func (i *issuer) startRenewal() <-chan singleflight.Result { return i.fetching.DoChan("", i.renew) }

// renew keeps the old keys if it fails, so that an issuer's outage locks nobody out.
func (i *issuer) renew() (any, error) {
	time.Sleep(time.Until(i.lastTry.Add(fetchGap)))
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	keys, err := i.fetch(ctx)
	if err != nil && !i.failing {
		i.log.Warn("cannot fetch the keys of an issuer", "owner", i.owner, "issuer", i.name, "error", err)
	}
	if i.lastTry, i.failing = time.Now(), err != nil; err != nil {
		return nil, err
	}
	if old := i.keys.Load(); old == nil || !reflect.DeepEqual(old.keys, keys) {
		i.keys.Store(&keySet{keys})
	}
	i.renewAt.Store(i.lastTry.Add(keyLife).UnixNano())
	return nil, nil
}

func (i *issuer) fetch(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	address := i.jwks
	if address == "" {
		described, err := discover(ctx, i.client, i.name)
		if err != nil {
			return nil, err
		}
		address = described.JWKS
	}
	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := getJSON(ctx, i.client, address, "", &published); err != nil {
		return nil, err
	}
	// A set may have keys for encryption, or of a kind that is not known here.
	for _, text := range published.Keys[:min(len(published.Keys), mostKeys)] {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it publishes no key for signatures")
	}
	return keys, nil
}

// A description is what an issuer publishes about itself.
type description struct {
	Issuer        string   `json:"issuer"`
	JWKS          string   `json:"jwks_uri"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	Scopes        []string `json:"scopes_supported"`
}

func discover(ctx context.Context, client *http.Client, issuer string) (*description, error) {
	described := new(description)
	if err := getJSON(ctx, client, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", "", described); err != nil {
		return nil, err
	} else if !sameIssuer(described.Issuer, issuer) {
		return nil, fmt.Errorf("it calls itself %.200q", described.Issuer)
	}
	return described, nil
}

// getJSON sends bearer as the request's token, unless it is "".
func getJSON(ctx context.Context, client *http.Client, address, bearer string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, mostDocumentBytes)).Decode(into)
}
