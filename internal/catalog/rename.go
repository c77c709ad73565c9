package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/store"
)

// A plan that deletes one rule and adds another for the same work has renamed it. That is an edit, and not a deletion:
// the new rule takes over the old one's ID, and with it the message ids that it has met, its gate, its queue and its pause.

// RuleOf returns the current rule that has an ID, or nil.
func (v View) RuleOf(id store.RuleID) *Rule { return specOf[*Rule](v.ruleWith(id)) }

// NameOf is the name of the rule that has an ID. For a deleted rule it is the last name that it had.
func (v View) NameOf(id store.RuleID) string {
	if entry := cmp.Or(v.ruleWith(id), v.get(lastNameOf(id))); entry != nil {
		return entry.Name.Name
	}
	first, _, _ := strings.Cut(id.Rule, "/") // its deletion has been pruned
	return first
}

// kindDeletedRule is a kind only in a snapshot. No such definition is stored.
const kindDeletedRule = "deleted rule"

// lastNameOf is where a snapshot keeps the name under which the rule with an ID was last deleted.
func lastNameOf(id store.RuleID) store.Name {
	return store.Name{Kind: kindDeletedRule, Owner: id.Owner, Name: id.Rule}
}

func (v View) ruleWith(id store.RuleID) *Entry {
	if entry := v.Get(KindRule, id.Owner, id.Rule); entry != nil && entry.Identity == "" {
		return entry
	}
	return v.firstIn(store.Name{Kind: listOfIdentity, Owner: id.Owner, Name: id.Rule})
}

// ruleOnceNamed returns the rule that had a name before it was renamed, or nil. Failures and backfills still know it by that.
func (v View) ruleOnceNamed(owner, name string) *Entry {
	return v.firstIn(store.Name{Kind: listOfFormerName, Owner: owner, Name: name})
}

func (v View) firstIn(list store.Name) *Entry {
	for entry := range v.listed(list, 0) {
		return entry
	}
	return nil
}

const listOfIdentity, listOfFormerName = "rule with the identity", "rule once named"

// formerNamesKept bounds what a rule that is renamed again and again carries along.
const formerNamesKept = 8

// aliases names the lists of a snapshot in which a rule is found by other words than its name.
func (e *Entry) aliases() (lists []store.Name) {
	if e.Identity != "" {
		lists = append(lists, store.Name{Kind: listOfIdentity, Owner: e.Owner, Name: e.Identity})
	}
	for _, name := range e.FormerNames {
		lists = append(lists, store.Name{Kind: listOfFormerName, Owner: e.Owner, Name: name})
	}
	return lists
}

// likenesses are the ways in which two rules can do the same work, the closest first.
var likenesses = []func(*Entry, *Rule) string{
	workOf,
	func(_ *Entry, r *Rule) string { return fmt.Sprintf("%q %q %q", r.Topics(), r.Match, targetOf(r)) },
	func(_ *Entry, r *Rule) string { return fmt.Sprintf("%q %q", r.Topics(), targetOf(r)) },
}

// workOf is the same for two rules that act alike on every event.
func workOf(entry *Entry, _ *Rule) string {
	settings := entry.Settings()
	for _, key := range []string{"description", "enabled", "paused"} {
		settings.Set(key, nil)
	}
	return settingsText(settings)
}

func targetOf(r *Rule) [3]string {
	if r.Run == nil {
		return [3]string{}
	}
	return [3]string{r.Run.Owner, r.Run.Workflow, r.Run.Node}
}

// pairRenames finds for some of the new rules the one that each replaces, among those that are gone.
func pairRenames(gone, added []*Entry, isLeaving func(store.Name) bool) map[*Entry]*Entry {
	replaces := map[*Entry]*Entry{}
	for _, entry := range added {
		if entry.replaces != nil && slices.Contains(gone, entry.replaces) { // unless its deletion was refused
			replaces[entry] = entry.replaces
		}
	}
	pair := func(likeness func(*Entry, *Rule) string, mayPair func(*Rule) bool) {
		alike := map[string][]*Entry{}
		taken := map[*Entry]bool{}
		for old := range maps.Values(replaces) {
			taken[old] = true
		}
		for _, old := range gone {
			if rule := specOf[*Rule](old); rule != nil && !taken[old] && mayPair(rule) {
				like := likeness(old, rule)
				alike[like] = append(alike[like], old)
			}
		}
		for _, entry := range added {
			if rule := specOf[*Rule](entry); rule != nil && replaces[entry] == nil && len(alike) > 0 {
				if like := likeness(entry, rule); len(alike[like]) > 0 {
					replaces[entry], alike[like] = alike[like][0], alike[like][1:]
				}
			}
		}
	}
	for _, likeness := range likenesses {
		pair(likeness, func(*Rule) bool { return true })
	}
	// The workflow may have been renamed along with the rule.
	pair(func(_ *Entry, r *Rule) string { return fmt.Sprintf("%q %q", r.Topics(), r.Match) }, func(old *Rule) bool {
		return old.Run != nil && isLeaving(store.Name{Kind: KindWorkflow, Owner: old.Run.Owner, Name: old.Run.Workflow})
	})
	// A rule may get an earlier name back along with its earlier work, as when a commit is reverted.
	for back := 1; back <= formerNamesKept; back++ {
		pair(func(e *Entry, r *Rule) string {
			name := e.Name.Name
			if isLeaving(e.Name) {
				name = e.FormerNames[len(e.FormerNames)-back]
			}
			return fmt.Sprintf("%q %q", r.Topics(), name)
		}, func(old *Rule) bool { return len(old.FormerNames) >= back })
	}
	return replaces
}

