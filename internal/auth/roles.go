package auth

import (
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// A Role bounds what a token or a person may do with the rights of the client that it acts as.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Sender   Role = "sender"
	Operator Role = "operator"
	Author   Role = "author"
	Owner    Role = "owner"
)

// Roles lists them from the narrowest to the widest. Each allows all that those before it do, but a viewer cannot send.
var Roles = []Role{Sender, Viewer, Operator, Author, Owner}

// ParseRole reads a role in any letter case.
func ParseRole(text string) (Role, error) {
	if role := Role(strings.ToLower(strings.TrimSpace(text))); slices.Contains(Roles, role) {
		return role, nil
	}
	return "", refusal.Invalid.Errorf("role must be viewer, sender, operator, author or owner, not %.60q", text)
}

// Wider returns the later of two roles in [Roles]. Either may be "".
func Wider(a, b Role) Role {
	if slices.Index(Roles, b) > slices.Index(Roles, a) {
		return b
	}
	return a
}

// An Ability is a kind of work that a role allows.
type Ability string

// The abilities.
const (
	ToRead    Ability = "read"
	ToSend    Ability = "send"    // send events and call flows
	ToOperate Ability = "operate" // start, cancel, retry, redrive, pause and approve
	ToAuthor  Ability = "author"  // change definitions and secrets
	ToOwn     Ability = "own"     // manage tokens and grants, and for the admin clients
)

var abilities = map[Role][]Ability{
	Viewer:   {ToRead},
	Sender:   {ToSend},
	Operator: {ToRead, ToSend, ToOperate},
	Author:   {ToRead, ToSend, ToOperate, ToAuthor},
	Owner:    {ToRead, ToSend, ToOperate, ToAuthor, ToOwn},
}

// Abilities lists what the role allows. The caller must not change the list.
func (r Role) Abilities() []Ability { return abilities[r] }

// Can reports whether the role allows a kind of work.
func (r Role) Can(ability Ability) bool { return slices.Contains(abilities[r], ability) }

// Need refuses a kind of work that c's role does not allow, and names the roles that do.
func (c Caller) Need(ability Ability) error {
	if c.Can(ability) {
		return nil
	}
	var able []string
	for _, role := range Roles {
		if role.Can(ability) {
			able = append(able, string(role))
		}
	}
	return refusal.Forbidden.Errorf("%s has the role %s, and this takes the role %s", c.By, c.Role, strings.Join(able, " or "))
}
