package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A TokenOrder asks for a token of the caller's client.
type TokenOrder struct {
	Name      string `json:"name" doc:"What the audit trail calls it"`
	Role      string `json:"role" enum:"viewer,sender,operator,author,owner"`
	ExpiresIn string `json:"expires_in,omitempty" doc:"A duration such as 12h or 90d. By default it does not expire"`
}

// A Token is one that a client has.
type Token struct {
	Name       string    `json:"name"`
	Role       auth.Role `json:"role"`
	Token      string    `json:"token,omitempty" doc:"Shown only when it is made"`
	CreatedAt  time.Time `json:"created_at,omitzero" required:"false"`
	CreatedBy  string    `json:"created_by,omitempty"`
	ExpiresAt  time.Time `json:"expires_at,omitzero" required:"false"`
	Expired    bool      `json:"expired"`
	LastUsedAt time.Time `json:"last_used_at,omitzero" required:"false" doc:"A use on another instance shows within 30 s"`
}

func (s *server) tokenRoutes() []route {
	return []route{
		{"POST", "/v1/tokens", ownerOnly, s.addToken, doc{summary: "Make a token, which is shown only now", body: TokenOrder{}, status: http.StatusCreated, reply: Token{}}},
		{"GET", "/v1/tokens", ownerOnly, s.listTokens, doc{summary: "List tokens, with their last use", list: true, reply: Token{}}},
		{"DELETE", "/v1/tokens/{name}", ownerOnly, s.revokeToken, doc{summary: "Revoke a token", status: http.StatusNoContent}},
	}
}

func tokenView(t catalog.Token) Token {
	return Token{Name: t.Name, Role: t.Role, CreatedAt: t.CreatedAt, CreatedBy: t.CreatedBy, ExpiresAt: t.ExpiresAt, Expired: t.Expired()}
}

func (s *server) addToken(r *request) error {
	var name, role string
	var expiresIn value.Value
	err := s.readBody(r, "name, role and expires_in", map[string]any{"name": &name, "role": &role, "expires_in": &expiresIn})
	if err != nil {
		return err
	}
	wanted := catalog.Token{Name: strings.TrimSpace(name)}
	if wanted.Role, err = auth.ParseRole(role); err != nil {
		return err
	}
	if expiresIn != nil {
		// A bare number is seconds in OAuth and milliseconds elsewhere in Pollen, so it is neither here.
		text := value.Text(expiresIn)
		life, err := document.ParseDuration(text)
		if err != nil || life == 0 || !strings.ContainsAny(strings.ToLower(text), "dhms") {
			return refusal.Invalid.Errorf("expires_in must be a duration such as 12h or 90d, not %.60q", text)
		}
		wanted.ExpiresAt = time.Now().Add(life).UTC().Truncate(time.Millisecond)
	}
	made, secret, err := s.catalog.AddToken(r.Context(), r.who, wanted)
	if err != nil {
		return err
	}
	view := tokenView(made)
	view.Token = secret
	r.w.Header().Set("Location", "/v1/tokens/"+url.PathEscape(made.Name))
	return r.reply(http.StatusCreated, view)
}

func (s *server) listTokens(r *request) error {
	if err := s.catalog.Refresh(r.Context()); err != nil {
		return err
	}
	tokens, lastUse, err := s.Door.Tokens(r.Context(), r.who.Owner)
	if err != nil {
		return err
	}
	return replyList(r, func(page store.Page) ([]catalog.Token, error) {
		return slices.DeleteFunc(slices.Clone(tokens), func(t catalog.Token) bool { return page.Before != 0 && t.Revision >= page.Before }), nil
	}, func(t catalog.Token) (int64, Token) {
		view := tokenView(t)
		view.LastUsedAt = lastUse[t.Digest].UTC().Truncate(time.Millisecond)
		return t.Revision, view
	})
}

func (s *server) revokeToken(r *request) error {
	name := r.PathValue("name")
	if r.who.Owner == auth.Admin && name == auth.Admin {
		return catalog.ErrAdminToken
	}
	err := s.catalog.RevokeToken(r.Context(), r.who, name)
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
