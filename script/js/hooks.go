package js

import (
	"math/big"

	"github.com/dop251/goja"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// Hooks are globals that the script is rewritten to call, where an operator could
// make something huge or reach a built-in that has no cap yet. No identifier spells them.
const (
	sizeHook   = "<size>"
	keyHook    = "<key>"
	powerHook  = "<power>"
	shiftHook  = "<shift>"
	countHook  = "<count>"
	yieldHook  = "<yield>"
	spreadHook = "<spread>"
)

var hooks = map[string]func(*run, goja.FunctionCall) goja.Value{
	sizeHook:   (*run).checkSize,
	keyHook:    (*run).checkKey,
	powerHook:  (*run).power,
	shiftHook:  (*run).checkShift,
	countHook:  (*run).checkCount,
	yieldHook:  (*run).delegate,
	spreadHook: (*run).checkSpread,
}

// checkSize stops doubling. It catches a string while it is still a cheap chain of parts, which goja
// would later join in one allocation of any size.
func (r *run) checkSize(call goja.FunctionCall) goja.Value {
	if text, ok := call.Argument(0).(goja.String); ok {
		r.must(r.limits.CheckBytes(float64(text.Length())))
	}
	return call.Argument(0)
}

// checkSpread bounds ...x, which goja iterates without a look at the timeout.
func (r *run) checkSpread(call goja.FunctionCall) goja.Value {
	spread := call.Argument(0)
	if isObject(spread) && !isArray(spread) {
		return r.delegate(call)
	}
	r.cappedLength(spread)
	return spread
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

// delegate makes each step of an iterator obey the timeout and the call depth. goja
// does not count yield* as a call.
func (r *run) delegate(call goja.FunctionCall) goja.Value {
	iterable := call.Argument(0)
	start := iterable.ToObject(r.vm).GetSymbol(goja.SymIterator)
	if native(start) == nil {
		return iterable // for goja to refuse
	}
	inner, outer := r.call(start, iterable).ToObject(r.vm), r.vm.NewObject()
	for _, name := range []string{"next", "throw", "return"} {
		if method := native(inner.Get(name)); method != nil {
			r.define(outer, name, r.function(func(step goja.FunctionCall) goja.Value {
				return method(goja.FunctionCall{This: inner, Arguments: step.Arguments})
			}))
		}
	}
	rethrow(outer.SetSymbol(goja.SymIterator, func(goja.FunctionCall) goja.Value { return outer }))
	return outer
}
