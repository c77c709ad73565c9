package pql

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/value"
)

// A pattern is the regular expression of matches or regexGroup.
type pattern struct {
	regexp *regexp.Regexp
	size   int // instructions; matching takes up to size × length
	group  int
}

// maxPatternSize bounds the memory of one pattern, which repeats such as {1000} multiply.
const maxPatternSize = 100_000

func (p *parser) pattern(o op, args []node) *pattern {
	source, ok := literalOf[string](&args[0])
	if !ok {
		p.failf(args[0].start, "the pattern must be a string literal")
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		p.failf(args[0].start, "invalid pattern: %s", patternFault(err))
	}
	compiled := &pattern{size: patternSize(tree)}
	if p.patternSize += compiled.size; p.patternSize > maxPatternSize {
		p.failf(args[0].start, "with their repeats written out, the patterns pass the limit of %d parts", maxPatternSize)
	}
	if compiled.regexp, err = regexp.Compile(source); err != nil {
		p.failf(args[0].start, "invalid pattern: %s", patternFault(err))
	}
	if o == opMatches {
		return compiled
	}
	group, at := int64(1), args[len(args)-1].start
	if len(args) > 1 {
		if group, ok = countOf(&args[1]); !ok {
			p.failf(at, "the group must be an integer literal, 0 or more")
		}
	}
	if group > int64(compiled.regexp.NumSubexp()) {
		p.failf(at, "the pattern has no group %d; 0 is the whole match", group)
	}
	compiled.group = int(group)
	return compiled
}

func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(1, tree.Min, tree.Max)
	}
	return size
}

func patternFault(err error) string {
	fault, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err.Error()
	}
	for _, opening := range []string{"(?=", "(?!", "(?<=", "(?<!"} {
		if strings.HasPrefix(fault.Expr, opening) {
			return "RE2 syntax has no look-around such as " + opening
		}
	}
	if fault.Code == syntax.ErrInvalidEscape && len(fault.Expr) > 1 && isDigit(fault.Expr[1]) {
		return "RE2 syntax has no back-references such as " + fault.Expr
	}
	return fault.Code.String() + ": " + shorten(fault.Expr)
}

// patternTest evaluates like and matches.
func (e *evaluator) patternTest(n *node) bool {
	return e.anyOf(e.eval(&n.args[0]), func(v value.Value) bool {
		text, ok := v.(string)
		if !ok {
			return false
		}
		if n.op == opLike {
			return e.like(text, n.data.(likePattern))
		}
		p := n.data.(*pattern)
		e.spendOnPattern(p, text)
		return p.regexp.MatchString(text)
	})
}

// spendOnPattern pays beforehand, since a search cannot be stopped half way.
func (e *evaluator) spendOnPattern(p *pattern, text string) {
	e.spend(stepsToCollect + (len(text)+1)*(p.size+8)/8)
}

func (e *evaluator) regexGroup(p *pattern, v value.Value) value.Value {
	text, ok := v.(string)
	if !ok {
		return nil
	}
	for range 1 + p.regexp.NumSubexp()/16 { // each thread of the search carries every group
		e.spendOnPattern(p, text)
	}
	bounds := p.regexp.FindStringSubmatchIndex(text)
	if bounds == nil || bounds[2*p.group] < 0 {
		return nil
	}
	return text[bounds[2*p.group]:bounds[2*p.group+1]]
}

// A likePattern is literal text with two wildcards, written as bytes that UTF-8 never uses.
type likePattern string

const (
	anyRun = 0xff // %
	anyOne = 0xfe // _
)

func (p *parser) likePattern() likePattern {
	if p.peek().kind != stringToken {
		p.unexpected("a pattern, as a string literal")
	}
	t := p.next()
	compiled := make([]byte, 0, len(t.text))
	for i := 0; i < len(t.text); i++ {
		c := t.text[i]
		switch c {
		case '%':
			c = anyRun
		case '_':
			c = anyOne
		case '\\':
			if i++; i == len(t.text) {
				p.failf(t.start, "the pattern ends in a backslash, which has nothing to make literal")
			}
			c = t.text[i]
		}
		compiled = append(compiled, c)
	}
	return likePattern(compiled)
}

// like matches greedily. After a mismatch only the latest % needs to take more.
func (e *evaluator) like(text string, p likePattern) bool {
	at, next := 0, 0          // in text and p
	runEnd, afterRun := 0, -1 // where the latest % ends in text and p
	for turn := 0; at < len(text); turn++ {
		if turn%4 == 0 {
			e.spend(1)
		}
		more := next < len(p)
		switch {
		case more && p[next] == anyRun:
			if next++; next == len(p) {
				return true
			}
			runEnd, afterRun = at, next
		case more && p[next] == anyOne:
			at, next = afterRune(text, at), next+1
		case more && p[next] == text[at]:
			at, next = at+1, next+1
		case afterRun >= 0:
			runEnd = afterRune(text, runEnd)
			at, next = runEnd, afterRun
		default:
			return false
		}
	}
	for ; next < len(p) && p[next] == anyRun; next++ {
		e.spend(1)
	}
	return next == len(p)
}

func afterRune(text string, at int) int {
	_, size := utf8.DecodeRuneInString(text[at:])
	return at + size
}
