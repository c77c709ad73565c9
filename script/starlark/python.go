package starlark

import (
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Starlark's parser refuses some of Python's everyday syntax. The text is respelled,
// with every other token keeping its line and column, as something that the parser
// takes. Marks then tell parse which nodes stand for something else.
type (
	place   struct{ line, column int32 }
	respelt struct {
		text  []byte
		marks map[place]bool // of a * that was **, and of a string that was an f-string
	}
)

const stringPattern = `"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'`

var (
	pythonToken = regexp.MustCompile(`(?s)#[^\n]*|\bf(?:` + stringPattern + `)|` + stringPattern +
		`|\*\*=?|\bis[ \t]+(?:not[ \t]+)?(?:None|True|False)\b|\bimport[ \t]+(?:json|math)(?:[ \t]*,[ \t]*(?:json|math))*\b|[\pL\w]+|\S`)
	operandEnd = regexp.MustCompile(`[\pL\w)\]}"'.]$`)
)

// tokens yields the place and the offsets of each token in a text that starts at the given place.
func tokens(text string, at place) iter.Seq2[place, []int] {
	return func(yield func(place, []int) bool) {
		offset := 0
		for _, span := range pythonToken.FindAllStringIndex(text, -1) {
			if at, offset = at.after(text[offset:span[0]]), span[0]; !yield(at, span) {
				return
			}
		}
	}
}

func respell(text string, start place) respelt {
	out := respelt{text: []byte(text), marks: map[place]bool{}}
	previous := ""
	for at, span := range tokens(text, start) {
		token := text[span[0]:span[1]]
		replacement := token
		switch {
		case token[0] == '#':
			continue
		case strings.HasPrefix(token, `f"`) || strings.HasPrefix(token, `f'`):
			replacement, out.marks[at] = token[1:], true
		case strings.HasPrefix(token, "**") && previous != "lambda" && operandEnd.MatchString(previous):
			replacement, out.marks[at] = token[1:], true
		case token[0] == 'i' && strings.ContainsAny(token, " \t"):
			replacement = respellPhrase(strings.Fields(token))
		}
		copy(out.text[span[0]:], replacement+strings.Repeat(" ", len(token)-len(replacement)))
		previous = token
	}
	return out
}

func respellPhrase(words []string) string {
	switch {
	case words[0] == "import": // both modules are always there
		return "pass"
	case words[1] == "not":
		return "!= " + words[2]
	}
	return "== " + words[1]
}

func (p place) after(text string) place {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p, text = place{p.line + int32(strings.Count(text, "\n")), 1}, text[last+1:]
	}
	p.column += int32(utf8.RuneCountInString(text))
	return p
}

var (
	unexpectedWord = regexp.MustCompile(`^got (\w+)`)
	syntaxHints    = map[string]string{
		"import":   "only json and math can be imported",
		"from":     "only json and math can be imported, as in import math",
		"as":       "a module keeps its own name",
		"try":      "Starlark has no try; use on_error on the node",
		"raise":    "Starlark has no raise; call fail(message)",
		"class":    "Starlark has no classes; use a dict",
		"del":      "Starlark has no del; call pop",
		"is":       "is works only before None, True or False; use ==",
		"for":      "Starlark has no generator expressions or set comprehensions; put it in [ ]",
		"global":   "a function cannot assign an outer variable; keep the value in a dict or list",
		"nonlocal": "a function cannot assign an outer variable; keep the value in a dict or list",
	}
)

// syntaxHint is the end of a message about Python that Starlark lacks, or "".
func syntaxHint(message string) string {
	if word := unexpectedWord.FindStringSubmatch(message); word != nil && syntaxHints[word[1]] != "" {
		return "; " + syntaxHints[word[1]]
	}
	return ""
}
