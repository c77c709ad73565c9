package store

import "time"

// A TokenUse is when a token was last presented.
type TokenUse struct {
	Owner, Name string
	Digest      []byte
	At          time.Time
}

// SaveTokenUses keeps the later of each use and the one that is stored. Instances that
// save at the same time must give them in the same order.
func (tx *Tx) SaveTokenUses(uses []TokenUse) error {
	return execEach(tx, uses, `INSERT INTO token_uses (owner, name, digest, used_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (owner, name) DO UPDATE SET digest = excluded.digest, used_at = excluded.used_at WHERE excluded.used_at > token_uses.used_at`,
		func(u TokenUse) []any { return []any{u.Owner, u.Name, u.Digest, u.At} })
}

// TokenUses lists those of an owner's tokens.
func (r Reader) TokenUses(owner string) ([]*TokenUse, error) {
	return rows(r, func(u *TokenUse) []any { return []any{&u.Owner, &u.Name, &u.Digest, &u.At} },
		`SELECT owner, name, digest, used_at FROM token_uses WHERE owner = $1`, owner)
}

// ForgetTokenUse is for a token that has been revoked.
func (tx *Tx) ForgetTokenUse(owner, name string) error {
	_, err := tx.exec(`DELETE FROM token_uses WHERE owner = $1 AND name = $2`, owner, name)
	return err
}

// A Person is what the organization's provider said of someone when they signed in.
type Person struct {
	Name    string   `json:"name"`              // for the audit trail
	Address string   `json:"address,omitempty"` // only if the provider has verified it
	Groups  []string `json:"groups,omitempty"`
}

// A SignIn lasts until it expires or its person signs out.
type SignIn struct {
	Person
	ExpiresAt time.Time
}

// AddSignIn stores one under the digest of its token, and deletes those that have expired.
func (tx *Tx) AddSignIn(digest []byte, in SignIn) error {
	if _, err := tx.exec(`DELETE FROM sign_ins WHERE expires_at < $1`, tx.Now); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO sign_ins (digest, expires_at, person) VALUES ($1, $2, $3)`, digest, in.ExpiresAt, asJSON{&in.Person})
	return err
}

// SignIn returns the one with that digest, even if it has expired, or nil.
func (r Reader) SignIn(digest []byte) (*SignIn, error) {
	return first(r, func(in *SignIn) []any { return []any{&in.ExpiresAt, asJSON{&in.Person}} }, `SELECT expires_at, person FROM sign_ins WHERE digest = $1`, digest)
}

// EndSignIn deletes one.
func (tx *Tx) EndSignIn(digest []byte) error {
	_, err := tx.exec(`DELETE FROM sign_ins WHERE digest = $1`, digest)
	return err
}
