package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Plan is a set of changes that have been checked against the catalog and each other.
// Its view is of the catalog as the changes would leave it.
type Plan struct {
	View
	before  View
	catalog *Catalog
	who     auth.Caller
	changes []*Entry
	// coming has the definitions that the plan is yet to check, so that files may name each other in any order.
	coming     map[store.Name]*Entry
	leaving    map[store.Name]bool  // what a deployment is yet to delete
	identified bool                 // see identifyRules
	marks      map[string]*bus.Mark // by topic, for those whose rules change while they have undecided records
}

func (c *Catalog) newPlan(who auth.Caller) *Plan {
	before := c.Snapshot()
	return &Plan{View: View{&before.at.Load().copy().self}, before: before, catalog: c, who: who}
}

// add plans a new version or a deletion, which inherits what the version that it replaces has beside its text.
func (p *Plan) add(entry *Entry) {
	var carried store.Carried
	if current := p.get(entry.Name); current != nil {
		carried = current.Carried
	}
	carried.Held = carried.Held && !entry.endsPause && !entry.Deleted
	if carried.LeftProject = ""; entry.Deleted && entry.Kind != kindProject {
		carried.LeftProject = p.before.ProjectOf(entry.Name)
	}
	entry.carry(carried)
	after := p.at.Load()
	after.revision++
	after.file(entry, after.revision)
	p.changes = append(p.changes, entry)
	if w := specOf[*Workflow](entry); entry.Kind == KindWorkflow && (entry.Deleted || w != nil && w.sharesPool) {
		p.dropResize(ownPoolName(entry)) // or a pause would outlive the pool, and nobody could end it
	}
}

// An admission is the check of one entry against the other definitions.
type admission struct {
	*Plan
	entry     *Entry
	problems  diag.Problems
	forbidden error
	implied   []*Entry // definitions that are made because the entry names them
}

// check refuses an entry unless all that it names exists and is allowed. It adds any topic that the entry registers.
func (p *Plan) check(entry *Entry) error {
	kind, a := KindNamed(entry.Kind), &admission{Plan: p, entry: entry}
	// A name that an earlier version let in goes on working, so that it can be changed and deleted.
	if p.get(entry.Name) == nil {
		a.problems = entry.nameProblems()
	}
	if entry.Broken != nil || kind.excused != nil && kind.excused(p, entry) {
		return a.problems.Err()
	}
	for _, needed := range entry.needs {
		if named := KindNamed(needed.Kind).named; named != nil {
			named(a, needed)
		} else {
			a.require(needed, true)
		}
	}
	if kind.admit != nil && a.forbidden == nil {
		kind.admit(a)
	}
	if err := cmp.Or(a.forbidden, a.problems.Err()); err != nil {
		return err
	}
	for _, implied := range a.implied {
		if p.get(implied.Name) == nil {
			p.add(implied)
		}
	}
	return nil
}

// upcoming returns a definition as it will be once the plan is saved, or nil.
func (a *admission) upcoming(name store.Name) *Entry {
	if name == a.entry.Name {
		return a.entry
	}
	if current := a.get(name); name.Kind != KindWorkflow && current != nil {
		return current
	}
	return cmp.Or(a.coming[name], a.get(name))
}

// require refuses a reference to nothing.
func (a *admission) require(needed reference, maySuggest bool) {
	if a.upcoming(needed.Name) != nil {
		return
	}
	hint := ""
	if maySuggest {
		hint = a.suggest(needed.Name)
	}
	a.problems.Addf(needed.at, "there is no %s %q%s", needed.Kind, needed.Name.Name, hint)
}

// remove adds a deletion, unless something would be left naming what is deleted.
// The users that are leaving too do not count.
func (p *Plan) remove(name store.Name, leaving map[store.Name]bool) error {
	if users := slices.DeleteFunc(p.usersOf(name), func(user *Entry) bool { return leaving[user.Name] }); len(users) > 0 {
		more := ""
		if users[0].Owner != name.Owner {
			more = " of " + users[0].Owner
		}
		if len(users) > 1 {
			more += fmt.Sprintf(" and %d more", len(users)-1)
		}
		return refusal.Conflict.Errorf("the %s %q is in use by the %s %q%s; change or delete that first", name.Kind, name.Name, users[0].Kind, users[0].Name.Name, more)
	}
	p.add(&Entry{Definition: &store.Definition{Name: name, Deleted: true}})
	return nil
}

// usersOf lists the definitions that hold one in place by naming it. Another client's rule does
// not hold a workflow, and nothing of a deleted client's holds anything.
func (v View) usersOf(name store.Name) []*Entry {
	v = v.Snapshot()
	users := v.pageWhere(name, store.Page{Limit: math.MaxInt}, func(e *Entry) bool {
		return e.Name != name && (name.Kind != KindWorkflow || e.Owner == name.Owner) && v.Exists(e.Owner)
	})
	slices.SortFunc(users, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name.Name, b.Name.Name))
	})
	return users
}
