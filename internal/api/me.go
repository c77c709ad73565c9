package api

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
)

// Me is whom a request is for, and what they may use.
type Me struct {
	Client    string               `json:"client"`
	By        string               `json:"by" doc:"The token's name, or the person's address"`
	Role      auth.Role            `json:"role"`
	May       []auth.Ability       `json:"may" doc:"What the role allows, and the grant if it acts for another client, out of read, send, operate, author and own"`
	ExpiresAt time.Time            `json:"expires_at,omitzero" required:"false" doc:"When the token or the sign-in ends"`
	Clients   []catalog.Membership `json:"clients,omitempty" doc:"For a person, those that they may act as"`
	Admin     bool                 `json:"admin"`
	Version   string               `json:"version" doc:"Of the service"`
	Topics    []TopicRights        `json:"topics" doc:"Those that the caller may read or write, by name"`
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

// rightFor is the right that each ability is of no use without.
var rightFor = map[auth.Ability]right{auth.ToRead: auth.Read, auth.ToSend: auth.Trigger, auth.ToOperate: auth.Trigger, auth.ToAuthor: auth.Manage, auth.ToOwn: ownerOnly}

func (s *server) me(r *request) error {
	me := Me{Client: r.who.Owner, By: r.who.By, Role: r.who.Role, ExpiresAt: r.pass.ExpiresAt, Admin: s.isAdmins(r), Version: s.Version}
	for _, ability := range me.Role.Abilities() {
		if s.hasRight(r.who, rightFor[ability]) {
			me.May = append(me.May, ability)
		}
	}
	if r.pass.Person != nil {
		me.Clients = s.catalog.Memberships(r.pass.Person)
	}
	mayRead, maySend := slices.Contains(me.May, auth.ToRead), slices.Contains(me.May, auth.ToSend)
	for _, entry := range s.catalog.List(catalog.KindTopic, auth.Admin) {
		if topic, ok := entry.Spec.(*catalog.Topic); ok {
			name := entry.Name.Name
			rights := TopicRights{
				Name: name, BuiltIn: bus.IsBuiltIn(name),
				Read:  mayRead && s.catalog.MayListen(me.Client, name),
				Write: maySend && s.catalog.May(auth.As(me.Client), auth.Trigger, &topic.Rights),
			}
			if rights.Read || rights.Write {
				me.Topics = append(me.Topics, rights)
			}
		}
	}
	slices.SortFunc(me.Topics, func(a, b TopicRights) int { return cmp.Compare(a.Name, b.Name) })
	return r.reply(http.StatusOK, me)
}
