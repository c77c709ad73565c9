package flow_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

// Each flow in the manual is followed by a command and its output, unless it waits.
func TestTheManualsFlows(t *testing.T) {
	page, err := os.ReadFile("../docs/flows.md")
	if err != nil {
		t.Fatal(err)
	}
	options := flow.Options{
		Secret: func(context.Context, string) (string, error) { return "a token", nil },
		Client: inMemory(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"price": 3.2}`)
		}),
	}
	sections := strings.Split(string(page), "```yaml\n")[1:]
	if len(sections) == 0 {
		t.Fatal("the manual shows no flow")
	}
	for _, section := range sections {
		source, after, _ := strings.Cut(section, "```")
		f := load(t, source)
		session := regexp.MustCompile("```console\n\\$ pollen run (.*)\n(.*)\n```").FindStringSubmatch(after)
		if session == nil {
			params := value.ObjectOf("order_id", 1)
			if record := f.Record(t.Context(), params, flow.Options{Journal: newJournal()}); record.Status != flow.StatusWaiting {
				t.Errorf("this has no command, and gave %+v:\n%s", record, source)
			}
			continue
		}
		params := value.NewObject(0)
		for _, pair := range strings.Split(session[1], " -p ")[1:] {
			name, text, _ := strings.Cut(pair, "=")
			v, err := f.ParseParam(name, text)
			if err != nil {
				t.Fatal(err)
			}
			params.Set(name, v)
		}
		wantResult(t, f.Record(t.Context(), params, options), session[2])
	}
}
