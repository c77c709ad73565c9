package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// A Scheme is a way to tell who calls.
type Scheme string

// The schemes.
const (
	Token Scheme = "token" // of Pollen's, whose client may trigger the owner's workflows
	None  Scheme = "none"
	JWT   Scheme = "jwt"
)

// Auth says who may call a route.
type Auth struct {
	Scheme Scheme

	jwt   jwtKeys
	fixed *identity.Trust // unless that has vars
}

type authKeys struct {
	JWT jwtKeys `key:"jwt,required" doc:"Takes the tokens that an identity provider gives its users."`
}

type jwtKeys struct {
	Issuer   setting   `key:"issuer,required" doc:"The tokens' iss. Its OpenID configuration says where the keys are."`
	Audience []setting `key:"audience,required" advice:", or it would take the tokens that the issuer has made for other services" doc:"The tokens' aud, or a list of which they must have one."`
	JWKS     setting   `key:"jwks" doc:"The address of the keys, for an issuer that has no OpenID configuration."`
}

// Read implements [spec.Type].
func (a *Auth) Read(r *spec.Reader, n *document.Node, what string) {
	if n.Kind != document.Map {
		if a.Scheme = Scheme(strings.ToLower(n.Text)); a.Scheme != Token && a.Scheme != None {
			r.Addf(n.Position, "%s must be none, token or {jwt: {issuer: …, audience: …}}", what)
		}
		return
	}
	// A placeholder without quotes is a comment. Saying that its key is missing would mislead.
	before := len(r.Problems)
	if r.CheckComments(n); len(r.Problems) > before {
		return
	}
	var keys authKeys
	whole := r.Read(n, &keys, what)
	a.Scheme, a.jwt = JWT, keys.JWT
	hasVars := false
	trust, err := a.Trust(func(string) (string, error) { hasVars = true; return "", nil })
	if hasVars || !whole {
		return
	}
	if a.fixed = trust; err != nil {
		r.Addf(n.Get("jwt").Position, "%v", err)
	}
}

// Schema implements [spec.Type].
func (*Auth) Schema() string {
	return `{anyOf: [` + spec.OneOfWords(string(Token), string(None)) + `, ` + spec.AnyOf(new(authKeys)) + `]}`
}

// Vars resolves #{var.NAME}.
type Vars = func(name string) (string, error)

// Trust says whose tokens count, for the scheme [JWT].
func (a *Auth) Trust(vars Vars) (*identity.Trust, error) {
	if a.fixed != nil {
		return a.fixed, nil
	}
	var texts []string
	for _, s := range slices.Concat([]setting{a.jwt.Issuer, a.jwt.JWKS}, a.jwt.Audience) {
		text, err := s.fill(vars)
		if err != nil {
			return nil, fmt.Errorf("jwt: %w", err)
		}
		texts = append(texts, text)
	}
	trust := &identity.Trust{Issuer: texts[0], JWKS: texts[1], Audience: texts[2:]}
	return trust, trust.Check()
}

// Holes lists the vars that the check of a caller needs. a may be nil.
func (a *Auth) Holes() []web.Hole {
	if a == nil {
		return nil
	}
	holes := slices.Concat(a.jwt.Issuer.Holes, a.jwt.JWKS.Holes)
	for _, audience := range a.jwt.Audience {
		holes = append(holes, audience.Holes...)
	}
	return holes
}

// A setting is text that may have vars in it.
type setting struct {
	web.Setting
	at diag.Position
}

// Read implements [spec.Type].
func (s *setting) Read(r *spec.Reader, n *document.Node, what string) {
	s.Setting, s.at = web.ReadSetting(n, what, &r.Checker), n.Position
	if slices.ContainsFunc(s.Holes, func(hole web.Hole) bool { return hole.IsSecret && hole.Name != "" }) {
		r.Addf(n.Position, "%s is no secret, since callers learn it; write #{var.NAME}", what)
	}
}

// Schema implements [spec.Type].
func (*setting) Schema() string { return new(spec.Text).Schema() }

func (s setting) fill(vars Vars) (_ string, err error) {
	values := make(map[web.Hole]string, len(s.Holes))
	for _, hole := range s.Holes {
		if values[hole], err = vars(hole.Name); err != nil {
			return "", fmt.Errorf("var %q: %w", hole.Name, err)
		}
	}
	return strings.TrimSpace(s.Fill(values, nil)), nil
}
