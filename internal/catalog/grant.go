package catalog

import (
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/spec/diag"
)

var grantKind = &Kind{
	Name: KindGrant, Doc: "Lets another client act for its owner.", Keys: new(grantKeys),
	Route: "/v1/users", Access: OwnerOnly, nameKey: "client_id", names: clientName,
	compile: compileGrant, admit: admitGrant,
}

type grantKeys struct {
	ClientID   string        `key:"client_id" doc:"The client that may act."`
	Operations []auth.Action `key:"operations,required" words:"trigger read manage" doc:"What it may do."`
	commonKeys
}

// A Grant lets the client of its name act for its owner.
type Grant struct{ Operations []auth.Action }

func compileGrant(in *compiler) any {
	var keys grantKeys
	in.readKeys(&keys)
	return &Grant{slices.DeleteFunc(keys.Operations, func(action auth.Action) bool { return action == "" })}
}

// admitGrant asks that the client exist. That is not a reference, since a grant does not keep a client from being deleted.
func admitGrant(a *admission) {
	a.forbidden = a.who.Need(auth.ToOwn)
	if id := a.entry.Name.Name; !a.Exists(id) {
		a.problems.Addf(diag.Position{}, "there is no client %q", id)
	}
}

// Granted implements [auth.Facts].
func (v View) Granted(tenant string, who auth.Principal) []auth.Action {
	if grant := specOf[*Grant](v.Get(KindGrant, tenant, string(who))); grant != nil {
		return grant.Operations
	}
	return nil
}
