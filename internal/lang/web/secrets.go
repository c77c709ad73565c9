package web

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/value"
)

// secrets lists a request's secrets in each spelling that they may come back in, longest first.
type secrets []string

const mask = "***"

// A shorter secret would turn up in honest data by chance, and masking would corrupt it.
const leastMaskedInResults = 6

// sentAs has the ways in which a request may spell a secret.
var sentAs = []func(string) string{
	strings.Clone, escape, url.QueryEscape, url.PathEscape, inJSON, inCDATA.Replace, html.EscapeString,
	func(text string) string { return escapeIllegal("/" + text)[1:] },
	func(text string) string { return xmlSpaces.Replace(html.EscapeString(text)) },
}

// quotedAs has the ways in which a server or an error may quote what was sent. Encoders of JSON differ in what they escape.
var quotedAs = []func(string) string{
	strings.Clone, html.EscapeString, inJSON,
	func(text string) string { return unquote(strconv.Quote(text)) },
	func(text string) string {
		quoted, _ := json.Marshal(text) // a string always marshals
		return unquote(string(quoted))
	},
	func(text string) string { return onlyASCII(inJSON(text)) },
	func(text string) string { return strings.ReplaceAll(onlyASCII(inJSON(text)), "/", `\/`) },
}

func unquote(quoted string) string { return quoted[1 : len(quoted)-1] }

// inJSON is a text as it stands between the quotes of a JSON string.
func inJSON(text string) string { return unquote(string(value.Marshal(text))) }

func onlyASCII(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

func (s secrets) with(secret string) secrets {
	for _, spelling := range spell(spell(slices.Compact([]string{secret, strings.TrimSpace(secret)}), sentAs), quotedAs) {
		if !slices.Contains(s, spelling) {
			s = append(s, spelling)
		}
	}
	slices.SortStableFunc(s, func(a, b string) int { return len(b) - len(a) })
	return s
}

// spell gives each text in each of the ways, without repeats.
func spell(texts []string, ways []func(string) string) (spellings []string) {
	for _, text := range texts {
		for _, way := range ways {
			if spelling := way(text); spelling != "" && !slices.Contains(spellings, spelling) {
				spellings = append(spellings, spelling)
			}
		}
	}
	return spellings
}

// withBytes adds what a body has made of the secrets, in another charset or from Base64.
func (s secrets) withBytes(convert func(string) ([]byte, error)) secrets {
	for _, spelling := range slices.Clone(s) {
		if sent, err := convert(spelling); err == nil && string(sent) != spelling {
			s = s.with(string(sent))
		}
	}
	return s
}

// MaskOf masks each of the texts.
func MaskOf(texts ...string) Mask {
	var all secrets
	for _, text := range texts {
		all = all.with(text)
	}
	return Mask(all)
}

func (s secrets) hide(text string) string {
	for _, spelling := range s {
		text = strings.ReplaceAll(text, spelling, mask)
	}
	return text
}

func (s secrets) appearIn(text string) bool { return s.hide(text) != text }

// echoed returns those that are masked in a response.
func (s secrets) echoed() secrets {
	for len(s) > 0 && len(s[len(s)-1]) < leastMaskedInResults {
		s = s[:len(s)-1]
	}
	return s
}

// hideInResult masks the secrets that a server echoed. It changes v, which nothing else has seen yet, since a copy would double its memory.
func (s secrets) hideInResult(v value.Value) value.Value {
	if s = s.echoed(); len(s) == 0 {
		return v
	}
	switch v := v.(type) {
	case string:
		return s.hide(v)
	case []value.Value:
		for i, item := range v {
			v[i] = s.hideInResult(item)
		}
	case *value.Object:
		inKeys := false
		for key, member := range v.All() {
			v.Set(key, s.hideInResult(member))
			inKeys = inKeys || s.appearIn(key)
		}
		if inKeys {
			renamed := value.NewObject(v.Len())
			for key, member := range v.All() {
				renamed.Set(s.hide(key), member)
			}
			return renamed
		}
	}
	return v
}
