package web

import (
	"regexp"
	"strings"

	"github.com/pollen-flow/pollen/internal/spec/document"
)

// A Setting is a definition's text whose placeholders are vars and secrets, such as a connection's address.
// It needs no run, so it can be filled in at any time. The zero Setting is empty.
type Setting struct {
	literals []string
	// Holes has one for each placeholder, in their order.
	Holes []Hole
	// Foreign lists the text that a shell or Compose would fill in from the environment, such as ${TOKEN}.
	Foreign []Lookalike
}

// A Hole names the var or the secret that goes into a [Setting].
type Hole struct {
	Name     string
	IsSecret bool
}

var (
	varName         = regexp.MustCompile(`^\s*var\.(\w+)\s*$`)
	meantAsSetting  = regexp.MustCompile(`^(var|secret)s?\.([\w.-]+)$`)
	fromEnvironment = regexp.MustCompile(`^\$\{[A-Z][A-Z0-9_]*\}$`)
)

// ReadSetting reads n, which may be nil. Its messages quote no text but a placeholder's, since the rest may be a password.
func ReadSetting(n *document.Node, what string, checker *document.Checker) (s Setting) {
	r := reader{Template: new(Template), checker: checker}
	split := r.optional(n, what)
	for _, hole := range split.holes {
		p := &r.Placeholders[hole]
		if name := varName.FindStringSubmatch(p.Expr); name != nil {
			s.Holes = append(s.Holes, Hole{Name: name[1]})
			continue
		}
		if p.Secret == "" {
			checker.Addf(n.Within(p.Line, p.Column), "a placeholder in %s must be #{var.NAME} or #{secret.NAME}", what)
		}
		s.Holes = append(s.Holes, Hole{Name: p.Secret, IsSecret: true})
	}
	for _, found := range r.Lookalikes {
		if meant := meantAsSetting.FindStringSubmatch(found.Expr); meant != nil {
			checker.Addf(n.Within(found.Line, found.Column), "%s would be sent as it is; a placeholder is written #{%s.%s}", found.Text, meant[1], meant[2])
		} else if fromEnvironment.MatchString(found.Text) {
			s.Foreign = append(s.Foreign, found)
		}
	}
	s.literals = split.literals
	return s
}

// ParseSetting is [ReadSetting] for a text that has passed it before.
func ParseSetting(text string) Setting {
	return ReadSetting(document.ScalarOf(text), "", new(document.Checker))
}

// IsEmpty reports whether the setting has neither text nor placeholders.
func (s Setting) IsEmpty() bool { return len(s.Holes) == 0 && strings.Join(s.literals, "") == "" }

// Fixed returns the text of a setting that has no placeholders.
func (s Setting) Fixed() (text string, ok bool) {
	return strings.Join(s.literals, ""), len(s.Holes) == 0
}

// Fill puts the text together. A secret goes through quote, if that is not nil, which is given the text before it.
func (s Setting) Fill(values map[Hole]string, quote func(before, secret string) string) string {
	var b strings.Builder
	for i, literal := range s.literals {
		if b.WriteString(literal); i == len(s.Holes) {
			break
		}
		text := values[s.Holes[i]]
		if s.Holes[i].IsSecret && quote != nil {
			text = quote(b.String(), text)
		}
		b.WriteString(text)
	}
	return b.String()
}

// QuoteInURL is for [Setting.Fill]. A secret may be the start of an address, its host, or several segments
// of its path. As a password or in the query it stays one value, whatever characters it has.
func QuoteInURL(before, secret string) string {
	rest := before[len(schemePrefix.FindString(before)):]
	switch {
	case strings.Contains(rest, "?"):
		return escape(secret)
	case strings.Contains(rest, "/"):
		return strings.NewReplacer("?", "%3F", "#", "%23").Replace(secret)
	case strings.Contains(rest, ":") && !strings.Contains(rest, "@"):
		return escape(secret)
	}
	return strings.TrimSpace(secret)
}
