package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// findMissing adds a step for each definition that the deployment lacks, the later kinds first, and returns those steps.
func (d *deploying) findMissing() []*Step {
	given, whole := map[store.Name]bool{}, map[Scope]bool{}
	for _, entry := range d.entries {
		given[entry.Name] = true
	}
	for _, scope := range d.Whole {
		whole[scope] = true
	}
	missing := map[store.Name]string{} // with the name of a rule's twin
	for name, project := range d.projectOf {
		if (whole[Scope{Project: project}] || whole[Scope{project, name.Kind}]) && !given[name] && d.before.get(name) != nil && d.reaches(name.Kind) {
			missing[name] = ""
		}
	}
	maps.Copy(missing, d.twins(given))
	d.leaving = map[store.Name]bool{}
	first := len(d.steps)
	for _, name := range slices.SortedFunc(maps.Keys(missing), func(a, b store.Name) int {
		return cmp.Or(rankOf(b.Kind)-rankOf(a.Kind), strings.Compare(a.Name, b.Name))
	}) {
		step := &Step{Kind: name.Kind, Name: name.Name, Action: ActionMissing, ETag: d.before.get(name).ETag()}
		d.steps = append(d.steps, step)
		d.settleMissing(step, missing[name], whole)
	}
	return d.steps[first:]
}

func (d *deploying) settleMissing(step *Step, twin string, whole map[Scope]bool) {
	name := d.nameOf(step)
	project := d.projectOf[name]
	why := fmt.Sprintf("the project %q no longer has the %s %q", project, step.Kind, step.Name)
	if twin != "" {
		why = fmt.Sprintf("the rule %q is not among the files and does the same as the rule %q, so each event would act twice", step.Name, twin)
	}
	switch isForeign := project != "" && len(whole) > 0 && !whole[Scope{Project: project}] && !whole[Scope{project, step.Kind}]; {
	case d.Keep:
		if step.Action = ActionKeep; twin != "" {
			step.Warnings = append(step.Warnings, why)
		}
		return
	case !d.Prune:
		step.refuse(refusal.Invalid, "%s; --prune deletes it, and --keep leaves it", why)
	case isForeign && !d.Adopt:
		step.refuse(refusal.Conflict, "%s; that belongs to the project %q, so it is pruned only with --adopt", why, project)
	default:
		step.Action = ActionDelete
	}
	// Until that is settled, a route that has moved to another file is no conflict.
	d.leaving[name] = true
}

func (d *deploying) prune(step *Step) {
	if step.Action != ActionDelete {
		return
	}
	name := d.nameOf(step)
	err := d.catalog.checkEditable(d.get(name))
	if err == nil {
		err = d.remove(name, d.leaving)
		// As on an empty service, the project's own rules register the topic that they name.
		if err != nil && name.Kind == KindTopic && !slices.ContainsFunc(d.usersOf(name), func(user *Entry) bool { return d.projectOf[user.Name] != d.projectOf[name] }) {
			reset := d.catalog.defaultTopic(name.Name)
			d.add(reset)
			reset.LeftProject = d.projectOf[name]
			delete(d.projectOf, name)
			step.Action, err = ActionReset, nil
		}
	}
	if err != nil {
		step.refuse(refusal.KindOf(err), "%v", err)
	}
}

// noteRename also keeps a rule in its project when a single file renames it.
func (d *deploying) noteRename(step *Step) {
	if step.Entry == nil || step.Entry.renamedFrom == "" {
		return
	}
	step.RenamedFrom = step.Entry.renamedFrom
	if project := d.projectOf[store.Name{Kind: KindRule, Owner: d.who.Owner, Name: step.RenamedFrom}]; project != "" && d.projectOf[step.Entry.Name] == "" {
		d.projectOf[step.Entry.Name] = project
	}
}

// keepPause tells of an operator's pause, and refuses what would end one unasked.
func (d *deploying) keepPause(step *Step) {
	if !d.reaches(step.Kind) {
		return
	}
	name := d.nameOf(step)
	before, after := d.before.get(name), d.get(name)
	if after != nil && after.Held {
		step.Warnings = append(step.Warnings, fmt.Sprintf("the %s %q stays paused until it is resumed", step.Kind, step.Name))
	}
	pool, moves := "", after == nil
	if was := specOf[*Workflow](before); was != nil {
		pool, moves = was.Pool, specOf[*Workflow](after) == nil || specOf[*Workflow](after).Pool != was.Pool
	} else if step.Kind == KindPool {
		pool = step.Name
	}
	switch {
	case pool == "" || !d.before.isHeld(pool):
	case moves:
		step.refuse(refusal.Conflict, "the pool %q is paused, and this would let its runs go on; resume it first", pool)
	case step.Kind == KindWorkflow:
		step.Warnings = append(step.Warnings, fmt.Sprintf("the pool %q stays paused until it is resumed", pool))
	}
}

// keepHeldEvents refuses to prune a rule that is paused or has a queue, and tells of the other ways in which a step drops events.
// successor is the rule that the step's is renamed to, or nil.
func (d *deploying) keepHeldEvents(read store.Reader, step *Step, successor *Entry) error {
	was := specOf[*Rule](d.before.get(d.nameOf(step)))
	if was == nil || !was.Enabled || step.Entry == nil && step.Action != ActionDelete {
		return nil
	}
	next := specOf[*Rule](cmp.Or(step.Entry, successor))
	if next != nil && next.Enabled {
		return nil
	}
	held, err := read.Holding(was.ID())
	switch {
	case held.Queued > 0 && next == nil:
		step.refuse(refusal.Conflict, "the rule %q has events in its queue (%d), which deleting it would drop; resume it and let them act first, or drop them with: pollen delete rule %[1]q",
			step.Name, held.Queued)
	case was.Held && next == nil:
		step.refuse(refusal.Conflict, "the rule %q is paused, and keeps its matches for later; resume it first, or delete it with: pollen delete rule %[1]q", step.Name)
	case held.Queued > 0:
		step.warnf("disabling the rule %q drops the events in its queue (%d); a pause would keep them", step.Name, held.Queued)
	case !held.Due.IsZero():
		step.warnf("the gate of the rule %q is still open, and the events that it holds are dropped", step.Name)
	}
	return err
}