// newRules lists the rules that the plan adds under names that are free, or in the place of another.
func (p *Plan) newRules() []*Entry {
	return slices.DeleteFunc(slices.Clone(p.changes), func(e *Entry) bool {
		return e.Kind != KindRule || e.Deleted || p.before.get(e.Name) != nil && e.replaces == nil
	})
}

// identifyRules gives each new rule its ID, once the plan is whole. In the plan, a renamed rule comes before the deletion of its old name.
func (p *Plan) identifyRules(read store.Reader) error {
	added := p.newRules()
	if len(added) == 0 || p.identified {
		return nil
	}
	p.identified = true
	var gone []*Entry
	deletions := map[store.Name]*Entry{}
	for _, entry := range p.changes {
		if entry.Deleted && p.get(entry.Name) == nil {
			gone, deletions[entry.Name] = append(gone, p.before.get(entry.Name)), entry
		}
	}
	replaces := pairRenames(gone, added, func(name store.Name) bool { return deletions[name] != nil })
	taken := map[store.RuleID]bool{}
	for _, entry := range added {
		name := entry.Name.Name
		var carried store.Carried
		entry.renamedFrom = "" // by an earlier plan, which another change has overtaken
		entry.replaces = nil   // or the catalog would keep every earlier version in memory
		if old := replaces[entry]; old != nil {
			former := append(slices.DeleteFunc(slices.Clone(old.FormerNames), func(n string) bool { return n == name }), old.Name.Name)
			carried = store.Carried{Held: old.Held, Identity: old.RuleID().Rule, FormerNames: former[max(len(former)-formerNamesKept, 0):]}
			if twin := p.before.get(entry.Name); twin != nil {
				carried.Held = twin.Held
			}
			entry.renamedFrom, entry.Saved.Note = old.Name.Name, fmt.Sprintf("renamed from %q", old.Name.Name)
			deletions[old.Name].renamedTo, deletions[old.Name].Saved.Note = name, fmt.Sprintf("renamed to %q", name)
		} else {
			// A rule that is deleted and made again goes on where it stopped, unless a renamed one does so.
			earlier, err := read.VersionBefore(entry.Name, math.MaxInt64)
			if err != nil {
				return err
			}
			id := cmp.Or(earlier, entry.Definition).RuleID()
			if carried.Identity = id.Rule; taken[id] || p.before.ruleWith(id) != nil {
				carried.Identity = fmt.Sprint(name, "/", p.before.at.Load().revision) // no name has a slash
			}
		}
		if carried.Identity == name {
			carried.Identity = ""
		}
		entry.carry(carried)
		taken[entry.RuleID()] = true
	}
	return nil
}

// fileNext is [snapshot.file] for an instance that follows the log. A rule replaces the one that has its ID, whatever its name.
func (s *snapshot) fileNext(entry *Entry) []succession {
	if entry.Kind != KindRule {
		return []succession{{s.file(entry, entry.Revision), entry}}
	}
	v := View{&s.self}
	predecessor := v.ruleWith(entry.RuleID())
	old := s.file(entry, entry.Revision)
	switch {
	case old == nil && !entry.Deleted && len(entry.FormerNames) > 0:
		old = predecessor
	case old != nil && (entry.Deleted || entry.RuleID() != old.RuleID()) && v.ruleWith(old.RuleID()) != nil:
		old = nil // it has been renamed, and its successor has dealt with it
	}
	if !entry.Deleted && predecessor != nil && predecessor != old && len(entry.FormerNames) > 0 {
		// It has the name of one rule and the ID of another, since this instance has not seen the deletion in between.
		return []succession{{old, &Entry{Definition: &store.Definition{Name: entry.Name, Deleted: true}}}, {predecessor, entry}}
	}
	return []succession{{old, entry}}
}
