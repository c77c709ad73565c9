package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A collection is the routes of one kind of definition.
type collection struct {
	*server
	kind *catalog.Kind
	extras
}

// extras are what a kind's routes do beyond the catalog's work. Each may be nil.
type extras struct {
	// save stands in for [catalog.Catalog.Put], and may return a token to show.
	save    func(*request, catalog.Draft, catalog.Mode) (_ *catalog.Entry, token string, _ error)
	find    func(*request, string) (*catalog.Entry, error) // for a name that has no definition
	page    func(*request, store.Page) ([]*catalog.Entry, error)
	figures func(_ context.Context, shown []*catalog.Entry) (addFigures, error)
	routes  func(collection) []route
	// adapt changes each of the routes that every kind has.
	adapt func(c collection, usual route) route
}

func (s *server) definitionRoutes() (routes []route) {
	special := map[string]extras{
		catalog.KindTopic:  {figures: s.topicFigures},
		catalog.KindPool:   {find: s.findPool, page: s.pageOfPools, figures: s.poolFigures, adapt: collection.poolRoute},
		catalog.KindSecret: {save: s.saveSecret},
		catalog.KindClient: {save: s.saveClient, routes: collection.clientRoutes},
		catalog.KindRule:   {figures: s.ruleFigures},
	}
	rights := map[catalog.Access]struct{ read, write right }{
		catalog.Grantable: {auth.Read, auth.Manage},
		catalog.OwnerOnly: {ownerOnly, ownerOnly},
		catalog.AdminOnly: {adminOnly, adminOnly},
	}
	for _, kind := range catalog.Kinds {
		c, may, member := collection{s, kind, special[kind.Name]}, rights[kind.Access], kind.Route+"/{name}"
		for _, usual := range slices.Concat([]route{
			{"POST", kind.Route, may.write, c.put, doc{summary: "Add a " + kind.Name, body: kind, yaml: true, status: http.StatusCreated, reply: kind}},
			{"GET", kind.Route, may.read, c.list, doc{summary: "List " + kind.Name + "s", list: true, reply: kind}},
			{"GET", member, may.read, c.get, doc{summary: "Show a " + kind.Name, query: versionQuery, reply: kind}},
			{"PUT", member, may.write, c.put, doc{summary: "Change or add a " + kind.Name, body: kind, yaml: true, also: http.StatusCreated, reply: kind, conditional: true}},
			{"DELETE", member, may.write, c.delete, doc{summary: "Delete a " + kind.Name, status: http.StatusNoContent, conditional: true}},
		}, c.revisionRoutes(member, may.write), c.versionRoutes(member, may.read, may.write)) {
			if c.adapt != nil {
				usual = c.adapt(c, usual)
			}
			routes = append(routes, usual)
		}
		if c.routes != nil {
			routes = append(routes, c.routes(c)...)
		}
	}
	return append(routes, s.deploymentRoutes()...)
}

// definitionBody reads a definition's text.
func (s *server) definitionBody(r *request) ([]byte, error) {
	source, err := r.read(s.Limits.DefinitionBytes, "definition", definitionCost)
	// JSON with a slip in it is often YAML that means something else.
	if err == nil && strings.HasSuffix(r.mediaType(), "json") {
		var problems diag.Problems
		if document.Parse("body.json", source, s.Limits.Document(), &problems) == nil {
			return nil, problems.Err()
		}
	}
	return source, err
}

// draft reads a definition from the body.
func (s *server) draft(r *request, kind string) (catalog.Draft, error) {
	source, err := s.definitionBody(r)
	if err != nil {
		return catalog.Draft{}, err
	}
	draft := catalog.Draft{Kind: kind, Name: r.PathValue("name"), Source: source, If: r.precondition()}
	if kind == catalog.KindWorkflow {
		return s.catalog.WorkflowDraft(draft)
	}
	return draft, nil
}

func (c collection) put(r *request) error {
	draft, err := c.draft(r, c.kind.Name)
	if err != nil {
		return err
	}
	save := c.save
	if save == nil {
		save = c.saveDefinition
	}
	entry, token, err := save(r, draft, r.Method == http.MethodPut)
	if err == nil {
		err = c.readmit(r.Context(), entry)
	}
	if err != nil {
		return err
	}
	status := http.StatusOK
	if entry.IsNew {
		status = http.StatusCreated
		r.w.Header().Set("Location", c.kind.Route+"/"+url.PathEscape(entry.Name.Name))
	}
	return c.replyWith(r, status, entry, token)
}

func (s *server) saveDefinition(r *request, draft catalog.Draft, mode catalog.Mode) (*catalog.Entry, string, error) {
	entry, err := s.catalog.Put(r.Context(), r.who, draft, mode)
	return entry, "", err
}

func (s *server) saveSecret(r *request, draft catalog.Draft, mode catalog.Mode) (*catalog.Entry, string, error) {
	if err := s.catalog.CheckKey(r.Context()); err != nil {
		return nil, "", err
	}
	return s.saveDefinition(r, draft, mode)
}

func (c collection) get(r *request) error {
	entry, err := c.findVersion(r)
	switch {
	case err != nil:
		return err
	case r.URL.Query().Has("version"): // which the figures are not about
		r.w.Header().Set("ETag", entry.ETag())
		return r.reply(http.StatusOK, entry.Shown())
	}
	return c.replyWith(r, http.StatusOK, entry, "")
}

// findCurrent sees what another instance has just saved, since a change that is based on an older version would be refused.
func (c collection) findCurrent(r *request) (*catalog.Entry, error) {
	if err := c.catalog.Refresh(r.Context()); err != nil {
		return nil, err
	}
	entry, err := c.catalog.Find(c.kind.Name, r.who.Owner, r.PathValue("name"))
	if err != nil && c.find != nil {
		return c.find(r, r.PathValue("name"))
	}
	return entry, err
}

func (c collection) replyWith(r *request, status int, entry *catalog.Entry, token string) error {
	show, err := c.viewer(r.Context(), entry)
	if err != nil {
		return err
	}
	view := show(entry)
	r.w.Header().Set("ETag", entry.ETag())
	if token != "" {
		view.Set("token", token)
	}
	if warnings := c.warnings(r.Context(), entry); len(warnings) > 0 {
		earlier, _ := view.Get("warnings")
		listed, _ := earlier.([]value.Value)
		view.Set("warnings", append(listed, warnings...))
	}
	return r.reply(status, view)
}

func (c collection) list(r *request) error {
	var show func(*catalog.Entry) *value.Object
	return replyList(r, func(page store.Page) (entries []*catalog.Entry, err error) {
		if c.page == nil {
			entries = c.catalog.Page(c.kind.Name, r.who.Owner, page)
		} else if entries, err = c.page(r, page); err != nil {
			return nil, err
		}
		show, err = c.viewer(r.Context(), entries...)
		return entries, err
	}, func(entry *catalog.Entry) (int64, *value.Object) { return entry.Revision, show(entry) })
}

func (c collection) delete(r *request) error {
	if err := c.catalog.Delete(r.Context(), r.who, c.kind.Name, r.PathValue("name"), r.precondition()); err != nil {
		return c.withoutSuggestion(r, err)
	}
	r.w.WriteHeader(http.StatusNoContent)
	return nil
}

// withoutSuggestion keeps the names of other definitions from a caller who may not read them.
func (c collection) withoutSuggestion(r *request, err error) error {
	if refusal.KindOf(err) == refusal.NotFound && !c.mayRead(r) {
		return refusal.NotFound.Errorf("there is no %s %q", c.kind.Name, r.PathValue("name"))
	}
	return err
}
