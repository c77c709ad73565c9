package catalog

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
)

// Rollback saves an earlier version anew, with the checks of Put. Version 0 stands for the one before the latest edit or deletion.
// If that undoes the renaming of a rule, the result has a warning that says so.
func (c *Catalog) Rollback(ctx context.Context, who auth.Caller, name store.Name, version int64, only Precondition) (*Entry, error) {
	if name.Kind == KindSecret {
		_, unknown := c.History(ctx, name, store.Page{Limit: 1})
		return nil, cmp.Or(unknown, refusal.Conflict.Errorf("a secret's earlier values are erased, so it cannot be rolled back; set it again"))
	}
	var renamedFrom string
	saved, err := c.revise(ctx, who, name, only, func(p *Plan, current *Entry) (err error) {
		var old *store.Definition
		read := c.config.Store.Read(ctx)
		if version == 0 {
			old, err = previous(read, name, current)
		} else {
			old, err = numbered(read, name, version)
		}
		if err != nil {
			return err
		}
		if name.Kind == KindClient && current == nil { // one that exists keeps its present token, as on any save
			return cmp.Or(p.checkFree(name.Name), refusal.NotFound.Errorf("there is no client %q", name.Name))
		}
		renamedFrom, err = p.rollBack(read, old)
		return err
	})
	if err != nil || renamedFrom == "" {
		return saved, err
	}
	told := *saved // the catalog's own entry would repeat the warning to everyone
	told.Warnings = slices.Clone(saved.Warnings)
	told.Warnings.Addf(diag.Position{}, "that undid a rename: the rule %q is deleted, and %q has taken back its message ids, its gate and its queue", renamedFrom, name.Name)
	return &told, nil
}

// rollBack plans old as the next version. It returns the name of the rule that this replaces, if old's rule had been renamed to that.
func (p *Plan) rollBack(read store.Reader, old *store.Definition) (renamedFrom string, err error) {
	latest, err := read.VersionBefore(old.Name, math.MaxInt64)
	if err != nil {
		return "", err
	}
	// The two differ in their IDs if the name has been used again.
	wasDeleted, heir := p.get(old.Name) == nil, cmp.Or(p.heirOf(old), p.heirOf(cmp.Or(latest, old)))
	entry, err := p.catalog.compile(Draft{Kind: old.Kind, Name: old.Name.Name, Source: old.Source, Files: old.Files, stored: true}, old.Owner)
	if err == nil {
		err = p.putAs(entry, Replace)
	}
	switch {
	case heir != nil:
		if err == nil {
			err = p.takeOver(entry, heir)
		}
		if err != nil {
			return "", cmp.Or(refusal.KindOf(err), refusal.Conflict).Errorf("the rule %q was renamed, and %q does its work now; that cannot be undone: %v", old.Name.Name, heir.Name.Name, err)
		}
	case err == nil && wasDeleted:
		err = p.refuseTwin(entry)
	}
	if err = cmp.Or(err, p.identifyRules(read)); err != nil || old.Version == 0 {
		return "", err
	}
	if entry.Saved.Note = fmt.Sprint("rolled back to version ", old.Version); heir != nil {
		entry.Saved.Note += fmt.Sprintf(", and renamed from %q", heir.Name.Name)
		p.rejoin(entry.Name, p.ProjectOf(heir.Name))
		return heir.Name.Name, nil
	}
	return "", p.undoDeletion(read, entry, old, wasDeleted)
}

// heirOf returns the rule that goes on with the work of an earlier version under another name, or nil.
func (v View) heirOf(old *store.Definition) *Entry {
	if heir := v.ruleWith(old.RuleID()); old.Kind == KindRule && heir != nil && heir.Name != old.Name {
		return heir
	}
	return nil
}

// takeOver plans the deletion of heir, which makes entry a renaming of it.
func (p *Plan) takeOver(entry, heir *Entry) error {
	if p.before.get(entry.Name) != nil {
		return fmt.Errorf("another rule has the name %q now", entry.Name.Name)
	}
	if err := p.catalog.checkEditable(heir); err != nil {
		return err
	}
	entry.replaces = heir
	return p.remove(heir.Name, nil)
}

// refuseTwin is for a deleted rule whose work was given to a new one without a renaming.
func (p *Plan) refuseTwin(entry *Entry) error {
	rule := specOf[*Rule](entry)
	if rule == nil || !rule.Enabled {
		return nil
	}
	work := workOf(entry, rule)
	for _, other := range p.before.List(KindRule, entry.Owner) {
		if twin := specOf[*Rule](other); twin != nil && twin.Enabled && twin.Topic == rule.Topic && workOf(other, twin) == work {
			return refusal.Conflict.Errorf("the rule %q does the work of %q now, so each event would act twice; delete or disable that first", other.Name.Name, entry.Name.Name)
		}
	}
	return nil
}

// undoDeletion gives entry what a deletion since the version old took from it: its project, and an operator's pause.
func (p *Plan) undoDeletion(read store.Reader, entry *Entry, old *store.Definition, wasDeleted bool) error {
	versions, err := read.History(old.Name, store.Page{Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	if wasDeleted && len(versions) > 1 && versions[1].Held {
		carried := entry.Carried
		carried.Held = true
		entry.carry(carried)
	}
	if i := slices.IndexFunc(versions, func(d *store.Definition) bool { return d.Revision > old.Revision && d.LeftProject != "" }); i >= 0 && p.ProjectOf(entry.Name) == "" {
		p.rejoin(entry.Name, versions[i].LeftProject)
	}
	return nil
}

func (p *Plan) rejoin(name store.Name, project string) {
	if project != "" {
		projectOf := p.projects(name.Owner)
		projectOf[name] = project
		p.setProjects(name.Owner, projectOf)
	}
}
