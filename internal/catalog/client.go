package catalog

import (
	"bytes"
	"cmp"
	"context"
	"regexp"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec"
)

var clientKind = &Kind{
	Name: KindClient, Doc: "A team, which has tokens and members, and owns what it creates.", Keys: new(clientKeys),
	Route: "/v1/clients", Access: AdminOnly, nameKey: "id", names: clientName,
	compile: compileClient, admit: admitClient, save: saveClient,
}

var clientName = nameRule{regexp.MustCompile(`^[A-Za-z0-9._@-]{1,100}$`), "at most 100 letters, digits, dots, underscores, hyphens and @"}

type clientKeys struct {
	ID      string           `key:"id" doc:"The name under which it owns things and is given rights."`
	Email   spec.Text        `key:"email" doc:"Where mail about its runs goes."`
	DAGs    []spec.Text      `key:"dags" doc:"The Airflow DAGs that it may name and report on; * stands for any text."`
	Members spec.Map[string] `key:"members" entry:"the role of %s" doc:"The role of each group or verified email address that may sign in: viewer, sender, operator, author or owner. Write a group with an @ in its name as group:NAME."`
	Token   string           `key:"token,reported" doc:"Its first token, an owner. Shown only when it is made. It cannot be sent."`
	commonKeys
}

// A Client is a team. The admin has such a definition only to hold its members.
type Client struct {
	Email   string
	dags    []string // patterns for the Airflow DAGs that it may use
	members map[member]auth.Role
}

func compileClient(in *compiler) any {
	var keys clientKeys
	in.readKeys(&keys)
	switch id := in.entry.Name.Name; {
	case id == auth.Watcher || id == auth.Scheduler:
		in.Addf(in.root.Position, "the id %q is kept for the service", id)
	case id == auth.Admin && (in.root.Get("members") == nil || keys.Email.Value != "" || len(keys.DAGs) > 0):
		in.Addf(in.root.Position, "the id %q is kept for the service; its definition has only members", id)
	case id == auth.Admin:
		in.entry.Files = nil // its first token is not the catalog's
	}
	if token := in.root.Get("token"); token != nil { // it would be stored with the source, and would not be the token
		in.Addf(token.Position, "the service makes a client's token, so leave the key out; POST /v1/clients/ID/token gives a new one")
	}
	for _, pattern := range keys.DAGs {
		if !dagPattern.MatchString(pattern.Value) {
			in.Addf(pattern.At, "%q is not a DAG's id, or one with * for any text", pattern.Value)
		}
	}
	client := &Client{dags: spec.Values(keys.DAGs), members: readMembers(&in.Reader, keys.Members)}
	if keys.Email.Value != "" {
		client.Email = mailAddress(&in.Reader, keys.Email)
	}
	return client
}

// admitClient leaves a client's first token as it is, however the new version came about.
func admitClient(a *admission) {
	if current := a.get(a.entry.Name); current != nil {
		a.entry.Files = current.Files
	}
	a.forbidden = cmp.Or(a.who.Need(auth.ToOwn), a.checkFree(a.entry.Name.Name))
}

func saveClient(s *saving, entry *Entry) error {
	switch id := entry.Name.Name; {
	case id == auth.Admin && entry.Deleted: // it could then be purged
		return refusal.Conflict.Errorf("the admin cannot be deleted; to let nobody sign in as it, give it no members")
	case id != auth.Admin && s.who.Owner == id: // the one change that a client makes to its own definition
		s.record.Kind, s.record.Outcome, s.record.Version = KindToken, "revoked", 0
	}
	return nil
}

// PutClient is [Catalog.Put] for a client. A new one gets its first token, which is returned only here.
func (c *Catalog) PutClient(ctx context.Context, who auth.Caller, draft Draft, mode Mode) (_ *Entry, token string, _ error) {
	token, draft.Files = firstTokenFiles()
	entry, err := c.Put(ctx, who, draft, mode)
	if err != nil || !bytes.Equal(entry.Files[digestFile], draft.Files[digestFile]) {
		token = ""
	}
	return entry, token, err
}

// Client returns a client, or nil. The admin is none.
func (v View) Client(id string) *Client {
	if id == auth.Admin {
		return nil
	}
	return specOf[*Client](v.Get(KindClient, auth.Admin, id))
}

// Exists reports whether id is the admin or a client that has not been removed.
func (v View) Exists(id string) bool { return id == auth.Admin || v.Client(id) != nil }

// May asks [auth.May] with the catalog's facts.
func (v View) May(who auth.Principal, action auth.Action, what auth.Resource) bool {
	return auth.May(v.Snapshot(), who, action, what)
}

// DAGPatterns implements [auth.Facts].
func (v View) DAGPatterns(who auth.Principal) []string {
	if client := v.Client(string(who)); client != nil {
		return client.dags
	}
	return nil
}
