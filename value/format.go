package value

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Marshal returns v as compact JSON.
func Marshal(v Value) []byte { return Append(nil, v) }

// Append adds v to dst as compact JSON. A whole float keeps its ".0", so parsing
// the text gives the same types back. It panics if v is not a [Value].
func Append(dst []byte, v Value) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, v)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case *big.Int:
		return v.Append(dst, 10)
	case float64:
		start := len(dst)
		dst = jsontext.AppendFloat(dst, v, 64)
		if !bytes.ContainsAny(dst[start:], ".e") {
			dst = append(dst, ".0"...)
		}
		return dst
	case Decimal:
		return append(dst, v...)
	case string:
		return appendString(dst, v)
	case []Value:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = Append(dst, item)
		}
		return append(dst, ']')
	case *Object:
		dst = append(dst, '{')
		for i := range v.Len() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendString(dst, v.members[i].key), ':')
			dst = Append(dst, v.members[i].value)
		}
		return append(dst, '}')
	}
	panic(fmt.Sprintf("value: %T is not a Value; convert it with value.From", v))
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // bytes that are not UTF-8 become U+FFFD
	return dst
}

// Text returns a string as it is, and any other value as compact JSON.
func Text(v Value) string {
	if s, ok := v.(string); ok {
		return s
	}
	return string(Marshal(v))
}

// Indent returns v as JSON with one member or item on each line.
func Indent(v Value) []byte {
	text := jsontext.Value(Marshal(v))
	_ = text.Indent(jsontext.WithIndent("  "), jsontext.SpaceAfterColon(true)) // Marshal's output is valid
	return text
}
