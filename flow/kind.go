package flow

import (
	"reflect"
	"slices"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// kinds is the table of what a node can do. A kind's own file has its keys, its traits, its
// compiler and its work. All other code asks for a trait, and never which kind a node is.
var kinds = []*kind{
	scriptKind,
	webKind("http", "A web call. Its answer is the result."),
	webKind("https", "A web call over TLS. Its answer is the result."),
	transformKind,
	forkKind,
	anyKind,
	allKind,
	waitKind,
	sleepKind,
	callKind,
	publishKind,
	loopKind,
	raceKind,
	approvalKind,
	sqlKind,
}

// A Kind names what a node does, such as script, web or fork.
type Kind string

// Traits are what a host may need to know about a [Kind].
type Traits struct {
	// Plain is set for the usual kind, which a drawing need not name.
	Plain bool
	// Outbound nodes send requests to other systems, so a dry run must stand in for them.
	Outbound bool
	// Awaits is set if a node parks until something outside gives its result. It needs a durable run or a mock.
	Awaits bool
	// Hosted nodes act through the host, on its workflows or topics. A test must stand in for them.
	Hosted bool
	// Request names the parts of a [Call]'s Request. It is nil for a kind that has none.
	Request []string
	// Failure is the code that a node most often fails with, if that is not [CodeScript].
	Failure Code
}

// Traits are zero for an unknown kind.
func (k Kind) Traits() Traits {
	if i := slices.IndexFunc(kinds, func(row *kind) bool { return row.name == k }); i >= 0 {
		return kinds[i].Traits
	}
	return Traits{}
}

// A kind is one row of the table. Make it with [define].
type kind struct {
	name     Kind
	key, doc string // the key that gives a node this kind, and its sentence in the schema
	Traits
	branches bool // it computes some of the nodes that it calls, in its own scope, and passes on their results
	scoped   bool // it computes the node that it calls in scopes of their own
	builds   bool // code builds its result, whose size is therefore not known beforehand
	races    bool // it wants only the first of its branches to succeed
	inTurns  bool // its scopes come one after another
	passive  bool // in a durable run it takes no time itself: it parks, or has its result
	starts   bool // it starts a run that goes on without it
	asks     bool // its result is a person's answer, which may be a rejection
	// lacks says what a run would need to carry out such a node, or gives "". It is nil if every run can.
	lacks func(*run) string

	newKeys func() any
	compile func(l *loader, d draft, keys any)
}

// define completes a row. K describes what stands under the kind's key, and is anything that package spec reads.
//
// compile gives the node either perform, or prepare if it has an effect. It also says which nodes it calls, and whether
// it is cheap and repeatable. It is called even if the keys had faults, so that one load reports all that is wrong.
func define[K any](k kind, compile func(l *loader, d draft, keys *K)) *kind {
	k.newKeys = func() any { return new(K) }
	k.compile = func(l *loader, d draft, keys any) {
		if d.section.IsNull() && reflect.TypeFor[K]().Kind() == reflect.Struct {
			l.Read(&document.Node{Kind: document.Map, Position: d.section.Position}, keys, k.key) // this reports the keys that it lacks
		}
		compile(l, d, keys.(*K))
	}
	return &k
}

// A kindChoice is the one key of the table that a node has, and what was read from it.
type kindChoice struct {
	kind *kind
	keys any
}

// Rows implements [spec.Table].
func (*kindChoice) Rows() (rows []spec.Row) {
	for _, k := range kinds {
		rows = append(rows, spec.Row{Key: k.key, Doc: k.doc, New: k.newKeys})
	}
	return rows
}

// Choose implements [spec.Table].
func (c *kindChoice) Choose(key *document.Node, keys any) {
	*c = kindChoice{kinds[slices.IndexFunc(kinds, func(k *kind) bool { return k.key == key.Text })], keys}
}
