package api

import (
	"net/http"
	"strconv"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/inspect"
)

const defaultRecent, mostRecent = 20, 100

func (s *server) keptEventRoutes() []route {
	return []route{
		{"GET", "/v1/topics/{name}/events", auth.Read, s.recentEvents, doc{
			summary: "List a topic's latest events, at most 100, as rules see them", list: true, reply: inspect.RecentEvent{},
		}},
	}
}

func (s *server) recentEvents(r *request) error {
	var err error
	limit := defaultRecent
	if text := r.URL.Query().Get("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > mostRecent {
			return refusal.Invalid.Errorf("limit must be from 1 to %d", mostRecent)
		}
	}
	events, err := s.Inspector.Recent(r.Context(), r.who.Owner, r.PathValue("name"), limit)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, List[inspect.RecentEvent]{Items: events})
}
