package catalog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
)

// KindPurge records, under a deleted client's id, that its purge has begun or finished. Only the service writes it.
const KindPurge = "purge"

var purgeKind = &Kind{Name: KindPurge, follow: followPurge}

const purgeBegun, purgeFinished = `{"finished":false}`, `{"finished":true}`

func purgeEntry(id, state string) *Entry {
	return &Entry{Definition: &store.Definition{Name: adminName(KindPurge, id), Source: []byte(state)}}
}

func isFinished(purge *Entry) bool { return string(purge.Source) == purgeFinished }

// PurgedAt is when an earlier client with the id was purged, or zero. What lies under the id from before
// then and cannot be deleted by it, such as events and hashed keys, is not the present client's.
func (v View) PurgedAt(id string) time.Time {
	if entry := v.Get(KindPurge, auth.Admin, id); entry != nil {
		return entry.UpdatedAt
	}
	return time.Time{}
}

// OwnerOf returns the client who may see a record of a built-in topic, or "" if that client has been purged.
func (v View) OwnerOf(record *bus.Record) string {
	owner := record.Header(bus.HeaderOwner)
	if record.Time.Before(v.PurgedAt(owner)) {
		return ""
	}
	return owner
}

// BeginPurge records that a deleted client is to be purged. It changes nothing if that has begun already.
func (c *Catalog) BeginPurge(ctx context.Context, who auth.Caller, id string) error {
	return c.change(ctx, who, func(p *Plan) error {
		client, err := p.findDeleted(id)
		if err != nil || client.Purge != 0 {
			return err
		}
		for _, topic := range p.List(KindTopic, auth.Admin) {
			if c.checkEditable(topic) != nil && topicWithout(topic, id) != nil {
				return refusal.Conflict.Errorf("the project file %s lists %q among a topic's readers or writers; take it out first", topic.Origin, id)
			}
		}
		// The admin needs no grant, so such a rule would send its events to the next client's workflow.
		for _, entry := range p.List(KindRule, auth.Admin) {
			if rule := specOf[*Rule](entry); rule != nil && rule.Run != nil && rule.Run.Owner == id {
				return refusal.Conflict.Errorf("the admin's rule %q runs a workflow of %q; change or delete that first", entry.Name.Name, id)
			}
		}
		p.add(purgeEntry(id, purgeBegun))
		return nil
	})
}

// PurgeDefinitions deletes a bounded number of the definitions that a client owns or that give it a right,
// and reports whether there were any.
func (c *Catalog) PurgeDefinitions(ctx context.Context, client *DeletedClient) (found bool, err error) {
	err = c.whilePurging(ctx, client, func(p *Plan) {
		p.purgeSome(client.ID)
		found = len(p.changes) > 0
	})
	return found, err
}

// FinishPurge frees a client's id.
func (c *Catalog) FinishPurge(ctx context.Context, client *DeletedClient) error {
	return c.whilePurging(ctx, client, func(p *Plan) { p.add(purgeEntry(client.ID, purgeFinished)) })
}

// followPurge stops collecting events for a purged client's waits, which outlive their workflows.
func followPurge(c *Catalog, _, purge *Entry) []string {
	if !isFinished(purge) {
		return nil
	}
	id := purge.Name.Name
	for _, r := range c.routes {
		maps.DeleteFunc(r.known, func(_ store.Key, known *knownWait) bool { return known.Owner == id })
		r.Waits = slices.DeleteFunc(slices.Clone(r.Waits), func(w *Wait) bool { return w.Owner == id })
	}
	return nil
}

// whilePurging makes a change unless another instance has finished the purge, after which the id may be a newcomer's.
func (c *Catalog) whilePurging(ctx context.Context, client *DeletedClient, fill func(*Plan)) error {
	return c.change(ctx, auth.Caller{Actor: auth.Admin, Owner: auth.Admin, Referrer: "purge of " + client.ID}, func(p *Plan) error {
		if now := p.DeletedClient(client.ID); now != nil && now.Purge == client.Purge {
			fill(p)
		}
		return nil
	})
}

// purgedAtOnce bounds the definitions that one transaction changes.
const purgedAtOnce = 200

// purgeSome plans changes to the definitions of one owner, in whose audit trail they are noted.
func (p *Plan) purgeSome(id string) {
	c := p.catalog
	doomed := p.someOf(id)
	if len(doomed) == 0 {
		doomed = p.pageWhere(shelf(KindGrant, ""), store.Page{Limit: 1}, func(e *Entry) bool { return e.Name.Name == id })
	}
	for _, entry := range doomed {
		p.who.Owner = entry.Owner
		p.add(&Entry{Definition: &store.Definition{Name: entry.Name, Deleted: true}})
	}
	if len(doomed) > 0 {
		return
	}
	for _, topic := range p.List(KindTopic, auth.Admin) {
		if edited := topicWithout(topic, id); edited != nil && c.checkEditable(topic) == nil && len(p.changes) < purgedAtOnce {
			p.add(c.Restore(edited))
		}
	}
}

// someOf returns some of an owner's definitions, of whatever kind.
func (v View) someOf(owner string) []*Entry {
	for kind := range v.at.Load().byName {
		if entries := v.Page(kind, owner, store.Page{Limit: purgedAtOnce}); len(entries) > 0 && kind != kindDeletedRule {
			return entries
		}
	}
	return nil
}

// topicWithout returns a topic without a client among its readers and writers, or nil if it is not among them.
// It edits the source, since the topic may no longer compile.
func topicWithout(topic *Entry, id string) *store.Definition {
	root := parseStored(topic.Source)
	if root == nil {
		return nil
	}
	var listed bool
	for i, m := range root.Members {
		if m.Key.Text == "readers" || m.Key.Text == "writers" {
			all := new(document.Checker).Scalars(m.Value, m.Key.Text)
			others := slices.DeleteFunc(slices.Clone(all), func(n *document.Node) bool { return n.Text == id })
			root.Members[i].Value = &document.Node{Kind: document.List, Items: others}
			listed = listed || len(others) < len(all)
		}
	}
	if !listed {
		return nil
	}
	return &store.Definition{Name: topic.Name, Source: textOf(root)}
}
