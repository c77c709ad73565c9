package starlark

import (
	"errors"
	"strings"

	"go.starlark.net/syntax"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// parse reads a script, with the Python that respell allows.
func (p *program) parse(text string) (*syntax.File, error) {
	source := respell(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), place{1, 1})
	file, err := dialect.Parse(fileName, source.text, 0)
	if err != nil {
		return nil, atTokenStart(err, string(source.text))
	}
	return file, p.restore(file, source.marks)
}

// atTokenStart moves an error about an unexpected token, which the parser puts at the token's end.
func atTokenStart(err error, text string) error {
	fault, ok := errors.AsType[syntax.Error](err)
	if !ok || !strings.HasPrefix(fault.Msg, "got ") || strings.HasSuffix(fault.Msg, "primary expression") {
		return err
	}
	for at, span := range tokens(text, place{1, 1}) {
		if at.after(text[span[0]:span[1]]) == (place{fault.Pos.Line, fault.Pos.Col}) {
			fault.Pos.Line, fault.Pos.Col = at.line, at.column
			break
		}
	}
	return fault
}

// restore gives the marked nodes under root their meaning, and checks the tree's depth.
func (p *program) restore(root any, marks map[place]bool) (err error) {
	marked := func(at syntax.Position) bool { return marks[place{at.Line, at.Col}] }
	depth := 0
	bounds.Walk(root, func(node syntax.Node) bool {
		if load, ok := node.(*syntax.LoadStmt); ok {
			err = syntax.Error{Pos: load.Load, Msg: "a script cannot load modules; json and math are always there"}
		}
		if depth++; depth > p.limits.SyntaxDepth() {
			err = bounds.FaultAt("", 0, p.limits.TooDeep())
		}
		return err == nil
	}, func(node syntax.Node) syntax.Node {
		depth--
		switch n := node.(type) {
		case *syntax.AssignStmt:
			if marked(n.OpPos) {
				n.Op = syntax.STARSTAR
			}
			if _, isUpdate := updates[n.Op]; isUpdate && !isNameOrItem(n.LHS) {
				err = syntax.Error{Pos: n.OpPos, Msg: "only a name or an item can be updated"}
			}
		case *syntax.BinaryExpr:
			if marked(n.OpPos) && err == nil {
				return raise(n.X, n.OpPos, n.Y)
			}
		case *syntax.Literal:
			if marked(n.TokenPos) && err == nil {
				node, err = p.formatted(n)
			}
		}
		return node
	})
	return err
}

func isNameOrItem(target syntax.Expr) bool {
	_, isName := target.(*syntax.Ident)
	_, isItem := target.(*syntax.IndexExpr)
	return isName || isItem
}

// raise turns what was parsed as left * exponent into a power of the last operand in left.
func raise(left syntax.Expr, at syntax.Position, exponent syntax.Expr) syntax.Expr {
	switch left := left.(type) {
	case *syntax.BinaryExpr:
		left.Y = raise(left.Y, at, exponent)
		return left
	case *syntax.UnaryExpr:
		left.X = raise(left.X, at, exponent)
		return left
	}
	return &syntax.BinaryExpr{X: left, OpPos: at, Op: syntax.STARSTAR, Y: exponent}
}

// formatted turns an f-string into a call that joins its parts.
func (p *program) formatted(literal *syntax.Literal) (syntax.Expr, error) {
	at := literal.TokenPos
	var parts []syntax.Expr
	for rest := literal.Value.(string); rest != ""; {
		brace := strings.IndexAny(rest, "{}")
		switch {
		case brace < 0:
			parts, rest = append(parts, text(at, rest)), ""
		case strings.HasPrefix(rest[brace:], "{{") || strings.HasPrefix(rest[brace:], "}}"):
			parts, rest = append(parts, text(at, rest[:brace+1])), rest[brace+2:]
		default:
			source, spec, after, closed := cutField(rest[brace+1:])
			if !closed || rest[brace] == '}' {
				return literal, syntax.Error{Pos: at, Msg: "f-string: a brace has no partner; double it to keep it"}
			}
			field, err := p.field(source, at)
			if err != nil {
				return literal, err
			}
			parts, rest = append(parts, text(at, rest[:brace]), call(at, formatHook, field, text(at, spec))), after
		}
	}
	return call(at, concatHook, parts...), nil
}

// cutField splits "expression:spec}after" at the colon and brace that are outside brackets and quotes.
func cutField(field string) (source, spec, after string, closed bool) {
	depth, quote := 0, rune(0)
	for i, c := range field {
		switch {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case depth == 0 && (c == ':' || c == '}'):
			spec, after, closed = strings.Cut(field[i:], "}")
			return field[:i], strings.TrimPrefix(spec, ":"), after, closed
		case strings.ContainsRune("([{", c):
			depth++
		case strings.ContainsRune(")]}", c):
			depth--
		}
	}
	return "", "", "", false
}

// field parses an f-string's expression, whose faults are placed near the string's start.
func (p *program) field(source string, at syntax.Position) (syntax.Expr, error) {
	source, quoted := strings.CutSuffix(strings.TrimSuffix(source, "!s"), "!r")
	if strings.TrimSpace(source) == "" {
		return nil, syntax.Error{Pos: at, Msg: "f-string: a field has no expression"}
	}
	inner := respell("("+source+")", place{at.Line, at.Col})
	parsed, err := dialect.ParseExpr(fileName, syntax.FilePortion{Content: inner.text, FirstLine: at.Line, FirstCol: at.Col}, 0)
	if err != nil {
		return nil, err
	}
	if err := p.restore(parsed, inner.marks); err != nil {
		return nil, err
	}
	if quoted {
		return call(at, "repr", parsed), nil
	}
	return parsed, nil
}

// survey records whether the script is cheap, and how far it reads into each name.
func (p *program) survey(file *syntax.File) {
	visit := func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.CallExpr, *syntax.Comprehension, *syntax.ForStmt, *syntax.WhileStmt:
			p.cheap = false
		}
		if reach := p.path(node); reach != nil {
			reach.Whole = true
			return false
		}
		return true
	}
	syntax.Walk(file, visit)
}

// path is the reach of a name, or of name["key"]["key"], and nil for any other node.
func (p *program) path(node syntax.Node) *bounds.Reach {
	switch n := node.(type) {
	case *syntax.Ident:
		return p.variables.Member(n.Name)
	case *syntax.IndexExpr:
		return p.member(n.X, n.Y)
	case *syntax.CallExpr:
		if method, ok := n.Fn.(*syntax.DotExpr); ok && method.Name.Name == "get" && len(n.Args) == 1 {
			return p.member(method.X, n.Args[0])
		}
	}
	return nil
}

func (p *program) member(owner, key syntax.Expr) *bounds.Reach {
	if literal, ok := key.(*syntax.Literal); ok && literal.Token == syntax.STRING {
		if reach := p.path(owner); reach != nil {
			return reach.Member(literal.Value.(string))
		}
	}
	return nil
}
