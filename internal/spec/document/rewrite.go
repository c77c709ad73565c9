package document

import (
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// IsJSON reports whether n's file is JSON.
func (n *Node) IsJSON() bool { return n.source.isJSON }

// WithKeys returns the text of a file whose root is the map n, with the keys of the map changes set in it. A null
// takes its key out. The rest stays as it was written, comments included, unless an alias ties it to what changes.
func (n *Node) WithKeys(changes *Node) []byte {
	for _, change := range changes.Members {
		n = n.withKey(change)
	}
	return []byte(n.source.text)
}

// withKey tries the smallest edit first, and reads each result to see that it says what it should.
func (n *Node) withKey(change Member) *Node {
	at := slices.IndexFunc(n.Members, func(m Member) bool { return m.Key.Text == change.Key.Text })
	wanted := &Node{Kind: Map, Members: slices.Clone(n.Members)}
	switch {
	case at < 0 && change.Value.IsNull():
		return n
	case at < 0:
		wanted.Members = append(wanted.Members, change)
	case change.Value.IsNull():
		wanted.Members = slices.Delete(wanted.Members, at, at+1)
	case value.Equal(n.Members[at].Value.Spelt(), change.Value.Spelt()):
		return n
	default:
		wanted.Members[at].Value = change.Value
	}
	text := n.source.text
	for _, edit := range n.editsFor(at, change) {
		if edit.Start > edit.End {
			continue // a merge key has brought the member from elsewhere
		}
		if strings.Contains(text, "\r\n") {
			edit.Text = strings.ReplaceAll(edit.Text, "\n", "\r\n")
		}
		if edited := reparse([]byte(text[:edit.Start] + edit.Text + text[edit.End:])); edited != nil && value.Equal(edited.Value(), wanted.Value()) {
			return edited
		}
	}
	return reparse(wanted.YAML())
}

// editsFor lists the ways to make a change to the member at an index, which is negative for a new key.
func (n *Node) editsFor(at int, change Member) (edits []diag.Edit) {
	if len(n.Members) == 0 {
		return nil
	}
	inBraces := n.source.isJSON || n.Members[0].Value.keyInBraces != nil
	if at >= 0 && n.Members[at].Value.Kind == Scalar && change.Value.Kind == Scalar && !change.Value.IsNull() {
		if plain := strings.TrimSuffix(string(change.Value.YAML()), "\n"); !n.source.isJSON && !strings.Contains(plain, "\n") {
			edits = append(edits, n.Members[at].Value.Replaced(plain))
		} else if inBraces {
			edits = append(edits, n.Members[at].Value.Replaced(change.Value.asJSON()))
		}
	}
	if inBraces {
		return append(edits, n.editInBraces(at, change))
	}
	return append(edits, n.editInBlock(at, change))
}

func (n *Node) asJSON() string { return string(value.Marshal(n.Spelt())) }

func (n *Node) keyOffset(at int) int {
	return n.source.offset(n.Members[at].Key.Line, n.Members[at].Key.Column)
}

// editInBraces adds a new key in front, where no comment can be in the way.
func (n *Node) editInBraces(at int, change Member) diag.Edit {
	var member string
	if !change.Value.IsNull() {
		member = change.Key.asJSON() + ": " + change.Value.asJSON()
	}
	text := n.source.text
	switch {
	case at < 0:
		return diag.Edit{Start: n.keyOffset(0), End: n.keyOffset(0), Text: member + ", "}
	case at < len(n.Members)-1 && member != "":
		return diag.Edit{Start: n.keyOffset(at), End: n.keyOffset(at + 1), Text: member + ", "}
	case at < len(n.Members)-1:
		return diag.Edit{Start: n.keyOffset(at), End: n.keyOffset(at + 1)}
	case member == "":
		return diag.Edit{Start: len(strings.TrimSuffix(strings.TrimRight(text[:n.keyOffset(at)], " \t"), ",")), End: strings.LastIndexByte(text, '}')}
	}
	return diag.Edit{Start: n.keyOffset(at), End: strings.LastIndexByte(text, '}'), Text: member}
}

// editInBlock replaces a member's lines, or adds lines behind those of the last.
func (n *Node) editInBlock(at int, change Member) diag.Edit {
	var edit diag.Edit
	if at < 0 {
		edit.Start = n.endOfLines(len(n.Members) - 1)
		if edit.End = edit.Start; !strings.HasSuffix(n.source.text[:edit.Start], "\n") {
			edit.Text = "\n"
		}
	} else {
		edit.Start, edit.End = n.source.offset(n.Members[at].Key.Line, 1), n.endOfLines(at)
	}
	if !change.Value.IsNull() {
		for line := range strings.Lines(string((&Node{Kind: Map, Members: []Member{change}}).YAML())) {
			edit.Text += strings.Repeat(" ", n.Members[0].Key.Column-1) + line
		}
	}
	return edit
}

// endOfLines is the offset behind the last line that is indented under a member's key. Comments further left are about what follows.
func (n *Node) endOfLines(at int) int {
	key := n.Members[at].Key
	last := key.Line
	for number := last + 1; n.source.line(number) != ""; number++ {
		line := n.source.line(number)
		content := strings.TrimLeft(line, " ")
		switch {
		case strings.TrimSpace(content) == "":
		case len(line)-len(content) >= key.Column, strings.HasPrefix(content, "- "), strings.ContainsAny(content[:1], "]}"):
			last = number
		case content[0] != '#':
			return n.source.offset(last+1, 1)
		}
	}
	return n.source.offset(last+1, 1)
}
