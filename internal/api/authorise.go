package api

import (
	"cmp"
	"errors"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/store"
)

// authorise lets a request in only if its client has the right and its role has the ability.
// Thus neither a grant nor being the admin's widens a role.
func (s *server) authorise(r *request, needs right, ability auth.Ability) (err error) {
	if needs == anyone {
		return nil
	}
	if r.pass, err = s.Door.Admit(r.Context(), r.Header.Get("Authorization")); err != nil {
		if refusal.KindOf(err) == refusal.Unauthenticated {
			r.w.Header().Set("WWW-Authenticate", "Bearer")
		}
		return err
	}
	r.who = r.pass.Caller
	r.who.Owner = cmp.Or(r.Header.Get(HeaderRunAs), r.who.Owner)
	if needs == adminOnly && !s.isAdmins(r) {
		return refusal.Forbidden.Errorf("only the admin may use this route")
	}
	var refused error
	if ability != anyRole {
		refused = r.who.Need(ability)
	}
	if r.who.Actor == auth.As(r.who.Owner) {
		return refused
	}
	return s.authoriseRunAs(r, needs, refused)
}

// isAdmins reports whether a request has the rights to the service itself. Whoever acts for a client has only that client's.
func (s *server) isAdmins(r *request) bool {
	return s.catalog.May(r.who.Actor, auth.Manage, auth.Service{}) && s.catalog.May(auth.As(r.who.Owner), auth.Manage, auth.Service{})
}

// mayAdminister is isAdmins for a handler, which may then show what only the admin sees. The admin's sender sees nothing.
func (s *server) mayAdminister(r *request) bool { return s.isAdmins(r) && r.who.Can(auth.ToRead) }

// authoriseRunAs also audits the request, whether or not it is allowed. refused is what its role has to say.
func (s *server) authoriseRunAs(r *request, needs right, refused error) error {
	const maxReferrer = 1000
	who := &r.who
	if who.Referrer = cmp.Or(r.Header.Get(HeaderReferrer), r.Referer()); who.Referrer == "" || len(who.Referrer) > maxReferrer {
		return refusal.Malformed.Errorf("to act for another client, also send the header referrer, of at most %d bytes, saying where the request comes from", maxReferrer)
	}
	if !s.hasRight(*who, needs) {
		refused = refusal.Forbidden.Errorf("%s has no grant to do this for %q, who can give one with POST /v1/users", who.Actor, who.Owner)
	}
	if !s.catalog.Exists(who.Owner) {
		return cmp.Or(refused, refusal.NotFound.Errorf("there is no client %q", who.Owner))
	}
	outcome := "allowed"
	if refused != nil {
		outcome = decide.Denied
	}
	record := who.Did("request", outcome, r.Method+" "+r.URL.Path[:min(len(r.URL.Path), maxReferrer)])
	return errors.Join(refused, s.store.Write(r.Context(), func(tx *store.Tx) error { return tx.Audit(record) }))
}

// hasRight reports whether the caller's client has a right to what it acts for, whatever the caller's role.
func (s *server) hasRight(who auth.Caller, needs right) bool {
	if needs == ownerOnly {
		return s.catalog.May(who.Actor, needs, auth.Grants(who.Owner))
	}
	return s.catalog.May(who.Actor, needs, auth.Tenant(who.Owner))
}
