package starlark

import (
	"slices"

	"go.starlark.net/syntax"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// The script is rewritten to call hooks where an operator or a method could make
// something huge. No script can spell these names.
const (
	mainFunction = "<script>"
	concatHook   = "<concat>"
	formatHook   = "<format>"
	getHook      = "<get>"
	hasHook      = "<has>"
	methodHook   = "<method>"
	sizeHook     = "<size>"
)

var (
	operatorHooks = map[syntax.Token]string{syntax.STAR: "<*>", syntax.PERCENT: "<%>", syntax.STARSTAR: "<**>"}
	// parse marks **= with the token for **.
	updates = map[syntax.Token]syntax.Token{syntax.STAR_EQ: syntax.STAR, syntax.PERCENT_EQ: syntax.PERCENT, syntax.STARSTAR: syntax.STARSTAR}
)

// instrument adds the hooks, and makes the script the body of mainFunction: there it
// may loop, assign twice and return.
func instrument(file *syntax.File) {
	start := syntax.MakePosition(&file.Path, 1, 1)
	var body []syntax.Stmt
	for _, name := range assignedNames(file) {
		// A name that the script assigns starts as the variable or built-in, if there is one.
		initial := assign(start, identifier(start, name), call(start, getHook, text(start, name)))
		body = append(body, &syntax.IfStmt{If: start, Cond: call(start, hasHook, text(start, name)), True: []syntax.Stmt{initial}})
	}
	bounds.Walk(file, func(syntax.Node) bool { return true }, rewrite)
	returnLast(file.Stmts)
	body = append(append(body, file.Stmts...), &syntax.ReturnStmt{Return: start})
	file.Stmts = []syntax.Stmt{&syntax.DefStmt{Def: start, Name: identifier(start, mainFunction), Body: body}}
}

func assignedNames(file *syntax.File) []string {
	var names []string
	var bind func(syntax.Expr)
	bind = func(target syntax.Expr) {
		var targets []syntax.Expr
		switch t := target.(type) {
		case *syntax.Ident:
			names = append(names, t.Name)
		case *syntax.ParenExpr:
			bind(t.X)
		case *syntax.TupleExpr:
			targets = t.List
		case *syntax.ListExpr:
			targets = t.List
		}
		for _, target := range targets {
			bind(target)
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.AssignStmt:
			bind(n.LHS)
		case *syntax.ForStmt:
			bind(n.Vars)
		case *syntax.DefStmt:
			return false
		}
		return true
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func returnLast(statements []syntax.Stmt) {
	if len(statements) == 0 {
		return
	}
	switch last := statements[len(statements)-1].(type) {
	case *syntax.ExprStmt:
		statements[len(statements)-1] = &syntax.ReturnStmt{Return: syntax.Start(last), Result: last.X}
	case *syntax.IfStmt:
		returnLast(last.True)
		returnLast(last.False)
	}
}

func rewrite(node syntax.Node) syntax.Node {
	switch n := node.(type) {
	case *syntax.BinaryExpr:
		if hook, ok := operatorHooks[n.Op]; ok {
			return call(n.OpPos, hook, n.X, n.Y)
		}
		if n.Op == syntax.PLUS {
			n.Y = sized(n.OpPos, n.Y)
		}
	case *syntax.AssignStmt:
		if operator, ok := updates[n.Op]; ok {
			return update(n, operatorHooks[operator])
		}
		if n.Op == syntax.PLUS_EQ {
			n.RHS = sized(n.OpPos, n.RHS)
		}
	case *syntax.CallExpr:
		for _, argument := range n.Args {
			if spread, ok := argument.(*syntax.UnaryExpr); ok && spread.Op == syntax.STAR {
				spread.X = sized(spread.OpPos, spread.X)
			}
		}
	case *syntax.DotExpr:
		if isErrorField(n) {
			return &syntax.IndexExpr{X: n.X, Lbrack: n.Dot, Y: text(n.NamePos, n.Name.Name), Rbrack: n.NamePos}
		}
		if methodChecks[n.Name.Name] != nil {
			return call(n.Dot, methodHook, n.X, text(n.Dot, n.Name.Name))
		}
	}
	return node
}

// isErrorField finds what on_error reads in every engine. No Starlark value has such an attribute.
func isErrorField(n *syntax.DotExpr) bool {
	owner, ok := n.X.(*syntax.Ident)
	return ok && owner.Name == "error" && slices.Contains([]string{"code", "message", "status"}, n.Name.Name)
}

// sized checks what is being added. That stops doubling, and leaves slower growth to the heap's guard.
func sized(at syntax.Position, operand syntax.Expr) syntax.Expr {
	if _, ok := operand.(*syntax.Literal); ok {
		return operand
	}
	return call(at, sizeHook, operand)
}

// update spells out target op= operand, and evaluates the parts of target once.
func update(n *syntax.AssignStmt, hook string) syntax.Stmt {
	at := n.OpPos
	if name, ok := n.LHS.(*syntax.Ident); ok {
		return assign(at, name, call(at, hook, identifier(name.NamePos, name.Name), n.RHS))
	}
	target := n.LHS.(*syntax.IndexExpr)
	item := func() syntax.Expr {
		return &syntax.IndexExpr{X: identifier(at, "<owner>"), Lbrack: target.Lbrack, Y: identifier(at, "<key>"), Rbrack: at}
	}
	return &syntax.IfStmt{If: at, Cond: text(at, "always"), True: []syntax.Stmt{
		assign(at, identifier(at, "<owner>"), target.X),
		assign(at, identifier(at, "<key>"), target.Y),
		assign(at, item(), call(at, hook, item(), n.RHS)),
	}}
}

func assign(at syntax.Position, target, source syntax.Expr) syntax.Stmt {
	return &syntax.AssignStmt{OpPos: at, Op: syntax.EQ, LHS: target, RHS: source}
}

func identifier(at syntax.Position, name string) *syntax.Ident {
	return &syntax.Ident{NamePos: at, Name: name}
}

func text(at syntax.Position, s string) syntax.Expr {
	return &syntax.Literal{Token: syntax.STRING, TokenPos: at, Value: s}
}

func call(at syntax.Position, name string, arguments ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: identifier(at, name), Lparen: at, Args: arguments, Rparen: at}
}
