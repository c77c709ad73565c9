package catalog

import (
	"cmp"
	"context"
	"errors"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

// Mode says what [Catalog.Put] does when the name is taken.
type Mode bool

// The modes.
const (
	Create  Mode = false // refuse
	Replace Mode = true  // make a new version
)

// Put checks a draft and makes it current. When it returns, this instance acts on it.
func (c *Catalog) Put(ctx context.Context, who auth.Caller, draft Draft, mode Mode) (*Entry, error) {
	entry, err := c.compile(draft, who.Owner)
	if err != nil {
		return nil, err
	}
	if entry.Kind == KindRule || entry.Kind == KindPool {
		entry.endsPause = asksToResume(entry, parseStored(entry.Source))
	}
	return entry, c.change(ctx, who, func(p *Plan) error {
		if err := draft.If.check(entry.Name, p.get(entry.Name)); err != nil {
			return err
		}
		return p.putAs(entry, mode)
	})
}

// Prepare is the checks of Put, for a caller that saves the result in a transaction of its own.
func (c *Catalog) Prepare(who auth.Caller, draft Draft) (*Plan, *Entry, error) {
	entry, err := c.compile(draft, who.Owner)
	if err != nil {
		return nil, nil, err
	}
	plan := c.newPlan(who)
	return plan, entry, plan.putAs(entry, Replace)
}

// Try checks a draft as Put would, whoever has its name now, and saves nothing.
func (c *Catalog) Try(who auth.Caller, draft Draft) (*Entry, error) {
	entry, err := c.compile(draft, who.Owner)
	if err != nil {
		return nil, err
	}
	return entry, c.newPlan(who).check(entry)
}

func (p *Plan) putAs(entry *Entry, mode Mode) error {
	if current := p.get(entry.Name); current != nil {
		if mode == Create {
			return refusal.Conflict.Errorf("the %s %q already exists; change it with PUT", entry.Kind, entry.Name.Name)
		}
		if err := p.catalog.checkEditable(current); err != nil {
			return err
		}
	}
	err := p.check(entry)
	if err == nil {
		p.add(entry)
	}
	return err
}

func (c *Catalog) checkEditable(entry *Entry) error {
	switch {
	case entry.Revision < 0:
		return refusal.Forbidden.Errorf("the topic %q is built in", entry.Name.Name)
	case entry.Origin != "" && c.followsProject.Load():
		return refusal.Conflict.Errorf("the %s %q comes from the project file %s; edit that instead", entry.Kind, entry.Name.Name, entry.Origin)
	}
	return nil
}

// Delete removes a definition. Runs that are on a deleted workflow go on to their end.
func (c *Catalog) Delete(ctx context.Context, who auth.Caller, kind, name string, only Precondition) error {
	return c.change(ctx, who, func(p *Plan) error {
		entry, err := p.Find(kind, who.Owner, name)
		if err := cmp.Or(only.check(store.Name{Kind: kind, Name: name}, entry), err); err != nil {
			return err
		}
		if err := c.checkEditable(entry); err != nil {
			return err
		}
		return p.remove(entry.Name, nil)
	})
}

var errStale = errors.New("the catalog changed meanwhile")

// change saves what fill plans, and plans again if another instance got in between.
func (c *Catalog) change(ctx context.Context, who auth.Caller, fill func(*Plan) error) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	for {
		if err := c.Refresh(ctx); err != nil {
			return err
		}
		plan := c.newPlan(who)
		planned := plan.before.at.Load().revision
		if err := fill(plan); err != nil || len(plan.changes) == 0 {
			return err
		}
		if err := cmp.Or(plan.identifyRules(c.config.Store.Read(ctx)), plan.markTopics(ctx)); err != nil {
			return err
		}
		err := c.config.Store.Write(ctx, func(tx *store.Tx) error {
			revision, err := tx.LockCatalog()
			if err != nil {
				return err
			}
			if revision != planned {
				return errStale
			}
			var out bus.Outgoing
			if err := plan.Save(tx, &out); err != nil {
				return err
			}
			if err := saveCutovers(tx, plan.marks, planned); err != nil {
				return err
			}
			return c.config.Outbox.Append(tx, out)
		})
		if err == nil {
			return c.refresh(context.WithoutCancel(ctx), plan.changes)
		}
		if !errors.Is(err, errStale) {
			return err
		}
	}
}

// saving is the transaction that saves a plan, as a [Kind] sees it.
type saving struct {
	*Plan
	tx     *store.Tx
	out    *bus.Outgoing
	record *store.AuditRecord // of the change at hand
	waits  []*Wait            // whose earlier events are to be collected
}

// Save writes the plan's changes, their audit records and what follows from them.
// The catalog takes them in at its next refresh.
func (p *Plan) Save(tx *store.Tx, out *bus.Outgoing) error {
	var audit []*store.AuditRecord
	s := &saving{Plan: p, tx: tx, out: out}
	for _, entry := range p.changes {
		entry.Saved.Actor, entry.Saved.By, entry.Saved.Referrer = string(p.who.Actor), p.who.By, p.who.Referrer
		saved, err := tx.SaveDefinition(entry.Definition)
		if err != nil {
			return err
		}
		if !saved {
			continue
		}
		outcome := Updated
		if entry.Deleted {
			outcome = Deleted
		} else if entry.IsNew {
			outcome = Created
		}
		s.record = p.who.Did(entry.Kind, cmp.Or(entry.Saved.Change, outcome), entry.Name.Name)
		s.record.Version, s.record.Reason, audit = entry.Version, entry.Saved.Note, append(audit, s.record)
		if save := KindNamed(entry.Kind).save; save != nil {
			if err := save(s, entry); err != nil {
				return err
			}
		}
	}
	if len(s.waits) > 0 {
		if err := p.catalog.config.LookBack(tx, s.waits); err != nil {
			return err
		}
	}
	return tx.Audit(audit...)
}
