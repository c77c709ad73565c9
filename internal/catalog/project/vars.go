package project

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

var (
	// assignment is a line of a .env file, and opensWithAssignment a file whose first line that counts is one.
	assignment          = regexp.MustCompile(`^(?:export\s+)?([^\s=:#"'{]+)\s*=\s*(.*)$`)
	opensWithAssignment = regexp.MustCompile(`\A(?:\s*#[^\r\n]*[\r\n])*\s*(?:export\s+)?[^\s=:#"'{]+[ \t]*=`)
	// assigned is a value in single quotes, in double quotes or in none, and then perhaps a comment.
	assigned = regexp.MustCompile(`^(?:'([^']*)'|("(?:[^"\\]|\\.)*")|([^'"].*?|))(?:\s+#.*)?$`)
)

// Vars reads a file that is a YAML or JSON map of names to values, or has a line NAME=value for each. A value is text as it is spelt.
func Vars(file string, text []byte, l limits.Limits) ([]catalog.Upload, error) {
	in := &varsReader{file: file, lines: map[string]int{}}
	if opensWithAssignment.Match(text) && utf8.Valid(text) {
		in.readAssignments(string(text))
	} else {
		in.readMap(document.Parse(file, text, l.Document(), &in.Problems))
	}
	return in.vars, in.Err()
}

type varsReader struct {
	document.Checker
	file  string
	vars  []catalog.Upload
	lines map[string]int // where each name is
}

func (in *varsReader) add(at diag.Position, name, text string) {
	if first, given := in.lines[name]; given {
		in.Addf(at, "%s is already set on line %d", name, first)
	} else if err := catalog.CheckVarName(name); err != nil {
		in.Addf(at, "%v", err)
	}
	in.lines[name] = at.Line
	in.vars = append(in.vars, catalog.Upload{Kind: catalog.KindVar, Name: name, File: in.file, Text: string(value.Marshal(value.ObjectOf("value", text)))})
}

func (in *varsReader) readMap(root *document.Node) {
	if root.IsNull() {
		return
	}
	if root.Kind != document.Map {
		in.Addf(root.Position, "vars are a map such as SHOP_URL: https://shop.example, or lines such as SHOP_URL=https://shop.example")
	}
	for _, m := range root.Members {
		switch {
		case m.Value.Kind != document.Scalar:
			in.Addf(m.Key.Position, "the var %s must be text or a number; put it in quotes", m.Key.Text)
		case m.Value.IsNull():
			in.Addf(m.Key.Position, `the var %s has no value; write "" for an empty one, and put one that starts with # in quotes`, m.Key.Text)
		default:
			in.CheckText(m.Value)
			in.add(m.Key.Position, m.Key.Text, m.Value.Text)
		}
	}
}

func (in *varsReader) readAssignments(text string) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		at, parts := diag.Position{File: in.file, Line: i + 1, Column: 1}, assignment.FindStringSubmatch(line)
		if parts == nil {
			in.Addf(at, "this line must be NAME=value, as the first is")
			continue
		}
		spelt := assigned.FindStringSubmatch(parts[2])
		if spelt == nil {
			in.Addf(at, "the quotes around the value of %s must end on its line, with nothing but a comment behind them", parts[1])
			continue
		}
		unquoted := spelt[1] + spelt[3]
		if spelt[2] != "" {
			v, err := value.Parse([]byte(spelt[2]))
			if err != nil {
				in.Addf(at, "the value of %s has an escape that JSON lacks; put it in single quotes", parts[1])
			}
			unquoted = value.Text(v)
		}
		in.add(at, parts[1], unquoted)
	}
}
