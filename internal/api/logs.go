package api

import (
	"net/http"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/runs"
)

func (s *server) logRoutes() []route {
	return []route{
		{"GET", "/v1/runs/{id}/logs", auth.Read, s.showLogs, doc{summary: "Show what a run's scripts printed, and its nodes' attempts", reply: runs.Logs{}}},
		{"GET", "/v1/runs/{id}/items", auth.Read, s.listItems, doc{
			summary: "List the items of a run's fork, or the turns of its loop", query: []string{"node", "only", "cursor", "limit"}, reply: runs.Items{},
		}},
	}
}

func (s *server) showLogs(r *request) error {
	run, err := s.heldRun(r)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, runs.LogsOf(run))
}
