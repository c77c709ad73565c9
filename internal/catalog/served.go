package catalog

import (
	"slices"

	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// This file has the HTTP routes that workflows serve. The routes of events are in routes.go.

// Served returns an owner's routes.
func (v View) Served(owner string) *routing.Table {
	return v.at.Load().served.Table(owner)
}

func servedBy(entry *Entry) *routing.Set {
	if w := specOf[*Workflow](entry); w != nil {
		return w.Served
	}
	return nil
}

// checkRoutes refuses those that conflict with another workflow's.
func (a *admission) checkRoutes(set *routing.Set) {
	if set == nil {
		return
	}
	stays := func(other *routing.Route) bool {
		if other.Name == set.Name {
			return false
		}
		// A project may move a route from one file to another, or rename the file.
		if next := a.coming[other.Name]; next != nil {
			return servedBy(next) != nil && slices.ContainsFunc(servedBy(next).Routes, func(r *routing.Route) bool { return r.ID == other.ID })
		}
		return !a.leaving[other.Name] && (a.who != projectCaller || other.Origin == "")
	}
	for _, r := range set.Routes {
		if other := a.at.Load().served.Conflict(r, stays); other != nil {
			a.problems.Addf(r.At, "%s", r.ConflictWith(other))
		}
	}
}

// RouteConflict is for a plan of [Catalog.Prepare], in the transaction that has locked the catalog to save it. It says why a route
// conflicts with one that has been saved since the plan was made, or is "". compiled has workflows that need not be compiled again.
func (p *Plan) RouteConflict(tx *store.Tx, compiled map[store.Name]*Workflow) (string, error) {
	entry := p.changes[len(p.changes)-1]
	if servedBy(entry) == nil {
		return "", nil
	}
	since, err := tx.DefinitionsAfter(p.before.at.Load().revision)
	now := p.before.at.Load().copy()
	for _, d := range since {
		if w := compiled[d.Name]; w != nil && w.Revision == d.Revision {
			now.file(&Entry{Definition: d, Spec: w}, d.Revision)
		} else if d.Kind == KindWorkflow && d.Owner == entry.Owner {
			now.file(p.catalog.Restore(d), d.Revision)
		}
	}
	a := &admission{Plan: &Plan{View: View{&now.self}, who: p.who}}
	if a.checkRoutes(servedBy(entry)); len(a.problems) > 0 {
		return a.problems.Error(), err
	}
	return "", err
}

// showRoutes lists them by pattern.
func showRoutes(set *routing.Set) *value.Object {
	shown := value.NewObject(len(set.Routes))
	for _, r := range set.Routes {
		about := value.ObjectOf("path", routing.Base(set.Owner)+r.Path, "node", r.Node, "auth", string(r.Auth.Scheme), "durable", r.Durable)
		if r.Method != "" {
			about.Set("method", r.Method)
		}
		shown.Set(r.Pattern, about)
	}
	return shown
}
