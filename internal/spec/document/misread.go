package document

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// mostMisreads bounds the problems of one check, since placing each takes a walk along its line.
const mostMisreads = 50

// CheckData refuses the unquoted values under n that YAML would not read as they were meant. n may be nil.
func (c *Checker) CheckData(n *Node) {
	c.CheckComments(n)
	c.checkEach(n, c.checkNumber)
	c.checkEach(n, c.checkComma)
}

// CheckComments is the part of CheckData that refuses a comment which was meant as a value, or as the end of one.
func (c *Checker) CheckComments(n *Node) { c.checkComments(n, true) }

// CheckConstants is CheckData for a reader that refuses an empty value itself.
func (c *Checker) CheckConstants(n *Node) {
	c.CheckText(n)
	c.checkEach(n, c.checkNumber)
}

func (c *Checker) checkEach(n *Node, check func(*Node)) {
	before := len(c.Problems)
	n.eachScalar(func(scalar *Node) {
		if len(c.Problems) < before+mostMisreads {
			check(scalar)
		}
	})
}

// CheckText is CheckConstants for scalars that keep their spelling.
func (c *Checker) CheckText(n *Node) { c.checkComments(n, false) }

// eachScalar visits the scalars under n that are not keys.
func (n *Node) eachScalar(visit func(*Node)) {
	if n == nil {
		return
	}
	if n.Kind == Scalar {
		visit(n)
	}
	for _, item := range n.Items {
		item.eachScalar(visit)
	}
	for _, m := range n.Members {
		m.Value.eachScalar(visit)
	}
}

func (n *Node) isEmpty() bool { return n.IsNull() && n.Text == "" }

var (
	// These are the ways to write a number that zip codes, phone numbers, addresses and hashes also have.
	codeLike = regexp.MustCompile(`^(-?0[0-9]|\+|0[xo])`)
	hashLike = regexp.MustCompile(`^[0-9]{3,}[eE][0-9]+$`)
	// A comment that holds a placeholder or starts with a number is the rest of the text before it.
	cutText = regexp.MustCompile(`^[ \t]+#([{0-9]|[^\s#][^\r\n]*#\{)`)
	// After nothing at all, so is any comment that has no space after its #.
	cutValue = regexp.MustCompile(`^[ \t]+#[^\s#]`)
)

func (c *Checker) checkNumber(n *Node) {
	if kind := value.TypeName(n.scalar); kind != "int" && kind != "float" {
		return
	}
	number := value.Text(n.scalar)
	if hashLike.MatchString(n.Text) {
		number = strings.Replace(strings.ToLower(n.Text), "e", "e+", 1)
	} else if !codeLike.MatchString(n.Text) {
		return
	}
	c.Misreadf(n.Position, n.Replaced(number), "YAML reads %.60s as a number; put it in quotes if it is text, or else write %.60s", n.Text, number)
}

// checkComma catches {text: Hello, world} and {amount: 1,500}, where what follows the comma is a key.
func (c *Checker) checkComma(n *Node) {
	if n.keyInBraces == nil || !n.isEmpty() {
		return
	}
	_, end := n.keyInBraces.extent()
	edit := diag.Edit{Start: end, End: end, Text: ": null"}
	if rest := strings.TrimLeft(n.source.text[end:], " \t"); strings.HasPrefix(rest, ":") {
		edit.End = len(n.source.text) - len(rest) + 1
	}
	c.Misreadf(n.keyInBraces.Position, edit, "the key %.60q has no value; between braces, put text that has a comma in quotes, or write null", n.keyInBraces.Text)
}

func (c *Checker) checkComments(n *Node, emptyToo bool) {
	lastOnLine := map[int]*Node{}
	n.eachScalar(func(scalar *Node) {
		if last := lastOnLine[scalar.Line]; !scalar.block && (last == nil || last.Column < scalar.Column) {
			lastOnLine[scalar.Line] = scalar
		}
	})
	for _, line := range slices.Sorted(maps.Keys(lastOnLine)) {
		scalar := lastOnLine[line]
		_, end := scalar.extent()
		rest := scalar.source.text[end:]
		if scalar.isEmpty() && (!emptyToo || !cutValue.MatchString(rest)) || !scalar.isEmpty() && !cutText.MatchString(rest) {
			continue
		}
		hash := end + strings.IndexByte(rest, '#')
		comment, _, _ := strings.Cut(scalar.source.text[hash:], "\n")
		c.Misreadf(scalar.source.position(hash), diag.Edit{Start: hash, End: hash + 1, Text: "# "},
			"YAML reads %.60q as a comment; put the whole value in quotes, or start a comment with # and a space", strings.TrimSpace(comment))
	}
}

// Span is [Checker.Duration] for a time that is seldom milliseconds, and that does no visible harm when it is too short.
// It refuses a number without a unit, and a capital M.
func (c *Checker) Span(n *Node, what string) time.Duration {
	d := c.duration(n, what, spanForms)
	if d == 0 {
		return 0
	}
	switch text := strings.TrimSpace(n.Text); {
	case isBareNumber(text):
		c.Misreadf(n.Position, n.Respelt(text+"ms"), "%s needs a unit: write %sms, %[2]ss, %[2]sm, %[2]sh or %[2]sd", what, text)
	case strings.HasSuffix(text, "M") && isBareNumber(strings.TrimSpace(strings.TrimSuffix(text, "M"))):
		c.Misreadf(n.Position, n.Respelt(strings.ToLower(text)), "%s: write %s for minutes, and give months in days, as in 30d", what, strings.ToLower(text))
	}
	return d
}
