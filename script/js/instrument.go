package js

import (
	"math/big"
	"reflect"
	"slices"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
	"github.com/dop251/goja/unistring"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// Hooks are globals that the script is rewritten to call, where an operator could
// make something huge or reach a built-in that has no cap yet. No identifier spells them.
const (
	sizeHook  = "<size>"
	keyHook   = "<key>"
	powerHook = "<power>"
	shiftHook = "<shift>"
	countHook = "<count>"
)

var hooks = map[string]func(*run, goja.FunctionCall) goja.Value{
	sizeHook:  (*run).checkSize,
	keyHook:   (*run).checkKey,
	powerHook: (*run).power,
	shiftHook: (*run).checkShift,
	countHook: (*run).checkCount,
}

func instrument(tree *ast.Program, found *facts) {
	walk(reflect.ValueOf(tree), func(ast.Node) bool { return true }, found.rewrite)
}

func (f *facts) rewrite(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.BinaryExpression:
		switch {
		case isShort(n.Left) || isShort(n.Right): // neither doubles a string nor mixes with a BigInt
		case n.Operator == token.PLUS:
			return f.call(sizeHook, n)
		case n.Operator == token.EXPONENT:
			return f.call(powerHook, n.Left, n.Right)
		case n.Operator == token.SHIFT_LEFT || n.Operator == token.SHIFT_RIGHT:
			n.Right = f.call(shiftHook, n.Right)
		}
	case *ast.AssignExpression:
		return f.rewriteAssignment(n)
	case *ast.TemplateLiteral:
		if n.Tag == nil && len(n.Expressions) > 1 {
			return f.call(sizeHook, n)
		}
	case *ast.BracketExpression:
		n.Member = f.key(n.Member)
	case *ast.PropertyKeyed:
		if n.Computed {
			n.Key = f.key(n.Key)
		}
	case *ast.NewExpression:
		f.countArray(n.Callee, n.ArgumentList)
	case *ast.CallExpression:
		f.countArray(n.Callee, n.ArgumentList)
	}
	return node
}

func (f *facts) rewriteAssignment(n *ast.AssignExpression) ast.Expression {
	if member, ok := n.Left.(*ast.DotExpression); ok && member.Identifier.Name == "length" && n.Operator == token.ASSIGN {
		// Only an array's length is a size; isPath makes it safe to read the owner twice.
		if isPath(member.Left) {
			n.Right = f.call(countHook, n.Right, member.Left)
		}
		return n
	}
	switch {
	case isShort(n.Right):
	case n.Operator == token.PLUS:
		return f.call(sizeHook, n)
	case n.Operator == token.EXPONENT && isPath(n.Left):
		n.Operator, n.Right = token.ASSIGN, f.call(powerHook, n.Left, n.Right)
	case n.Operator == token.EXPONENT || n.Operator == token.SHIFT_LEFT || n.Operator == token.SHIFT_RIGHT:
		n.Right = f.call(shiftHook, n.Right)
	}
	return n
}

func (f *facts) countArray(callee ast.Expression, arguments []ast.Expression) {
	if isName(callee, "Array") && len(arguments) == 1 {
		if _, spread := arguments[0].(*ast.SpreadElement); !spread {
			arguments[0] = f.call(countHook, arguments[0])
		}
	}
}

func (f *facts) key(e ast.Expression) ast.Expression {
	switch e := e.(type) {
	case *ast.StringLiteral:
		return e // the survey has seen it
	case *ast.Identifier: // xs[i] is too common to pay for a call
		kind := &ast.UnaryExpression{Operator: token.TYPEOF, Idx: e.Idx, Operand: e}
		number := &ast.StringLiteral{Idx: e.Idx, Value: "number"}
		isNumber := &ast.BinaryExpression{Operator: token.STRICT_EQUAL, Left: kind, Right: number, Comparison: true}
		return &ast.ConditionalExpression{Test: isNumber, Consequent: e, Alternate: f.call(keyHook, e)}
	}
	if isNumeric(e) {
		return e
	}
	return f.call(keyHook, e)
}

func (f *facts) call(hook string, arguments ...ast.Expression) ast.Expression {
	if !slices.Contains(f.hooks, hook) {
		f.hooks = append(f.hooks, hook)
	}
	at := arguments[0].Idx0()
	callee := &ast.Identifier{Name: unistring.String(hook), Idx: at}
	return &ast.CallExpression{Callee: callee, LeftParenthesis: at, ArgumentList: arguments, RightParenthesis: at}
}

// isShort reports whether e is a Number or a few characters, as written.
func isShort(e ast.Expression) bool {
	switch e := e.(type) {
	case *ast.NumberLiteral:
		_, isBig := e.Value.(*big.Int)
		return !isBig
	case *ast.StringLiteral:
		return len(e.Value) <= 32
	}
	return false
}

func isNumeric(e ast.Expression) bool {
	switch e := e.(type) {
	case *ast.NumberLiteral:
		return true
	case *ast.BinaryExpression:
		return arithmetic[e.Operator] != nil && e.Operator != token.PLUS
	case *ast.UnaryExpression:
		return e.Operator == token.INCREMENT || e.Operator == token.DECREMENT
	}
	return false
}

func isPath(e ast.Expression) bool {
	switch e := e.(type) {
	case *ast.Identifier, *ast.ThisExpression:
		return true
	case *ast.DotExpression:
		return isPath(e.Left)
	}
	return false
}

// checkSize catches a string while it is still a cheap chain of parts, which goja
// would later join in one allocation of any size.
func (r *run) checkSize(call goja.FunctionCall) goja.Value {
	if text, ok := call.Argument(0).(goja.String); ok {
		r.must(r.limits.CheckBytes(float64(text.Length())))
	}
	return call.Argument(0)
}

// checkKey caps the built-in that a computed key is about to reach.
func (r *run) checkKey(call goja.FunctionCall) goja.Value {
	switch key := call.Argument(0).(type) {
	case goja.String:
		r.installCap(key.String())
	case *goja.Object:
		r.installAllCaps()
	}
	return call.Argument(0)
}

func (r *run) checkCount(call goja.FunctionCall) goja.Value {
	if count := call.Argument(0); goja.IsNumber(count) && (len(call.Arguments) == 1 || isArray(call.Argument(1))) {
		r.must(r.limits.CheckItems(count.ToFloat()))
	}
	return call.Argument(0)
}

func (r *run) checkShift(call goja.FunctionCall) goja.Value {
	if goja.IsBigInt(call.Argument(0)) {
		distance := call.Argument(0).Export().(*big.Int)
		bits, _ := distance.Float64()
		r.must(bounds.CheckBits(max(bits, -bits)))
	}
	return call.Argument(0)
}

var powerFunction = goja.MustCompile("", "(a, b) => a ** b", true)

func (r *run) power(call goja.FunctionCall) goja.Value {
	base, exponent := call.Argument(0), call.Argument(1)
	if goja.IsNumber(base) && goja.IsNumber(exponent) {
		return r.vm.ToValue(power(base.ToFloat(), exponent.ToFloat()))
	}
	if goja.IsBigInt(base) && goja.IsBigInt(exponent) {
		r.must(bounds.CheckPower(base.Export().(*big.Int), exponent.Export().(*big.Int)))
	}
	return r.call(r.evaluate(powerFunction), nil, base, exponent)
}
