package flow

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/script"
)

// This file finds the slips in names that would otherwise show only on the day that a run is undone, canceled or rejected.

// A plainRead is a placeholder that is only a variable, or a field of one.
type plainRead struct {
	node *node
	input
	text string
}

func (l *loader) checkSlips(definitions spec.Map[nodeKeys]) {
	readsKey := map[*node]Position{}
	for _, read := range l.plainReads {
		l.checkPlainRead(read)
		if read.text == "run.key" && l.seesFacts() {
			readsKey[read.node] = read.expr.locate(1, 1)
		}
	}
	for i, n := range l.flow.nodes {
		l.checkFacts(n, sourcesIn(definitions[i].Node, ""))
		if _, keyed := readsKey[n]; keyed && n.undo != nil {
			if at, too := readsKey[n.undo]; too {
				l.Addf(at, "in an undo, run.key is not the key that %q has used; write run.undone_key for that one, or run.key + '-undo' for one of its own", n.name)
			}
		}
	}
	l.checkAnswersAreRead(definitions)
}

func (l *loader) seesFacts() bool {
	_, hidden := l.typeOf("run")
	return !hidden
}

// checkPlainRead only warns of a step, which fails at its first try, and which the first release has let users store.
func (l *loader) checkPlainRead(read plainRead) {
	if _, declared := l.typeOf(read.root); declared || slices.Contains([]string{"run", requestVariable, varsVariable}, read.root) {
		return
	}
	if name := l.undefinedIn(read.expr); name != "" {
		problems := &l.flow.warnings
		if read.node.undoOnly {
			problems = &l.Problems
		}
		problems.Addf(read.expr.locate(1, 1), "the flow has no variable %q%s", name, l.suggestVariable(name))
	}
}

// undefinedIn runs an expression that is known to be cheap, and gives the first name in it that nothing declares, and that is not among more.
func (l *loader) undefinedIn(expr *code, more ...string) string {
	if _, err := expr.run(context.Background(), &script.Env{Scope: declaredNames{l, more}}); err != nil {
		return asScriptError(err).Undefined
	}
	return ""
}

func (l *loader) suggestVariable(name string) string {
	if name == "vars" || name == "secrets" {
		return "; write " + strings.TrimSuffix(name, "s") + ".NAME"
	}
	return l.suggest(name, func() []string {
		return slices.Concat(l.flow.Nodes(), slices.Sorted(maps.Keys(l.flow.declared)), l.flow.constants.Keys())
	})
}

var (
	factInCode = regexp.MustCompile(`(?:^|[^.\w$])run\??\.(\w+)(\s*\()?`)
	bareRun    = regexp.MustCompile(`(?:^|[^.\w$])run(?:[^.?\w]|$)`)
)

// checkFacts passes over a script that may have a run of its own.
func (l *loader) checkFacts(n *node, sources []spec.Text) {
	for _, code := range sources {
		if !strings.Contains(code.Value, "run") || !l.seesFacts() {
			continue
		}
		source := quotedOrComment.ReplaceAllString(code.Value, " ")
		if bareRun.MatchString(source) {
			continue
		}
		for _, use := range factInCode.FindAllStringSubmatch(source, mostMisreads) {
			if fact, isCall := use[1], use[2] != ""; !isCall && !slices.Contains(factNames, fact) {
				l.Addf(code.At, "run has no field %q%s", fact, suggestOrList(fact, "fields", factNames))
			} else if fact == "undone_key" && !n.undoOnly {
				l.Addf(code.At, "only an undo has run.undone_key")
			}
		}
	}
}

// checkAnswersAreRead refuses a flow that would go on after a rejection as it does after an approval.
func (l *loader) checkAnswersAreRead(definitions spec.Map[nodeKeys]) {
	if !l.flow.asks {
		return
	}
	named := map[string]bool{}
	for i := range l.flow.nodes {
		for _, code := range sourcesIn(definitions[i].Node, "") {
			for _, use := range nameInCode.FindAllStringSubmatch(code.Value, -1) {
				named[use[2]] = true
			}
		}
	}
	for i, n := range l.flow.nodes {
		guard := definitions[i].Node.Get("when")
		for _, asked := range n.depends {
			switch {
			case !asked.kind.asks:
			case guard != nil && testsAsAWhole(guard.Text, asked.name):
				l.Addf(guard.Position, "%s is an answer, which counts as true also after a rejection; write %[1]s.approved", asked.name)
			case n.acts && !named[asked.name] && len(l.flow.filesRead) == 0: // a script in a file may read it
				l.Addf(n.position, "%q would run after a rejection too, since nothing reads the answer; add when: %s.approved", n.name, asked.name)
			}
		}
	}
}

// testsAsAWhole reports whether a guard uses a name as a truth value, and reads no field of it.
func testsAsAWhole(guard, name string) bool {
	name = `[.$]?` + regexp.QuoteMeta(name)
	asTruth := regexp.MustCompile(`(?:^|[!(&|]|\b(?:and|or|not)\s)\s*` + name + `\s*(?:$|[)&|]|\s(?:and|or)\b|[=!]==?\s*(?i:true|false))`)
	return asTruth.MatchString(guard) && !strings.Contains(guard, "approved")
}
