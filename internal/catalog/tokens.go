package catalog

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
)

// KindToken is a definition so that every instance has each token in memory. Only the service writes it.
// A client's first token is no such definition: it has the client's id for a name, and lies in the client's own.
const KindToken = "token"

var tokenKind = &Kind{Name: KindToken, nameKey: "name", names: tokenName, compile: compileToken, save: saveToken}

// A token's name has no @ and no bracket, so that the audit trail never shows one as a person.
var tokenName = nameRule{
	regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN ._-]{0,98}[\pL\pM\pN._-])?$`),
	"at most 100 letters, digits, spaces, dots, underscores and hyphens, starting with a letter or a digit",
}

// mostTokens bounds one client's, since replacing them all is one transaction.
const mostTokens = 1000

// The files in which a definition keeps its token's digest and, for a client's first, when that was made.
const (
	digestFile = "token"
	issuedFile = "issued"
)

// A Token lets a program act as a client, in a role.
type Token struct {
	Name      string    `json:"name"`
	Role      auth.Role `json:"role"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	CreatedBy string    `json:"created_by,omitempty"`

	Client    string      `json:"-"`
	Digest    auth.Digest `json:"-"`
	CreatedAt time.Time   `json:"-"`
	Revision  int64       `json:"-"` // orders a client's tokens
}

// Expired reports whether the token's time is over.
func (t *Token) Expired() bool { return !t.ExpiresAt.IsZero() && !time.Now().Before(t.ExpiresAt) }

func compileToken(in *compiler) any {
	token := new(Token)
	if err := json.Unmarshal(in.draft.Source, token); err != nil || !slices.Contains(auth.Roles, token.Role) {
		in.Addf(in.root.Position, "the token has no role that this release knows")
	}
	return token
}

// saveToken files the change in the client's own audit trail, also when the admin replaces its tokens.
func saveToken(s *saving, entry *Entry) error {
	s.record.Owner, s.record.Version = entry.Owner, 0
	if token := specOf[*Token](entry); token != nil {
		s.record.Outcome, s.record.Reason = "created", "role: "+string(token.Role)
		return nil
	}
	s.record.Outcome = "revoked"
	return s.tx.ForgetTokenUse(entry.Owner, entry.Name.Name)
}

// firstTokenFiles makes a client's first token.
func firstTokenFiles() (secret string, files map[string][]byte) {
	secret = auth.NewToken()
	digest := auth.DigestOf(secret)
	return secret, map[string][]byte{digestFile: digest[:], issuedFile: time.Now().UTC().AppendFormat(nil, time.RFC3339Nano)}
}

// digestList names the list in which a snapshot has the definition with a token.
func digestList(digest []byte) store.Name { return store.Name{Kind: "digest", Name: string(digest)} }

// tokenIn returns the token that a client's or a token's definition holds, if it holds one. entry may be nil.
func tokenIn(entry *Entry) (token Token, found bool) {
	if entry == nil || entry.Spec == nil || entry.Files[digestFile] == nil {
		return token, false
	}
	if named, ok := entry.Spec.(*Token); ok {
		token = *named
		token.Client, token.CreatedAt, token.Revision = entry.Owner, entry.UpdatedAt, entry.Revision
	} else {
		token = Token{Name: entry.Name.Name, Role: auth.Owner, Client: entry.Name.Name, CreatedAt: entry.CreatedAt}
	}
	copy(token.Digest[:], entry.Files[digestFile])
	return token, true
}

// TokenWith returns the token with a digest, even if it has expired. Those of a deleted client are void.
func (v View) TokenWith(digest auth.Digest) (token Token, found bool) {
	v = v.Snapshot()
	for entry := range v.listed(digestList(digest[:]), 0) {
		token, found = tokenIn(entry)
		return token, found && v.Exists(token.Client)
	}
	return token, false
}

