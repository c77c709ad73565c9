package catalog

import (
	"cmp"
	"math"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// An Entry is a definition and what it compiles to. It is immutable once in the catalog.
type Entry struct {
	*store.Definition
	// Spec is what its kind compiles to, such as a *Rule. It is nil for a secret, for a deletion, and if Broken is set.
	Spec     any
	Warnings diag.Problems
	// Broken is why a stored definition no longer compiles, as after a limit is lowered.
	Broken error

	needs []reference
	// shapedBy is set for a workflow's own pool, which is not stored itself. It is the latest definition that bears on it.
	shapedBy *store.Definition

	textPauses bool // it is a rule with paused: true
	// These are for the plan that saves it.
	endsPause              bool
	renamedFrom, renamedTo string
	replaces               *Entry // the rule that it is known to be a renaming of
}

// A reference is a place where a definition names another.
type reference struct {
	store.Name
	at diag.Position
}

// Size implements [store.Sized].
func (e *Entry) Size() int {
	size := len(e.Source)
	for _, file := range e.Files {
		size += len(file)
	}
	return size
}

// Draft is the entry's source, to compile again.
func (e *Entry) Draft() Draft {
	return Draft{Kind: e.Kind, Name: e.Name.Name, Source: e.Source, Files: e.Files, Origin: e.Origin, stored: true}
}

func specOf[T any](entry *Entry) (spec T) {
	if entry != nil {
		spec, _ = entry.Spec.(T)
	}
	return spec
}

// adminName is the name of a definition of a kind that only the admin has.
func adminName(kind, name string) store.Name {
	return store.Name{Kind: kind, Owner: auth.Admin, Name: name}
}

// commonKeys describe what every definition but a workflow has.
type commonKeys struct {
	Description spec.Note `key:"description" doc:"For people."`
	reportedKeys
}

// reportedKeys describe what [Entry.Shown] adds to every definition.
type reportedKeys struct {
	Owner     string    `key:"owner,reported" doc:"The client that it belongs to."`
	Version   int64     `key:"version,reported" doc:"Counts its changes."`
	ETag      string    `key:"etag,reported" doc:"Send it as If-Match, so that a change is refused if another has come first."`
	CreatedAt time.Time `key:"created_at,reported" doc:"When its first version was saved."`
	UpdatedAt time.Time `key:"updated_at,reported" doc:"When this version was saved."`
	UpdatedBy string    `key:"updated_by,reported" doc:"The token or person that saved it, or else the client."`
	File      string    `key:"file,reported" doc:"The project file that it comes from."`
	Project   string    `key:"project,reported" doc:"The project that it was applied from."`
	Warnings  []string  `key:"warnings,reported" doc:"What is likely to be a mistake in it."`
	Error     string    `key:"error,reported" doc:"Why it no longer compiles, or why the rule is broken or set aside."`
}

// stalledKey describes what the API adds to a topic or a pool.
type stalledKey struct {
	Stalled *store.Stall `key:"stalled,reported" doc:"Set while it has work and makes no progress."`
}

// Settings are the keys that a definition's author wrote, each in its one spelling. They are not for a workflow.
func (e *Entry) Settings() *value.Object { return settingsOf(e.Source, KindNamed(e.Kind).Keys) }

func settingsOf(source []byte, keys any) *value.Object {
	if root := parseStored(source); root != nil {
		return spec.Show(root, keys)
	}
	return value.NewObject(0)
}

// parseStored reads a definition that was within the limits when it was saved.
func parseStored(source []byte) *document.Node {
	return document.Parse("", source, document.Limits{Bytes: math.MaxInt}, new(diag.Problems))
}

// Shown is a definition as its author wrote it, with what the catalog knows about it. It can be edited and sent back.
func (e *Entry) Shown() *value.Object {
	kind, name := KindNamed(e.Kind), e.Name.Name
	view := value.ObjectOf(kind.nameKey, name)
	if kind.Envelope == nil {
		for key, v := range e.Settings().All() {
			if key != kind.nameKey {
				view.Set(key, v)
			}
		}
	}
	if kind.show != nil {
		kind.show(e, view)
	}
	if e.Held {
		showPause(e, view)
	}
	if !utf8.ValidString(name) { // JSON cannot carry it
		view.Set("warnings", []value.Value{"its name is not valid UTF-8; in a URL it is " + url.PathEscape(name)})
	}
	view.Set("owner", e.Owner)
	view.Set("etag", e.ETag())
	if e.Version > 0 {
		view.Set("version", e.Version)
		view.Set("created_at", e.CreatedAt.Format(time.RFC3339Nano))
		view.Set("updated_at", e.UpdatedAt.Format(time.RFC3339Nano))
	}
	if by := cmp.Or(e.Saved.By, e.Saved.Actor); by != "" {
		view.Set("updated_by", by)
	}
	if e.Origin != "" {
		view.Set("file", e.Origin)
	}
	if e.Broken != nil {
		view.Set("error", e.Broken.Error())
	}
	return view
}
