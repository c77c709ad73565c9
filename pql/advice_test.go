package pql

import (
	"strings"
	"testing"
)

func TestARuleSaysWhyItCannotBeIndexed(t *testing.T) {
	for rule, want := range map[string]string{
		`true`:                              "",
		`paid and coupon != null`:           "",
		`status != "void"`:                  "",
		`a > b and kind = "sale"`:           "",
		`lines.sum(price * qty) > 100`:      "",
		`placed occurs today`:               "",
		`ip.inNetwork("10.0.0.0/8")`:        "",
		`paid and total > limit`:            "total > limit is no test against a literal",
		`kind = "sale" or a + 1 > b`:        "a + 1 > b is no test against a literal",
		`a > b * 2`:                         "put the fields on one side",
		`ip in ["10.0.0.0/8", "localhost"]`: "",
		`ref.doesNotContain("x")`:           `ref.doesNotContain("x") only rules some values out`,
		`ref.matches("\d+")`:                "has no literal text",
		`forall l from lines : l.n > 0`:     "also holds for an empty array",
	} {
		if got := mustParse(t, rule).Unindexed(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}
