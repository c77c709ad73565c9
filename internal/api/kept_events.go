package api

import (
	"net/http"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/pql"
)

func (s *server) keptEventRoutes() []route {
	return []route{
		{"GET", "/v1/topics/{name}/events", auth.Read, s.keptEvents, doc{
			summary: "List the events that a topic keeps", query: []string{"since", "match", "order", "limit", "cursor"}, reply: inspect.KeptPage{},
		}},
		{"GET", "/v1/topics/{name}/events/{position}", auth.Read, s.keptEvent, doc{summary: "Show one event that a topic keeps", reply: inspect.RecentEvent{}}},
		{"GET", "/v1/topics/{name}/refusals", adminOnly, s.listRefusals, doc{
			summary: "List why this instance has refused a topic's webhook, latest first", reply: List[HookRefusal]{},
		}},
	}
}

func (s *server) keptEvents(r *request) (err error) {
	query := r.URL.Query()
	q := inspect.KeptQuery{Client: r.who.Owner, Topic: r.PathValue("name"), Cursor: query.Get("cursor")}
	if q.Limit, err = readLimit(query); err != nil {
		return err
	}
	if q.Since, _, err = readTimeRange(query); err != nil {
		return err
	}
	switch order := strings.ToLower(query.Get("order")); order {
	case "", "newest", "oldest":
		q.OldestFirst = order == "oldest"
	default:
		return refusal.Invalid.Errorf("order must be newest or oldest, for the events that come first")
	}
	if text := trimPasted(query.Get("match")); text != "" {
		if q.Match, err = pql.Parse(text, s.Limits.Rule()); err != nil {
			return refusal.Invalid.Errorf("match: %v", err)
		}
	}
	page, err := s.Inspector.Kept(r.Context(), q)
	if err == nil {
		err = r.hold(answerCopies * page.Bytes)
	}
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, page)
}

func (s *server) keptEvent(r *request) error {
	event, err := s.Inspector.EventAt(r.Context(), r.who.Owner, r.PathValue("name"), r.PathValue("position"))
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, event)
}
