package pql

import (
	"cmp"
	"math"
	"math/big"

	"github.com/pollen-flow/pollen/value"
)

func isNumber(v value.Value) bool {
	switch v.(type) {
	case int64, float64, *big.Int, value.Decimal:
		return true
	}
	return false
}

// number returns v as an int64, *big.Int or float64, or nil if it is not a number.
func (e *evaluator) number(v value.Value) value.Value {
	switch decimal := v.(type) {
	case int64, float64, *big.Int:
		return v
	case value.Decimal:
		return finite(e.float(decimal))
	}
	return nil
}

func (e *evaluator) float(decimal value.Decimal) float64 {
	e.spend(len(decimal))
	f := decimal.Float64()
	if size := math.Abs(f); size < 0x1p-1022 || size > math.MaxFloat64 {
		e.spend(1000) // the extremes take strconv's slow path
	}
	return f
}

func finite(f float64) value.Value {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return nil
	}
	return f
}

// beyondFloats reports whether n is larger in size than every float64.
func beyondFloats(n *big.Int) bool { return n.BitLen() > 1024 }

// nearestFloat rounds a result of [evaluator.number], and is NaN for anything else.
func nearestFloat(number value.Value) float64 {
	switch number := number.(type) {
	case int64:
		return float64(number)
	case float64:
		return number
	case *big.Int:
		if beyondFloats(number) {
			return math.Inf(number.Sign())
		}
		f, _ := number.Float64()
		return f
	}
	return math.NaN()
}

// compareNumbers orders two values by their mathematical value, if both are numbers.
func (e *evaluator) compareNumbers(a, b value.Value) (order int, ok bool) {
	if a, b = e.number(a), e.number(b); a == nil || b == nil {
		return 0, false
	}
	// Rounding keeps the order, so only a tie needs the exact comparison, which
	// would copy a huge integer.
	if order := cmp.Compare(nearestFloat(a), nearestFloat(b)); order != 0 {
		return order, true
	}
	x, xIsBig := a.(*big.Int)
	y, yIsBig := b.(*big.Int)
	if xIsBig && yIsBig {
		e.spend(len(x.Bits()) / 4)
		return x.Cmp(y), true
	}
	return value.CompareNumbers(a, b)
}

// arithmetic takes results of [evaluator.number].
func (e *evaluator) arithmetic(o op, a, b value.Value) value.Value {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			if result, ok := exactArithmetic(o, x, y); ok {
				return result
			}
		}
	}
	x, y := nearestFloat(a), nearestFloat(b)
	switch o {
	case opAdd:
		return finite(x + y)
	case opSubtract:
		return finite(x - y)
	case opMultiply:
		return finite(x * y)
	case opDivide:
		return finite(x / y)
	}
	_, high := math.Frexp(x)
	_, low := math.Frexp(y)
	e.spend(max(0, high-low)) // Mod takes a turn for each bit between the two
	return finite(math.Mod(x, y))
}

// exactArithmetic fails where the result is not an int64.
func exactArithmetic(o op, x, y int64) (result int64, ok bool) {
	switch {
	case o == opAdd:
		result = x + y
		return result, (result > x) == (y > 0)
	case o == opSubtract:
		result = x - y
		return result, (result < x) == (y > 0)
	case o == opMultiply:
		result = x * y
		return result, x == 0 || result/x == y && (x != -1 || y != math.MinInt64)
	case o == opRemainder && y != 0:
		return x % y, true
	}
	return 0, false
}
