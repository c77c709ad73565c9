package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
)

// Me is whom a request is for, and what they may use.
type Me struct {
	Client  string         `json:"client"`
	By      string         `json:"by" doc:"The token's name, or the person's address"`
	Role    auth.Role      `json:"role"`
	May     []auth.Ability `json:"may" doc:"What the role allows, out of read, send, operate, author and own"`
	Admin   bool           `json:"admin"`
	Version string         `json:"version" doc:"Of the service"`
	Topics  []TopicRights  `json:"topics" doc:"Those that the client may read or write, by name"`
}

// TopicRights is what a client may do with a topic.
type TopicRights struct {
	Name    string `json:"name"`
	Read    bool   `json:"read"`
	Write   bool   `json:"write"`
	BuiltIn bool   `json:"built_in"`
}

func (s *server) meRoutes() []route {
	return []route{
		{"GET", "/v1/me", auth.Read, s.me, doc{summary: "Show whose token this is, and the topics open to them", reply: Me{}}},
	}
}

func (s *server) me(r *request) error {
	me := Me{Client: r.who.Owner, By: r.who.By, Role: r.who.Role, May: r.who.Role.Abilities(), Admin: s.mayAdminister(r), Version: s.Version}
	for _, entry := range s.catalog.List(catalog.KindTopic, auth.Admin) {
		if topic, ok := entry.Spec.(*catalog.Topic); ok {
			name := entry.Name.Name
			if rights := (TopicRights{name, s.catalog.MayListen(me.Client, name), s.catalog.May(auth.As(me.Client), auth.Trigger, &topic.Rights), bus.IsBuiltIn(name)}); rights.Read || rights.Write {
				me.Topics = append(me.Topics, rights)
			}
		}
	}
	slices.SortFunc(me.Topics, func(a, b TopicRights) int { return cmp.Compare(a.Name, b.Name) })
	return r.reply(http.StatusOK, me)
}
