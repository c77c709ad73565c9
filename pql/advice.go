package pql

import (
	"fmt"
	"slices"
)

// Unindexed says why an [Index] has to evaluate the rule for events that it does not match, and what would help.
// It is "" for a rule that is filed under a value, and for one that only asks whether fields are there.
func (r *Rule) Unindexed() string {
	fields := newFieldRegistry()
	a := analyzer{fields: &fields.fieldTable, use: fields.acquire}
	a.usePaths(&r.root)
	culprit := a.culprit(&r.root)
	if culprit == nil {
		return ""
	}
	remedy := `a clause that few events pass, such as kind = "refund", joined to the whole by and, would help`
	clause, why := shorten(r.text[culprit.start:culprit.end]), "is no test against a literal"
	switch {
	case culprit.op == opNot || culprit.negative:
		why = "only rules some values out"
	case culprit.op == opForall || culprit.op == opSubsetOf:
		why = "also holds for an empty array"
	case culprit.op == opMatches || culprit.op == opLike:
		why = "has no literal text that each match must contain"
	case culprit.op == opEqual || culprit.op.isOrdering():
		remedy = "put the fields on one side and a literal on the other, as in total - limit > 5; or " + remedy
	}
	return fmt.Sprintf(`the condition cannot be indexed, since %s %s. Among thousands of rules that makes each event slower: %s`, clause, why, remedy)
}

// culprit is the clause that leaves n without a term that tells events apart, or nil if n has one or needs none.
func (a *analyzer) culprit(n *node) *node {
	if tellsApart(a.condition(n)) || n.op == opPath || n.op == opIsNull || !n.has(opPath) {
		return nil
	}
	if n.op != opAnd && n.op != opOr {
		return n
	}
	for i := range n.args {
		if culprit := a.culprit(&n.args[i]); culprit != nil {
			return culprit
		}
	}
	return nil
}

func tellsApart(terms []term) bool {
	return slices.ContainsFunc(terms, func(t term) bool {
		if t.kind == choice {
			return !slices.ContainsFunc(t.either, func(branch []term) bool { return !tellsApart(branch) })
		}
		return t.kind != present
	})
}
