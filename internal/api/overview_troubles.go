package api

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Trouble is a definition that is not doing its work, and will not until someone sees to it.
type Trouble struct {
	Kind   string `json:"kind" enum:"pool,topic,rule,workflow"`
	Name   string `json:"name"`
	State  string `json:"state" enum:"stalled,paused,broken,aside"`
	Reason string `json:"reason,omitempty"`
}

// A checkup is what the catalog alone says of one client's troubles.
type checkup struct {
	troubles []Trouble
	pools    map[string]bool // that its workflows use
}

// checkups keeps them until the catalog changes, since a client may have 100,000 rules and its overview is polled.
type checkups struct {
	mu       sync.Mutex
	revision int64
	byClient map[string]*checkup
}

func (c *checkups) of(definitions *catalog.Catalog, client string) *checkup {
	c.mu.Lock()
	defer c.mu.Unlock()
	if revision := definitions.Revision(); revision != c.revision || c.byClient == nil {
		c.revision, c.byClient = revision, map[string]*checkup{}
	}
	if c.byClient[client] == nil {
		c.byClient[client] = checkUp(definitions.Snapshot(), client)
	}
	return c.byClient[client]
}

func checkUp(view catalog.View, client string) *checkup {
	found := &checkup{pools: map[string]bool{}}
	add := func(kind, name, state string, why error) {
		trouble := Trouble{Kind: kind, Name: name, State: state}
		if why != nil {
			trouble.Reason = why.Error()
		}
		found.troubles = append(found.troubles, trouble)
	}
	for _, entry := range view.List(catalog.KindWorkflow, client) {
		if workflow, compiles := entry.Spec.(*catalog.Workflow); compiles {
			found.pools[workflow.Pool] = true
		} else {
			add(catalog.KindWorkflow, entry.Name.Name, "broken", entry.Broken)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(found.pools)) {
		if view.Slots(pool) == 0 {
			add(catalog.KindPool, pool, "paused", nil)
		}
	}
	for _, entry := range view.List(catalog.KindRule, client) {
		if state, why := view.StateOf(entry); state != catalog.RuleEnabled && state != catalog.RuleDisabled {
			add(catalog.KindRule, entry.Name.Name, state, cmp.Or(why, entry.Broken))
		}
	}
	return found
}

// troubles lists the caller's, stalls first.
func (s *server) troubles(r *request, read store.Reader, known *checkup) (all []Trouble, err error) {
	isAdmin := s.mayAdminister(r)
	for _, kind := range []string{catalog.KindTopic, catalog.KindPool} {
		stalls, err := read.Stalls(kind)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(stalls)) {
			concerns := s.catalog.MayListen(r.who.Owner, name) && !bus.IsBuiltIn(name)
			if kind == catalog.KindPool {
				if concerns = known.pools[name]; concerns && s.catalog.Slots(name) == 0 {
					continue // it is listed as paused
				}
			}
			if isAdmin {
				all = append(all, Trouble{kind, name, "stalled", stalls[name].Reason})
			} else if concerns { // the reason may name another client
				all = append(all, Trouble{Kind: kind, Name: name, State: "stalled"})
			}
		}
	}
	return append(all, known.troubles...), nil
}
