package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// poolRoute opens a route of pools to the owner of a workflow, for that workflow's own pool. Shared pools stay the admin's.
func (c collection) poolRoute(rt route) route {
	shared, own := rt.handle, rt.handle
	if !strings.Contains(rt.path, "{name}") {
		if rt.method == http.MethodGet {
			rt.right, rt.doc.summary = auth.Read, "List every pool as the admin, or the own pools of a client's workflows"
		}
		return rt
	}
	switch rt.right = auth.Manage; rt.method {
	case http.MethodGet:
		rt.right = auth.Read
	case http.MethodPut:
		own = c.resizePool
		rt.doc.summary += " as the admin, or resize a workflow's own, named OWNER/WORKFLOW"
	case http.MethodDelete:
		own = c.resetPool
		rt.doc.summary += " as the admin, or return a workflow's own to its definition's size"
	}
	rt.handle = func(r *request) error {
		name := r.PathValue("name")
		owner, isOwn := catalog.OwnerOfPool(name)
		switch {
		case isOwn && (owner == r.who.Owner || c.mayAdminister(r)):
			err := own(r)
			if refusal.KindOf(err) == refusal.NotFound && r.Method == http.MethodGet && !r.URL.Query().Has("version") {
				return refusal.NotFound.Errorf("there is no pool %q", name) // without the suggestion of a shared pool's name
			}
			return err
		case c.mayAdminister(r):
			return shared(r)
		}
		return refusal.Forbidden.Errorf("only the admin may use this route, but for the own pool of a workflow, whose name is %s/WORKFLOW", r.who.Owner)
	}
	return rt
}

func (c collection) resizePool(r *request) error {
	draft, err := c.draft(r, catalog.KindPool)
	if err != nil {
		return err
	}
	pool, err := c.catalog.ResizePool(r.Context(), r.who, draft)
	if err == nil {
		err = c.readmit(r.Context(), pool)
	}
	if err != nil {
		return err
	}
	return c.replyWith(r, http.StatusOK, pool, "")
}

func (c collection) resetPool(r *request) error {
	name := r.PathValue("name")
	err := c.catalog.ResetPool(r.Context(), r.who, name, r.precondition())
	if err == nil {
		err = c.Runner.Readmit(r.Context(), name)
	}
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// readmit fills the slots that the pools among some saved definitions may have gained.
func (s *server) readmit(ctx context.Context, saved ...*catalog.Entry) error {
	var pools []string
	for _, entry := range saved {
		if entry.Kind == catalog.KindPool {
			pools = append(pools, entry.Name.Name)
		}
	}
	if len(pools) == 0 {
		return nil
	}
	return s.Runner.Readmit(ctx, pools...)
}

func (s *server) findPool(r *request, name string) (*catalog.Entry, error) {
	busy, err := s.busyPools(r)
	if err != nil {
		return nil, err
	}
	return s.catalog.FindPool(name, busy)
}

func (s *server) pageOfPools(r *request, page store.Page) ([]*catalog.Entry, error) {
	owner := r.who.Owner
	if s.mayAdminister(r) {
		owner = ""
	}
	busy, err := s.busyPools(r)
	return s.catalog.Pools(owner, page, busy), err
}

func (s *server) busyPools(r *request) (names []string, err error) {
	busy, err := s.store.Read(r.Context()).BusyPools()
	for _, pool := range busy {
		names = append(names, pool.Pool)
	}
	return names, err
}
