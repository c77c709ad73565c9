package auth

import "slices"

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

// Roles lists them all.
var Roles = []Role{Viewer, Sender, Operator, Author, Owner}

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
