// Package auth answers who may do what, with [May]. It also holds tokens, sealed secrets
// and the guard on private addresses.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/internal/store"
)

// The names that no client may take.
const (
	Admin     = "admin"
	Watcher   = store.Watcher // acts on matches for a rule's owner
	Scheduler = "scheduler"   // acts on ticks for a workflow's owner
)

// A Caller is who acts, and for which tenant.
type Caller struct {
	Actor    Principal
	Owner    string
	Referrer string // where the actor says that the request came from
	// By is the name of the token, or the address of the person, that acts as Actor in Role.
	// Both are empty when the service itself acts, as on a match or a tick.
	By   string
	Role Role
}

// Can reports whether c's role allows a kind of work. No role bounds the service itself.
func (c Caller) Can(ability Ability) bool { return c.Role == "" || c.Role.Can(ability) }

// Reader is the principal whose right to read counts for c. That is [Nobody] if its role reads nothing.
func (c Caller) Reader() Principal {
	if !c.Can(ToRead) {
		return Nobody
	}
	return c.Actor
}

// Did returns the audit record of an act by c.
func (c Caller) Did(kind, outcome, name string) *store.AuditRecord {
	return &store.AuditRecord{
		Kind: kind, Outcome: outcome, Owner: c.Owner,
		AuditDetail: store.AuditDetail{Actor: string(c.Actor), By: c.By, Role: string(c.Role), Referrer: c.Referrer, Name: name},
	}
}

// TokenPrefix starts each token that the service makes.
const TokenPrefix = "pollen_"

// NewToken returns a token of 128 random bits.
func NewToken() string { return TokenPrefix + rand.Text() }

// A Digest is what is kept of a token. Tokens are random, so a fast hash is enough.
type Digest [sha256.Size]byte

// DigestOf hashes a token.
func DigestOf(token string) Digest { return sha256.Sum256([]byte(token)) }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ReadToken returns the token in a file, or "" if there is no such file.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(textfile.Decode(text))), err
}

// KeepToken returns the token in a file that only its user may read, which is made if need be.
func KeepToken(path string) (string, error) {
	if token, err := ReadToken(path); token != "" || err != nil {
		return token, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	token := NewToken()
	_, err = file.WriteString(token + "\n")
	return token, errors.Join(err, file.Sync(), file.Close())
}
