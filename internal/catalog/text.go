package catalog

import (
	"context"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// Text is a definition as its author wrote it, with its comments. A connection's is written anew, since
// even a comment may hold a password. So is JSON, which often is an answer that was edited and sent back.
func (e *Entry) Text() string {
	root, kind := parseStored(e.Source), KindNamed(e.Kind)
	switch {
	case e.Kind == KindConnection:
		return string(concealed(e.Source))
	case e.Kind == KindWorkflow || root == nil || !root.IsJSON():
		return string(textfile.Decode(e.Source))
	}
	return string(root.Without(kind.reports).YAML())
}

// concealed is a connection's source without its passwords and comments.
func concealed(source []byte) []byte {
	settings := settingsOf(source, new(connectionKeys))
	connect.Conceal(settings)
	return document.Of(settings).YAML()
}

// reports is whether a key is one that the service adds to some kind of definition, and that authors of this kind do not write.
func (k *Kind) reports(key string) bool {
	if !reportedOfAnyKind[key] {
		return false
	}
	for _, field := range spec.Fields(k.Keys) {
		if field.Key == key {
			return field.Reported
		}
	}
	return true
}

// WithName returns the text of a definition with the key name in it, so that it may be saved in a file of any name.
func WithName(text, name string) string {
	root := parseStored([]byte(text))
	if root == nil || !root.Get("name").IsNull() {
		return text
	}
	// In front it reads best, which a block of YAML allows.
	key := document.Of(value.ObjectOf("name", name))
	inFront := string(key.YAML()) + text
	if named := parseStored([]byte(inFront)); named != nil && len(named.Members) == len(root.Members)+1 {
		return inFront
	}
	return string(root.WithKeys(key))
}

// withKeys returns the entry's draft with some of its top-level keys changed. See [document.Node.WithKeys].
func (e *Entry) withKeys(changes *document.Node) Draft {
	draft := e.Draft()
	if root := parseStored(e.Source); root != nil {
		draft.Source = root.WithKeys(changes)
	}
	return draft
}

// Patch is [Catalog.Put] for some top-level keys of a definition, which is not a secret. It leaves the rest of its text as it is.
func (c *Catalog) Patch(ctx context.Context, who auth.Caller, name store.Name, changes *document.Node, only Precondition) (*Entry, error) {
	return c.revise(ctx, who, name, only, func(p *Plan, current *Entry) (err error) {
		var draft Draft
		switch {
		case storedAs(name) != name:
			draft = Draft{Kind: kindResize, Name: name.Name, Source: changes.YAML()}
		case current == nil:
			_, err := p.Find(name.Kind, name.Owner, name.Name)
			return err
		default:
			draft = current.withKeys(changes)
			draft.Origin = ""
		}
		entry, err := c.compile(draft, p.who.Owner)
		if err != nil {
			return err
		}
		entry.endsPause = asksToResume(entry, changes)
		return p.putAs(entry, Replace)
	})
}
