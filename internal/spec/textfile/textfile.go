// Package textfile turns the bytes of a file that a person saved into UTF-8.
package textfile

import (
	"cmp"
	"io"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// Decode drops a byte order mark and reads the encoding that it names. Without
// one the bytes pass unchanged, for the parser to refuse if they are not UTF-8.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder fails
	return text
}

// NewReader is [Decode] for a stream.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// DecodeAs is [Decode] for bytes whose sender has declared a charset, which may be "". It leaves
// text that is declared as UTF-8 unchanged, so that a bad byte is refused and not replaced.
func DecodeAs(text []byte, charset string) ([]byte, error) {
	encoding, err := htmlindex.Get(cmp.Or(charset, "utf-8"))
	if err != nil {
		return nil, refusal.Unsupported.Errorf("the charset %.40q is not known; send UTF-8", charset)
	}
	var decoder transform.Transformer = transform.Nop
	if encoding != unicode.UTF8 {
		decoder = encoding.NewDecoder()
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(decoder), text)
	return text, err
}
