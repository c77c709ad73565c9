package api

import (
	"context"
	"net/http"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
)

// This file has the routes that change a part of a definition, and leave the rest as it is.

func (c collection) revisionRoutes(member string, write right) (routes []route) {
	name := c.kind.Name
	if name != catalog.KindSecret { // which has only its value
		routes = append(routes, route{"PATCH", member, write, c.patch, doc{
			summary: "Set some top-level keys of a " + name + ", or with null take them out", body: map[string]any{}, yaml: true, reply: c.kind, conditional: true,
		}})
	}
	if name == catalog.KindRule || name == catalog.KindPool {
		routes = append(routes,
			route{"POST", member + "/pause", write, c.pausing(c.catalog.Pause), doc{summary: "Pause a " + name + " until it is resumed", reply: c.kind, conditional: true}},
			route{"POST", member + "/resume", write, c.pausing(c.catalog.Resume), doc{summary: "Resume a " + name, reply: c.kind, conditional: true}},
		)
	}
	return routes
}

func (c collection) patch(r *request) error {
	source, err := c.definitionBody(r)
	if err != nil {
		return err
	}
	var problems diag.Problems
	changes := document.Parse("body", source, c.Limits.Document(), &problems)
	if len(problems) > 0 && c.kind.Name != catalog.KindConnection { // whose password the parser might quote
		return problems.Err()
	} else if len(problems) > 0 || changes.Kind != document.Map {
		return refusal.Invalid.Errorf(`the body must be an object of the keys to change, such as {"description": "Bills each order"}`)
	}
	return c.revise(r, func(name store.Name) (*catalog.Entry, error) {
		return c.catalog.Patch(r.Context(), r.who, name, changes, r.precondition())
	})
}

func (c collection) pausing(set func(context.Context, auth.Caller, store.Name, catalog.Precondition) (*catalog.Entry, error)) func(*request) error {
	return func(r *request) error {
		return c.revise(r, func(name store.Name) (*catalog.Entry, error) { return set(r.Context(), r.who, name, r.precondition()) })
	}
}

// revise makes a change to the definition in the path, and answers with the outcome.
func (c collection) revise(r *request, change func(store.Name) (*catalog.Entry, error)) error {
	name, err := c.named(r)
	if err != nil {
		return err
	}
	entry, err := change(name)
	if err == nil {
		err = c.readmit(r.Context(), entry)
	}
	switch {
	case err != nil:
		return c.withoutSuggestion(r, err)
	case !c.mayRead(r): // a grant to manage does not show the keys that were not sent
		r.w.Header().Set("ETag", entry.ETag())
		r.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return c.replyWith(r, http.StatusOK, entry, "")
}
