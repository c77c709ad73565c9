// Package value is the one JSON value model that rules, flows, scripts and the
// store share. Integers stay exact at any size and objects keep their key order.
//
// A value that has been handed to another part of Pollen is never changed again,
// so values are shared between goroutines without copies or locks.
package value

import "math/big"

// A Value holds exactly one of these Go types:
//
//	nil       null
//	bool      a boolean
//	int64     an integer
//	*big.Int  an integer outside the range of int64
//	float64   a finite number written with a fraction or an exponent
//	Decimal   the same, when float64 would lose digits
//	string    text
//	[]Value   a list
//	*Object   an object
//
// [From] converts other Go values.
type Value = any

// MaxDepth is the default limit on how deeply lists and objects nest.
const MaxDepth = 200

// TypeName names the type of v as a flow's parameters do: null, bool, int,
// float, string, list or map.
func TypeName(v Value) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64, Decimal:
		return "float"
	case string:
		return "string"
	case []Value:
		return "list"
	case *Object:
		return "map"
	}
	return "invalid"
}

// Equal reports whether a and b are the same: numbers by their value, lists item
// by item, and objects key by key in any order.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case nil, bool, string:
		return a == b
	case []Value:
		b, ok := b.([]Value)
		if !ok || len(a) != len(b) {
			return false
		}
		for i := range a {
			if !Equal(a[i], b[i]) {
				return false
			}
		}
		return true
	case *Object:
		b, ok := b.(*Object)
		if !ok || a.Len() != b.Len() {
			return false
		}
		for key, member := range a.All() {
			if other, ok := b.Get(key); !ok || !Equal(member, other) {
				return false
			}
		}
		return true
	}
	order, ok := CompareNumbers(a, b)
	return ok && order == 0
}