// Tokens lists a client's, the newest first, and then its first. The admin's first is not the catalog's.
func (v View) Tokens(client string) (tokens []Token) {
	v = v.Snapshot()
	for _, entry := range append(v.List(KindToken, client), v.Get(KindClient, auth.Admin, client)) {
		if token, found := tokenIn(entry); found {
			if issued, err := time.Parse(time.RFC3339Nano, string(entry.Files[issuedFile])); err == nil {
				token.CreatedAt = issued
			}
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// AddToken makes a token with the name, role and end of wanted, for the caller's client. Its secret is returned only here.
func (c *Catalog) AddToken(ctx context.Context, who auth.Caller, wanted Token) (_ Token, secret string, err error) {
	if !tokenName.allows(wanted.Name) {
		return Token{}, "", refusal.Invalid.Errorf("a token's name must be %s", tokenName.form)
	}
	secret, wanted.CreatedBy = auth.NewToken(), who.By
	digest := auth.DigestOf(secret)
	source, _ := json.Marshal(wanted) // plain fields
	entry, err := c.compile(Draft{Kind: KindToken, Source: source, Files: map[string][]byte{digestFile: digest[:]}}, who.Owner)
	if err != nil {
		return Token{}, "", err
	}
	err = c.change(ctx, who, func(p *Plan) error {
		err := p.checkRoomForToken(wanted.Name)
		if err == nil {
			p.add(entry)
		}
		return err
	})
	made, _ := tokenIn(entry)
	return made, secret, err
}

func (p *Plan) checkRoomForToken(name string) error {
	client := p.who.Owner
	taken, isTaken := tokenIn(p.Get(KindToken, client, name))
	switch {
	case !p.Exists(client):
		return refusal.NotFound.Errorf("there is no client %q", client)
	case name == client || name == auth.Admin:
		return refusal.Conflict.Errorf("the name %q is kept for the first token of %[1]s; choose another", name)
	case isTaken && !taken.Expired():
		return refusal.Conflict.Errorf("there is already a token %q; revoke it, or choose another name", name)
	case !isTaken && len(p.List(KindToken, client)) >= mostTokens:
		return refusal.Conflict.Errorf("a client may have %d tokens; revoke some first", mostTokens)
	}
	return nil
}

// RevokeToken ends one of the caller's client's tokens.
func (c *Catalog) RevokeToken(ctx context.Context, who auth.Caller, name string) error {
	return c.change(ctx, who, func(p *Plan) error {
		if entry := p.Get(KindToken, who.Owner, name); entry != nil {
			return p.remove(entry.Name, nil)
		}
		var names []string
		for _, token := range p.Tokens(who.Owner) {
			names = append(names, token.Name)
		}
		if !slices.Contains(names, name) {
			return refusal.NotFound.Errorf("there is no token %q%s", name, diag.Suggest(name, names))
		}
		_, err := p.setFirstToken(p.Get(KindClient, auth.Admin, who.Owner).Draft(), nil)
		return err
	})
}

// ReplaceTokens revokes all of a client's tokens and gives it a new first one. The
// others must go too, since whoever has stolen the first may have made some of them.
func (c *Catalog) ReplaceTokens(ctx context.Context, who auth.Caller, id string) (entry *Entry, secret string, err error) {
	if id == auth.Admin {
		return nil, "", ErrAdminToken
	}
	err = c.change(ctx, who, func(p *Plan) error {
		current, err := p.Find(KindClient, auth.Admin, id)
		if err == nil {
			entry, secret, err = p.startTokensAnew(current.Draft())
		}
		return err
	})
	return entry, secret, err
}

// ErrAdminToken refuses a change to the admin's first token.
var ErrAdminToken = refusal.Conflict.Errorf("the admin's first token is set where the service starts: change POLLEN_ADMIN_TOKEN or the file admin.token, and restart it")

// startTokensAnew plans a version of a client whose only token is a new first one.
func (p *Plan) startTokensAnew(client Draft) (_ *Entry, secret string, err error) {
	for _, token := range p.List(KindToken, client.Name) {
		if err := p.remove(token.Name, nil); err != nil {
			return nil, "", err
		}
	}
	secret, files := firstTokenFiles()
	entry, err := p.setFirstToken(client, files)
	return entry, secret, err
}

func (p *Plan) setFirstToken(client Draft, files map[string][]byte) (*Entry, error) {
	client.Files = files
	entry, err := p.catalog.compile(client, auth.Admin)
	if err == nil {
		p.add(entry)
	}
	return entry, err
}

// ChangesWorkflows reports whether one of an owner's enabled rules puts workflows from a topic's events.
func (v View) ChangesWorkflows(owner, topic string) bool {
	for range v.listed(puttersList(owner, topic), 0) {
		return true
	}
	return false
}

// puttersList names the list in which a snapshot has those rules.
func puttersList(owner, topic string) store.Name {
	return store.Name{Kind: "put_workflow", Owner: owner, Name: topic}
}
