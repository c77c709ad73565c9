package flow

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/pollen-flow/pollen/internal/lang/web"
	language "github.com/pollen-flow/pollen/internal/lang/zmb"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/zmb"
	"github.com/pollen-flow/pollen/value"
)

// input is what fills one placeholder.
type input struct {
	secret string
	expr   *code  // unless it is a secret or is derived from one
	root   string // the variable, if the expression is only that or a field of it
	// spelt is the file's constant of that name, or its field, with each number as it is written there.
	spelt value.Value
	vars  []varUse
	// outgoing is set if it names a part of a web node's own request in a place that cannot have that.
	outgoing bool
}

var outgoingPart = regexp.MustCompile(`(?:^|[^.\w$'"])request\.(?:body|verb|url|path|timestamp)\b`)

const outgoingAdvice = "only a header can read request.body, .verb, .url, .path and .timestamp, whole or to sign them"

var fieldPath = regexp.MustCompile(`^\s*([\pL_$][\pL\pN_$]*)(?:\.[\pL\pN_$]+|\[[0-9]+\]|\['[^']*'\]|\["[^"]*"\])*\s*$`)

// zmbCall says that an expression is meant as zmb reads it, whatever the node's engine.
var zmbCall = regexp.MustCompile(`(?s)^(\s*zmb\()(.*)\)\s*$`)

// readPlaceholders compiles the placeholders of a node.
func (l *loader) readPlaceholders(template *web.Template, d draft) (inputs []input) {
	for _, p := range template.Placeholders {
		in, expr, skipped := input{secret: p.Secret}, p.Expr, 0
		call := zmbCall.FindStringSubmatch(expr)
		if call != nil {
			expr, skipped = call[2], len(call[1])
		}
		locate := func(line, column int) Position {
			if line <= 1 {
				return p.Scalar.Within(p.Line, p.Column+skipped+max(column-1, 0))
			}
			return p.Scalar.Within(p.Line+line-1, column)
		}
		switch {
		case in.secret != "" || p.IsDerived():
		case call != nil:
			in.expr = l.compile(zmb.Engine{}, script.Source{Text: expr}, locate)
		default:
			in.expr = l.compileVetted(p, d.engine, locate)
		}
		if in.expr != nil {
			in.vars, in.outgoing = varsIn(expr), d.kind.Outbound && !p.OfRequest && outgoingPart.MatchString(expr)
		}
		if path := fieldPath.FindStringSubmatch(expr); path != nil && in.secret == "" {
			in.root, in.spelt = path[1], l.speltConstant(expr)
			if in.expr != nil && !p.OfRequest {
				l.plainReads = append(l.plainReads, plainRead{d.node, in, strings.TrimSpace(expr)})
			}
		}
		l.flow.noteHoles(in)
		inputs = append(inputs, in)
	}
	for _, lookalike := range template.Lookalikes {
		l.checkLookalike(lookalike)
	}
	return inputs
}

func (l *loader) compileVetted(p web.Placeholder, engine script.Engine, locate func(line, column int) Position) *code {
	_, isZMB := engine.(zmb.Engine)
	vetted := &language.Placeholder{Foreign: !isZMB, TypeOf: l.typeOf}
	compiled := l.compile(vetted, script.Source{Text: p.Expr}, locate)
	wrapped := func() diag.Edit { return spliced(p.Scalar, p.Offset, p.Expr, "zmb("+p.Expr+")") }
	switch doubt := vetted.Doubt; {
	case compiled == nil:
	case doubt != nil && len(l.Problems) < mostMisreads:
		l.Misreadf(locate(doubt.Line, doubt.Column), wrapped(), "%s", doubt.Message)
	case vetted.Adapted && len(l.flow.pins) < mostMisreads:
		l.flow.pins.Misreadf(p.Scalar.Position, wrapped(), "#{%s} keeps zmb's meaning only as #{zmb(%[1]s)}", p.Expr)
	}
	return compiled
}

// spliced is the edit that replaces old, which stands at offset in a scalar's text.
func spliced(n *document.Node, offset int, old, text string) diag.Edit {
	return n.Rewritten(n.Text[:offset] + text + n.Text[offset+len(old):])
}

