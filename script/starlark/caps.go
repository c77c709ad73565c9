package starlark

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// A check looks at the arguments of a built-in, which nothing can stop once it runs.
// The receiver is nil unless the built-in is a method.
type check func(r *run, receiver starlark.Value, arguments starlark.Tuple) error

var methodChecks = map[string]check{
	"extend": checkLengths, "update": checkLengths, "union": checkLengths, "intersection": checkLengths,
	"difference": checkLengths, "symmetric_difference": checkLengths, "issubset": checkLengths, "issuperset": checkLengths,
	"join": checkJoin, "replace": checkReplace, "split": checkSplit, "rsplit": checkSplit, "format": checkFormat,
}

var functionChecks = map[string]check{
	"all": checkLengths, "any": checkLengths, "bytes": checkLengths, "dict": checkLengths, "enumerate": checkLengths,
	"list": checkLengths, "max": checkLengths, "min": checkLengths, "reversed": checkLengths, "set": checkLengths,
	"tuple": checkLengths, "zip": checkLengths,
	"fail": checkWritten, "print": checkWritten, "repr": checkWritten, "str": checkWritten,
	"int": checkDigits,
}

func guard(original *starlark.Builtin, before check) *starlark.Builtin {
	return starlark.NewBuiltin(original.Name(), func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		arguments := args[:len(args):len(args)]
		for _, pair := range kwargs {
			arguments = append(arguments, pair[1])
		}
		if err := before(runOf(thread), original.Receiver(), arguments); err != nil {
			return nil, err
		}
		return original.CallInternal(thread, args, kwargs)
	})
}

// getAttribute is getattr, with the checks on methods.
func getAttribute(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	attribute, err := starlark.Universe["getattr"].(starlark.Callable).CallInternal(&r.thread, args, kwargs)
	if method, ok := attribute.(*starlark.Builtin); ok && methodChecks[method.Name()] != nil {
		return guard(method, methodChecks[method.Name()]), nil
	}
	return attribute, err
}

func (r *run) checkSize(v starlark.Value) error {
	switch v.(type) {
	case starlark.String, starlark.Bytes:
		return r.limits.CheckBytes(float64(starlark.Len(v)))
	}
	length := starlark.Len(v)
	if items, ok := v.(starlark.Iterable); ok && length < 0 { // such as text.codepoints()
		length = 0
		for range starlark.Elements(items) {
			if length++; length > r.limits.Items() {
				break
			}
		}
	}
	return r.limits.CheckItems(float64(length))
}

func checkLengths(r *run, _ starlark.Value, arguments starlark.Tuple) error {
	for _, argument := range arguments {
		if err := r.checkSize(argument); err != nil {
			return err
		}
	}
	return nil
}

func checkWritten(r *run, _ starlark.Value, arguments starlark.Tuple) error {
	return measure(arguments, 0, &bounds.Budget{Limits: r.limits})
}

func checkDigits(_ *run, _ starlark.Value, arguments starlark.Tuple) error {
	const bitsInDigit = 3.33
	return bounds.CheckBits(bitsInDigit * float64(len(textArgument(arguments, 0))))
}

func checkJoin(r *run, separator starlark.Value, arguments starlark.Tuple) error {
	if len(arguments) != 1 {
		return nil
	}
	items, ok := arguments[0].(starlark.Iterable)
	if !ok {
		return nil
	}
	budget := bounds.Budget{Limits: r.limits}
	for item := range starlark.Elements(items) {
		text, ok := item.(starlark.String)
		if !ok {
			break
		}
		if err := budget.Spend(len(text) + starlark.Len(separator)); err != nil {
			return err
		}
	}
	return nil
}

func checkReplace(r *run, receiver starlark.Value, arguments starlark.Tuple) error {
	text, _ := starlark.AsString(receiver)
	old, replacement := textArgument(arguments, 0), textArgument(arguments, 1)
	matches := min(float64(strings.Count(text, old)), countArgument(arguments, 2))
	return r.limits.CheckBytes(float64(len(text)) + matches*float64(len(replacement)-len(old)))
}

func checkSplit(r *run, receiver starlark.Value, arguments starlark.Tuple) error {
	text, _ := starlark.AsString(receiver)
	if separator := textArgument(arguments, 0); separator != "" && len(text) > r.limits.Items() {
		return r.limits.CheckItems(min(float64(strings.Count(text, separator)), countArgument(arguments, 1)))
	}
	return nil
}

func checkFormat(r *run, receiver starlark.Value, arguments starlark.Tuple) error {
	template, _ := starlark.AsString(receiver)
	return r.checkTemplate(strings.Count(template, "{")-strings.Count(template, "{}"), arguments)
}

// checkTemplate allows for each named field repeating the largest argument.
func (r *run) checkTemplate(namedFields int, arguments starlark.Tuple) error {
	budget := bounds.Budget{Limits: r.limits}
	largest := 0
	for _, argument := range arguments {
		before := budget.Spent()
		if err := measure(argument, 1, &budget); err != nil {
			return err
		}
		largest = max(largest, budget.Spent()-before)
	}
	return r.limits.CheckBytes(float64(namedFields) * float64(largest))
}

func textArgument(arguments starlark.Tuple, i int) (text string) {
	if i < len(arguments) {
		text, _ = starlark.AsString(arguments[i])
	}
	return text
}

// countArgument is infinite when the argument is absent or negative.
func countArgument(arguments starlark.Tuple, i int) float64 {
	if i < len(arguments) {
		if count, ok := starlark.AsFloat(arguments[i]); ok && count >= 0 {
			return count
		}
	}
	return math.Inf(1)
}

func (r *run) multiply(x, y starlark.Value) (starlark.Value, error) {
	repeated, times := x, y
	if _, ok := y.(starlark.Int); !ok {
		repeated, times = y, x
	}
	var err error
	if count, ok := times.(starlark.Int); ok {
		switch repeated := repeated.(type) {
		case starlark.Int:
			err = bounds.CheckBits(float64(bitLength(repeated) + bitLength(count)))
		case starlark.String, starlark.Bytes:
			err = r.limits.CheckBytes(float64(starlark.Len(repeated)) * float64(count.Float()))
		case *starlark.List, starlark.Tuple:
			err = r.limits.CheckItems(float64(starlark.Len(repeated)) * float64(count.Float()))
		}
	}
	if err != nil {
		return nil, err
	}
	return starlark.Binary(syntax.STAR, x, y)
}

func (r *run) power(x, y starlark.Value) (starlark.Value, error) {
	base, baseIsInteger := x.(starlark.Int)
	exponent, exponentIsInteger := y.(starlark.Int)
	if baseIsInteger && exponentIsInteger && exponent.Sign() >= 0 {
		if err := bounds.CheckPower(base.BigInt(), exponent.BigInt()); err != nil {
			return nil, err
		}
		return starlark.MakeBigInt(new(big.Int).Exp(base.BigInt(), exponent.BigInt(), nil)), nil
	}
	a, leftOK := starlark.AsFloat(x)
	b, rightOK := starlark.AsFloat(y)
	if !leftOK || !rightOK {
		return nil, fmt.Errorf("unknown binary op: %s ** %s", x.Type(), y.Type())
	}
	if a == 0 && b < 0 {
		return nil, errors.New("zero cannot be raised to a negative power")
	}
	return starlark.Float(math.Pow(a, b)), nil
}
