package document

import (
	"testing"

	"github.com/pollen-flow/pollen/value"
)

func TestWithKeysLeavesTheRestAsItWasWritten(t *testing.T) {
	for _, c := range []struct{ source, changes, want string }{
		{"# Bills.\na: 1 # one\nenabled: true # for now\n", `{enabled: false}`, "# Bills.\na: 1 # one\nenabled: false # for now\n"},
		{"a: 007 # one\n\n# The end.", `{enabled: false}`, "a: 007 # one\nenabled: false\n\n# The end."},
		{"a: 1", `{b: "true"}`, "a: 1\nb: \"true\"\n"},
		{"a: 1\r\n# b\r\nb: 2\r\n", `{c: {d: 1}, a: null}`, "# b\r\nb: 2\r\nc:\r\n  d: 1\r\n"},
		{"a:\n  b: 1\n# inside\n  c: 2\n\n# About d.\nd: 3\n", `{a: [x, "z, z"]}`, "a: [x, 'z, z']\n\n# About d.\nd: 3\n"},
		{"a:\n- 1\n- 2\nb: |\n  text\n  # more\nc: # none\n", `{a: null, b: short, c: 3}`, "b: short\nc: 3\n"},
		{"---\n  a: 1 # one\n", `{b: "x\ny"}`, "---\n  a: 1 # one\n  b: |-\n    x\n    y\n"},
		{"a: {b: 1} # same\n", `{"a": {"b": 1}, "z": null}`, "a: {b: 1} # same\n"},
		{"# Flow.\n{a: 1, b: x, c: 3} # end\n", `{b: "p, q", c: null, d: [1]}`, "# Flow.\n{\"d\": [1], a: 1, \"b\": \"p, q\"} # end\n"},
		{`{"a": 1, "b": {"c": 2}}`, `{a: x, b: {c: 3}, d: true}`, `{"d": true, "a": "x", "b": {"c":3}}`},
		{`{}`, `{a: 1}`, "a: 1\n"},
		{"a: &x 1 # one\nb: *x # two\n", `{b: 2}`, "a: &x 1 # one\nb: 2\n"},
		{"a: &x 1\nb: *x\n", `{a: 2}`, "a: 2\nb: 1\n"},
		{"<<: {a: 1, b: 2}\nc: 3\n", `{a: null}`, "c: 3\nb: 2\n"},
	} {
		if got := string(reparse([]byte(c.source)).WithKeys(reparse([]byte(c.changes)))); got != c.want {
			t.Errorf("%q with %s\n got %q\nwant %q", c.source, c.changes, got, c.want)
		}
	}
}

func TestYAMLIsReadBackAsItWasGiven(t *testing.T) {
	for _, text := range []string{"", " a ", "007", "1e3", "0o7", "null", "~", "TRUE", "#{var.A}", "a #{b}", "a: b", "- a", "*", "!a", "a\n b\n\n", "\ta\r\n", "\x00", "é\u2028", "<<", `"a"`, "2027-01-01"} {
		v := value.ObjectOf("text", text, "list", []value.Value{text, nil, int64(1), 1.5, true}, text, value.NewObject(0))
		if written := Of(v).YAML(); reparse(written) == nil || !value.Equal(reparse(written).Value(), v) {
			t.Errorf("%q is written as\n%s", text, written)
		}
	}
}
