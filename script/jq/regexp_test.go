package jq

import (
	"fmt"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// gojq's own built-ins are the oracle for those that hide them.
func TestRegexpsAgreeWithGojq(t *testing.T) {
	for _, use := range []string{
		`match($re)`, `match([$re, "g"])`, `match($re; "gi")`, `capture($re)`, `capture($re; "g")`, `scan($re)`, `scan($re; "i")`,
		`split($re; null)`, `split("a")`, `splits($re)`, `sub($re; "<\(.x)>")`, `gsub($re; "-")`, `gsub($re; "1", "2"; "im")`,
		`gsub($re; empty)`, `gsub($re; 1)`, `match($re; "q")`,
	} {
		text := fmt.Sprintf(`[("", "aéb Ab😀a\nab", 7) as $text | ("a", "", "(?<x>a)(é)?", "b*", "(b?)$|a", "^.", "a.a", "z", "(", 1) as $re
			| $text | try [%s] catch "failed"] | tojson`, use)
		query, err := gojq.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := query.Run(nil).Next()
		program, err := Engine{}.Compile(script.Source{Text: text})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := program.Run(t.Context(), &script.Env{Scope: value.NewObject(0)}); got != want {
			t.Errorf("%s\ngot  %v, %v\nwant %v", use, got, err, want)
		}
	}
}
