package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A Version says who changed a definition, and when.
type Version struct {
	Version  int64     `json:"version"`
	Change   string    `json:"change" enum:"created,updated,deleted,paused,resumed"`
	Note     string    `json:"note,omitempty" doc:"Such as the version that it was rolled back to"`
	SavedAt  time.Time `json:"saved_at"`
	Actor    string    `json:"actor,omitempty" doc:"The client that saved it. The first release did not store that"`
	By       string    `json:"by,omitempty" doc:"The token or the person that acted for the client"`
	Referrer string    `json:"referrer,omitempty" doc:"Where the actor said it came from"`
}

// A Source is a definition as its author wrote it.
type Source struct {
	Version int64             `json:"version"`
	ETag    string            `json:"etag"`
	Text    string            `json:"text" doc:"With its comments, but a connection has neither those nor its passwords"`
	Files   map[string]string `json:"files,omitempty" doc:"Of a workflow, by path"`
}

// A Rollback names the version to save anew.
type Rollback struct {
	Version int64 `json:"version,omitempty" doc:"By default the one before the latest edit or deletion"`
}

var versionQuery = []string{"version"}

// versionRoutes are below the route of a single definition, which is member.
func (c collection) versionRoutes(member string, read, write right) []route {
	name := c.kind.Name
	return []route{
		{"GET", member + "/versions", read, c.listVersions, doc{summary: "List a " + name + "'s versions, also after its deletion", list: true, reply: Version{}}},
		{"GET", member + "/source", read, c.source, doc{summary: "Show a " + name + " as it was written", query: versionQuery, reply: Source{}}},
		{"POST", member + "/rollback", write, c.rollBack, doc{summary: "Save an earlier version of a " + name + " anew", body: Rollback{}, reply: c.kind, conditional: true}},
	}
}

// named is the definition in the request's path. It refuses a name that the store cannot be asked for.
func (c collection) named(r *request) (store.Name, error) {
	name := store.Name{Kind: c.kind.Name, Owner: r.who.Owner, Name: r.PathValue("name")}
	if !c.canLookUp(r, name.Kind, name.Name) {
		return name, refusal.NotFound.Errorf("there is no %s %q", name.Kind, name.Name)
	}
	return name, nil
}

func (c collection) listVersions(r *request) error {
	name, err := c.named(r)
	if err != nil {
		return err
	}
	return replyList(r, func(page store.Page) ([]*store.Definition, error) {
		return c.catalog.History(r.Context(), name, page)
	}, func(d *store.Definition) (int64, Version) {
		return d.Revision, Version{d.Version, catalog.ChangeOf(d), d.Saved.Note, d.UpdatedAt, d.Saved.Actor, d.Saved.By, d.Saved.Referrer}
	})
}

// findVersion returns the version that the query asks for, or else the current one.
func (c collection) findVersion(r *request) (*catalog.Entry, error) {
	if !r.URL.Query().Has("version") {
		return c.findCurrent(r)
	}
	name, err := c.named(r)
	if err != nil {
		return nil, err
	}
	number, err := versionNumber(r.URL.Query().Get("version"))
	if err != nil {
		return nil, err
	}
	return c.catalog.Version(r.Context(), name, number)
}

func (s *server) findWorkflowVersion(r *request) (*catalog.Workflow, error) {
	entry, err := collection{server: s, kind: catalog.KindNamed(catalog.KindWorkflow)}.findVersion(r)
	if err != nil {
		return nil, err
	}
	if entry.Broken != nil {
		return nil, refusal.Conflict.Errorf("the workflow %q no longer compiles: %v", entry.Name.Name, entry.Broken)
	}
	return entry.Spec.(*catalog.Workflow), nil
}

func versionNumber(text string) (int64, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 1 {
		return 0, refusal.Invalid.Errorf("version must be a whole number from 1 on, not %.100q", text)
	}
	return number, nil
}

func (c collection) source(r *request) error {
	entry, err := c.findVersion(r)
	if err != nil {
		return err
	}
	source := Source{Version: entry.Version, ETag: entry.ETag(), Text: entry.Text()}
	if entry.Kind == catalog.KindWorkflow { // the files of other kinds hold tokens and secrets
		source.Files = map[string]string{}
		for name, file := range entry.Files {
			source.Files[name] = string(textfile.Decode(file))
		}
	}
	r.w.Header().Set("ETag", source.ETag)
	return r.reply(http.StatusOK, source)
}

func (c collection) rollBack(r *request) error {
	var asked value.Value
	var number int64
	err := c.readBody(r, "version", map[string]any{"version": &asked})
	if err == nil && asked != nil {
		number, err = versionNumber(value.Text(asked))
	}
	if err != nil {
		return err
	}
	return c.revise(r, func(name store.Name) (*catalog.Entry, error) {
		return c.catalog.Rollback(r.Context(), r.who, name, number, r.precondition())
	})
}
