package catalog

import (
	"slices"

	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// The names of the kinds of definition.
const (
	KindTopic      = "topic"
	KindPool       = "pool"
	KindConnection = "connection"
	KindWorkflow   = "workflow"
	KindRule       = "rule"
	KindSecret     = "secret"
	KindVar        = "var"
	KindClient     = "client"
	KindGrant      = "grant"
)

// Kinds lists the kinds that users write. A definition may name those of the kinds before its own.
// To add a kind, write its file and put it here.
var Kinds = []*Kind{
	topicKind,
	poolKind,
	connectionKind,
	workflowKind,
	ruleKind,
	secretKind,
	varKind,
	clientKind,
	grantKind,
}

// allKinds adds the kinds that the service writes itself. They are definitions so that every instance hears of them.
var allKinds = append(slices.Clone(Kinds), asideKind, retiredKind, purgeKind, resizeKind, tokenKind, projectKind)

// A Kind is all that the service knows about one kind of definition. Any of its functions may be nil.
type Kind struct {
	Name, Doc string
	// Keys points to the description of a definition, as package spec reads them.
	Keys any
	// Envelope points to the description of what the API takes and gives, if that is not Keys.
	Envelope any
	Route    string // of its collection in the API
	Access   Access
	Folder   string // in a project, or "" if a project cannot define it
	// A file with one of the keys in Signs is of this kind. One with a key in Hints is, unless its folder says otherwise.
	Signs, Hints []string

	nameKey string
	names   nameRule

	// unparsable, if set, stands in for the parser's message, which may quote a password.
	unparsable string

	// compile reads a draft, and returns the entry's Spec.
	compile func(*compiler) any
	// restore reads a stored version of a kind that users do not write, and that therefore has no compile.
	restore func(*store.Definition) *Entry
	// keepsBroken reports whether a draft that does not compile is saved all the same.
	keepsBroken func(*compiler) bool
	// excused reports whether an entry is saved without a check of what it names.
	excused func(*Plan, *Entry) bool
	// admit checks an entry that compiles against the other definitions, once all that it names has been found.
	admit func(*admission)
	// named checks a definition's right to name one of this kind. Without it, that one must only exist.
	named func(*admission, reference)
	// save writes what follows from a new version or a deletion, in the same transaction.
	save func(*saving, *Entry) error
	// follow updates the routes when an instance takes in a version or a deletion, with Catalog.mu held.
	// old is nil for a new name. It returns the topics that may have to be read now, or no longer.
	follow func(c *Catalog, old, entry *Entry) (topics []string)
	// show adds what the service reports about an entry.
	show func(entry *Entry, view *value.Object)
}

// Access says who may use the routes of a kind.
type Access uint8

// The kinds of access.
const (
	Grantable Access = iota // each client has its own, and may let others read or manage them
	OwnerOnly               // each client has its own, and no grant reaches them
	AdminOnly               // they belong to the admin
)

// KindNamed returns a kind. One that only a later release knows is returned with nothing but its name.
func KindNamed(name string) *Kind {
	if i := slices.IndexFunc(allKinds, func(kind *Kind) bool { return kind.Name == name }); i >= 0 {
		return allKinds[i]
	}
	return &Kind{Name: name}
}
