package web

import (
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/spec/document"
)

// ReadAnswerHeader reads the value of a header that a route answers with.
func ReadAnswerHeader(n *document.Node, what string, checker *document.Checker) *Template {
	checker.CheckText(n)
	r := reader{Template: new(Template), checker: checker}
	r.header = []field{{value: r.required(n, what)}}
	for _, p := range r.Placeholders {
		if p.Secret != "" {
			checker.Addf(p.Scalar.Within(p.Line, p.Column), "%s goes to the caller, so it cannot hold a secret", what)
		}
	}
	return r.Template
}

// AnswerHeader fills in a template of [ReadAnswerHeader]. It gives "" if a value is null.
// A value stays text: it cannot end the header, nor the quotes or the part of an address that it stands in.
func (t *Template) AnswerHeader(name string, inserts []Insert, limits Limits) (string, error) {
	f, written := filler{t, inserts}, t.header[0].value
	if err := f.derive(&Request{limits: limits}, false); err != nil {
		return "", err
	}
	if slices.ContainsFunc(written.holes, func(hole int) bool { return inserts[hole].Value == nil }) {
		return "", nil
	}
	isAddress := name == "Location" || name == "Content-Location"
	header, before := written.literals[0], written.literals[0] // before lacks the values
	for i, hole := range written.holes {
		text := f.text(hole)
		inLink := name == "Link" && strings.Count(before, "<") > strings.Count(before, ">")
		switch startsAddress := isAddress && i == 0 && before == "" || inLink && strings.HasSuffix(header, "<"); {
		case (isAddress || inLink) && (startsAddress || t.Placeholders[hole].Raw || inserts[hole].Constant):
			text = escapeInAddress(text)
		case isAddress || inLink:
			text = escape(text)
		case strings.Count(before, `"`)%2 == 1:
			text = quotedPairs.Replace(text)
		}
		header, before = header+text+written.literals[i+1], before+written.literals[i+1]
	}
	if isAddress {
		header = escapeInAddress(header)
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if isControl(r) {
			return ' '
		}
		return r
	}, header)), nil
}

var quotedPairs = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
