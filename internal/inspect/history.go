package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// A history is the stored versions of one definition, oldest first, compiled when asked for.
type history[Spec any] struct {
	definitions *catalog.Catalog
	versions    []*store.Definition
	compiled    map[int64]*Spec
}

func historyOf[Spec any](ctx context.Context, x *Inspector, name store.Name) (*history[Spec], error) {
	versions, err := x.Store.Read(ctx).Versions(name)
	return &history[Spec]{x.Catalog, versions, map[int64]*Spec{}}, err
}

// spec is nil for a deletion, and for a version that no longer compiles.
func (h *history[Spec]) spec(d *store.Definition) *Spec {
	spec, known := h.compiled[d.Revision]
	if !known {
		spec, _ = h.definitions.Restore(d).Spec.(*Spec)
		h.compiled[d.Revision] = spec
	}
	return spec
}

// at returns the version that was current at t, or nil.
func (h *history[Spec]) at(t time.Time) *Spec {
	for _, d := range slices.Backward(h.versions) {
		if !d.UpdatedAt.After(t) {
			return h.spec(d)
		}
	}
	return nil
}

// nearest returns the version that was current at t, or else the first after t, or else the last before it.
func (h *history[Spec]) nearest(t time.Time) (spec *Spec) {
	if spec = h.at(t); spec != nil {
		return spec
	}
	for _, d := range h.versions {
		if s := h.spec(d); s != nil {
			if spec = s; d.UpdatedAt.After(t) {
				break
			}
		}
	}
	return spec
}

// historyOfRule also has the versions from before the rule was renamed, since a renaming is an edit.
func historyOfRule(ctx context.Context, x *Inspector, owner, name string) (*history[catalog.Rule], error) {
	h, err := historyOf[catalog.Rule](ctx, x, store.Name{Kind: catalog.KindRule, Owner: owner, Name: name})
	latest := &store.Definition{}
	for _, d := range h.versions {
		if !d.Deleted {
			latest = d
		}
	}
	if err != nil || len(latest.FormerNames) == 0 {
		return h, err
	}
	all := h.versions
	for _, former := range latest.FormerNames {
		versions, err := x.Store.Read(ctx).Versions(store.Name{Kind: catalog.KindRule, Owner: owner, Name: former})
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(versions, func(d *store.Definition) bool { return d.Deleted || d.RuleID() != latest.RuleID() })...)
	}
	slices.SortFunc(all, func(a, b *store.Definition) int { return cmp.Compare(a.Revision, b.Revision) })
	h.versions = nil
	for i, d := range all {
		// A renaming saves the new name and then deletes the old one, which is no end of the rule.
		if !d.Deleted || i == 0 || all[i-1].Name == d.Name {
			h.versions = append(h.versions, d)
		}
	}
	return h, nil
}
