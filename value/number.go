package value

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A Decimal is the JSON text of a number with more digits or range than float64
// has. Keeping the text lets it pass through Pollen unchanged. [Number] makes them.
type Decimal string

// Float64 is the nearest float64, which is infinite when d is out of range.
func (d Decimal) Float64() float64 {
	f, _ := strconv.ParseFloat(string(d), 64) // out of range gives ±Inf
	return f
}

// MarshalJSON implements [encoding/json.Marshaler].
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d), nil }

// Int returns n as a value: an int64 if it fits, else n itself.
func Int(n *big.Int) Value {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

// Number returns the value of text, which must be a valid JSON number. Without a
// fraction or an exponent it is an integer.
func Number(text string) Value {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		digits, negative := strings.CutPrefix(text, "-")
		n := parseDigits(digits)
		if negative {
			n.Neg(n)
		}
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	// Fifteen digits always survive a float64, unless an exponent makes it subnormal.
	short := len(text) <= 16 && !strings.ContainsAny(text, "eE")
	if err == nil && (short || significand(text) == significand(strconv.FormatFloat(f, 'e', -1, 64))) {
		return f
	}
	return Decimal(strings.Clone(text))
}

// parseDigits splits long input, because big.Int.SetString takes quadratic time.
func parseDigits(digits string) *big.Int {
	if len(digits) <= 2000 {
		n, _ := new(big.Int).SetString(digits, 10)
		return n
	}
	low := len(digits) / 2
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(low)), nil)
	n.Mul(n, parseDigits(digits[:len(digits)-low]))
	return n.Add(n, parseDigits(digits[len(digits)-low:]))
}

// significand is a number's digits without sign, point, exponent or outer zeros.
func significand(text string) string {
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text = text[:i]
	}
	return strings.Trim(strings.Replace(text, ".", "", 1), "-0")
}

// CompareNumbers orders two numbers by their exact value, as [cmp.Compare] does,
// with a Decimal taken as its nearest float64. ok is false unless both are numbers.
func CompareNumbers(a, b Value) (order int, ok bool) {
	switch a := a.(type) {
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b), true
		}
	case float64:
		if b, ok := b.(float64); ok {
			return cmp.Compare(a, b), true
		}
	}
	if x, ok := exactFloat(a); ok {
		if y, ok := exactFloat(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, y := bigFloat(a), bigFloat(b)
	if x == nil || y == nil {
		return 0, false
	}
	return x.Cmp(y), true
}

func exactFloat(v Value) (float64, bool) {
	switch v := v.(type) {
	case int64:
		return float64(v), -1<<53 <= v && v <= 1<<53
	case float64:
		return v, true
	case Decimal:
		return v.Float64(), true
	}
	return 0, false
}

func bigFloat(v Value) *big.Float {
	switch v := v.(type) {
	case int64:
		return new(big.Float).SetInt64(v)
	case *big.Int:
		return new(big.Float).SetInt(v)
	}
	if f, ok := exactFloat(v); ok && !math.IsNaN(f) {
		return big.NewFloat(f)
	}
	return nil
}
