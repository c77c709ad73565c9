package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// A scope holds the results of a run, or of one item of a fork.
type scope struct {
	run    *run
	plan   *plan
	cells  []cell        // for each slot of the plan
	mu     sync.Mutex    // guards the cells' states, if the plan has branches
	memory *memory.Share // or nil

	// These are set for an item of a fork, a turn of a loop, and an undo.
	fork     *cell
	variable string
	item     value.Value
	index    int
	depth    int  // how many forks and loops it lies in
	undoes   bool // it is an undo's, or lies in one
}

// ofUndo is the index of an undo's scope.
const ofUndo = -1

// newScope makes one for the nodes that the cell calls.
func (c *cell) newScope(p *plan, variable string) *scope {
	outer := c.scope
	return &scope{run: outer.run, plan: p, cells: make([]cell, len(p.slots)), fork: c, variable: variable, depth: outer.depth + 1, undoes: outer.undoes}
}

// A cell is one computation of a node. It is also the [script.Scope] that the node's scripts see.
type cell struct {
	node   *node
	scope  *scope
	caller *cell // the fork, any or all whose names it sees too, or nil
	env    script.Env
	memory *memory.Share // nil for an any or all, and in a run without a budget

	// Only the goroutine that claimed the cell writes these, until it leaves the state running.
	result   value.Value
	failure  *Error
	watch    watch
	done     chan struct{} // made by the first that has to wait
	attempts int32
	slot     int32
	state    state
	recalled bool
	recorded bool  // the host has recorded its result
	inDoubt  bool  // a call of it may have been carried out, although it gave no result
	marks    int32 // how many it has left and withdrawn
}

type state uint8

const (
	idle state = iota
	running
	succeeded
	failed
	skipped
	canceled
	waiting
)

// compute runs the plan, and returns its goal's cell.
func (s *scope) compute(ctx context.Context) (*cell, *Error) {
	p := pass{scope: s, route: s.plan.main, caller: s.fork}
	if failure := p.run(ctx); failure != nil {
		return nil, failure
	}
	return s.cellOf(s.plan.goal), nil
}

// cellOf finds a node of this scope's plan, or one that the plan reuses.
func (s *scope) cellOf(n *node) *cell {
	for ; ; s = s.fork.scope {
		if slot, ok := s.plan.byName[n.name]; ok {
			return &s.cells[slot]
		}
	}
}

// stateOf is idle for a node that the scope's plan lacks.
func (s *scope) stateOf(n *node) state {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot, ok := s.plan.byName[n.name]; ok {
		return s.cells[slot].state
	}
	return idle
}

// skippedDependency returns a direct dependency that was skipped, or nil.
func (c *cell) skippedDependency() *cell {
	slot := &c.scope.plan.slots[c.slot]
	for _, needed := range slot.needs {
		if dependency := &c.scope.cells[needed]; dependency.state == skipped {
			return dependency
		}
	}
	for _, reused := range slot.reused {
		if dependency := c.scope.cellOf(reused); dependency.state == skipped {
			return dependency
		}
	}
	return nil
}

func (c *cell) whySkipped() string {
	guarded := c.firstSkipped()
	why := fmt.Sprintf("the guard of %q is false", guarded.node.name)
	if approval := guarded.rejectedApproval(); approval != nil {
		why += ", after " + approval.rejection()
	}
	return why
}

// firstSkipped is the cell whose own guard has led to this one being skipped.
func (c *cell) firstSkipped() *cell {
	for c.skippedDependency() != nil {
		c = c.skippedDependency()
	}
	return c
}

// An origin is what a name stands for.
type origin uint8

const (
	nowhere origin = iota
	aSkippedNode
	aConstant
	aVariable // a result, a fork's item or a parameter
	aBuiltIn
)

// lookup searches from the innermost scope outwards.
func (c *cell) lookup(name string) (value.Value, origin) {
	run := c.scope.run
	for viewer := c; viewer != nil; viewer = viewer.scope.fork {
		s := viewer.scope
		if slot, ok := s.plan.byName[name]; ok && viewer.sees(s.plan.slots[slot].node) {
			if s.cells[slot].state == skipped {
				return nil, aSkippedNode
			}
			return s.cells[slot].result, aVariable
		}
		if s.fork != nil && s.variable == name {
			return s.item, aVariable
		}
	}
	if v, ok := run.params.Get(name); ok {
		return v, aVariable
	}
	if p := run.flow.declared[name]; p != nil {
		return p.Default, aVariable
	}
	if v, ok := run.flow.constants.Get(name); ok {
		return v, aConstant
	}
	return c.builtIn(name)
}

// sees reports whether c, or a caller of it in the same scope, depends on n.
func (c *cell) sees(n *node) bool {
	for viewer := c; viewer != nil && viewer.scope == c.scope; viewer = viewer.caller {
		if c.scope.run.flow.ancestry.dependsOn(viewer.node, n) {
			return true
		}
	}
	return false
}

// Get implements [script.Scope].
func (c *cell) Get(name string) (value.Value, bool) {
	v, from := c.lookup(name)
	return v, from >= aConstant
}

// Keys implements [script.Scope]. The order is constants, parameters, then results from the outside in.
func (c *cell) Keys() []string {
	flow := c.scope.run.flow
	candidates := flow.constants.Keys()
	for _, p := range flow.params {
		candidates = append(candidates, p.Name)
	}
	var keys []string
	listed := map[string]bool{}
	for _, name := range c.appendNames(candidates) {
		if _, visible := c.Get(name); visible && !listed[name] {
			listed[name] = true
			keys = append(keys, name)
		}
	}
	return keys
}

// withKeys adds the names that a list lacks.
func withKeys(keys []string, more ...string) []string {
	for _, name := range more {
		if !slices.Contains(keys, name) {
			keys = append(keys, name)
		}
	}
	return keys
}

func (c *cell) appendNames(list []string) []string {
	if c.caller != nil {
		list = c.caller.appendNames(list)
		if c.caller == c.scope.fork {
			list = append(list, c.scope.variable)
		}
	}
	return append(list, names(postOrder(c.node.depends, func(n *node) []*node { return n.depends }))...)
}

// explainUndefined ends the message about a name that is not in the cell's scope.
func (c *cell) explainUndefined(name string) string {
	flow := c.scope.run.flow
	if _, from := c.lookup(name); from == aSkippedNode {
		return fmt.Sprintf("; the node %q was skipped", name)
	}
	if n := flow.byName[name]; n != nil && c.node == replyNode {
		return "; a route sees no node, and the result of its own is named result"
	} else if n != nil && n != c.node {
		return fmt.Sprintf("; to read the node %q, add it to the depends of %q", name, c.node.name)
	}
	if name == "secret" {
		return "; a secret can only be a whole placeholder of a web node, #{secret.NAME}, " +
			"or be joined there with + or given to hmac, sha256, base64 or hex"
	}
	if name == varsVariable {
		return "; only a placeholder can read a var, and by its name: #{var.NAME}"
	}
	if name == requestVariable && c.node.kind.Outbound {
		return "; " + outgoingAdvice
	}
	return diag.Suggest(name, c.Keys())
}
