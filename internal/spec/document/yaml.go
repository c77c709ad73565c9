package document

import (
	"errors"
	"io"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

func (r *reader) readYAML() *Node {
	loader, _ := yaml.NewLoader(strings.NewReader(r.source.text)) // only options can be refused
	root := &Node{Position: r.source.position(0), source: r.source}
	for {
		var doc yaml.Node
		if err := loader.Load(&doc); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			r.addSyntaxError(err)
			return nil
		}
		if len(doc.Content) == 0 {
			continue
		}
		switch n := r.convert(doc.Content[0], 1); {
		case n == nil:
			return nil
		case root.IsNull():
			root = n
		case !n.IsNull():
			r.problems.Addf(n.Position, "a second YAML document starts here; put each in a file of its own")
			return root
		}
	}
}

// misplacedNoBreakSpace finds one in a line's indentation or after a key, where it looks like the space that YAML needs.
var misplacedNoBreakSpace = regexp.MustCompile(`(?m)(^[ -]*|:)\x{A0}`)

func (r *reader) addSyntaxError(err error) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.problems.Addf(diag.Position{File: r.source.file}, "invalid YAML: %v", err)
		return
	}
	at := diag.Position{File: r.source.file, Line: syntax.Mark.Line, Column: syntax.Mark.Column}
	hint := ""
	switch rest := r.source.text[r.source.offset(max(at.Line, 1), at.Column):]; {
	case strings.HasPrefix(rest, "\t") || strings.Contains(syntax.Message, "tab"):
		hint = "; indent with spaces, not tabs"
	case strings.HasPrefix(rest, "```"):
		hint = "; remove the Markdown fence lines"
	case misplacedNoBreakSpace.MatchString(r.source.line(at.Line-1) + "\n" + r.source.line(at.Line)):
		hint = "; this line or the one before has a no-break space (U+00A0), as text from a web page may, so type its spaces anew"
	case strings.HasPrefix(rest, "@") || strings.HasPrefix(rest, "`"):
		hint = "; put the value in quotes"
	case strings.Contains(syntax.ContextMsg, "scanning an alias") || strings.Contains(syntax.Message, "unknown anchor"):
		hint = "; put a value that starts with * in quotes"
	case strings.Contains(syntax.Message, "YAML tag") || strings.Contains(syntax.ContextMsg, "scanning a tag"):
		hint = "; put a value that starts with ! in quotes"
	case strings.Contains(syntax.Message, "mapping values are not allowed"):
		hint = `; check the indentation, and put a value that contains ": " in quotes`
	case strings.Contains(r.source.line(syntax.ContextMark.Line), " #{"):
		hint = "; YAML reads # as a comment, so put text that has #{ in quotes"
	case syntax.ContextMsg != "" && syntax.ContextMark.Line > 0:
		start := diag.Position{Line: syntax.ContextMark.Line, Column: syntax.ContextMark.Column}
		hint = " (" + syntax.ContextMsg + " at " + start.String() + "); check the indentation, quotes and brackets"
	}
	r.problems.Addf(at, "invalid YAML: %s%s", syntax.Message, hint)
}

// convert returns nil once a limit is breached.
func (r *reader) convert(y *yaml.Node, depth int) *Node {
	if y.Kind == yaml.AliasNode {
		return r.convert(y.Alias, depth)
	}
	n := &Node{Position: diag.Position{File: r.source.file, Line: y.Line, Column: y.Column}, source: r.source}
	if r.bytes += len(y.Value) + 1; r.bytes > r.limits.Bytes {
		r.problems.Addf(n.Position, "with its aliases expanded the file is over the definition limit of %d bytes", r.limits.Bytes)
		return nil
	}
	if y.Kind == yaml.ScalarNode {
		r.readScalar(n, y)
		return n
	}
	if depth > r.limits.Nesting {
		r.problems.Addf(n.Position, "nesting is deeper than the limit of %d", r.limits.Nesting)
		return nil
	}
	parts := make([]*Node, len(y.Content))
	for i, part := range y.Content {
		if parts[i] = r.convert(part, depth+1); parts[i] == nil {
			return nil
		}
	}
	if y.Kind == yaml.SequenceNode {
		n.Kind, n.Items = List, parts
		return n
	}
	n.Kind = Map
	seen := map[string]*Node{}
	var merged []*Node
	for i := 0; i < len(parts); i += 2 {
		switch key, member := parts[i], parts[i+1]; {
		case key.Kind != Scalar:
			r.problems.Addf(key.Position, "a key must be text; put a value that starts with a bracket in quotes")
		case y.Content[i].ShortTag() != "!!merge":
			if r.addMember(n, seen, key, member); y.Style&yaml.FlowStyle != 0 {
				member.keyInBraces = key
			}
		case member.Kind == List:
			merged = append(merged, member.Items...)
		default:
			merged = append(merged, member)
		}
	}
	for _, other := range merged {
		if other.Kind != Map {
			r.problems.Addf(other.Position, "<< merges only maps")
		}
		for _, m := range other.Members {
			if seen[m.Key.Text] == nil {
				r.addMember(n, seen, m.Key, m.Value)
			}
		}
	}
	return n
}

func (r *reader) readScalar(n *Node, y *yaml.Node) {
	n.Text, n.scalar = y.Value, y.Value
	n.block = y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	switch {
	case y.Style == 0:
		n.scalar = coreScalar(y.Value)
	case y.Style&yaml.TaggedStyle == 0 || y.Tag == "!!str":
	case strings.HasPrefix(y.Tag, "!!"):
		n.scalar = coreScalar(y.Value)
	default:
		// Unquoted, the script `!done` is a tag on an empty value.
		r.problems.Addf(n.Position, "YAML reads %q as a tag; put a value that starts with ! in quotes", y.Tag)
	}
}

var (
	coreRadix   = regexp.MustCompile(`^0(o[0-7]+|x[0-9a-fA-F]+)$`)
	coreDecimal = regexp.MustCompile(`^(?:\+|(-))?([0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?$`)
)

// coreScalar types a plain scalar. .inf and .nan stay text, since JSON has neither.
func coreScalar(text string) value.Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	if !strings.ContainsAny(text[:1], "+-.0123456789") {
		return text
	}
	if coreRadix.MatchString(text) {
		n, _ := new(big.Int).SetString(text, 0)
		return value.Int(n)
	}
	parts := coreDecimal.FindStringSubmatch(text)
	if parts == nil || parts[2] == "" && len(parts[3]) < 2 {
		return text
	}
	sign, whole, fraction, exponent := parts[1], strings.TrimLeft(parts[2], "0"), parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction == "." {
		fraction = ".0"
	}
	return value.Number(sign + whole + fraction + exponent)
}
