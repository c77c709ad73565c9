package starlark

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"sort"
	"strconv"

	starlarkmath "go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// library is every name that a script can use beside its variables. All of it is immutable.
var library = starlark.StringDict{}

type function func(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error)

func init() {
	maps.Copy(library, starlark.Universe)
	for name, before := range functionChecks {
		library[name] = guard(library[name].(*starlark.Builtin), before)
	}
	for name, body := range map[string]function{
		"divmod":     binary(divmod),
		"filter":     binary((*run).filter),
		"format":     format,
		"getattr":    getAttribute,
		"isinstance": binary(isInstance),
		"map":        binary((*run).mapItems),
		"pow":        binary((*run).power),
		"round":      round,
		"sorted":     sorted,
		"sum":        sum,

		concatHook:                     concatenate,
		formatHook:                     format,
		getHook:                        getVariable,
		hasHook:                        hasVariable,
		methodHook:                     getAttribute,
		sizeHook:                       passSized,
		operatorHooks[syntax.STAR]:     binary((*run).multiply),
		operatorHooks[syntax.PERCENT]:  binary((*run).percent),
		operatorHooks[syntax.STARSTAR]: binary((*run).power),
	} {
		library[name] = builtIn(name, body)
	}
	library["json"] = &starlarkstruct.Module{Name: "json", Members: starlark.StringDict{
		"decode": builtIn("json.decode", decodeJSON),
		"loads":  builtIn("json.loads", decodeJSON),
		"encode": builtIn("json.encode", encodeJSON),
		"dumps":  builtIn("json.dumps", dumpJSON),
	}}
	library["math"] = mathModule()
	// A flow spells these as YAML does, whatever its engine: `when: true`, `otherwise: null`.
	library["true"], library["false"], library["null"] = starlark.True, starlark.False, starlark.None
}

func builtIn(name string, body function) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		return body(runOf(thread), args, kwargs)
	})
}

func binary(body func(r *run, x, y starlark.Value) (starlark.Value, error)) function {
	return func(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		if len(args) != 2 || len(kwargs) != 0 {
			return nil, fmt.Errorf("%s takes two arguments, without names", r.thread.CallFrame(0).Name)
		}
		return body(r, args[0], args[1])
	}
}

func mathModule() starlark.Value {
	members := maps.Clone(starlarkmath.Module.Members)
	members["inf"] = starlark.Float(math.Inf(1))
	for name, compute := range map[string]func(float64) starlark.Value{
		"log2":  func(x float64) starlark.Value { return starlark.Float(math.Log2(x)) },
		"log10": func(x float64) starlark.Value { return starlark.Float(math.Log10(x)) },
		"isnan": func(x float64) starlark.Value { return starlark.Bool(math.IsNaN(x)) },
		"isinf": func(x float64) starlark.Value { return starlark.Bool(math.IsInf(x, 0)) },
	} {
		members[name] = builtIn(name, func(_ *run, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
			if len(args) == 1 {
				if x, ok := starlark.AsFloat(args[0]); ok {
					return compute(x), nil
				}
			}
			return nil, fmt.Errorf("%s takes one number", name)
		})
	}
	return &starlarkstruct.Module{Name: "math", Members: members}
}

func hasVariable(r *run, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	name := textArgument(args, 0)
	_, inScope := r.scope.Get(name)
	return starlark.Bool(inScope || library.Has(name)), nil
}

func getVariable(r *run, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	return r.lookUp(textArgument(args, 0)), nil
}

func passSized(r *run, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	return args[0], r.checkSize(args[0])
}

// collect lists what each gives for the items of an iterable, leaving out nil.
func (r *run) collect(items starlark.Value, each func(starlark.Value) (starlark.Value, error)) (starlark.Value, error) {
	iterable, ok := items.(starlark.Iterable)
	if !ok {
		return nil, fmt.Errorf("%s value is not iterable", items.Type())
	}
	var results []starlark.Value
	for item := range starlark.Elements(iterable) {
		result, err := each(item)
		if result != nil {
			results = append(results, result)
		}
		if err = cmp.Or(err, r.poll(), r.limits.CheckItems(float64(len(results)))); err != nil {
			return nil, err
		}
	}
	return starlark.NewList(results), nil
}

// apply calls a function on an item. None stands for the identity.
func (r *run) apply(function, item starlark.Value) (starlark.Value, error) {
	if function == starlark.None {
		return item, nil
	}
	return starlark.Call(&r.thread, function, starlark.Tuple{item}, nil)
}

func (r *run) mapItems(function, items starlark.Value) (starlark.Value, error) {
	return r.collect(items, func(item starlark.Value) (starlark.Value, error) { return r.apply(function, item) })
}

