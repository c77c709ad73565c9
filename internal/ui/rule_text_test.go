package ui_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

// The service's own parser is the judge of what the editor writes.
func TestWhateverIsTypedInTheFormIsWhatItsYAMLSays(t *testing.T) {
	_, b := start(t)
	b.see("h1", "Sign in")
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"a", "é", "5", "m", "0x1f", "1e3", ".", "true", "Null", "~", " ", "  ", "\n", "\n\n", "\t", "\r", "\x00", "\u0085", "\u2028", "\u00a0", "\ufeff", "😀",
		":", "#", "'", `"`, `\`, "-", "---", "...", "[", "]", "{", "}", ",", "&", "*", "!", "|", ">", "%", "@", "`", "?", "<<", "$", "(", "=",
	}
	text := func() string {
		var made strings.Builder
		for range random.IntN(5) {
			made.WriteString(pieces[random.IntN(len(pieces))])
		}
		return made.String()
	}
	sources := []string{
		"# top\nmatch: >\n  a\n\n  # text\n# between\nrun:\n    workflow: w # kept\n# low\n    params:\n        n: 1\n\nlist:\n- a\n",
		"---\nmatch: a\nrun: {workflow: w,\n  params: {n: 1}}\nlist: [a]",
		"{match: a, run: {workflow: w, params: {n: 1}}, list: [a]}",
		"match: &m a\nrun:\n  workflow: *m\n  params: {n: 1}\nlist: [*m]\n",
		"  match: a\n  \"run\": {workflow: w, params: {n: 1}}\n  list: [a]\n...\n",
	}
	read := func(source string) *value.Object {
		var problems diag.Problems
		root := document.Parse("", []byte(source), document.Limits{}, &problems)
		if len(problems) > 0 {
			t.Fatalf("%v in\n%s", problems, source)
		}
		return root.Value().(*value.Object)
	}
	var trials [][3]string
	for i := range 1500 {
		source := sources[i%len(sources)]
		after := read(source)
		run, _ := after.Get("run")
		switch random.IntN(4) {
		case 0:
			after.Set("match", text())
		case 1:
			run.(*value.Object).Set("params", value.ObjectOf(text(), text()))
		case 2:
			after.Set("list", []value.Value{text(), text(), int64(5)})
		default:
			after = value.ObjectOf("run", run, "gate", value.ObjectOf("key", text(), "parts", value.NewObject(0)))
		}
		trials = append(trials, [3]string{source, value.Text(read(source)), value.Text(after)})
	}
	b.until("the module", `() => (import("./ui/pages/rule-text.js").then(module => window.ruleText = module), !!window.ruleText)`)
	written := evaluate[[]string](b, `(trials) => trials.map(([text, before, after]) => ruleText.withValues(text, JSON.parse(before), JSON.parse(after)))`, trials)
	for i, trial := range trials {
		want, err := value.Parse([]byte(trial[2]))
		servicetest.Must(t, err)
		if !value.Equal(read(written[i]), want) || i%len(sources) == 0 && (!strings.Contains(written[i], "# top") || !strings.Contains(written[i], "w # kept")) {
			t.Fatalf("%s became\n%s", trial[2], written[i])
		}
	}
}
