package pql

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/value"
)

var malformedEvents = []string{
	`{"a":trueish}`, `{"a":1,"b":[}`, ``, ` `, `{`, `{"a"`, `{"a":`, `{"a":1`, `{"a":1,}`, `{,}`, `{"a" 1}`, `{a:1}`,
	`{"a":[1,]}`, `{"a":[,1]}`, `{"a":[1 2]}`, `{"a":[1}`, `{"a":[`, `{"a":nul}`, `{"a":NaN}`, `{"a":'x'}`, `{} {}`, `{}x`,
	`{"a":01}`, `{"a":-}`, `{"a":1.}`, `{"a":.5}`, `{"a":1e}`, `{"a":1e+}`, `{"a":+1}`, `{"a":"x`, `{"a":"\`, `{"a":"\x"}`,
	`{"a":"\u12"}`, `{"a":"\u+123"}`, `{"a":"\ud800\u12"}`, "{\"a\":\"tab\there, in a long string\"}",
	"{\"a\":\"\xff and then some more\"}", "{\"a\":\"\xed\xa0\x80\"}", "\ufeff{}", "{\"a\":\v1}", "{}\x00",
	`[]`, `[{}]`, `null`, `"text"`, `1`, `true`, nestedEvent(value.MaxDepth + 1),
}

func nestedEvent(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var scanRules = []string{`a = 1`, `a = 2`, `a.b = "x"`, `a.b > 1`, `a[b = 1]`, `b != null`, `b.startsWith("x", false)`, `a = b`, `$1.get("") = true`}

func TestMalformedEventsAreRefusedWhateverRulesRead(t *testing.T) {
	for _, count := range []int{0, len(scanRules)} {
		index := indexOf(t, count, func(i int) string { return scanRules[i] })
		for _, event := range malformedEvents {
			got, err := index.Match(nil, []byte(event), testNow)
			if !errors.As(err, new(*value.SyntaxError)) || len(got) > 0 {
				t.Errorf("%q with %d rules: got %v, %v", event, count, got, err)
			}
		}
	}
}

// JavaScript and Java write half of a surrogate pair when they cut text in the middle of an emoji.
func TestHalfASurrogatePairIsAReplacementCharacter(t *testing.T) {
	index := indexOf(t, 1, func(int) string { return `a = "cut \ufffd" and $1.get("\ufffd!") = "\ufffd\ufffd😀"` })
	event := `{"a":"cut \ud83d","\udc00\u0021":"\udc00\ud800\ud83d\ude00","unread":"\ud800"}`
	if got, err := index.Match(nil, []byte(event), testNow); err != nil || len(got) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

// FuzzScanner holds the scanner to value.Parse, to encoding/json, and through rules to the plain evaluator.
func FuzzScanner(f *testing.F) {
	for _, event := range malformedEvents {
		f.Add([]byte(event))
	}
	f.Add([]byte(nestedEvent(value.MaxDepth)))
	f.Add([]byte(" {\"\\u0061\" : [ {\"b\":1e0} , -0.5E-2, null ] ,\r\n\t\"b\":\"X\\ud83d\\ude00\\b\\/é\ufffd\", \"\":true} "))
	f.Add([]byte(`{"a":{"b":"\ud800"},"b":"x\udc00\ud800","\ud800":1}`))
	g := newGenerator(1)
	for range 20 {
		f.Add([]byte(g.event()))
	}
	index := indexOf(f, len(scanRules), func(i int) string { return scanRules[i] })

	f.Fuzz(func(t *testing.T, event []byte) {
		got, err := index.Match(nil, event, testNow)
		parsed, parseErr := value.Parse(event)
		object, isObject := parsed.(*value.Object)
		if (err == nil) != isObject {
			t.Fatalf("the scanner says %v, and value.Parse %v", err, parseErr)
		}
		// encoding/json also lets through what is not UTF-8, and deeper nesting.
		standard := json.Valid(event) && strings.TrimSpace(string(event))[0] == '{'
		stricter := !utf8.Valid(event) || errors.Is(err, value.ErrLimit)
		if err == nil && !standard || err != nil && standard && !stricter {
			t.Fatalf("the scanner says %v, and encoding/json %v", err, standard)
		}
		for key, e := range index.entries {
			if want, _ := e.rule.Match(object, testNow); err == nil && want != slices.Contains(got, key) {
				t.Fatalf("%s: the index disagrees with %v", &e.rule, want)
			}
		}
	})
}
