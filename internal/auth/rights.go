package auth

import (
	"path"
	"slices"
)

// A Principal is who acts: the admin, a client, or a part of the service. It is not the tenant, who
// owns things and is named by a plain string. A stored definition acts as the principal [As] its owner.
type Principal string

// Nobody has no rights.
const Nobody Principal = ""

// As is the principal that has a tenant's own rights.
func As(tenant string) Principal { return Principal(tenant) }

// An Action is something that a principal may be allowed to do. A grant lists actions.
type Action string

// The actions.
const (
	Trigger Action = "trigger" // start, cancel and retry runs, call flows, send events
	Read    Action = "read"    // see definitions, runs, failures and the audit trail; listen to a topic
	Manage  Action = "manage"  // change definitions
)

// Facts are the definitions that bear on rights. The catalog has them.
type Facts interface {
	// Exists reports whether a tenant is the admin, or a client that has not been deleted.
	Exists(tenant string) bool
	// Granted lists what a tenant lets a principal do for it.
	Granted(tenant string, who Principal) []Action
	// DAGPatterns are those of the Airflow DAGs that a principal may use.
	DAGPatterns(who Principal) []string
}

// A Resource is something that rights are to. Each kind is a type in this file, with its whole rule.
type Resource interface {
	allows(facts Facts, who Principal, action Action) bool
}

// May is the one question about rights: may this principal do this to that?
func May(facts Facts, who Principal, action Action, what Resource) bool {
	return what.allows(facts, who, action)
}

// Service is what only the admin has: topics' and pools' definitions, clients, metrics, the
// environment's secrets and the private network.
type Service struct{}

func (Service) allows(_ Facts, who Principal, _ Action) bool { return who == Admin }

// Tenant is all that one tenant owns.
type Tenant string

func (t Tenant) allows(facts Facts, who Principal, action Action) bool {
	if who == Admin {
		return true
	}
	owner := string(t)
	return facts.Exists(string(who)) && facts.Exists(owner) && (who == As(owner) || slices.Contains(facts.Granted(owner, who), action))
}

// Grants are those that a tenant has given. No grant reaches them, or a client could widen its own.
type Grants string

func (g Grants) allows(_ Facts, who Principal, _ Action) bool {
	return who == Admin || who == As(string(g))
}

// A Topic is read by listening to it, and triggered by sending it events.
type Topic struct {
	BuiltIn          bool
	Readers, Writers []string // client ids, or "*"
}

func (t *Topic) allows(facts Facts, who Principal, action Action) bool {
	if !facts.Exists(string(who)) {
		return false
	}
	if t.BuiltIn {
		return action == Read // and then each hears only its own [Event]
	}
	listed := t.Writers
	if action == Read {
		listed = t.Readers
	}
	return who == Admin || slices.Contains(listed, string(who)) || slices.Contains(listed, "*")
}

// An Event is one on a built-in topic. The admin hears everyone's alerts.
type Event struct {
	Owner   string
	IsAlert bool
}

func (e Event) allows(_ Facts, who Principal, _ Action) bool {
	return who == As(e.Owner) || e.IsAlert && who == Admin
}

// A Node is a workflow's, as the target of a run. One that is not exposed takes the right to read the workflow.
type Node struct {
	Owner   string
	Exposed bool
}

func (n Node) allows(facts Facts, who Principal, _ Action) bool {
	return n.Exposed || who == As(n.Owner) || Tenant(n.Owner).allows(facts, who, Read)
}

// A DAG is one of Airflow's, by its id. Pollen calls Airflow as one user, so Airflow's own rights cannot tell clients apart.
type DAG string

func (d DAG) allows(facts Facts, who Principal, _ Action) bool {
	return who == Admin || slices.ContainsFunc(facts.DAGPatterns(who), func(pattern string) bool {
		matched, _ := path.Match(pattern, string(d)) // a client's definition admits no bad pattern
		return matched
	})
}
