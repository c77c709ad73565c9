package store

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"time"
)

// A Name identifies a definition.
type Name struct{ Kind, Owner, Name string }

// A Definition is one version of a workflow, rule, topic or other named thing.
type Definition struct {
	Name
	Revision int64 // counts every change to the catalog
	Version  int64 // counts the changes under this name, and goes on after a deletion
	Source   []byte
	Files    map[string][]byte
	Origin   string // the project file that it came from, if any
	Deleted  bool

	CreatedAt, UpdatedAt time.Time
	Saved                Saved
	Carried
	// IsNew is set by [Tx.SaveDefinition] if the name was free.
	IsNew bool
}

// Saved says who saved a version, and why.
type Saved struct {
	Change   string `json:"change,omitempty"` // empty for a plain creation, edit or deletion
	Note     string `json:"note,omitempty"`
	Actor    string `json:"actor,omitempty"`
	By       string `json:"by,omitempty"`
	Referrer string `json:"referrer,omitempty"`
	Deployed bool   `json:"deployed,omitzero"` // a deployment saved it
}

// Carried is what a definition has beside its text, and hands on to its next version.
type Carried struct {
	Held bool `json:"held,omitzero"` // it is a rule or a pool that an operator has paused
	// Identity stands for a rule's name in its [RuleID], if that is not the name itself.
	Identity    string   `json:"identity,omitempty"`
	FormerNames []string `json:"former_names,omitempty"` // of a rule, oldest first
	// LeftProject is the project that the definition was in until this version deleted or reset it. It is not handed on.
	LeftProject string `json:"left_project,omitempty"`
}

// RuleID is what a rule is known by in the store. It outlasts a renaming.
func (d *Definition) RuleID() RuleID {
	return RuleID{Owner: d.Owner, Rule: cmp.Or(d.Identity, d.Name.Name)}
}

// SameContent reports whether two versions have the same text from the same place.
func (d *Definition) SameContent(other *Definition) bool {
	return d.Deleted == other.Deleted && d.Origin == other.Origin &&
		bytes.Equal(d.Source, other.Source) && maps.EqualFunc(d.Files, other.Files, bytes.Equal)
}

const (
	labelColumns      = `kind, owner, name, revision, version, origin, deleted, created_at, updated_at, saved, carried`
	definitionColumns = labelColumns + `, source, files`
	selectDefinitions = `SELECT ` + definitionColumns + ` FROM definitions `
)

func (d *Definition) labelFields() []any {
	return []any{&d.Kind, &d.Owner, &d.Name.Name, &d.Revision, &d.Version, &d.Origin, &d.Deleted, &d.CreatedAt, &d.UpdatedAt, asJSON{&d.Saved}, asJSON{&d.Carried}}
}

func (d *Definition) fields() []any { return append(d.labelFields(), &d.Source, asJSON{&d.Files}) }

// LockCatalog returns the latest revision, and keeps others from changing the catalog until commit.
func (tx *Tx) LockCatalog() (revision int64, err error) {
	_, err = tx.row(`SELECT revision FROM catalog`+tx.database.forUpdate(false), nil, &revision)
	return revision, err
}

// SaveDefinition adds d as the next version of its name, and fills in its revision,
// version and times. It reports false, and saves nothing, if d is the current content.
func (tx *Tx) SaveDefinition(d *Definition) (saved bool, err error) {
	revision, err := tx.LockCatalog()
	if err != nil {
		return false, err
	}
	current, err := first(tx.Reader, (*Definition).fields,
		selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 ORDER BY revision DESC LIMIT 1`, d.Kind, d.Owner, d.Name.Name)
	if err != nil {
		return false, err
	}
	d.Revision, d.Version, d.CreatedAt, d.UpdatedAt = revision+1, 1, tx.Now, tx.Now
	if d.IsNew = current == nil || current.Deleted; current != nil {
		if current.SameContent(d) && current.Held == d.Held {
			*d = *current
			return false, nil
		}
		if d.Version = current.Version + 1; !d.IsNew {
			d.CreatedAt = current.CreatedAt
		}
		if _, err := tx.exec(`UPDATE definitions SET superseded_at = $1 WHERE revision = $2`, tx.Now, current.Revision); err != nil {
			return false, err
		}
	}
	tx.database.catalogChanged(tx)
	if _, err := tx.exec(`UPDATE catalog SET revision = $1`, d.Revision); err != nil {
		return false, err
	}
	_, err = tx.exec(`INSERT INTO definitions (`+definitionColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		d.Kind, d.Owner, d.Name.Name, d.Revision, d.Version, d.Origin, d.Deleted, d.CreatedAt, d.UpdatedAt, asJSON{&d.Saved}, asJSON{&d.Carried}, d.Source, asJSON{d.Files})
	return true, err
}

// ForgetVersions deletes all but the current version of a definition.
func (tx *Tx) ForgetVersions(name Name) error {
	_, err := tx.exec(`DELETE FROM definitions WHERE kind = $1 AND owner = $2 AND name = $3 AND superseded_at IS NOT NULL`, name.Kind, name.Owner, name.Name)
	return err
}

// EraseFiles empties the files of all but the current version of a definition.
func (tx *Tx) EraseFiles(name Name) error {
	_, err := tx.exec(`UPDATE definitions SET files = NULL WHERE kind = $1 AND owner = $2 AND name = $3 AND superseded_at IS NOT NULL AND files IS NOT NULL`, name.Kind, name.Owner, name.Name)
	return err
}

// Revision is that of the latest change to the catalog.
func (r Reader) Revision() (revision int64, err error) {
	_, err = r.row(`SELECT revision FROM catalog`, nil, &revision)
	return revision, err
}

// Revision is [Reader.Revision], and is cheap enough for every batch of events to ask.
func (s *Store) Revision(ctx context.Context) (int64, error) { return s.database.revision(s.Read(ctx)) }

// DefinitionsAfter lists, oldest first, the current versions and deletions made after revision. With them come the
// replaced versions that may still be in use: those of workflows, and those of rules since the oldest cutover.
func (r Reader) DefinitionsAfter(revision int64) ([]*Definition, error) {
	return rows(r, (*Definition).fields, selectDefinitions+`WHERE revision > $1 AND (superseded_at IS NULL OR kind || '' = 'workflow'
		OR kind || '' = 'rule' AND superseded_at + 0 >= (SELECT min(time) FROM cutovers)) ORDER BY revision`, revision)
}

// Definition returns the version made at revision, or nil.
func (r Reader) Definition(revision int64) (*Definition, error) {
	return first(r, (*Definition).fields, selectDefinitions+`WHERE revision = $1`, revision)
}

// DefinitionAt returns the version of name that was current at a time, or nil.
func (r Reader) DefinitionAt(name Name, at time.Time) (*Definition, error) {
	return first(r, (*Definition).fields,
		selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 AND updated_at <= $4 ORDER BY revision DESC LIMIT 1`,
		name.Kind, name.Owner, name.Name, at)
}
