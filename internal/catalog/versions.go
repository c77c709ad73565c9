package catalog

import (
	"bytes"
	"context"
	"maps"
	"math"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// What a version did to its definition. The audit trail has the same words.
const (
	Created = "created"
	Updated = "updated"
	Deleted = "deleted"
	Paused  = "paused"
	Resumed = "resumed"
)

// ChangeOf says what a version did.
func ChangeOf(d *store.Definition) string {
	switch {
	case d.Saved.Change != "":
		return d.Saved.Change
	case d.Deleted:
		return Deleted
	case d.CreatedAt.Equal(d.UpdatedAt):
		return Created
	}
	return Updated
}

// storedAs is the name under which the versions of a definition are kept. Those of a workflow's own pool are its resizes.
func storedAs(name store.Name) store.Name {
	if _, own := OwnerOfPool(name.Name); own && name.Kind == KindPool {
		return resizeName(name.Name)
	}
	return name
}

// History lists the stored versions of a definition, which may have been deleted. See [store.Reader.History].
func (c *Catalog) History(ctx context.Context, name store.Name, page store.Page) ([]*store.Definition, error) {
	versions, err := c.config.Store.Read(ctx).History(storedAs(name), page)
	if err == nil && len(versions) == 0 && page.Before == 0 && c.current(name) == nil {
		_, err = c.Find(name.Kind, name.Owner, name.Name)
	}
	return versions, err
}

// current is get, and also finds a workflow's own pool.
func (v View) current(name store.Name) *Entry {
	if name.Kind == KindPool {
		return v.livePool(name.Name)
	}
	return v.get(name)
}

// Version returns one version of a definition, to be looked at.
func (c *Catalog) Version(ctx context.Context, name store.Name, number int64) (*Entry, error) {
	d, err := numbered(c.config.Store.Read(ctx), name, number)
	switch {
	case err != nil:
		return nil, err
	case d.Kind == kindResize:
		return c.resizedPool(c.Restore(d)), nil
	case d.Kind == KindSecret, d.Kind == KindConnection: // whose replaced versions lack what compiling needs
		return &Entry{Definition: d}, nil
	}
	return c.Restore(d), nil
}

func numbered(read store.Reader, name store.Name, number int64) (*store.Definition, error) {
	d, err := read.VersionNumbered(storedAs(name), number)
	switch {
	case err != nil:
		return nil, err
	case d == nil:
		return nil, refusal.NotFound.Errorf("no version %d of the %s %q is stored", number, name.Kind, name.Name)
	case d.Deleted:
		return nil, refusal.NotFound.Errorf("version %d of the %s %q is its deletion", number, name.Kind, name.Name)
	}
	return d, nil
}

// latestWhere returns the latest version of a definition that fits, or nil. A deletion never does.
func latestWhere(read store.Reader, name store.Name, fits func(*store.Definition) bool) (*store.Definition, error) {
	for before := int64(math.MaxInt64); ; {
		d, err := read.VersionBefore(name, before)
		if d == nil || !d.Deleted && fits(d) {
			return d, err
		}
		before = d.Revision
	}
}

// previous returns the latest version whose text differs from that of current, which is nil after a deletion.
func previous(read store.Reader, name store.Name, current *Entry) (*store.Definition, error) {
	d, err := latestWhere(read, storedAs(name), func(d *store.Definition) bool {
		return current == nil || !bytes.Equal(d.Source, current.Source) || d.Kind == KindWorkflow && !maps.EqualFunc(d.Files, current.Files, bytes.Equal)
	})
	switch {
	case d != nil || err != nil:
		return d, err
	case storedAs(name) != name && current != nil: // before its first resize
		return &store.Definition{Name: current.Name, Source: []byte(unresized)}, nil
	case current == nil:
		return nil, refusal.NotFound.Errorf("no version of the %s %q is stored", name.Kind, name.Name)
	case len(current.FormerNames) > 0:
		return nil, refusal.Conflict.Errorf("the rule %q has no earlier version; to undo its renaming, roll back the rule %q", name.Name, current.FormerNames[len(current.FormerNames)-1])
	}
	return nil, refusal.Conflict.Errorf("the %s %q has no earlier version", name.Kind, name.Name)
}

// revise changes one definition in a way that depends on its stored version, which is nil if there is none. It returns the outcome.
func (c *Catalog) revise(ctx context.Context, who auth.Caller, name store.Name, only Precondition, fill func(p *Plan, current *Entry) error) (*Entry, error) {
	var planned View
	who.Owner = storedAs(name).Owner
	err := c.change(ctx, who, func(p *Plan) error {
		planned = p.View
		err := only.check(name, p.current(name))
		if err == nil && storedAs(name) != name {
			err = p.checkOwnPool(name.Name)
		}
		if err != nil {
			return err
		}
		return fill(p, p.get(storedAs(name)))
	})
	if err != nil {
		return nil, err
	}
	return planned.current(name), nil
}
