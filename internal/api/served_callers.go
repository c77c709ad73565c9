package api

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/value"
)

// A caller is who has sent a request to a workflow's route.
type caller struct {
	id     string // "" for a stranger
	claims *value.Object
	holder auth.Caller // if it has a Pollen token
}

// polling stands in for the route's rate, which may leave a caller no request with which to fetch its result.
var polling = &routing.Rate{Rate: connect.Rate{Spacing: 5 * time.Millisecond}, Burst: 1000}

// admit finds out who calls, and counts the request against the route's rate.
func (s *served) admit(v *visit) (err error) {
	rate := v.route.Rate
	if v.isPoll {
		rate = polling
	}
	if v.caller, err = s.identify(v, v.route); err != nil || rate == nil {
		return err
	}
	who := v.caller.id
	if who == "" {
		who = s.Proxies.AddressOf(v.Request)
	}
	return v.refuseFor(s.limiter.Take(rate, who))
}

func (v *visit) refuseFor(wait time.Duration) error {
	if wait == 0 {
		return nil
	}
	v.retryAfter(wait)
	return refusal.Busy.Errorf("too many requests; send this one again after Retry-After")
}

func (s *served) identify(v *visit, route *routing.Route) (caller, error) {
	switch route.Auth.Scheme {
	case routing.None:
		return caller{}, nil
	case routing.JWT:
		return s.identifyUser(v, route.Auth)
	}
	pass, err := s.Door.Admit(v.Context(), v.Header.Get("Authorization"))
	if err == nil {
		err = pass.Need(auth.ToSend)
	}
	if err != nil {
		return caller{}, err
	}
	client := pass.Actor
	if !s.catalog.May(client, auth.Trigger, auth.Tenant(v.owner)) {
		return caller{}, refusal.Forbidden.Errorf("%s has no grant to trigger the workflows of %s", client, v.owner)
	}
	who := caller{id: "client " + string(client), holder: pass.Caller}
	if route.SeesClaims() {
		who.claims = routing.ClientClaims(string(client))
	}
	return who, nil
}

// forgeries bounds the tokens that one address may have checked in vain, since a signature costs far more than a request.
var forgeries = &routing.Rate{Rate: connect.Rate{Spacing: 10 * time.Millisecond}, Burst: 500}

func (s *served) identifyUser(v *visit, by *routing.Auth) (caller, error) {
	token := access.Bearer(v.Header.Get("Authorization"))
	if token == "" {
		return caller{}, routing.ErrNoToken
	}
	trust, err := by.Trust(s.catalog.Vars(v.owner))
	if err != nil {
		return caller{}, err
	}
	// Many users may share an address, and those who have been let in before must not suffer for a forger among them.
	slot, hash := s.proven.slotOf(token)
	isNew := slot.Load() != hash
	if isNew {
		if err := v.refuseFor(s.limiter.Wait(forgeries, s.Proxies.AddressOf(v.Request))); err != nil {
			return caller{}, err
		}
	}
	user, err := s.Verifier.Verify(v.Context(), v.owner, trust, token)
	if err != nil {
		slot.CompareAndSwap(hash, 0)
		s.limiter.Take(forgeries, s.Proxies.AddressOf(v.Request))
		return caller{}, err
	}
	if isNew {
		slot.Store(hash)
	}
	return caller{id: "user " + trust.Issuer + "\x00" + user.Subject, claims: user.Claims}, nil
}

// provenTokens has hashes of some tokens that have passed. It grants nothing but another check.
type provenTokens struct {
	seed  maphash.Seed
	slots [1 << 15]atomic.Uint64
}

func newProvenTokens() *provenTokens { return &provenTokens{seed: maphash.MakeSeed()} }

func (p *provenTokens) slotOf(token string) (*atomic.Uint64, uint64) {
	hash := maphash.String(p.seed, token)
	return &p.slots[hash%uint64(len(p.slots))], hash
}

// share lets the page that has sent a request read its answer, and reports whether it may.
func (s *served) share(v *visit, route *routing.Route) bool {
	if route.Origins == nil {
		return false
	}
	allowed, unusable := route.Share(v.w.Header(), v.Header.Get("Origin"), s.catalog.Vars(v.owner))
	v.unusableOrigins = unusable
	return allowed
}

func (v *visit) preflight(allowed bool) (*routing.Answer, error) {
	answer, refused := routing.Preflight(v.Request, allowed)
	if refused != nil {
		return nil, withCause(refused, v.unusableOrigins)
	}
	return answer, nil
}
