package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
)

const (
	textSchema = `{type: [string, number, boolean]}`
	// unitsPattern is a duration with units, such as 1h 30m.
	unitsPattern   = `([0-9.]+\s*([dDhHsS]|[nNuUµmM][sS]|[mM])\s*)+`
	durationSchema = `{anyOf: [{type: number, minimum: 0}, {type: string, pattern: '^\s*(` + unitsPattern + `|[0-9.]+\s*)$'}], examples: [30s, 5m, 24h, 7d]}`
)

// Text is a string that remembers its place, for a message that can only come later.
type Text struct {
	Value string
	At    diag.Position
}

// Read implements [Type].
func (t *Text) Read(r *Reader, n *document.Node, what string) { *t = Text{r.Text(n, what), n.Position} }

// Schema implements [Type].
func (*Text) Schema() string { return textSchema }

// Values returns the strings of texts.
func Values(texts []Text) (values []string) {
	for _, text := range texts {
		values = append(values, text.Value)
	}
	return values
}

// A Note is for people. It may be any value, and is shown as text.
type Note struct{}

// Read implements [Type].
func (*Note) Read(*Reader, *document.Node, string) {}

// Schema implements [Type].
func (*Note) Schema() string { return textSchema }

// A Span is a duration that has a unit, and is a millisecond or more.
type Span struct{ time.Duration }

// String spells the span as a user would, such as 1m or 1h30m.
func (s Span) String() string {
	text := s.Duration.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Read implements [Type].
func (s *Span) Read(r *Reader, n *document.Node, what string) {
	s.Duration = r.positive(r.Span, n, what)
}

func (r *Reader) positive(read func(*document.Node, string) time.Duration, n *document.Node, what string) time.Duration {
	before := len(r.Problems)
	d := read(n, what)
	if d < time.Millisecond && len(r.Problems) == before {
		r.Addf(n.Position, "%s must be a millisecond or more", what)
	}
	return d
}

// Schema implements [Type].
func (*Span) Schema() string {
	return `{type: string, pattern: '^\s*` + unitsPattern + `$', examples: [30s, 5m, 24h, 7d]}`
}

// A Key is a PQL expression on an event, or a list of them. Expr is nil without one.
type Key struct{ *pql.Expr }

// Read implements [Type].
func (k *Key) Read(r *Reader, n *document.Node, what string) {
	if n.Kind == document.Scalar && n.Text == "" {
		r.Misreadf(n.Position, n.Replaced("null"), "%s is empty; name a field, or leave it out", what)
		return
	}
	if n.Kind != document.List {
		if k.Expr = parsePQL(r, n, what, pql.ParseExpr); !isMeant(k.Expr) {
			r.refuseText(n, what)
		}
		return
	}
	var parts []*pql.Expr
	if !r.Read(n, &parts, what) {
		return
	}
	if len(parts) == 0 {
		r.Addf(n.Position, "%s is an empty list, so all would have the same one; list its fields, or leave it out", what)
	} else if !slices.ContainsFunc(parts, isMeant) {
		r.refuseText(n.Items[0], what)
	}
	var err error
	if k.Expr, err = pql.ParseExpr(n.Expression(), r.Rules); err != nil {
		r.Addf(n.Position, "%s: %v", what, err)
	}
}

// isMeant is false for text in quotes, which is a field's name by a slip, unless it stands in parentheses.
func isMeant(e *pql.Expr) bool {
	return e == nil || !e.IsText() || strings.HasPrefix(e.String(), "(")
}

func (r *Reader) refuseText(n *document.Node, what string) {
	r.Misreadf(n.Position, n.Respelt("("+n.Text+")"),
		"%s: %.60s is text, so all events would have the same one; write a field without quotes of its own, as in order.id", what, n.Text)
}

// Schema implements [Type].
func (*Key) Schema() string {
	return `{anyOf: [` + textSchema + `, {type: array, items: ` + textSchema + `}]}`
}

// A Param is a PQL expression on an event, which may also read the $events that came with it.
type Param struct{ *pql.Expr }

// Read implements [Type].
func (p *Param) Read(r *Reader, n *document.Node, what string) {
	p.Expr = parsePQL(r, n, what, pql.ParseExprAmong)
}

// Schema implements [Type].
func (*Param) Schema() string { return textSchema }
