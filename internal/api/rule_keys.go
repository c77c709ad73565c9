package api

import (
	"net/http"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/inspect"
)

func (s *server) listKeys(r *request) error {
	entry, err := s.catalog.Find(catalog.KindRule, r.who.Owner, r.PathValue("name"))
	if err != nil {
		return err
	}
	rule, err := compiledRule(entry)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	asked := inspect.KeyQuery{Search: query.Get("q"), Cursor: query.Get("cursor")}
	if asked.Limit, err = readLimit(query); err != nil {
		return err
	}
	keys, err := s.Inspector.Keys(r.Context(), rule, asked)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, keys)
}

func compiledRule(entry *catalog.Entry) (*catalog.Rule, error) {
	if entry.Broken != nil {
		return nil, refusal.Conflict.Errorf("the rule %q no longer compiles: %v", entry.Name.Name, entry.Broken)
	}
	return entry.Spec.(*catalog.Rule), nil
}
