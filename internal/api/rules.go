package api

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// ruleFigures shows the state of some of one owner's rules, and what they hold.
func (s *server) ruleFigures(ctx context.Context, shown []*catalog.Entry) (addFigures, error) {
	var owner string
	var names []string
	entries, holdings := map[string]*catalog.Entry{}, map[string]*store.Holding{}
	for _, entry := range shown {
		// The store takes a list as JSON, which cannot carry a name that is not UTF-8.
		if owner, entries[entry.Name.Name] = entry.Owner, entry; utf8.ValidString(entry.RuleID().Rule) {
			names = append(names, entry.RuleID().Rule)
		}
	}
	found, err := s.store.Read(ctx).HoldingsOf(owner, names)
	for _, h := range found {
		holdings[h.Rule] = h
	}
	return func(view *value.Object, name string) {
		if entry := entries[name]; entry != nil {
			state, why := s.catalog.StateOf(entry)
			if view.Set("state", state); why != nil {
				view.Set("error", why.Error())
			}
		}
		if h := holdings[entries[name].RuleID().Rule]; h != nil {
			if view.Set("next_due", h.Due.Format(time.RFC3339Nano)); h.Queued > 0 {
				view.Set("queued", h.Queued)
			}
		}
	}, err
}
