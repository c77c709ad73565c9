package pql

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/value"
)

func TestTextLimits(t *testing.T) {
	nested := func(opening, closing string, depth int) string {
		return strings.Repeat(opening, depth) + "a" + strings.Repeat(closing, depth)
	}
	for _, c := range []struct {
		text   string
		limits Limits
		want   string // in the error, or "" for none
	}{
		{"a" + strings.Repeat(" ", DefaultTextBytes-1), Limits{}, ""},
		{"a" + strings.Repeat(" ", DefaultTextBytes), Limits{}, "rule text limit of 65536"},
		{"a = 100", Limits{TextBytes: 5}, "rule text limit of 5"},
		{nested("(", ")", value.MaxDepth), Limits{}, ""},
		{nested("(", ")", value.MaxDepth+1), Limits{}, "nesting limit of 200"},
		{nested("(", ")", 300), Limits{Nesting: 300}, ""},
		{nested("a[", "]", 1000), Limits{}, "nesting limit"},
		{nested("[", "]", 1000), Limits{}, "nesting limit"},
		{nested("!", "", 1000), Limits{}, "nesting limit"},
		{nested("-", "", 1000), Limits{}, "nesting limit"},
		{nested("a.map(", ")", 1000), Limits{}, "nesting limit"},
		{nested("let a = 1 in ", "", 1000), Limits{}, "nesting limit"},
		{"exists a from a" + strings.Repeat(", a from a", 1000), Limits{}, "nesting limit"},
		{nested("a = 1 or ", "", 5000), Limits{}, ""},
		{nested("a + ", "", 5000) + " > 0", Limits{}, ""},
		{nested("a+", "", 2*maxLinks), Limits{TextBytes: 1 << 20}, "chained operators"},
		{`a.matches("` + strings.Repeat("a{1000}", 200) + `")`, Limits{}, "limit of 100000 parts"},
		{"a = '\xff'", Limits{}, "1:6: the text is not UTF-8"},
	} {
		_, err := Parse(c.text, c.limits)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", shorten(c.text), err, c.want)
		}
	}
}

func hugeEvent() []byte {
	numbers := make([]string, 10_000)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	digits := strings.Repeat("7", 50_000)
	return fmt.Appendf(nil, `{"ns":[%s],"s":"%s","big":%s,"long":0.%[3]s}`, strings.Join(numbers, ","), strings.Repeat("a", 50_000), digits)
}

var testLimits = Limits{Work: 1_000_000}

func TestWorkLimitIsReported(t *testing.T) {
	data := hugeEvent()
	event := mustEvent(t, data)
	for _, text := range []string{
		`exists a from ns, b from ns where a + b < 0`,
		`not (exists a from ns, b from ns, c from ns where false)`,
		`ns[^s.contains("b")]`,
		`ns[^s.endsWith("b", false)]`,
		`ns[^big != ^big]`,
		`ns[^long > 1]`,
		`ns[1e308 % 1e-300 < 0]`,
		`ns[^ns.distinct().count() = 0]`,
		`ns.groupBy(^big).count() = 0`,
		`s.matches("(a?){500}b")`,
		`s like "%` + strings.Repeat("a", 1000) + `b"`,
		`let a = [1] in ` + strings.Repeat(`let a = [a, a] in `, 100) + `a = 2`,
	} {
		rule := mustParse(t, text, testLimits)
		if held, err := rule.Match(event, testNow); held || !errors.Is(err, value.ErrLimit) || !strings.Contains(err.Error(), "work limit") {
			t.Errorf("%s: got %v, %v", shorten(text), held, err)
		}
	}

	expr, err := ParseExpr(`let a = s in `+strings.Repeat(`let a = [a, a] in `, 30)+`a`, testLimits)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := expr.Eval(event, testNow); !errors.Is(err, value.ErrLimit) {
		t.Errorf("a value of terabytes: got %v", err)
	}
}

func TestLinearWorkStaysWithinTheLimit(t *testing.T) {
	for _, text := range []string{
		`ns.distinct().count() = 10000`,
		`ns.subsetOf(ns) and ns.intersection(ns) = ns`,
		`ns notIn ns.map(n => -1 - n)`,
		`not (ns < ns.map(n => -n))`,
		`ns.topN(n => n, 1) = [9999]`,
		`ns.groupBy(n => n).count() = 10000`,
		`forall n from ns where n < big`,
		`big > 1e308 and big != 7 and big + 1 = null and long < 1`,
		`s.matches("^(a+)+$") and s like "%a%a%a"`,
	} {
		testCase{Rule: text, Event: hugeEvent(), Now: testNow, Match: true}.checkMatch(t, testLimits)
	}
}
