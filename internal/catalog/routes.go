package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/pql"
)

// routes is who listens to one topic.
type routes struct {
	rules *pql.Index[*Rule]
	// Waits stay until a restart finds their workflow's version pruned. The slice is never changed in place.
	waits []*Wait
}

func (c *Catalog) routesOf(topic string) *routes {
	if c.routes[topic] == nil {
		c.routes[topic] = &routes{rules: pql.NewIndex[*Rule](c.Limits.Rule())}
	}
	return c.routes[topic]
}

// addRule reports whether rule is the topic's first.
func (r *routes) addRule(rule *Rule) bool {
	if rule.Enabled {
		r.rules.Add(rule, rule.Match)
	}
	return rule.Enabled && r.rules.Len() == 1
}

// addWait reports whether wait asks for something new: other events, or the same from further back.
func (r *routes) addWait(wait *Wait) bool {
	if slices.ContainsFunc(r.waits, func(known *Wait) bool { return known.ID == wait.ID && known.Lookback >= wait.Lookback }) {
		return false
	}
	r.waits = append(slices.DeleteFunc(slices.Clone(r.waits), func(known *Wait) bool { return known.ID == wait.ID }), wait)
	return true
}

// Listeners are the rules and waits of a topic.
type Listeners struct {
	Rules *pql.Index[*Rule] // live
	Waits []*Wait
}

// Listeners returns who listens to a topic.
func (c *Catalog) Listeners(topic string) Listeners {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if r := c.routes[topic]; r != nil {
		return Listeners{r.rules, r.waits}
	}
	return Listeners{Rules: c.noRules}
}

// Latest sorts rules by owner and name. Of two versions of one, which an index holds
// for a moment while it changes, it keeps the later.
func Latest(rules []*Rule) []*Rule {
	slices.SortFunc(rules, func(a, b *Rule) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name.Name, b.Name.Name), cmp.Compare(b.Revision, a.Revision))
	})
	return slices.CompactFunc(rules, func(a, b *Rule) bool { return a.Name == b.Name })
}

// Subscriptions lists the topics to consume. One that starts at its earliest record
// waits for a listener, or its history would be gone before any rule saw it.
func (c *Catalog) Subscriptions() []bus.Subscription {
	var all []bus.Subscription
	for _, entry := range c.List(KindTopic, "") {
		topic := specOf[*Topic](entry)
		if topic == nil {
			continue
		}
		since := entry.CreatedAt
		if topic.Earliest {
			if l := c.Listeners(entry.Name.Name); l.Rules.Len()+len(l.Waits) == 0 {
				continue
			}
			since = time.Time{}
		}
		all = append(all, bus.Subscription{Topic: entry.Name.Name, Since: since, Registered: entry.CreatedAt})
	}
	return all
}
