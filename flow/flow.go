// Package flow loads and runs flows: graphs of scripts, web calls and mappings,
// written in YAML or JSON.
//
// [Load] checks and compiles a flow once. [Flow.Run] then computes one node, the
// target, after everything it depends on, with independent nodes in parallel.
// [Flow.Record] does the same and reports on every node. With a [Journal], a run
// can be resumed after a crash or a wait without repeating its web calls.
//
// docs/flows.md describes the language. In the source, keys.go has the keys that all flows and
// nodes share, kind.go the table of node kinds, and effect.go how a node acts on the world.
// undo.go reverses a run, and edition.go lets one go on with another version of its flow.
package flow

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

type (
	// Problems is the error of a flow that cannot be loaded. It lists every fault.
	Problems = diag.Problems
	// A Problem is one fault and its place.
	Problem = diag.Problem
	// A Position is a file, line and column.
	Position = diag.Position
	// A Reference is a place where a flow names a workflow, a connection or a topic.
	Reference = spec.Reference
)

// Config is what a host settles when it loads a flow. The zero value is ready to use.
type Config struct {
	// Files is the flow's folder, for @_/ references and for scripts that read files.
	Files fs.FS
	// Engines adds script engines by name, or replaces built-in ones.
	Engines map[string]script.Engine
	// Constants replace the flow's constants of the same names, or add to them.
	Constants *value.Object
	Limits    Limits
	// HostKeys are further top-level keys, which the host reads itself.
	HostKeys []string
	// Replies is for the service's routes. Other hosts leave it nil.
	Replies func(ReplyCompiler)
}

// Limits bound a flow and its runs. A zero field takes its default.
type Limits struct {
	DefinitionBytes int           // of each file, after YAML aliases; default 4 MiB
	Nesting         int           // of documents, scripts and values; default 200
	ValueBytes      int           // of a parameter, a request, a response or a result; default 32 MiB
	ForkItems       int           // of one fork; default 1,000,000
	HeapBytes       int64         // past this much live heap, the script to blame is stopped; default half of GOMEMLIMIT, or 1 GiB
	Timeout         time.Duration // of a run whose flow sets none; default 5 minutes
}

func (l Limits) withDefaults() Limits {
	scripts := l.forScripts().WithDefaults()
	l.Nesting, l.ValueBytes = scripts.Nesting, scripts.ValueBytes
	l.DefinitionBytes = cmp.Or(l.DefinitionBytes, document.MaxBytes)
	l.ForkItems = cmp.Or(l.ForkItems, 1_000_000)
	l.Timeout = cmp.Or(l.Timeout, 5*time.Minute)
	return l
}

func (l Limits) forScripts() script.Limits {
	return script.Limits{Nesting: l.Nesting, ValueBytes: l.ValueBytes}
}

// A Flow is a loaded flow. It is immutable, and any number of runs may use it at once.
type Flow struct {
	name                   string
	timeout                time.Duration
	params                 []Param
	declared               map[string]*Param
	constants              *value.Object
	nodes                  []*node // in file order
	byName                 map[string]*node
	target                 *node   // the default, if there is one
	ends                   []*node // which no other node depends on or calls
	waits                  []Wait
	waitsAgain             bool // a run may wait more than once, one after another
	cancels                []*waitWork
	callees                []Callee
	asks                   bool
	requestInLib           bool // a lib defines that name, which the built-in one must not hide
	publishesTo, approvers []Reference
	holes                  []web.Hole
	ancestry               ancestry
	widest                 int // the largest parallel of any fork

	limits     Limits
	files      fs.FS
	filesRead  []string
	references []Reference
	warnings   Problems
	pins       Problems
}

