package catalog

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Draft is a definition as a user wrote it.
type Draft struct {
	Kind   string
	Name   string // what it must be called; if empty, it says so itself or is named after its file
	Source []byte
	Files  map[string][]byte
	Origin string // its path within the project
	Label  string // how positions name it; by default its origin or its name

	If Precondition // on the version that it replaces

	// Folder stands in for Files, for a check of one file on disk.
	Folder fs.FS

	stored bool // it has been accepted before
}

// fileName is the name that a draft has from its file.
func (d Draft) fileName() string {
	if d.Origin == "" {
		return ""
	}
	return strings.TrimSuffix(path.Base(d.Origin), path.Ext(d.Origin))
}

// A compiler reads one draft, and gathers every problem in it.
type compiler struct {
	spec.Reader
	catalog *Catalog
	limits  *limits.Limits
	draft   Draft
	root    *document.Node
	entry   *Entry
}

// Compile checks a new definition by itself, and not that what it names exists. Its error is a [diag.Problems].
func (c *Catalog) Compile(draft Draft, owner string) (*Entry, error) {
	entry, err := c.compile(draft, owner)
	if err != nil {
		return nil, err
	}
	return entry, entry.nameProblems().Err()
}

// compile is Compile, but takes a name that the store may hold already.
func (c *Catalog) compile(draft Draft, owner string) (*Entry, error) {
	kind := KindNamed(draft.Kind)
	draft.Label = cmp.Or(draft.Label, draft.Origin, draft.Name)
	in := &compiler{Reader: spec.Reader{Rules: c.config.Limits.Rule()}, catalog: c, limits: &c.config.Limits, draft: draft, entry: &Entry{Definition: &store.Definition{
		Name:   store.Name{Kind: kind.Name, Owner: owner},
		Source: draft.Source, Files: draft.Files, Origin: strings.ToValidUTF8(draft.Origin, "\uFFFD"),
	}}}
	if !in.parse() {
		return nil, in.Err()
	}
	in.name(kind.nameKey, kind.names)
	in.entry.Spec = kind.compile(in)
	if rule := specOf[*Rule](in.entry); rule != nil {
		in.entry.textPauses = rule.Paused
	}
	for i := range in.Problems {
		// A draft without a label is known by its name, once that has been read.
		in.Problems[i].File = cmp.Or(in.Problems[i].File, in.entry.Name.Name)
	}
	if err := in.Err(); err != nil && kind.keepsBroken != nil && kind.keepsBroken(in) {
		return &Entry{Definition: in.entry.Definition, Broken: err}, nil
	} else if err != nil {
		return nil, err
	}
	for _, found := range in.References {
		needed := store.Name{Kind: found.Kind, Owner: cmp.Or(found.Owner, owner), Name: found.Value}
		if KindNamed(found.Kind).Access == AdminOnly {
			needed.Owner = auth.Admin
		}
		in.entry.needs = append(in.entry.needs, reference{needed, found.At})
	}
	return in.entry, nil
}

// parse sets root, and reports whether that is a map.
func (in *compiler) parse() bool {
	in.root = document.Parse(in.draft.Label, in.draft.Source, in.limits.Document(), &in.Problems)
	if message := KindNamed(in.draft.Kind).unparsable; message != "" && len(in.Problems) > 0 {
		in.Problems = diag.Problems{{Position: in.Problems[0].Position, Message: message}}
		return false
	}
	if !in.Map(in.root, "a "+in.draft.Kind) {
		if len(in.Problems) == 0 {
			in.Addf(in.root.Position, "the %s is empty", in.draft.Kind)
		}
		return false
	}
	if in.draft.stored {
		in.root = in.root.Without(KindNamed(in.draft.Kind).reports)
	}
	return true
}

// reportedOfAnyKind are ignored in a stored definition, since it may be from a release that took them for every kind.
var reportedOfAnyKind = func() map[string]bool {
	keys := map[string]bool{}
	for _, kind := range Kinds {
		for _, field := range spec.Fields(kind.Keys) {
			keys[field.Key] = keys[field.Key] || field.Reported
		}
	}
	return keys
}()

// readKeys reads the draft into its kind's description.
func (in *compiler) readKeys(into any) {
	in.Read(in.root, into, "a "+in.draft.Kind)
	if owner := in.root.Get("owner"); !owner.IsNull() && owner.Text != in.entry.Owner {
		in.Addf(owner.Position, "the owner is whoever sends the %s, here %q; to act for another client, use the run-as headers", in.draft.Kind, in.entry.Owner)
	}
}

// A nameRule is the form that the names of one kind must have.
type nameRule struct {
	pattern *regexp.Regexp
	form    string
}

var anyName = nameRule{regexp.MustCompile(`^[^/\pC\s]([^/\pC]{0,198}[^/\pC\s])?$`), "at most 200 characters, without / or outer spaces"}

func (r nameRule) allows(name string) bool {
	return r.pattern.MatchString(name) && name != "." && name != ".."
}

// nameProblems refuses a name that is not valid UTF-8, which only a path or a file's name can give.
// It is not a part of compiling, since a store may hold such a name.
func (e *Entry) nameProblems() (problems diag.Problems) {
	if !utf8.ValidString(e.Name.Name) {
		problems.Addf(diag.Position{File: e.Origin}, "a %s's name must be valid UTF-8, and %q is not", e.Kind, e.Name.Name)
	}
	return problems
}

// name sets the entry's name from key, or from the draft.
func (in *compiler) name(key string, rule nameRule) {
	at, n := in.root.Position, in.root.Get(key)
	name := in.Text(n, key)
	if name != "" {
		at = n.Position
	} else {
		name = cmp.Or(in.draft.Name, in.draft.fileName())
	}
	switch {
	case name == "":
		in.Addf(at, "the %s needs the key %q", in.draft.Kind, key)
	case in.draft.Name != "" && name != in.draft.Name:
		in.Addf(at, "the %s is %q here but %q in the request", key, name, in.draft.Name)
	case !rule.allows(name):
		in.Addf(at, "a %s's %s must be %s", in.draft.Kind, key, rule.form)
	}
	in.entry.Name.Name = name
}
