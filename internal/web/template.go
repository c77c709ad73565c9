// Package web is the HTTP side of a web node. It reads the node's template, builds
// a request in which inserted values stay data, and turns the response into a value.
// It evaluates nothing: the caller computes each [Placeholder].
package web

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/document"
	"github.com/pollen-flow/pollen/internal/zmb"
	"github.com/pollen-flow/pollen/value"
)

// A Template is a request with holes. It is immutable.
type Template struct {
	// Placeholders lists the holes. [Template.Build] takes an [Insert] for each.
	Placeholders []Placeholder

	scheme            string
	url, verb, format text
	query, header     []field
	data              data // nil without a body
}

// A Placeholder is one #{…}.
type Placeholder struct {
	Expr   string // less any raw( ) around it
	Secret string // the NAME, if Expr is secret.NAME
	Raw    bool
	// Expr starts at Line and Column of Scalar's text.
	Scalar       *document.Node
	Line, Column int
}

// An Insert is the value of a placeholder.
type Insert struct {
	Value    value.Value
	Constant bool // it is the flow author's own text, so a URL takes it as it is
}

// text is literals with a placeholder between each two.
type text struct {
	literals []string
	holes    []int // into Template.Placeholders
}

type field struct{ name, value text }

// Read checks the map under a node's http or https key. headers are the header
// maps that stand beside it. Faults go to the checker.
func Read(scheme string, n *document.Node, headers []*document.Node, checker *document.Checker) *Template {
	r := reader{Template: &Template{scheme: scheme}, checker: checker}
	if !checker.Map(n, scheme, "url", "verb", "header", "headers", "query", "data", "format") && !n.IsNull() {
		return r.Template
	}
	if url := n.Get("url"); url == nil {
		checker.Addf(n.Position, "%s needs a url", scheme)
	} else {
		r.url = r.required(url, "url")
		r.checkFixed(url, r.url, func(fixed string) error {
			_, err := parseURL(scheme, escapeIllegal(strings.TrimSpace(fixed)))
			return err
		})
	}
	r.verb = r.optional(n.Get("verb"), "verb")
	r.checkFixed(n.Get("verb"), r.verb, func(fixed string) error { _, err := parseVerb(fixed); return err })
	r.format = r.optional(n.Get("format"), "format")
	r.checkFixed(n.Get("format"), r.format, func(fixed string) error { _, err := parseFormat(fixed); return err })
	r.query = r.fields(n.Get("query"), "query", func(string) error { return nil })
	for _, header := range append(headers, n.Get("header"), n.Get("headers")) {
		r.header = append(r.header, r.fields(header, "header", checkHeaderName)...)
	}
	if body := n.Get("data"); !r.missing(body, "data") && !body.IsNull() {
		r.data = r.readData(body)
	}
	return r.Template
}

type reader struct {
	*Template
	checker *document.Checker
}

// missing reports a key with nothing after it, which is how YAML reads `key: #{x}`.
func (r reader) missing(n *document.Node, what string) bool {
	if n == nil || !n.IsNull() || n.Text != "" {
		return false
	}
	r.checker.Addf(n.Position, "%s has no value; YAML reads # as a comment, so put text that starts with #{ in quotes", what)
	return true
}

func (r reader) optional(n *document.Node, what string) text {
	if n == nil || !r.missing(n, what) && n.IsNull() {
		return text{literals: []string{""}}
	}
	r.checker.Text(n, what)
	return r.split(n)
}

func (r reader) required(n *document.Node, what string) text {
	if !r.missing(n, what) {
		r.checker.Text(n, what)
	}
	return r.split(n)
}

// checkFixed finds at load what is wrong with a text that has no placeholder.
func (r reader) checkFixed(n *document.Node, t text, check func(string) error) {
	if n.IsNull() || n.Kind != document.Scalar || len(t.holes) > 0 {
		return
	}
	if err := check(t.literals[0]); err != nil {
		r.checker.Addf(n.Position, "%v", err)
	}
}

func (r reader) fields(n *document.Node, what string, checkName func(string) error) (fields []field) {
	if !r.checker.Map(n, what) {
		return nil
	}
	for _, m := range n.Members {
		name := r.split(m.Key)
		r.checkFixed(m.Key, name, checkName)
		values := []*document.Node{m.Value}
		if m.Value.Kind == document.List {
			values = m.Value.Items
		}
		for _, v := range values {
			fields = append(fields, field{name, r.required(v, what+" "+m.Key.Text)})
		}
	}
	return fields
}

var (
	rawCall    = regexp.MustCompile(`(?s)^(\s*raw\s*\()(.*)\)\s*$`)
	secretName = regexp.MustCompile(`^\s*secret\.([\w.-]+)\s*$`)
)

func (r reader) split(n *document.Node) (t text) {
	at := cursor{line: 1, column: 1}
	for rest := n.Text; ; {
		literal, after, found := strings.Cut(rest, "#{")
		t.literals = append(t.literals, literal)
		if !found {
			return t
		}
		at = at.past(literal)
		end := zmb.PlaceholderEnd(after)
		if end < 0 || strings.TrimSpace(after[:end]) == "" {
			r.checker.Addf(n.Within(at.line, at.column), "#{ needs an expression and a closing }")
			return t
		}
		at = at.past("#{")
		p, start := Placeholder{Expr: after[:end], Scalar: n}, at
		if call := rawCall.FindStringSubmatch(p.Expr); call != nil {
			p.Raw, p.Expr, start = true, call[2], at.past(call[1])
		}
		if secret := secretName.FindStringSubmatch(p.Expr); secret != nil {
			p.Secret = secret[1]
		}
		p.Line, p.Column = start.line, start.column
		t.holes = append(t.holes, len(r.Placeholders))
		r.Placeholders = append(r.Placeholders, p)
		at, rest = at.past(after[:end+1]), after[end+1:]
	}
}

type cursor struct{ line, column int }

func (c cursor) past(s string) cursor {
	if last := strings.LastIndexByte(s, '\n'); last >= 0 {
		c, s = cursor{c.line + strings.Count(s, "\n"), 1}, s[last+1:]
	}
	c.column += utf8.RuneCountInString(s)
	return c
}