// A node is one named computation, and what the loader found out about it.
type node struct {
	name     string
	position Position
	index    int // in file order
	kind     *kind
	depends  []*node
	digest   uint64 // see digest.go

	// The kind's compiler sets these, and one of perform and prepare.
	calls []*node // as a fork, any or all does
	// perform gives the result of a node without an effect. It applies the node's retries, with [cell.retrying].
	perform func(ctx context.Context, c *cell) (value.Value, *Error)
	// prepare makes the request of a node with an effect, once for all of its retries.
	prepare func(ctx context.Context, c *cell) (request, *Error)
	// unwind undoes what has succeeded in the scopes that the node has opened.
	unwind     func(ctx context.Context, c *cell) *Error
	pauses     bool // it lets time pass
	cheap      bool // it can neither block nor loop
	repeatable bool // a later attempt of a durable run may simply do its work again

	when, otherwise, onError *code
	params                   []Param
	timeout                  time.Duration
	retry                    retryPolicy
	ownPatience              bool // it has a retry or a timeout, even one that is turned off
	undo                     *node

	recursive bool    // a fork that reaches itself
	acts      bool    // it has an effect, or calls a subgraph that has one
	feeds     bool    // its result can reach a node that acts
	works     bool    // it takes time even in a durable run, or calls a subgraph that does
	starts    bool    // it starts a child run, or calls a subgraph that does
	takes     bool    // it takes an event, or calls a subgraph that does
	raced     bool    // it lies in a branch of a race
	tracked   bool    // undoing has to know whether it began
	undoOnly  bool    // it is an undo, or only undos need it
	exclusive []*node // that are computed only on behalf of its branches
	undoPlan  func() *plan
	label     ancestryLabel
	plan      func() *plan // for a run with this target

	lastResult atomic.Int64 // the memory that its latest result took, if that was much
}

// Name is the flow's name, or "" if it has none.
func (f *Flow) Name() string { return f.name }

// Params lists the declared parameters in file order.
func (f *Flow) Params() []Param { return slices.Clone(f.params) }

// Constants returns the constants, with those of [Config.Constants] in place.
func (f *Flow) Constants() *value.Object { return f.constants.Clone() }

// Nodes lists the nodes' names in file order.
func (f *Flow) Nodes() []string { return names(f.nodes) }

// Files lists the files that were read at load, as paths in [Config.Files].
func (f *Flow) Files() []string { return slices.Clone(f.filesRead) }

// References lists what the host must supply.
func (f *Flow) References() []Reference { return slices.Clone(f.references) }

// Timeout is the flow's own timeout, or 0 if it sets none.
func (f *Flow) Timeout() time.Duration { return f.timeout }

// Warnings lists what loaded but is likely to be a mistake.
func (f *Flow) Warnings() Problems { return slices.Clone(f.warnings) }

// Target checks that a run can have this target, and returns it. For "" it returns
// the default target. An error is an [*Error] with the code params.
func (f *Flow) Target(node string) (string, error) {
	target, failure := f.findTarget(node)
	if failure != nil {
		return "", failure
	}
	return target.name, nil
}

// Cheap reports whether a run with this target is a few plain expressions, which can
// neither block, nor loop, nor act on anything outside.
func (f *Flow) Cheap(node string) bool {
	target, failure := f.findTarget(node)
	return failure == nil && target.plan().cheap
}

func (f *Flow) findTarget(name string) (*node, *Error) {
	if name == "" && f.target != nil {
		return f.target, nil
	}
	if name == "" {
		candidates := f.ends
		if len(candidates) == 0 {
			candidates = f.nodes
		}
		return nil, refusef("the flow has no default target; name one of %s", listOf(names(candidates)))
	}
	if n := f.byName[name]; n != nil {
		return n, nil
	}
	return nil, refusef("unknown node %q%s", name, suggestOrList(name, "nodes", f.Nodes()))
}

func (f *Flow) addNode(name string, at Position) *node {
	n := &node{name: name, position: at, index: len(f.nodes)}
	n.plan = sync.OnceValue(func() *plan { return f.newPlan(n, nil) })
	f.nodes = append(f.nodes, n)
	f.byName[name] = n
	return n
}

// segment is the node's name as it stands in a step.
func (n *node) segment() string { return url.PathEscape(n.name) }

func names(nodes []*node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.name
	}
	return list
}

// suggestOrList ends a message about an unknown name.
func suggestOrList(name, what string, candidates []string) string {
	if hint := diag.Suggest(name, candidates); hint != "" {
		return hint
	}
	if len(candidates) == 0 {
		return "; the flow has no " + what
	}
	return fmt.Sprintf("; the %s are %s", what, listOf(candidates))
}

func listOf(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
