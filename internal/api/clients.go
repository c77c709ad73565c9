package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// A DeletedClient keeps its id and its data until it is restored or purged.
type DeletedClient struct {
	ID        string    `json:"id"`
	DeletedAt time.Time `json:"deleted_at"`
	Purging   bool      `json:"purging" doc:"Its purge has begun, so it cannot be restored"`
}

// A Purge says how far the purge of a client has come.
type Purge struct {
	Finished bool `json:"finished" doc:"The id is free. Otherwise the purge goes on by itself"`
}

// clientRoutes are those that clients have beside the routes of every kind.
func (c collection) clientRoutes() []route {
	return []route{
		{"POST", "/v1/clients/{name}/token", adminOnly, c.replaceToken, doc{summary: "Revoke all of a client's tokens, and give it a new first one", reply: c.kind}},
		{"GET", "/v1/deleted-clients", adminOnly, c.listDeleted, doc{summary: "List the deleted clients whose data is kept", list: true, reply: DeletedClient{}}},
		{"POST", "/v1/clients/{name}/restore", adminOnly, c.restore, doc{summary: "Bring back a deleted client and all that it owned, with one new token in place of its old ones", reply: c.kind}},
		{"POST", "/v1/clients/{name}/purge", adminOnly, c.purge, doc{summary: "Erase all that a deleted client left, and free its id", also: http.StatusAccepted, reply: Purge{}}},
	}
}

func (s *server) saveClient(r *request, draft catalog.Draft, mode catalog.Mode) (*catalog.Entry, string, error) {
	return s.catalog.PutClient(r.Context(), r.who, draft, mode)
}

func (c collection) replaceToken(r *request) error {
	entry, token, err := c.catalog.ReplaceTokens(r.Context(), r.who, r.PathValue("name"))
	if err != nil {
		return err
	}
	return c.replyWith(r, http.StatusOK, entry, token)
}

func (c collection) listDeleted(r *request) error {
	return replyList(r, func(page store.Page) ([]*catalog.DeletedClient, error) {
		return slices.DeleteFunc(c.catalog.DeletedClients(), func(d *catalog.DeletedClient) bool { return page.Before != 0 && d.Revision >= page.Before }), nil
	}, func(d *catalog.DeletedClient) (int64, DeletedClient) {
		return d.Revision, DeletedClient{d.ID, d.DeletedAt, d.Purge != 0}
	})
}

func (c collection) restore(r *request) error {
	entry, token, err := c.catalog.RestoreClient(r.Context(), r.who, r.PathValue("name"))
	if err != nil {
		return err
	}
	return c.replyWith(r, http.StatusOK, entry, token)
}

func (c collection) purge(r *request) error {
	finished, err := c.Runner.Purge(r.Context(), r.who, r.PathValue("name"))
	switch {
	case err != nil:
		return err
	case finished:
		return r.reply(http.StatusOK, Purge{true})
	default:
		return r.reply(http.StatusAccepted, Purge{false})
	}
}
