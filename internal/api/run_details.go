package api

import (
	"cmp"
	"math"
	"net/http"
	"strconv"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

const defaultItems, mostItems = 50, 100

// heldRun returns the run that a request names, once there is memory to show it.
func (s *server) heldRun(r *request) (*store.Run, error) {
	id := r.PathValue("id")
	if err := s.holdRun(r, id); err != nil {
		return nil, err
	}
	return s.findRun(r.Context(), r.who, id)
}

func (s *server) showRun(r *request) error {
	run, err := s.heldRun(r)
	if err != nil {
		return err
	}
	view, err := s.Runner.Describe(r.Context(), run)
	if err != nil {
		return err
	}
	for _, wait := range view.Waits {
		heedRole(r, wait.Approval)
	}
	return r.reply(http.StatusOK, view)
}

func (s *server) listItems(r *request) error {
	query := r.URL.Query()
	q := runs.ItemQuery{Node: query.Get("node"), Only: flow.Status(query.Get("only"))}
	var err error
	if q.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultItems))); err != nil || q.Limit < 1 || q.Limit > mostItems {
		return refusal.Invalid.Errorf("limit must be from 1 to %d", mostItems)
	}
	if q.From, err = strconv.Atoi(cmp.Or(query.Get("cursor"), "0")); err != nil || q.From < 0 || q.From > math.MaxInt32 {
		return refusal.Invalid.Errorf("cursor must be the index of an item, from 0")
	}
	if q.Only != "" && q.Only != flow.StatusFailed && q.Only != flow.StatusWaiting {
		return refusal.Invalid.Errorf("only must be failed or waiting")
	} else if q.Node == "" {
		return refusal.Invalid.Errorf("name the fork or the loop, as in ?node=each")
	}
	run, err := s.heldRun(r)
	if err != nil {
		return err
	}
	page, err := s.Runner.Items(r.Context(), run, q)
	if err != nil {
		return err
	}
	for _, item := range page.Items {
		for _, step := range item.Steps {
			if step.Wait != nil {
				heedRole(r, step.Wait.Approval)
			}
		}
	}
	return r.reply(http.StatusOK, page)
}
