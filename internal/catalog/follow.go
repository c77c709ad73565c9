package catalog

import (
	"context"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

// Refresh takes in the changes that other instances have made.
func (c *Catalog) Refresh(ctx context.Context) error {
	// Every batch of events asks, so the usual answer takes no turn behind the others.
	if latest, err := c.config.Store.Revision(ctx); err != nil || latest == c.Revision() {
		return err
	}
	return c.refresh(ctx, nil)
}

// Revision is that of the latest change which this instance has taken in.
func (c *Catalog) Revision() int64 { return c.routed.Load() }

// refresh reads the log from this instance's revision on. saved are entries that need not be compiled again.
func (c *Catalog) refresh(ctx context.Context, saved []*Entry) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	read, known := c.config.Store.Read(ctx), c.Revision()
	versions, err := read.DefinitionsAfter(known)
	if len(versions) == 0 {
		return err
	}
	next := c.at.Load().copy()
	next.revision = versions[len(versions)-1].Revision
	cutovers, err := readCutovers(read, known, next.revision)
	if err != nil {
		return err
	}
	compiled := make(map[int64]*Entry, len(saved))
	for _, entry := range saved {
		compiled[entry.Revision] = entry
	}
	changes := make([]succession, 0, len(versions))
	for _, d := range versions {
		entry := compiled[d.Revision]
		if entry == nil {
			entry = c.Restore(d)
		}
		changes = append(changes, next.fileNext(entry)...)
	}
	topics := c.publish(next, changes, cutovers)
	if known == 0 {
		topics = append(topics, bus.BuiltIn...)
	}
	c.resubscribe(topics)
	return nil
}

// A succession is a version or a deletion, and the entry that it replaces, if any.
type succession struct{ old, entry *Entry }

// publish makes next current, and returns the topics whose subscriptions may have changed. The snapshot comes before
// the routes, so that a rule which has matched finds its workflow. The revision comes last: see [Rule.Applies].
func (c *Catalog) publish(next *snapshot, changes []succession, cutovers []*cutover) (topics []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.at.Store(next)
	for _, cutover := range cutovers {
		routes := c.routesOf(cutover.Topic)
		routes.cutovers = append(routes.cutovers, cutover)
	}
	for _, change := range changes {
		entry := change.entry
		if follow := KindNamed(entry.Kind).follow; follow != nil {
			topics = append(topics, follow(c, change.old, entry)...)
		}
		if entry.Broken != nil && c.get(entry.Name) == entry {
			c.config.Log.Error("a stored definition no longer compiles", "kind", entry.Kind, "owner", entry.Owner, "name", entry.Name.Name, "error", entry.Broken)
		}
	}
	c.routed.Store(next.revision)
	return topics
}

func (c *Catalog) resubscribe(topics []string) {
	var wanted []bus.Subscription
	var unwanted []string
	for _, name := range topics {
		if topic := c.Topic(name); c.IsRead(topic) {
			wanted = append(wanted, topic.subscription())
		} else {
			unwanted = append(unwanted, name)
		}
	}
	if len(topics) > 0 {
		c.config.Bus.Subscribe(wanted, unwanted...)
	}
}

// Restore compiles a stored definition.
func (c *Catalog) Restore(d *store.Definition) *Entry {
	kind := KindNamed(d.Kind)
	if kind.restore != nil {
		return kind.restore(d)
	}
	if d.Deleted || kind.compile == nil {
		return &Entry{Definition: d}
	}
	entry, err := c.compile((&Entry{Definition: d}).Draft(), d.Owner)
	if err != nil {
		return &Entry{Definition: d, Broken: err}
	}
	*entry.Definition = *d
	entry.carry(d.Carried)
	return entry
}
