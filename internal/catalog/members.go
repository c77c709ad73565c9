package catalog

import (
	"cmp"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/store"
)

// groupPrefix marks a member as a group. Only a group with an @ in its name needs it.
const groupPrefix = "group:"

// A member is a group or an address. They are kept apart, since whoever can name a group could otherwise pass for a person.
type member struct{ group, address string }

func readMembers(r *spec.Reader, listed spec.Map[string]) map[member]auth.Role {
	members := make(map[member]auth.Role, len(listed))
	for _, entry := range listed {
		text := strings.TrimSpace(entry.Key.Value)
		group, marked := strings.CutPrefix(text, groupPrefix)
		m := member{group: strings.TrimSpace(group)}
		if !marked && strings.Contains(text, "@") {
			m = member{address: foldAddress(text)}
			if parsed, err := mail.ParseAddress(text); err != nil || parsed.Address != text || strings.HasPrefix(text, "*@") {
				r.Addf(entry.Key.At, "%q is not one person's mail address; for a group of that name, write %s%[1]s", text, groupPrefix)
			}
		}
		role, err := auth.ParseRole(entry.Value)
		switch _, twice := members[m]; {
		case m == member{} || m.group == "*":
			r.Addf(entry.Key.At, "a member must be one group's name or one person's mail address, not %q", text)
		case twice:
			r.Addf(entry.Key.At, "%q is among the members twice", text)
		case err != nil:
			r.Addf(entry.Key.At, "for the member %q, the %v", text, err)
		}
		members[m] = role
	}
	return members
}

// foldAddress ignores letter case, but keeps a sign that only looks like a capital, such as Kelvin's K, apart from the letter.
func foldAddress(address string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); unicode.ToUpper(lower) == r {
			return lower
		}
		return r
	}, address)
}

// RoleOf returns the widest role that a client's members give a person, or "". The client may be the admin.
func (v View) RoleOf(person *store.Person, client string) auth.Role {
	found := specOf[*Client](v.Get(KindClient, auth.Admin, client))
	if found == nil {
		return ""
	}
	role := found.members[member{address: foldAddress(person.Address)}]
	for _, group := range person.Groups {
		role = auth.Wider(role, found.members[member{group: group}])
	}
	return role
}

// A Membership is a person's role in one client.
type Membership struct {
	Client string    `json:"client"`
	Role   auth.Role `json:"role"`
}

// Memberships lists a person's, by client.
func (v View) Memberships(person *store.Person) (all []Membership) {
	v = v.Snapshot()
	for _, client := range v.List(KindClient, auth.Admin) {
		if role := v.RoleOf(person, client.Name.Name); role != "" {
			all = append(all, Membership{client.Name.Name, role})
		}
	}
	slices.SortFunc(all, func(a, b Membership) int { return cmp.Compare(a.Client, b.Client) })
	return all
}
