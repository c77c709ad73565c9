package servicetest

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/pollen-flow/pollen/internal/server"
)

// An Issuer is an OIDC server. Its tokens are made with another library than the one that checks them.
type Issuer struct {
	URL string
	// Asked counts the requests that it has had. While Down is set, they get 503.
	Asked atomic.Int64
	Down  atomic.Bool

	t       testing.TB
	mu      sync.Mutex
	server  *mockoidc.MockOIDC
	visitor *visitor
}

// NewIssuer starts one on loopback.
func NewIssuer(t testing.TB) *Issuer {
	mock, err := mockoidc.NewServer(nil)
	Must(t, err)
	i := &Issuer{t: t, server: mock}
	Must(t, mock.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i.mu.Lock()
			defer i.mu.Unlock()
			if i.Asked.Add(1); i.Down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			if r.URL.Path == mockoidc.AuthorizationEndpoint && i.visitor != nil {
				mock.QueueUser(i.visitor)
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, mock.Start(listener, nil))
	t.Cleanup(func() { _ = mock.Server.Close() })
	i.URL = mock.Issuer()
	return i
}

// Token signs claims, which are a JSON object. Unless they say otherwise, it is from this issuer, for the
// audience shop, and good for an hour. A claim that is null is left out.
func (i *Issuer) Token(claims string) string {
	all := jwt.MapClaims{"iss": i.URL, "aud": "shop", "exp": time.Now().Add(time.Hour).Unix()}
	Must(i.t, json.Unmarshal([]byte(claims), &all))
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	i.mu.Lock()
	defer i.mu.Unlock()
	token, err := i.server.Keypair.SignJWT(all)
	Must(i.t, err)
	return token
}

// Rotate withdraws its key, and publishes a new one.
func (i *Issuer) Rotate() {
	pair, err := mockoidc.RandomKeypair(2048)
	Must(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.server.Keypair = pair
}

// Register has a service's people sign in with this issuer, which like Google wants a client secret even with PKCE.
func (i *Issuer) Register(config *server.Config) {
	config.SignIn.Issuer, config.SignIn.ClientID, config.SignIn.ClientSecret = i.URL, i.server.ClientID, i.server.ClientSecret
}

// Expect says who signs in from now on, with no form to fill in. Both are JSON objects: the claims
// that the ID token has beside or in place of the usual ones, and those that only userinfo gives.
func (i *Issuer) Expect(claims, userInfo string) {
	v := &visitor{claims: jwt.MapClaims{}, userInfo: jwt.MapClaims{"sub": "u-1"}}
	Must(i.t, json.Unmarshal([]byte(claims), &v.claims))
	Must(i.t, json.Unmarshal([]byte(userInfo), &v.userInfo))
	i.mu.Lock()
	defer i.mu.Unlock()
	i.visitor = v
}

// ExpectAddress is Expect for someone with a verified address and no groups.
func (i *Issuer) ExpectAddress(address string) {
	i.Expect(`{"email_verified": true, "email": "`+address+`"}`, "{}")
}

// A visitor is a [mockoidc.User] with any claims.
type visitor struct{ claims, userInfo jwt.MapClaims }

func (*visitor) ID() string { return "u-1" }

func (v *visitor) Userinfo([]string) ([]byte, error) { return json.Marshal(v.userInfo) }

func (v *visitor) Claims(_ []string, usual *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	all := jwt.MapClaims{}
	text, _ := json.Marshal(usual) // plain fields
	err := json.Unmarshal(text, &all)
	maps.Copy(all, v.claims)
	return all, err
}
