package pql

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken   tokenKind = iota
	faultToken           // text: what is wrong here
	wordToken
	quotedToken // a name in backticks; text: without them
	numberToken
	stringToken // text: with its escapes decoded
	symbolToken
)

type token struct {
	kind       tokenKind
	start, end int32
	oddEscape  int32 // of a string: where its first unknown escape is, or 0
	text       string
}

// is reports whether the token is the given symbol, or the given word in any case.
func (t token) is(text string) bool {
	if len(t.text) != len(text) {
		return false
	}
	return t.kind == symbolToken && t.text == text || t.kind == wordToken && strings.EqualFold(t.text, text)
}

var reservedWords = strings.Fields(`and or not in notIn like occurs where select exists forall let
	true false null now today yesterday tomorrow xEvent`)

func (t token) isAny(texts ...string) bool {
	for _, text := range texts {
		if t.is(text) {
			return true
		}
	}
	return false
}

// isName reports whether the token can name a variable, or a field without a dot.
func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !t.isAny(reservedWords...)
}

// foreignSymbols says what to write in place of other languages' spellings.
var foreignSymbols = []struct{ symbol, advice string }{
	{"==", `write "=" in place of "=="`},
	{"!==", `write "!=" in place of "!=="`},
	{"<>", `write "!=" in place of "<>"`},
	{"&&", `write "and" in place of "&&"`},
	{"||", `write "or" in place of "||"`},
	{"@{", "@{schema} references are unsupported, since they need stored profiles"},
	{"@", "put a field whose name has an @ in backticks, as in `@timestamp`"},
	{"{", "{...} object literals are unsupported"},
	{"“", `write a straight quote (") in place of “`},
	{"‘", "write a straight quote (') in place of ‘"},
}

// lex appends the tokens of text. The last is the end, or the first fault, which
// the parser reports only if it finds no earlier one.
func lex(tokens []token, text string) []token {
	at := 0
	for {
		at = skipWhile(text, at, unicode.IsSpace)
		t := tokenAt(text, at)
		tokens = append(tokens, t)
		if t.kind == endToken || t.kind == faultToken {
			return tokens
		}
		at = int(t.end)
	}
}

func tokenAt(text string, start int) token {
	upTo := func(kind tokenKind, end int) token {
		return token{kind: kind, start: int32(start), end: int32(end), text: text[start:end]}
	}
	rest := text[start:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return upTo(endToken, start)
	case first == '_' || unicode.IsLetter(first):
		return upTo(wordToken, skipWhile(text, start, isNamePart))
	case isDigit(first):
		end := numberEnd(text, start)
		if after := skipWhile(text, end, isNamePart); after > end {
			return fault(start, "%q is not a number; put a field whose name starts with a digit in backticks", text[start:after])
		}
		return upTo(numberToken, end)
	case first == '"' || first == '\'':
		return stringAt(text, start)
	case first == '`':
		return quotedAt(text, start)
	case first == '$':
		t := upTo(symbolToken, skipWhile(text, start+1, isNamePart))
		if t.text != "$1" && t.text != "$events" {
			return fault(start, "there is no %s: the only parameter is $1, the event; put a field whose name has a $ in backticks", t.text)
		}
		return t
	}
	for _, foreign := range foreignSymbols {
		if rest[0] == foreign.symbol[0] && strings.HasPrefix(rest, foreign.symbol) {
			return fault(start, "%s", foreign.advice)
		}
	}
	switch rest[:min(2, len(rest))] {
	case "!=", "<=", ">=", "=>":
		return upTo(symbolToken, start+2)
	}
	if strings.ContainsRune("=<>!+-*/%.,:^()[]", first) {
		return upTo(symbolToken, start+1)
	}
	if first == '~' {
		return fault(start, `unexpected character '~'; for a regular expression write x.matches("...")`)
	}
	return fault(start, "unexpected character %q", first)
}

func fault(at int, format string, args ...any) token {
	return token{kind: faultToken, start: int32(at), end: int32(at), text: fmt.Sprintf(format, args...)}
}

func isDigit[T rune | byte](c T) bool { return '0' <= c && c <= '9' }

func isNamePart(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func skipWhile(text string, at int, fits func(rune) bool) int {
	for i, r := range text[at:] {
		if !fits(r) {
			return at + i
		}
	}
	return len(text)
}

func numberEnd(text string, at int) int {
	at = skipWhile(text, at, isDigit)
	if at+1 < len(text) && text[at] == '.' && isDigit(text[at+1]) {
		at = skipWhile(text, at+1, isDigit)
	}
	if at+1 < len(text) && (text[at] == 'e' || text[at] == 'E') {
		digits := at + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if end := skipWhile(text, digits, isDigit); end > digits {
			return end
		}
	}
	return at
}

// quotedAt reads a name in backticks, in which two backticks stand for one.
func quotedAt(text string, start int) token {
	for at := start + 1; at < len(text); at++ {
		switch {
		case strings.HasPrefix(text[at:], "``"):
			at++
		case text[at] == '`' && at == start+1:
			return fault(start, "the name in backticks is empty")
		case text[at] == '`':
			return token{kind: quotedToken, start: int32(start), end: int32(at + 1), text: strings.ReplaceAll(text[start+1:at], "``", "`")}
		}
	}
	return fault(start, "the name has no closing `")
}

// quoteName spells a field's name so that it can stand in a rule.
func quoteName(name string) string {
	if t := tokenAt(name, 0); t.kind == wordToken && t.isName() && t.text == name {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// stringAt keeps the backslash of an unknown escape. Only a pattern may have one, which the parser checks.
func stringAt(text string, start int) token {
	var oddEscape int
	var decoded []byte // stays nil while there is no escape
	plain := start + 1 // where the bytes that are not yet in decoded begin
	for at := plain; at < len(text); {
		switch {
		case text[at] == text[start]:
			content := text[plain:at]
			if decoded != nil {
				content = string(decoded) + content
			}
			return token{stringToken, int32(start), int32(at + 1), int32(oddEscape), content}
		case text[at] == '\\' && at+1 < len(text):
			r, size := unescape(text[at:])
			if size == 0 && text[at+1] == 'u' {
				return fault(at, `\u needs four hex digits, and a surrogate needs its other half`)
			}
			if size == 0 {
				oddEscape = cmp.Or(oddEscape, at)
				at++
				continue
			}
			decoded = utf8.AppendRune(append(decoded, text[plain:at]...), r)
			at += size
			plain = at
		default:
			at++
		}
	}
	return fault(start, "the string has no closing %c", text[start])
}

// unescape reads the escape that text starts with. The size is 0 if it is invalid.
func unescape(text string) (r rune, size int) {
	if i := strings.IndexByte(`\"'/nrt`, text[1]); i >= 0 {
		return rune("\\\"'/\n\r\t"[i]), 2
	}
	return unicodeEscape(text)
}

// unicodeEscape reads \uXXXX, or two that are a surrogate pair. The size is 0 if it is invalid.
func unicodeEscape(text string) (r rune, size int) {
	r, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, len(`\uXXXX`)
	}
	low, _ := codeUnit(text[len(`\uXXXX`):])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0
	}
	return r, len(`\uXXXX\uXXXX`)
}

func codeUnit(text string) (rune, bool) {
	if len(text) < len(`\uXXXX`) || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// position is the line and column of a byte of text.
func position(text string, at int32) (line, column int) {
	before := text[:at]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[lineStart:]) + 1
}
