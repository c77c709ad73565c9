package flow

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/value"
)

// Only placeholders read vars, since only what they insert is recorded before a call.
const varsVariable = "var"

// A varUse is a place where a placeholder reads a var.
type varUse struct {
	name     string
	optional bool // ?? follows it
}

// varOrString has the var's name in one of its first three groups. It matches strings only to pass over them.
var varOrString = regexp.MustCompile(`(?s)\.\s*var\b|\bvar(?:\??\.(\w+)|\['(\w+)'\]|\["(\w+)"\])(\s*\?\?)?|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)

func varsIn(expr string) (uses []varUse) {
	for _, match := range varOrString.FindAllStringSubmatch(expr, -1) {
		if name := match[1] + match[2] + match[3]; name != "" {
			uses = append(uses, varUse{name, match[4] != ""})
		}
	}
	return uses
}

// Holes lists the secrets that the flow's placeholders insert, and the vars for which they have no default.
func (f *Flow) Holes() []web.Hole { return f.holes }

func (f *Flow) noteHoles(in input) {
	if in.secret != "" {
		f.holes = append(f.holes, web.Hole{Name: in.secret, IsSecret: true})
	}
	for _, use := range in.vars {
		if !use.optional {
			f.holes = append(f.holes, web.Hole{Name: use.name})
		}
	}
}

// evaluateWithVars evaluates a placeholder in the cell's scope, to which it adds the vars that the placeholder reads.
func (c *cell) evaluateWithVars(ctx context.Context, in input) (value.Value, *Error) {
	vars := value.NewObject(len(in.vars))
	for _, use := range in.vars {
		text, err := "", errors.New("this run has no vars")
		if lookUp := c.scope.run.opts.Var; lookUp != nil {
			text, err = lookUp(use.name)
		}
		if err == nil {
			vars.Set(use.name, text)
		} else if !use.optional {
			return nil, permanentf(CodeScript, "%v: var %q: %v", in.expr.locate(1, 1), use.name, err)
		}
	}
	env := c.env
	env.Scope = varScope{c, vars}
	return c.evaluate(ctx, in.expr, &env)
}

// varScope is a cell's scope with the variable var.
type varScope struct {
	*cell
	vars *value.Object
}

func (s varScope) Get(name string) (value.Value, bool) {
	if name == varsVariable {
		return s.vars, true
	}
	return s.cell.Get(name)
}

func (s varScope) Keys() []string { return append(slices.Clip(s.cell.Keys()), varsVariable) }
