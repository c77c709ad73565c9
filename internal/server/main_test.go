package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pollen-flow/pollen/internal/cli"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestMain(m *testing.M) { servicetest.Main(m, cli.Main) }

// echoWorkflow gives back the n of its event.
const echoWorkflow = `{name: echo, params: {n: {type: any, default: 0}}, nodes: {out: {body: n}}}`

// addEchoRule adds echoWorkflow and a rule named all, with further keys, that runs it for each event on "in".
func addEchoRule(c *servicetest.Client, keys string) {
	c.Post("/v1/workflows", echoWorkflow)
	c.Post("/v1/rules", `{name: all, topic: in, match: "true", run: echo, `+keys+`}`)
}

// numbered returns events with the ids and ns from first up to but excluding end.
func numbered(first, end int) (events []string) {
	for n := first; n < end; n++ {
		events = append(events, fmt.Sprintf(`{"messageId": "m%d", "n": %d}`, n, n))
	}
	return events
}

func wantColumn(t *testing.T, items []servicetest.Reply, path string, want ...string) {
	t.Helper()
	if got := servicetest.Column(items, path); !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", path, got, want)
	}
}

// wantFields checks paths and their texts, given in turn.
func wantFields(t *testing.T, reply servicetest.Reply, pathsAndTexts ...string) {
	t.Helper()
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		if got := reply.Text(pair[0]); got != pair[1] {
			t.Fatalf("%s: got %s, want %s in %s", pair[0], got, pair[1], reply.Body)
		}
	}
}
