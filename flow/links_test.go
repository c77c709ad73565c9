package flow_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Whoever imports a library gets all that it links, so each addition is a decision.
var allowedLinks = regexp.MustCompile(`^(` + strings.Join([]string{
	`github.com/pollen-flow/pollen/(flow|pql|script|value)`,
	`github.com/pollen-flow/pollen/internal/(lang|spec|base/(ids|memory|refusal))`,
	`github.com/(agnivade/levenshtein|cockroachdb/apd|go-json-experiment/json)`,
	`github.com/(dop251/goja|dlclark/regexp2|go-sourcemap/sourcemap|google/pprof/profile)`,
	`github.com/(nlnwa/whatwg-url|bits-and-blooms/bitset|google/uuid)|golang.org/x/net/idna`,
	`github.com/(andybalholm/brotli|klauspost/compress)|golang.org/x/net/html`,
	`github.com/itchyny/(gojq|timefmt-go)`,
	`go.starlark.net|go.yaml.in/yaml|golang.org/x/(sync|sys|text)`,
}, "|") + `)(/|$)`)

func TestTheLibrariesLinkNoService(t *testing.T) {
	const format = `{{if or (not .Standard) (eq .ImportPath "database/sql")}}{{.ImportPath}}{{end}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", format, ".", "../pql", "../script/...", "../value").Output()
	if err != nil || !strings.Contains(string(out), "pollen/script/jq") {
		t.Fatalf("go list printed %s: %v", out, err)
	}
	for linked := range strings.FieldsSeq(string(out)) {
		if !allowedLinks.MatchString(linked) {
			t.Errorf("%s is linked; allow it only if it is no part of a database, broker or server", linked)
		}
	}
}
