// Package ids spells the values that identify a message or a key.
package ids

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/pollen-flow/pollen/value"
)

// Text is the text of an id, or "" for a value that cannot be one. A number has one text however it is spelt.
func Text(v value.Value) string {
	switch value.TypeName(v) {
	case "string", "int":
		return value.Text(v)
	case "float":
		number, _, err := apd.NewFromString(value.Text(v))
		if err != nil {
			return value.Text(v) // its exponent is huge
		}
		const mostDigits = 100
		if number.Reduce(number); number.Exponent < -mostDigits || number.Exponent > mostDigits {
			return number.Text('e')
		}
		return number.Text('f')
	}
	return ""
}
