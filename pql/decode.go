package pql

import "github.com/pollen-flow/pollen/value"

// A decoder builds values from JSON that has been scanned. It has nothing to
// check, and cuts all strings from one copy of the text, which makes it several
// times as fast as [value.Parse]. Its values must not outlive the match.
type decoder struct {
	raw   []byte
	text  string // the same
	at    int
	stack []value.Value // the items of open arrays, and the members of open objects
	keys  []string
}

func (d *decoder) decode(raw []byte) value.Value {
	if n, ok := shortInteger(raw); ok {
		return n
	}
	d.raw, d.text, d.at = raw, string(raw), 0
	v := d.value()
	d.raw, d.text = nil, ""
	return v
}

func (d *decoder) value() value.Value {
	start := d.at
	switch d.raw[start] {
	case '"':
		return d.string()
	case '[':
		return d.array()
	case '{':
		return d.object()
	case 'n':
		d.at += len("null")
		return nil
	case 't':
		d.at += len("true")
		return true
	case 'f':
		d.at += len("false")
		return false
	}
	d.at = skipNumber(d.raw, start)
	if n, ok := shortInteger(d.raw[start:d.at]); ok {
		return n
	}
	if f, ok := shortFraction(d.raw[start:d.at]); ok {
		return f
	}
	return value.Number(d.text[start:d.at])
}

func (d *decoder) string() string {
	start := d.at
	end, escaped := skipString(d.raw, start)
	if d.at = end; escaped {
		return string(unquote(d.raw[start:end]))
	}
	return d.text[start+1 : end-1]
}

// more steps over an opening bracket, comma, colon or closing bracket, and reports
// whether something follows it inside the brackets.
func (d *decoder) more() bool {
	d.at = skipSpace(d.raw, d.at)
	if c := d.raw[d.at]; c != ']' && c != '}' {
		d.at = skipSpace(d.raw, d.at+1)
	}
	if c := d.raw[d.at]; c != ']' && c != '}' {
		return true
	}
	d.at++
	return false
}

func (d *decoder) array() []value.Value {
	first := len(d.stack)
	for d.more() {
		item := d.value()
		d.stack = append(d.stack, item)
	}
	list := make([]value.Value, len(d.stack)-first)
	copy(list, d.stack[first:])
	clear(d.stack[first:])
	d.stack = d.stack[:first]
	return list
}

func (d *decoder) object() *value.Object {
	first, firstKey := len(d.stack), len(d.keys)
	for d.more() {
		d.keys = append(d.keys, d.string())
		d.more()
		member := d.value()
		d.stack = append(d.stack, member)
	}
	object := value.NewObject(len(d.stack) - first)
	for i, member := range d.stack[first:] {
		object.Set(d.keys[firstKey+i], member)
	}
	clear(d.stack[first:])
	clear(d.keys[firstKey:])
	d.stack, d.keys = d.stack[:first], d.keys[:firstKey]
	return object
}

// shortInteger reads a JSON number, if it is an integer that cannot overflow.
func shortInteger(raw []byte) (n int64, ok bool) {
	sign := int64(1)
	if raw[0] == '-' {
		sign, raw = -1, raw[1:]
	}
	for i, c := range raw {
		if !isDigit(c) || i == 18 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return sign * n, true
}

// shortFraction reads a JSON number of up to 15 digits with a point and no exponent.
// The digits and the power of ten are both exact as floats, so one division rounds rightly.
func shortFraction(raw []byte) (float64, bool) {
	sign := 1.0
	if raw[0] == '-' {
		sign, raw = -1, raw[1:]
	}
	if len(raw) > 16 {
		return 0, false
	}
	var digits, scale int64
	for _, c := range raw {
		switch {
		case isDigit(c):
			digits, scale = digits*10+int64(c-'0'), scale*10
		case c == '.':
			scale = 1
		default:
			return 0, false
		}
	}
	return sign * float64(digits) / float64(scale), scale > 0
}
