package routing

import (
	"io/fs"
	"regexp"
	"strings"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
)

// claimUse gives the field of request, the claim under it if that is read without a ?, and a default that follows.
var claimUse = regexp.MustCompile(`\brequest\b(?:\??\.(\w+)(\.\w+|\.?\[[^\]]*\])?(\s*(?:\?\?|//))?)?`)

// checkClaims refuses a route without auth that reads a claim, which would fail or be null at each request.
// keys are the route's own, whose status and headers may read one too.
func (c *Compiler) checkClaims(r *Route, keys *document.Node, files fs.FS) {
	if r.Auth.Scheme != None || !r.reads.any || c.root.Get("nodes").Get("request") != nil || c.root.Get("constants").Get("request") != nil {
		return
	}
	texts := textsIn(keys, r.Flow, files)
	for _, node := range reachedFrom(r.Node, r.Flow.Graph()) {
		texts = append(texts, textsIn(c.root.Get("nodes").Get(node), r.Flow, files)...)
	}
	if at, found := untestedClaim(texts); found {
		c.in.Addf(at, "the route %s has auth: none, so request.claims is null here; give the route an auth, or test request.claims != null first", r)
	}
}

// untestedClaim finds the first text that reads a claim. It finds none if any text may tell callers without a token from others,
// as one does that tests request.claims, looks at the path, or passes request to a function.
func untestedClaim(texts []spec.Text) (at diag.Position, found bool) {
	for _, text := range texts {
		for _, use := range claimUse.FindAllStringSubmatch(fieldByName.ReplaceAllString(text.Value, "request.$1"), -1) {
			switch field, claim, hasDefault := use[1], use[2], use[3] != ""; {
			case field == "headers" || field == "body":
			case field != "claims" || claim == "" || hasDefault:
				return at, false
			case !found:
				at, found = text.At, true
			}
		}
	}
	return at, found
}

// reachedFrom lists a target and all the nodes that a run of it may compute.
func reachedFrom(target string, graph flow.Graph) []string {
	needs := map[string][]string{}
	for _, edge := range graph.Edges {
		if edge.Undo {
			needs[edge.From] = append(needs[edge.From], edge.To)
		} else {
			needs[edge.To] = append(needs[edge.To], edge.From)
		}
	}
	reached, seen := []string{target}, map[string]bool{target: true}
	for i := 0; i < len(reached); i++ {
		for _, node := range needs[reached[i]] {
			if !seen[node] {
				reached, seen[node] = append(reached, node), true
			}
		}
	}
	return reached
}

// textsIn lists the values under n but its descriptions. A value that names a file stands for that file's text.
func textsIn(n *document.Node, f *flow.Flow, files fs.FS) []spec.Text {
	if n == nil {
		return nil
	}
	texts := []spec.Text{{Value: n.Text, At: n.Position}}
	for _, name := range f.Files() {
		if name == strings.TrimPrefix(n.Text, "@_/") {
			text, _ := fs.ReadFile(files, name) // the flow has just been loaded from it
			texts[0].Value = string(textfile.Decode(text))
		}
	}
	for _, item := range n.Items {
		texts = append(texts, textsIn(item, f, files)...)
	}
	for _, m := range n.Members {
		if m.Key.Text != "description" {
			texts = append(texts, textsIn(m.Value, f, files)...)
		}
	}
	return texts
}
