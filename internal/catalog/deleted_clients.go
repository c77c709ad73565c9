package catalog

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/value"
)

// A DeletedClient has left its data behind, so its id cannot be given out again until the admin restores or purges it.
type DeletedClient struct {
	ID        string
	DeletedAt time.Time
	Revision  int64 // of its deletion
	// Purge is the revision that began its purge, or 0. From then on it cannot be restored.
	Purge int64
}

// kindDeletedClient is the kind under which a snapshot keeps the deletions of clients.
const kindDeletedClient = "deleted client"

// DeletedClient returns a client that has been deleted and not yet wholly purged, or nil.
func (v View) DeletedClient(id string) *DeletedClient {
	v = v.Snapshot()
	deletion := v.get(adminName(kindDeletedClient, id))
	if deletion == nil {
		return nil
	}
	client := &DeletedClient{ID: id, DeletedAt: deletion.UpdatedAt, Revision: deletion.Revision}
	if entry := v.get(adminName(KindPurge, id)); entry != nil && entry.Revision > deletion.Revision {
		if isFinished(entry) {
			return nil
		}
		client.Purge = entry.Revision
	}
	return client
}

// DeletedClients lists them, the latest deleted first.
func (v View) DeletedClients() (clients []*DeletedClient) {
	v = v.Snapshot()
	for _, deletion := range v.List(kindDeletedClient, "") {
		if client := v.DeletedClient(deletion.Name.Name); client != nil {
			clients = append(clients, client)
		}
	}
	return clients
}

// findDeleted is DeletedClient with a refusal in place of nil.
func (v View) findDeleted(id string) (*DeletedClient, error) {
	if client := v.DeletedClient(id); client != nil {
		return client, nil
	}
	if v.Exists(id) {
		return nil, refusal.Conflict.Errorf("the client %q has not been deleted", id)
	}
	return nil, refusal.NotFound.Errorf("there is no deleted client %q; GET /v1/deleted-clients lists them", id)
}

// checkFree refuses an id whose earlier client's data a newcomer would get.
func (v View) checkFree(id string) error {
	switch client := v.DeletedClient(id); {
	case client == nil:
		return nil
	case client.Purge != 0:
		return refusal.Conflict.Errorf("the deleted client %q is being purged; its id is free once it has left GET /v1/deleted-clients", id)
	default:
		return refusal.Conflict.Errorf("the id %[1]q belongs to a deleted client, whose secrets, rules and runs are kept; "+
			"bring it back with POST /v1/clients/%[1]s/restore, or erase them with POST /v1/clients/%[1]s/purge", id)
	}
}

// RestoreClient brings back a deleted client with all that it owned but its tokens, and returns its new first one.
func (c *Catalog) RestoreClient(ctx context.Context, who auth.Caller, id string) (entry *Entry, token string, err error) {
	err = c.change(ctx, who, func(p *Plan) error {
		client, err := p.findDeleted(id)
		if err != nil {
			return err
		}
		if client.Purge != 0 {
			return p.checkFree(id)
		}
		versions, err := c.config.Store.Read(ctx).Versions(adminName(KindClient, id))
		if err != nil {
			return err
		}
		// Its address, DAGs and members are gone if its last version has outlived the retention.
		source := value.Marshal(value.ObjectOf("id", id))
		if last := len(versions) - 2; last >= 0 && !versions[last].Deleted {
			source = versions[last].Source
		}
		entry, token, err = p.startTokensAnew(Draft{Kind: KindClient, Name: id, Source: source, stored: true})
		return err
	})
	return entry, token, err
}
