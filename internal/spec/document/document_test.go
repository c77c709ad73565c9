package document

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"[NO, on, 22:30:00, 2023-05-15, 010, 0x1F, +1., .5, 1_000, ., '1', !!str 2, ~]": `["NO","on","22:30:00","2023-05-15",10,31,1.0,0.5,"1_000",".","1","2",null]`,
		"id: 123456789012345678901234":           `{"id":123456789012345678901234}`,
		"\ufeffb: 1\r\n\r\na: |\r\n  x\r\n---\n": `{"b":1,"a":"x\n"}`,
		"\xff\xfea\x00:\x00 \x001\x00":           `{"a":1}`,
		"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}":  `{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}`,
		"{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}":   `{"a":"😀/"}`,
		"# nothing":                              "null",
	} {
		var problems diag.Problems
		n := Parse("f.yaml", []byte(text), Limits{}, &problems)
		if len(problems) > 0 {
			t.Errorf("%q: %v", text, problems)
		} else if got := value.Text(n.Value()); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestProblems(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for _, c := range []struct{ file, text, want string }{
		{"f.yaml", "a: 1\na: 2", `f.yaml:2:1: duplicate key "a"; the first is on line 1`},
		{"f.json", "{\"a\": 1,\n \"a\": 2}", `f.json:2:2: duplicate key "a"`},
		{"f.JSON", "{\"a\": 1,\n \"b\" 2}", "f.JSON:2:6: invalid JSON"},
		{"f.yaml", "a:\n\tb: 1", "not tabs"},
		{"f.yaml", "a:\u00a01\nb: 2", "no-break space"},
		{"f.yaml", "a: 1\nb:\u00a02\n", "no-break space"},
		{"f.yaml", "```yaml\na: 1\n```", "Markdown fence"},
		{"f.yaml", "a: x ? 1 : 2", "in quotes"},
		{"f.yaml", "schedule: */5 * * * *", "starts with * in quotes"},
		{"f.yaml", `match: !ip.inNetwork("10.0.0.0/8")`, "starts with ! in quotes"},
		{"f.yaml", "schedule: * * * * *", "starts with * in quotes"},
		{"f.yaml", "when: !done", "starts with !"},
		{"f.yaml", "a: caf\xe9", "f.yaml:1:7: this is not UTF-8"},
		{"f.yaml", "a: 1\n---\nb: 2", "f.yaml:3:1: a second YAML document"},
		{"f.yaml", "a: &a [*a]", "nesting"},
		{"f.yaml", "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "limit of 200"},
		{"f.yaml", bomb, "definition limit"},
	} {
		var problems diag.Problems
		Parse(c.file, []byte(c.text), Limits{Bytes: 1 << 16}, &problems)
		if !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%.40q: got %q, want %q", c.text, problems, c.want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		text         string
		line, column int
		want         string
	}{
		{"k: a + Z", 1, 5, "1:8"},
		{`k: "é + Z"`, 1, 5, "1:9"},
		{"k: |\n  a\n    b Z\n", 2, 5, "3:7"},
		{"k: >\n  a\n  b Z\n", 1, 5, "3:5"},
		{"k: a +", 1, 4, "1:7"},
		{`{"k": "a + Z"}`, 1, 5, "1:12"},
	} {
		n := Parse("", []byte(c.text), Limits{}, new(diag.Problems)).Get("k")
		if got := n.Within(c.line, c.column).String(); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500": 500 * time.Millisecond, "0.5": 500 * time.Microsecond, "30S": 30 * time.Second,
		"7d": 168 * time.Hour, "1d 12h": 36 * time.Hour, "0": 0,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "soon", "d", "1d5", "9999999d", "nan"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}
