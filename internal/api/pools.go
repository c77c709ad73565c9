package api

import (
	"net/http"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
)

// poolRoute opens a route of a single pool to the owner of a workflow, for that workflow's own pool. Shared pools stay the admin's.
func (c collection) poolRoute(rt route) route {
	shared, own := rt.handle, rt.handle
	switch rt.right = auth.Manage; rt.method {
	case http.MethodGet:
		rt.right, own = auth.Read, c.showOwnPool
	case http.MethodPut:
		own = c.resizePool
		rt.doc.summary += " as the admin, or resize a workflow's own, named OWNER/WORKFLOW"
	case http.MethodDelete:
		own = c.resetPool
		rt.doc.summary += " as the admin, or return a workflow's own to its definition's size"
	}
	rt.handle = func(r *request) error {
		owner, isOwn := catalog.OwnerOfPool(r.PathValue("name"))
		switch {
		case isOwn && (owner == r.who.Owner || c.mayAdminister(r)):
			return own(r)
		case c.mayAdminister(r):
			return shared(r)
		}
		return refusal.Forbidden.Errorf("only the admin may use this route, but for the own pool of a workflow, whose name is %s/WORKFLOW", r.who.Owner)
	}
	return rt
}

func (c collection) showOwnPool(r *request) error {
	pool, err := c.findPool(r, r.PathValue("name"))
	if refusal.KindOf(err) == refusal.NotFound {
		return refusal.NotFound.Errorf("there is no pool %q", r.PathValue("name")) // without the suggestion of a shared pool's name
	} else if err != nil {
		return err
	}
	return c.replyWith(r, http.StatusOK, pool, "")
}

func (c collection) resizePool(r *request) error {
	draft, err := c.draft(r, catalog.KindPool)
	if err != nil {
		return err
	}
	pool, err := c.catalog.ResizePool(r.Context(), r.who, draft)
	if err == nil {
		err = c.Runner.Readmit(r.Context(), draft.Name)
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
