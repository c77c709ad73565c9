package pql

import (
	"errors"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/value"
)

// FuzzParser checks that any text is refused with a position, or else evaluates
// alike in every way.
func FuzzParser(f *testing.F) {
	for _, c := range loadCases(f) {
		f.Add(c.Rule+c.Expr, []byte(c.Event))
	}
	limits := Limits{Work: 20_000}
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		parsed, _ := value.Parse(data)
		event, ok := parsed.(*value.Object)
		if !ok {
			event, data = value.NewObject(0), []byte("{}")
		}
		if expr, err := ParseExpr(text, limits); err == nil {
			result, _ := expr.Eval(event, testNow)
			if err := value.Check(result, 1<<20, 1<<30); err != nil {
				t.Fatal(err)
			}
		}

		rule, err := Parse(text, limits)
		if err != nil {
			fault, ok := errors.AsType[*Error](err)
			if !ok || fault.Line < 1 || fault.Line > strings.Count(text, "\n")+1 || fault.Column < 1 || fault.Column > len(text)+1 {
				t.Fatalf("the error %v has no place in the text", err)
			}
			return
		}
		want, limit := rule.Match(event, testNow)
		if clause, err := rule.Explain(event, testNow); (err == nil) != (limit == nil) || err == nil && clause.String() == "" {
			t.Fatalf("Explain gives %v, %v", clause, err)
		}
		index := NewIndex[int]()
		index.Add(1, rule)
		index.Add(2, rule)
		got, err := index.Match(nil, data, testNow)
		if limit == nil && err == nil && want != (len(got) == 2) {
			t.Fatalf("the index gives %v, and the evaluator %v", got, want)
		}
		index.Remove(1)
		index.Remove(2)
		if left := index.current.Load(); left.root != nil || !left.fields.byHash.empty() {
			t.Fatal("buckets or fields outlive their rules")
		}
	})
}

// Rules share equal parts, which must not mix up those that only look equal.
func TestEqualTextWithAnotherMeaning(t *testing.T) {
	event := mustEvent(t, []byte(`{"E":{"a":1},"a":2,"list":[{"a":3}]}`))
	for _, pair := range [][2]string{
		{`       E.a = 1`, `(E) => E.a = 1`},
		{`     a = 2`, `list[a = 2]`},
		{`             a = 2`, `let a = 1 in a = 2`},
	} {
		for i, text := range []string{pair[0], pair[1], pair[0]} {
			if held, _ := mustParse(t, text).Match(event, testNow); held != (i != 1) {
				t.Errorf("%s: got %v", text, held)
			}
		}
	}
}
