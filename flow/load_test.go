package flow_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

func TestLoadFileStaysInItsFolder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"outside.js":       "1",
		"flows/lib/one.js": "\uFEFF1\r\n",
		"flows/maps.yaml":  "same: $",
		"flows/good.yaml":  `{name: good, timeout: 2d, nodes: {a: {body: "@_/lib/one.js", when: "@_/lib/../lib/one.js"}, b: {transform: {apply: same, from: "@_/maps.yaml"}, depends: a}}}`,
		"flows/link.yaml":  `nodes: {a: {body: "@_/link.js"}}`,
		"flows/read.yaml":  `nodes: {a: {engine: zmb, body: "read('link.js')"}}`,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(dir, "flows"))
	if err := os.Symlink("../outside.js", "link.js"); err != nil {
		t.Fatal(err)
	}

	f, err := flow.LoadFile("good.yaml", flow.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(f.Name(), f.Timeout(), f.Nodes(), f.Files()); got != "good48h0m0s [a b] [lib/one.js maps.yaml]" {
		t.Error(got)
	}
	if _, err := flow.LoadFile("good.yaml", flow.Config{Limits: flow.Limits{DefinitionBytes: 50}}); err == nil || !strings.Contains(err.Error(), "definition limit") {
		t.Errorf("got %v", err)
	}
	if _, err := flow.LoadFile("link.yaml", flow.Config{}); err == nil || !strings.Contains(err.Error(), "link.js") {
		t.Errorf("got %v", err)
	}
	if f, err = flow.LoadFile("read.yaml", flow.Config{}); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, f.Record(t.Context(), nil, flow.Options{}), flow.CodeScript, "link.js")
}

func TestParseParam(t *testing.T) {
	f := load(t, "params: {int: int, float: float, string: str, bool: boolean, list: array, map: object, any: any}\nnodes: {a: {body: 1}}")
	for _, c := range [][3]string{
		{"int", " +007 ", "7"}, {"int", "0", "0"}, {"int", "1.5", ""}, {"int", "", ""}, {"int", "-", ""}, {"int", "1,000", ""}, {"int", "null", ""},
		{"float", "-.5", "-0.5"}, {"float", "3", "3"}, {"float", "1e3", "1000.0"}, {"float", "e3", ""}, {"float", "NaN", ""},
		{"string", " 007", `" 007"`}, {"string", "\xff", ""},
		{"bool", "True", "true"}, {"bool", "1", ""},
		{"list", "[1]", "[1]"}, {"list", "1,2", ""}, {"map", `{"a": 1}`, `{"a":1}`}, {"map", "[]", ""},
		{"any", "12", "12"}, {"any", "007", `"007"`}, {"any", "hi", `"hi"`}, {"other", "1", ""},
	} {
		v, err := f.ParseParam(c[0], c[1])
		got := string(value.Marshal(v))
		if failure, ok := errors.AsType[*flow.Error](err); ok && failure.Code == flow.CodeParams {
			got = ""
		}
		if got != c[2] {
			t.Errorf("%s %q: got %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

// In random graphs, each node sees exactly the nodes that it depends on, directly or not.
func TestANodeSeesItsAncestors(t *testing.T) {
	const size = 30
	engine := goEngine(func(_ context.Context, _ string, env *script.Env) (value.Value, error) {
		seen := ""
		for i := range size {
			_, ok := env.Scope.Get(fmt.Sprint("n", i))
			seen += map[bool]string{true: "x", false: "."}[ok]
		}
		if keys := env.Scope.Keys(); len(keys) != strings.Count(seen, "x") {
			return nil, fmt.Errorf("sees %s, but lists %v", seen, keys)
		}
		return seen, nil
	})
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var lines, all []string
		ancestors := make([][]byte, size)
		for i := range size {
			ancestors[i] = []byte(strings.Repeat(".", size))
			var depends []string
			for range min(i, random.IntN(4)) {
				other := random.IntN(i)
				depends, ancestors[i][other] = append(depends, fmt.Sprint("n", other)), 'x'
				for j := range size {
					ancestors[i][j] = max(ancestors[i][j], ancestors[other][j])
				}
			}
			lines = append(lines, fmt.Sprintf("n%d: {body: look, depends: [%s]}", i, strings.Join(depends, ", ")))
			all = append(all, fmt.Sprint("n", i))
		}
		random.Shuffle(size, func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		source := fmt.Sprintf("{engine: go, nodes: {%s, end: {all: [%s]}}}", strings.Join(lines, ",\n"), strings.Join(all, ", "))
		record := load(t, source, engine.config()).Record(t.Context(), nil, flow.Options{})
		for i, want := range ancestors {
			if got := record.Node(fmt.Sprint("n", i)).Result; got != string(want) {
				t.Fatalf("n%d sees %v, want %s (%v)\n%s", i, got, want, record.Error, source)
			}
		}
	}
}

func BenchmarkFourNodes(b *testing.B) {
	for _, engine := range []string{"js", "zmb"} {
		b.Run(engine, func(b *testing.B) {
			f := load(b, "engine: "+engine+`
params: {ai: int, bi: int}
nodes: {a: {body: ai}, b: {body: bi}, c: {body: a + b, depends: [a, b]}, d: {body: c ** 2, depends: [c]}}`)
			params := value.ObjectOf("ai", 10, "bi", 20)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.Run(context.Background(), params, flow.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
