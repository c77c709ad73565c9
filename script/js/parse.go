package js

import (
	"errors"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/parser"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// The text is always parsed behind a header of one length, so that positions are
// the same however it had to be wrapped.
const (
	functionHeader = "(()=>{\n"
	blankHeader    = "      \n"
	headerSize     = len(blankHeader)
	fileName       = "script"
)

// parse reads a script, and allows two things that JavaScript does not: a return at
// the top, and an object without parentheses as the last statement.
func parse(text string) (*ast.Program, error) {
	if rest, ok := strings.CutPrefix(text, "#!"); ok {
		text = "//" + rest
	}
	tree, body := parseEndingInObject(text)
	if tree == nil {
		var err error
		if tree, body, err = parseStatements(text); err != nil {
			return nil, err
		}
	}
	if body != &tree.Body {
		returnLast(*body)
	}
	tree.File = file.NewFile(fileName, blankHeader+text, 1)
	return tree, nil
}

func parseFile(text string) (*ast.Program, error) {
	// A source map comment would make the parser read the file that it names.
	return goja.Parse(fileName, text, parser.WithDisableSourceMaps)
}

// parseStatements returns the tree, and the list in it that holds the text's statements.
func parseStatements(text string) (*ast.Program, *[]ast.Statement, error) {
	tree, err := parseFile(blankHeader + text)
	if err == nil {
		return tree, &tree.Body, nil
	}
	if !strings.Contains(err.Error(), "Illegal return statement") {
		return nil, nil, err
	}
	tree, wrappedErr := parseFile(functionHeader + text + "\n})()")
	if wrappedErr != nil {
		return nil, nil, wrappedErr
	}
	if call, ok := onlyExpression(tree).(*ast.CallExpression); ok {
		if function, ok := call.Callee.(*ast.ArrowFunctionLiteral); ok {
			return tree, &function.Body.(*ast.BlockStatement).List, nil
		}
	}
	return nil, nil, err // the text closed the wrapper itself
}

// parseEndingInObject returns a nil tree unless the text is whole statements and then an object.
func parseEndingInObject(text string) (*ast.Program, *[]ast.Statement) {
	for _, start := range objectStarts(text) {
		padding := strings.Repeat(" ", headerSize+start-1)
		tail, err := parseFile(padding + "(" + strings.TrimRight(text[start:], "; \t\r\n") + "\n)")
		if err != nil {
			continue
		}
		if _, ok := onlyExpression(tail).(*ast.ObjectLiteral); !ok || inLineComment(text, start) {
			continue
		}
		if tree, body, err := parseStatements(text[:start]); err == nil {
			*body = append(*body, tail.Body...)
			return tree, body
		}
	}
	return nil, nil
}

// inLineComment relies on a backslash being a syntax error wherever a statement may start.
func inLineComment(text string, offset int) bool {
	_, _, err := parseStatements(text[:offset] + `\`)
	return err == nil
}

// objectStarts lists the likeliest braces that begin a statement: the least
// indented first, and of those the last.
func objectStarts(text string) []int {
	const most = 4 // each costs a parse
	type brace struct{ offset, column int }
	var braces []brace
	lineStart, previous := 0, byte(';')
	for i := range len(text) {
		switch c := text[i]; c {
		case ' ', '\t':
		case '\n', '\r':
			lineStart, previous = i+1, ';'
		default:
			if c == '{' && strings.IndexByte(";}/", previous) >= 0 {
				braces = append(braces, brace{i, i - lineStart})
			}
			previous = c
		}
	}
	slices.Reverse(braces)
	slices.SortStableFunc(braces, func(a, b brace) int { return a.column - b.column })
	var starts []int
	for _, b := range braces[:min(most, len(braces))] {
		starts = append(starts, b.offset)
	}
	return starts
}

func onlyExpression(tree *ast.Program) ast.Expression {
	if len(tree.Body) == 1 {
		if statement, ok := tree.Body[0].(*ast.ExpressionStatement); ok {
			return statement.Expression
		}
	}
	return nil
}

// returnLast makes a function's body give the value of its last expression, as a script does.
func returnLast(list []ast.Statement) {
	for i, statement := range slices.Backward(list) {
		switch statement.(type) {
		case *ast.EmptyStatement, *ast.FunctionDeclaration:
		default:
			list[i] = returning(statement)
			return
		}
	}
}

func returning(statement ast.Statement) ast.Statement {
	switch s := statement.(type) {
	case *ast.ExpressionStatement:
		return &ast.ReturnStatement{Return: s.Idx0(), Argument: s.Expression}
	case *ast.BlockStatement:
		returnLast(s.List)
	case *ast.IfStatement:
		s.Consequent, s.Alternate = returning(s.Consequent), returning(s.Alternate)
	case *ast.TryStatement:
		returnLast(s.Body.List)
		if s.Catch != nil {
			returnLast(s.Catch.Body.List)
		}
	}
	return statement
}

func (p *program) faultAt(at file.Idx, err error) *script.Error {
	return bounds.FaultAt(p.text, int(at)-1-headerSize, err)
}

func (p *program) syntaxFault(err error) *script.Error {
	syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok {
		return bounds.Fault(err)
	}
	cause := errors.New("SyntaxError: " + syntax.Message)
	if strings.HasPrefix(syntax.Message, "Maximum nesting") {
		cause = p.limits.TooDeep()
	}
	return bounds.FaultAt(p.text, syntax.Offset-headerSize, cause)
}
