package pql

import (
	"fmt"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"
)

// maxLinks bounds chains such as a+b+c, which deepen the tree without nesting.
// Only a text far beyond the default length can reach it.
const maxLinks = 100_000

// A parser descends through the grammar. It reports a fault by panicking with an
// *Error, which compile recovers.
type parser struct {
	text        string
	tokens      []token
	at          int // the next token
	depth       int
	maxDepth    int
	links       int
	patternSize int  // of all regular expressions so far
	inLetValue  bool // "in" ends the expression
	takesEvents bool // $events may be used
	recent      *partCache
	listAt      int // the token where ("a", "b") is an array
}

var parsers = sync.Pool{New: func() any { return &parser{recent: new(partCache)} }}

func compile(text string, limits Limits, parse func(*parser) node) (compiled program, err error) {
	if limit := min(limits.TextBytes, math.MaxInt32); len(text) > limit {
		return program{}, &Error{Line: 1, Column: 1, Message: fmt.Sprintf("the text has %d bytes, more than the rule text limit of %d", len(text), limit)}
	}
	p := parsers.Get().(*parser)
	*p = parser{text: text, tokens: lex(p.tokens[:0], text), maxDepth: limits.Nesting, listAt: -1, recent: p.recent}
	defer func() {
		parsers.Put(p)
		switch fault := recover().(type) {
		case nil:
		case *Error:
			err = fault
		default:
			panic(fault)
		}
	}()

	p.checkEncoding()
	p.checkSpellings()
	if p.peek().kind == endToken {
		p.failf(0, "the text is empty")
	}
	var eventName string
	if p.peek().is("(") && p.ahead(2).is(")") && p.ahead(3).is("=>") {
		eventName = p.lambdaHead()[0]
	}
	root := parse(p)
	if p.peek().kind != endToken {
		p.unexpected("an operator or the end")
	}
	p.resolve(&root, eventName)
	p.checkKinds(&root)
	if eventName == "" && len(text) <= longestSharing {
		p.recent.share(&root, text)
	}
	return program{root, text, limits.Work}, nil
}

func (p *parser) checkEncoding() {
	if utf8.ValidString(p.text) {
		return
	}
	for at := 0; ; {
		r, size := utf8.DecodeRuneInString(p.text[at:])
		if r == utf8.RuneError && size == 1 {
			p.failf(int32(at), "the text is not UTF-8")
		}
		at += size
	}
}

func (p *parser) peek() token { return p.tokens[p.at] }

func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

// next takes a token, which the caller has seen is not the last.
func (p *parser) next() token {
	p.at++
	return p.tokens[p.at-1]
}

func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.at++
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(strconv.Quote(text))
	}
}

func (p *parser) variableName() string {
	if !p.peek().isName() {
		p.unexpected("a name for the variable")
	}
	return p.next().text
}

// form makes a node that runs from start to the last token taken.
func (p *parser) form(o op, start int32, data any, args ...node) node {
	return node{op: o, start: start, end: p.tokens[p.at-1].end, data: data, args: args}
}

// nest counts one more level, which the caller ends with p.depth--.
func (p *parser) nest() {
	if p.depth++; p.depth > p.maxDepth {
		p.failf(p.peek().start, "the text nests deeper than the nesting limit of %d", p.maxDepth)
	}
}

func (p *parser) nested(parse func(*parser) node) node {
	p.nest()
	n := parse(p)
	p.depth--
	return n
}

// bracketed parses what stands inside brackets, where "in" is an operator again.
func (p *parser) bracketed(parse func(*parser) node) node {
	outer := p.inLetValue
	p.inLetValue = false
	n := p.nested(parse)
	p.inLetValue = outer
	return n
}

func (p *parser) link() {
	if p.links++; p.links > maxLinks {
		p.failf(p.peek().start, "the text has more than the limit of %d chained operators", maxLinks)
	}
}

func (p *parser) failf(at int32, format string, args ...any) {
	line, column := position(p.text, at)
	panic(&Error{Line: line, Column: column, Message: fmt.Sprintf(format, args...)})
}

// misreadf refuses the bytes from start to end, whose meaning is that of the text literally.
func (p *parser) misreadf(start, end int32, literally, format string, args ...any) {
	line, column := position(p.text, start)
	panic(&Error{line, column, fmt.Sprintf(format, args...), p.text[:start] + literally + p.text[end:]})
}

// spelling is a node's text, for a message.
func (p *parser) spelling(n *node) string { return shorten(p.text[n.start:n.end]) }

func (p *parser) unexpected(wanted string) {
	t := p.peek()
	switch t.kind {
	case faultToken:
		p.failf(t.start, "%s", t.text)
	case endToken:
		p.failf(t.start, "expected %s, but the text ends", wanted)
	case stringToken:
		p.failf(t.start, "expected %s, found the string %s", wanted, shorten(p.text[t.start:t.end]))
	}
	p.failf(t.start, "expected %s, found %q%s", wanted, shorten(t.text), p.advice())
}

// advice names the right spelling of an unexpected word that is an operator elsewhere.
func (p *parser) advice() string {
	t := p.peek()
	if t.kind != wordToken {
		return ""
	}
	if method, ok := lookUp(methods, t.text); ok && t.isName() {
		return fmt.Sprintf("; a function follows a dot: x.%s(...)", method.name)
	}
	if t.is("between") {
		return "; write x >= a and x <= b, or for times t occurs between a and b"
	}
	if t.is("is") {
		return `; write "= null" or "!= null"`
	}
	return suggestOperator(t.text)
}

// shorten cuts text to a length that suits a message.
func shorten(text string) string {
	const most = 120
	count := 0
	for at := range text {
		if count++; count > most {
			return text[:at] + "…"
		}
	}
	return text
}
