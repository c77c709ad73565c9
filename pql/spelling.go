package pql

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// checkSpellings refuses the tokens that have a meaning which their author can hardly have intended.
func (p *parser) checkSpellings() {
	for i, t := range p.tokens {
		switch {
		case t.is("-") && i > 0:
			p.checkHyphen(i - 1)
		case t.kind == numberToken:
			p.checkNumber(i)
		case t.is(".") && i > 0:
			p.checkVar(i - 1)
		case t.oddEscape > 0:
			p.checkEscapes(i)
		}
		if t.kind == stringToken {
			p.checkComposed(t)
		}
	}
}

// checkHyphen refuses a name such as detail-type that starts at a token, since it would be a subtraction.
func (p *parser) checkHyphen(first int) {
	before, after := p.tokens[first], p.tokens[first+2]
	if before.kind != wordToken || after.kind != wordToken || before.end+1 != after.start {
		return
	}
	end := skipWhile(p.text, int(before.start), func(r rune) bool { return r == '-' || isNamePart(r) })
	name := strings.TrimRight(p.text[before.start:end], "-")
	spaced := strings.ReplaceAll(name, "-", " - ")
	p.misreadf(before.start, before.start+int32(len(name)), spaced,
		"%s would be a subtraction; write `%[1]s` for a field of that name, \"%[1]s\" for text, or %s to subtract. In YAML, text alone needs both quotes: '\"%[1]s\"'", shorten(name), shorten(spaced))
}

// checkVar refuses var.NAME and secret.NAME, which flows can read and rules cannot.
func (p *parser) checkVar(first int) {
	holder, name := p.tokens[first], p.tokens[first+2]
	if holder.kind != wordToken || holder.text != "var" && holder.text != "secret" || first > 0 && p.tokens[first-1].isAny(".", "^") {
		return
	}
	if name.kind == wordToken && name.text == strings.ToUpper(name.text) && name.text != strings.ToLower(name.text) {
		p.misreadf(holder.start, holder.end, "`"+holder.text+"`",
			"a rule cannot read a %s; write its value here, or `%[1]s`.%s for a field of the event", holder.text, shorten(name.text))
	}
}

// checkComposed refuses an accent that is typed apart from its letter, since it looks like the usual form and does not equal it.
func (p *parser) checkComposed(t token) {
	typed := p.text[t.start:t.end]
	if norm.NFC.IsNormalString(typed) {
		return
	}
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(typed)) {
		if unit < utf8.RuneSelf {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	p.misreadf(t.start, t.end, escaped.String(), "this text is not in Unicode's usual form, NFC; write %s, or %s if events have this very form",
		shorten(norm.NFC.String(typed)), shorten(escaped.String()))
}

func (p *parser) checkNumber(i int) {
	t := p.tokens[i]
	if rest := p.text[t.start:]; hasLayout(rest, "0000-00-00") || hasLayout(rest, "0000/00/00") {
		date, operator := rest[:len("0000-00-00")], rest[4:5]
		p.misreadf(t.start, t.start+int32(len(date)), strings.ReplaceAll(date, operator, " "+operator+" "),
			"%s would be arithmetic; put a date in quotes", date)
	}
	// Two digits, as in date(2026, 03, 01), are a habit and not an id.
	if hasLayout(t.text, "000") && t.text[0] == '0' {
		number := strings.TrimLeft(t.text, "0")
		if !hasLayout(number, "0") {
			number = "0" + number
		}
		if i >= 2 && p.tokens[i-2].kind == numberToken && p.tokens[i-1].is(",") && p.tokens[i-1].end == t.start {
			p.misreadf(t.start, t.end, number, "a comma separates values; write a number without one, as in 1000")
		}
		p.misreadf(t.start, t.end, number, "%s would be the number %s; put it in quotes if it is text, or drop the leading zero", shorten(t.text), shorten(number))
	}
}

// checkEscapes allows unknown escapes in a regular expression, and \% and \_ after like.
func (p *parser) checkEscapes(i int) {
	if i >= 2 && p.tokens[i-1].is("(") && p.tokens[i-2].isAny("matches", "regexGroup") {
		return
	}
	t, known := p.tokens[i], `\"'/nrtu`
	if i >= 1 && p.tokens[i-1].is("like") {
		known += "%_"
	}
	for at := t.oddEscape; at < t.end; at++ {
		if p.text[at] != '\\' {
			continue
		}
		if letter, _ := utf8.DecodeRuneInString(p.text[at+1:]); !strings.ContainsRune(known, letter) {
			p.failf(at, `unknown escape \%c; for a backslash write \\%[1]c`, letter)
		}
		at++
	}
}