// checkLookalike refuses another product's placeholder for a name that the flow has, and a file's name in a request.
func (l *loader) checkLookalike(found web.Lookalike) {
	_, declared := l.typeOf(found.Root)
	advice := "a placeholder is written #{" + found.Expr + "}"
	switch {
	case len(l.Problems) >= mostMisreads:
		return
	case found.Expr == "":
		advice = "a file's text is written #{read('" + strings.TrimPrefix(found.Scalar.Text, filePrefix) + "')}"
	case declared, strings.HasPrefix(found.Expr, "secret."), strings.HasPrefix(found.Expr, "var."):
	case strings.HasPrefix(found.Expr, "secrets."), strings.HasPrefix(found.Expr, "vars."):
		advice = strings.Replace(advice, "s.", ".", 1)
	default:
		return
	}
	literal := "#{literal('" + found.Text + "')}"
	if strings.Contains(found.Text, "'") {
		literal = `#{literal("` + found.Text + `")}`
	}
	l.Misreadf(found.Scalar.Within(found.Line, found.Column), spliced(found.Scalar, found.Offset, found.Text, literal),
		"%s would be sent as it is; %s, and this text on purpose %s", found.Text, advice, literal)
}

var pathStep = regexp.MustCompile(`([\pL\pN_$]+)|'([^']*)'|"([^"]*)"`)

// speltConstant follows a [fieldPath] into the file's constants, so that version: 1.10 is not sent as 1.1.
// It returns nil if the path leads nowhere, or the host has replaced that constant.
func (l *loader) speltConstant(path string) value.Value {
	n := l.constants
	for i, step := range pathStep.FindAllStringSubmatch(path, -1) {
		key := step[1] + step[2] + step[3]
		if _, replaced := l.cfg.Constants.Get(key); replaced && i == 0 {
			return nil
		}
		if index, err := strconv.Atoi(key); err == nil && n != nil && 0 <= index && index < len(n.Items) {
			n = n.Items[index]
		} else {
			n = n.Get(key)
		}
	}
	if n == nil {
		return nil
	}
	return n.Spelt()
}

// hasName reports whether the flow has a variable of its own by that name.
func (c *cell) hasName(name string) bool {
	_, from := c.lookup(name)
	return from != nowhere && from != aBuiltIn
}

// fill evaluates the inputs that readPlaceholders made for the placeholders.
func (c *cell) fill(ctx context.Context, placeholders []web.Placeholder, inputs []input) ([]web.Insert, *Error) {
	inserts := make([]web.Insert, len(inputs))
	for i, in := range inputs {
		var failure *Error
		readsVars := len(in.vars) > 0 && !c.hasName(varsVariable)
		switch {
		case in.secret != "":
			inserts[i].Value, failure = c.scope.run.secret(ctx, in.secret)
		case in.expr == nil:
		case placeholders[i].OfRequest && !c.hasName(in.root):
			inserts[i].Unbound = true
		case in.outgoing && c.scope.run.opts.Request == nil && !c.hasName(requestVariable):
			failure = permanentf(CodeScript, "%v: request is null, since no route has started this run; %s", in.expr.locate(1, 1), outgoingAdvice)
		case readsVars:
			// A var may be edited while a call is in flight, so a durable run records what it gave.
			inserts[i].Value, failure = c.stable(ctx, inputKey+strconv.Itoa(i), false, func() (value.Value, *Error) {
				return c.evaluateWithVars(ctx, in)
			})
		default:
			inserts[i].Value, failure = c.stable(ctx, inputKey+strconv.Itoa(i), in.expr.repeatable, func() (value.Value, *Error) {
				return c.evaluate(ctx, in.expr, &c.env)
			})
		}
		if failure != nil {
			return nil, failure
		}
		if in.root == varsVariable && readsVars {
			inserts[i].Constant = true
		} else if in.root != "" {
			_, from := c.lookup(in.root)
			if inserts[i].Constant = from == aConstant; inserts[i].Constant && in.spelt != nil {
				inserts[i].Value = in.spelt
			}
		}
	}
	return inserts, nil
}