func (r *run) filter(function, items starlark.Value) (starlark.Value, error) {
	return r.collect(items, func(item starlark.Value) (starlark.Value, error) {
		if verdict, err := r.apply(function, item); err != nil || !verdict.Truth() {
			return nil, err
		}
		return item, nil
	})
}

func sum(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var items, total starlark.Value = nil, starlark.MakeInt(0)
	if err := starlark.UnpackArgs("sum", args, kwargs, "iterable", &items, "start?", &total); err != nil {
		return nil, err
	}
	_, err := r.collect(items, func(item starlark.Value) (_ starlark.Value, err error) {
		switch item { // Python counts with booleans
		case starlark.True:
			item = starlark.MakeInt(1)
		case starlark.False:
			item = starlark.MakeInt(0)
		}
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			return nil, err
		}
		return nil, r.checkSize(total)
	})
	return total, err
}

// sorted is written out so that a timeout can stop it.
func sorted(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var items, key starlark.Value = nil, starlark.None
	var reverse bool
	if err := starlark.UnpackArgs("sorted", args, kwargs, "iterable", &items, "key?", &key, "reverse?", &reverse); err != nil {
		return nil, err
	}
	if err := r.checkSize(items); err != nil {
		return nil, err
	}
	type entry struct{ key, item starlark.Value }
	var entries []entry
	_, err := r.collect(items, func(item starlark.Value) (starlark.Value, error) {
		itemKey, err := r.apply(key, item)
		entries = append(entries, entry{itemKey, item})
		return nil, err
	})
	if err != nil {
		return nil, err
	}
	before := syntax.LT
	if reverse {
		before = syntax.GT
	}
	sort.SliceStable(entries, func(i, j int) (less bool) {
		if err = cmp.Or(err, r.poll()); err == nil {
			less, err = starlark.Compare(before, entries[i].key, entries[j].key)
		}
		return less
	})
	result := make([]starlark.Value, len(entries))
	for i, e := range entries {
		result[i] = e.item
	}
	return starlark.NewList(result), err
}

func divmod(_ *run, x, y starlark.Value) (starlark.Value, error) {
	quotient, err := starlark.Binary(syntax.SLASHSLASH, x, y)
	if err != nil {
		return nil, err
	}
	remainder, err := starlark.Binary(syntax.PERCENT, x, y)
	return starlark.Tuple{quotient, remainder}, err
}

func isInstance(_ *run, v, types starlark.Value) (starlark.Value, error) {
	candidates, ok := types.(starlark.Tuple)
	if !ok {
		candidates = starlark.Tuple{types}
	}
	actual := v.Type()
	if actual == "string" {
		actual = "str"
	}
	for _, candidate := range candidates {
		class, ok := candidate.(*starlark.Builtin)
		if !ok || !slices.Contains([]string{"bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple"}, class.Name()) {
			return nil, errors.New("isinstance takes a type such as int or str, or a tuple of them")
		}
		if class.Name() == actual {
			return starlark.True, nil
		}
	}
	return starlark.False, nil
}

// round takes halves to the even neighbour, as Python does.
func round(_ *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var number starlark.Value
	const unset = math.MinInt
	digits := unset
	if err := starlark.UnpackArgs("round", args, kwargs, "number", &number, "ndigits??", &digits); err != nil {
		return nil, err
	}
	const mostDigits = 400 // past which no float changes
	switch n := number.(type) {
	case starlark.Int:
		if digits == unset || digits >= 0 {
			return n, nil
		}
		return starlark.MakeBigInt(roundTens(new(big.Rat).SetInt(n.BigInt()), min(-digits, mostDigits))), nil
	case starlark.Float:
		switch f := float64(n); {
		case digits == unset:
			return starlark.NumberToInt(starlark.Float(math.RoundToEven(f)))
		case digits >= 0 || math.IsNaN(f) || math.IsInf(f, 0):
			rounded, err := strconv.ParseFloat(strconv.FormatFloat(f, 'f', min(digits, mostDigits), 64), 64)
			return starlark.Float(rounded), err
		default:
			return starlark.MakeBigInt(roundTens(new(big.Rat).SetFloat64(f), min(-digits, mostDigits))).Float(), nil
		}
	}
	return nil, fmt.Errorf("round takes a number, not %s", number.Type())
}

// roundTens rounds x to a multiple of 10 to the power of zeros.
func roundTens(x *big.Rat, zeros int) *big.Int {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil)
	divisor := new(big.Int).Mul(x.Denom(), unit)
	units, rest := new(big.Int).DivMod(x.Num(), divisor, new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(divisor); half > 0 || half == 0 && units.Bit(0) == 1 {
		units.Add(units, big.NewInt(1))
	}
	return units.Mul(units, unit)
}
