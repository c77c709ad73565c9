package catalog

import (
	"math"

	"github.com/pollen-flow/pollen/internal/store"
)

// twins finds the enabled rules that are not given, and that do the very work of one that is, whose name it returns for each.
// It catches what no project can: a rename in a single file, or a copy that belongs to no project.
func (d *deploying) twins(given map[store.Name]bool) map[store.Name]string {
	others := map[string][]*Entry{} // by topic
	for _, entry := range d.before.List(KindRule, d.who.Owner) {
		if rule := specOf[*Rule](entry); rule != nil && rule.Enabled && !given[entry.Name] {
			others[rule.Topic] = append(others[rule.Topic], entry)
		}
	}
	byWork := map[string][]*Entry{}
	twins := map[store.Name]string{}
	for i, entry := range d.entries {
		rule, step := specOf[*Rule](entry), d.steps[i]
		if rule == nil || !rule.Enabled {
			continue
		}
		for _, other := range others[rule.Topic] {
			work := workOf(other, nil)
			byWork[work] = append(byWork[work], other)
		}
		if delete(others, rule.Topic); len(byWork) == 0 {
			continue
		}
		for _, twin := range byWork[workOf(entry, rule)] {
			switch project := d.projectOf[twin.Name]; {
			case step.Action == ActionCreate || project == "":
				twins[twin.Name] = step.Name
			case project != d.projectOf[entry.Name]: // the other project would only bring it back
				step.warnf("the rule %q does the same as the rule %q of the project %q, so each event acts twice", step.Name, twin.Name.Name, project)
			}
		}
	}
	return twins
}

// handOverToTwins makes it a rename when a rule is pruned whose younger twin stays, as after a rename with --keep.
// The older rule has met every message id that the younger has, and also those from before.
func (d *deploying) handOverToTwins(read store.Reader, missing []*Step) error {
	pruned := map[string]*Entry{} // by their work
	for _, step := range missing {
		old := d.before.get(d.nameOf(step))
		if rule := specOf[*Rule](old); rule != nil && rule.Enabled && !rule.Paused && step.Action == ActionDelete {
			// Its queue has events on which the twin may have acted already.
			held, err := read.Holding(rule.ID())
			if err != nil {
				return err
			}
			if work := workOf(old, rule); held.Queued == 0 && (pruned[work] == nil || old.CreatedAt.Before(pruned[work].CreatedAt)) {
				pruned[work] = old
			}
		}
	}
	for i, entry := range d.entries {
		entry.replaces = nil // from an earlier plan, which another change has overtaken
		twin := d.before.get(entry.Name)
		rule := specOf[*Rule](twin)
		// A rule that has been renamed is older than its name.
		if len(pruned) == 0 || rule == nil || !rule.Enabled || len(twin.FormerNames) > 0 || d.catalog.checkEditable(twin) != nil {
			continue
		}
		work := workOf(twin, rule)
		if pruned[work] == nil {
			continue
		}
		versions, err := read.History(twin.Name, store.Page{Limit: math.MaxInt32})
		if err != nil {
			return err
		}
		if len(versions) > 0 && pruned[work].CreatedAt.Before(versions[len(versions)-1].CreatedAt) {
			entry.replaces, d.steps[i].Entry, d.steps[i].Action = pruned[work], entry, ActionUpdate
			delete(pruned, work)
		}
	}
	return nil
}
