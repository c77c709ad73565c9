package catalog

import (
	"context"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// An operator's pause is kept beside a definition's text, and each new version inherits it. So neither a deployment,
// a rollback nor the reload of a served project ends it, and it needs no right to the text.

// carry gives an entry that is not in the catalog yet what it has beside its text.
func (e *Entry) carry(carried store.Carried) {
	e.Carried = carried
	if rule := specOf[*Rule](e); rule != nil {
		for _, ear := range rule.Ears {
			ear.Paused = carried.Held || e.textPauses
		}
	}
}

// asksToResume reports whether the keys that were sent for a rule or a pool say in so many words that it is to run.
func asksToResume(entry *Entry, sent *document.Node) bool {
	if pool := specOf[*Pool](entry); pool != nil {
		return sent.Get("slots") != nil && pool.Slots > 0
	}
	return entry.Kind == KindRule && sent.Get("paused") != nil && !entry.textPauses
}

// Pause holds a rule or a pool until it is resumed.
func (c *Catalog) Pause(ctx context.Context, who auth.Caller, name store.Name, only Precondition) (*Entry, error) {
	return c.setPaused(ctx, who, name, only, func(p *Plan, entry *Entry) error {
		if !entry.Held {
			p.addPause(entry, true)
		}
		return nil
	})
}

// Resume ends a pause, also one that the text has with paused: true or slots: 0. A pool gets the last size that it had.
func (c *Catalog) Resume(ctx context.Context, who auth.Caller, name store.Name, only Precondition) (*Entry, error) {
	return c.setPaused(ctx, who, name, only, func(p *Plan, entry *Entry) error {
		edit, err := p.editToResume(c.config.Store.Read(ctx), entry)
		if err != nil || edit == nil && !entry.Held {
			return err
		}
		if edit != nil {
			if err := c.checkEditable(entry); err != nil {
				return err
			}
			edited := *entry.Definition
			edited.Source, edited.Origin = edit, ""
			entry = c.Restore(&edited)
		}
		p.addPause(entry, false)
		return nil
	})
}

// setPaused gives fill a copy of the stored version to save.
func (c *Catalog) setPaused(ctx context.Context, who auth.Caller, name store.Name, only Precondition, fill func(*Plan, *Entry) error) (*Entry, error) {
	return c.revise(ctx, who, name, only, func(p *Plan, current *Entry) error {
		switch {
		case current == nil && storedAs(name) != name:
			current = unresizedPool(name.Name)
		case current == nil:
			_, err := p.Find(name.Kind, name.Owner, name.Name)
			return err
		case current.Broken != nil:
			return refusal.Conflict.Errorf("the %s %q no longer compiles, so it does nothing as it is: %v", name.Kind, name.Name, current.Broken)
		}
		return fill(p, c.Restore(current.Definition))
	})
}

// addPause skips the checks of what the entry names, since it can be paused whatever has become of those.
func (p *Plan) addPause(entry *Entry, held bool) {
	p.add(entry)
	carried := entry.Carried
	if carried.Held, entry.Saved = held, (store.Saved{Change: Resumed}); held {
		entry.Saved.Change = Paused
	}
	entry.carry(carried)
}

// editToResume returns the source that a rule or a pool needs in order to run, or nil if it has that.
func (p *Plan) editToResume(read store.Reader, entry *Entry) ([]byte, error) {
	if entry.Kind == KindRule {
		if !entry.textPauses {
			return nil, nil
		}
		return entry.withKeys(document.Of(value.ObjectOf("paused", nil))).Source, nil
	}
	if p.size(entry.Name.Name) > 0 {
		return nil, nil
	}
	defined := p.definedSize(entry.Name.Name)
	runs := func(d *store.Definition) bool {
		if pool := specOf[*Pool](p.catalog.Restore(d)); pool != nil {
			return pool.Slots > 0
		}
		return defined > 0
	}
	switch last, err := latestWhere(read, entry.Name, runs); {
	case err != nil:
		return nil, err
	case entry.Kind == kindResize && last != nil:
		return last.Source, nil
	case entry.Kind == kindResize && defined > 0:
		return []byte(unresized), nil
	case entry.Kind == kindResize:
		return p.sizeOfWorkflowBefore(read, p.workflowOf(entry.Name.Name))
	case last != nil:
		return entry.withKeys(document.Of(value.ObjectOf("slots", parseStored(last.Source).Get("slots").Value()))).Source, nil
	}
	return nil, refusal.Conflict.Errorf("the pool %q is defined with no slots, and no earlier size is known; give it one", entry.Name.Name)
}

// sizeOfWorkflowBefore returns the source of a resize to the size that a workflow had before it said slots: 0.
func (p *Plan) sizeOfWorkflowBefore(read store.Reader, workflow *Workflow) ([]byte, error) {
	slots := DefaultSlots
	_, err := latestWhere(read, workflow.Name, func(d *store.Definition) bool {
		earlier := specOf[*Workflow](p.catalog.Restore(d))
		if earlier == nil || earlier.slots == 0 {
			return false
		}
		slots = earlier.slots
		return true
	})
	return value.Marshal(value.ObjectOf("slots", int64(slots))), err
}

// showPause adds an operator's pause to a view.
func showPause(entry *Entry, view *value.Object) {
	view.Set("paused", true)
	if slots, isPool := view.Get("slots"); isPool && entry.Kind == KindPool {
		view.Set("slots", int64(0))
		view.Set("resumes_with", slots)
	}
}
