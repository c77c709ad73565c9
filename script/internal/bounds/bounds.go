// Package bounds holds what the engines that wrap a library share: their limits,
// the errors that name them, and the accounting of a result as it is converted.
package bounds

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// IntegerBits bounds an integer that one operation makes out of small operands.
// Arithmetic cannot be interrupted, and at this size it still takes milliseconds.
const IntegerBits = 1 << 20

// Limits are a script's limits, with the defaults filled in.
type Limits struct{ script.Limits }

// Of returns the limits of src.
func Of(src script.Source) Limits { return Limits{src.Limits.WithDefaults()} }

// Items is the length of the longest list that a built-in makes.
func (l Limits) Items() int { return l.ValueBytes / 8 }

// SyntaxDepth bounds the height of a syntax tree, in which a long flat chain such
// as a + b + c is deep too.
func (l Limits) SyntaxDepth() int { return 10 * l.Nesting }

// CheckBytes refuses text of a size past the limit. Sizes are floats so that
// products of them cannot wrap around.
func (l Limits) CheckBytes(size float64) error {
	if size > float64(l.ValueBytes) {
		return fmt.Errorf("%w: the value is larger than %d bytes", value.ErrLimit, l.ValueBytes)
	}
	return nil
}

// CheckItems refuses a list of a length past the limit.
func (l Limits) CheckItems(length float64) error {
	if length > float64(l.Items()) {
		return fmt.Errorf("%w: the list is longer than %d items", value.ErrLimit, l.Items())
	}
	return nil
}

// CheckBits refuses an integer of a size past [IntegerBits].
func CheckBits(bits float64) error {
	if bits > IntegerBits {
		return fmt.Errorf("%w: the integer is larger than %d bits", value.ErrLimit, IntegerBits)
	}
	return nil
}

// CheckPower refuses to raise base to exponent if the result would be too large.
func CheckPower(base, exponent *big.Int) error {
	if base.BitLen() <= 1 {
		return nil
	}
	times, _ := exponent.Float64()
	return CheckBits(float64(base.BitLen()-1) * times)
}

// TooDeep is the error for a value or for syntax that nests past the limit.
func (l Limits) TooDeep() error {
	return fmt.Errorf("%w: nesting is deeper than %d", value.ErrLimit, l.Nesting)
}

// TooManyCalls is the error for recursion past the limit.
func (l Limits) TooManyCalls() error {
	return fmt.Errorf("%w: the call depth is more than %d", value.ErrLimit, l.CallDepth)
}

// A Budget adds up the size of a value while it is walked, so that a small
// structure which repeats its parts is refused before it is written out.
type Budget struct {
	Limits
	bytes int
}

// Spend counts bytes of JSON.
func (b *Budget) Spend(bytes int) error {
	b.bytes += bytes
	return b.CheckBytes(float64(b.bytes))
}

// Spent is the count so far.
func (b *Budget) Spent() int { return b.bytes }

// Key counts the key of an object's member.
func (b *Budget) Key(key string) error { return b.Spend(len(key) + len(`"":`)) }

// Enter counts a list or object of the given length. The outermost has depth 1.
func (b *Budget) Enter(depth, length int) error {
	if depth > b.Nesting {
		return b.TooDeep()
	}
	return b.Spend(length + 1)
}

// Scalar counts v, which is neither a list nor an object, and returns it.
func (b *Budget) Scalar(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case string:
		b.bytes += len(v) + len(`""`)
	case *big.Int:
		b.bytes += v.BitLen() * 3 / 10
	case int64:
		for b.bytes++; v > 9 || v < -9; v /= 10 {
			b.bytes++
		}
	case float64:
		if math.IsNaN(v) {
			return nil, errors.New("NaN is not a JSON number")
		}
		if math.IsInf(v, 0) {
			return nil, errors.New("infinity is not a JSON number")
		}
		b.bytes += len("0.25")
	default:
		b.bytes += len("null")
	}
	return v, b.Spend(0)
}

// Number returns f as an integer if it is whole, for languages with one kind of number.
func Number(f float64) value.Value {
	if f != math.Trunc(f) || math.IsInf(f, 0) {
		return f
	}
	if math.Abs(f) < 1<<63 {
		return int64(f)
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Int(n)
}

// Fault makes err a script's error, with no position.
func Fault(err error) *script.Error {
	return &script.Error{Message: err.Error(), Err: err}
}

// FaultAt makes err a script's error at a byte offset in its text.
func FaultAt(text string, offset int, err error) *script.Error {
	before := text[:max(0, min(offset, len(text)))]
	fault := Fault(err)
	fault.Line = strings.Count(before, "\n") + 1
	fault.Column = utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fault
}

// Stopped is the error of a script whose context has ended.
func Stopped(ctx context.Context) error {
	return fmt.Errorf("the script was stopped: %w", context.Cause(ctx))
}

// Print hands text to the host a line at a time.
func Print(printLine func(string), text string) {
	if printLine == nil {
		return
	}
	for line := range strings.SplitSeq(text, "\n") {
		printLine(strings.TrimSuffix(line, "\r"))
	}
}
