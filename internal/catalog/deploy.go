package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// PlanDeployment says what Deploy would do, and saves nothing.
func (c *Catalog) PlanDeployment(ctx context.Context, who auth.Caller, deployment *Deployment) ([]*Step, error) {
	d, err := c.compileDeployment(who, deployment)
	if err == nil {
		err = c.Refresh(ctx)
	}
	if err == nil {
		err = d.plan(ctx, c.newPlan(who))
	}
	if err != nil {
		return nil, err
	}
	return d.steps, nil
}

// Deploy saves all of a deployment in one transaction, or none of it.
func (c *Catalog) Deploy(ctx context.Context, who auth.Caller, deployment *Deployment) ([]*Step, error) {
	d, err := c.compileDeployment(who, deployment)
	if err != nil {
		return nil, err
	}
	if err := c.change(ctx, who, func(p *Plan) error { return cmp.Or(d.plan(ctx, p), d.refusal()) }); err != nil {
		return nil, err
	}
	for _, step := range d.steps {
		step.Applied = step.Differs()
	}
	return d.steps, nil
}

// deploying is a deployment on its way into a plan.
type deploying struct {
	*Deployment
	entries []*Entry // one for each of Definitions

	*Plan
	steps     []*Step
	projectOf map[store.Name]string
	problems  diag.Problems
}

// compileDeployment also puts the definitions in the order of [Kinds].
func (c *Catalog) compileDeployment(who auth.Caller, deployment *Deployment) (*deploying, error) {
	if len(deployment.Definitions) == 0 {
		return nil, refusal.Invalid.Errorf("there are no definitions to save")
	}
	if deployment.Prune && deployment.Keep {
		return nil, refusal.Invalid.Errorf("what is missing is either pruned or kept, not both")
	}
	for _, upload := range deployment.Definitions {
		if KindNamed(upload.Kind).Folder == "" && upload.Kind != KindVar {
			return nil, refusal.Invalid.Errorf("a deployment has topics, pools, connections, workflows, rules and vars, and %.100q is none of those", upload.Kind)
		}
		if upload.Project != "" && !anyName.allows(upload.Project) {
			return nil, refusal.Invalid.Errorf("a project's name must be %s", anyName.form)
		}
	}
	slices.SortStableFunc(deployment.Definitions, func(a, b Upload) int { return rankOf(a.Kind) - rankOf(b.Kind) })
	d, given := &deploying{Deployment: deployment}, map[store.Name]bool{}
	for _, upload := range deployment.Definitions {
		draft, owner := Draft{Kind: upload.Kind, Name: upload.Name, Source: []byte(upload.Text)}, who.Owner
		if KindNamed(upload.Kind).Access == AdminOnly {
			owner = auth.Admin
		}
		if upload.Kind == KindWorkflow {
			draft.Files = map[string][]byte{}
			for name, text := range upload.Files {
				draft.Files[name] = []byte(text)
			}
		}
		entry, err := c.compile(draft, owner)
		if d.addProblems(upload, err); err != nil {
			continue
		}
		if given[entry.Name] {
			d.problems.Addf(diag.Position{File: upload.File}, "the %s %q is given twice", entry.Kind, entry.Name.Name)
		}
		d.entries, given[entry.Name] = append(d.entries, entry), true
	}
	return d, d.problems.Err()
}

func rankOf(kind string) int { return slices.Index(Kinds, KindNamed(kind)) }

// addProblems puts them in the upload's file. That is not the draft's label, which would show in the errors of runs.
func (d *deploying) addProblems(upload Upload, err error) {
	for _, problem := range diag.Of(err, diag.Position{}) {
		if problem.File == "" || problem.File == upload.Name {
			problem.File = cmp.Or(upload.File, upload.Name)
		}
		d.problems = append(d.problems, problem)
	}
}

// plan fills p and the steps. Its error is a mistake in a definition; what else stands in the way is in the steps.
func (d *deploying) plan(ctx context.Context, p *Plan) error {
	d.Plan, d.steps, d.problems, d.projectOf = p, nil, nil, p.projects(p.who.Owner)
	read := p.catalog.config.Store.Read(ctx)
	for i, entry := range d.entries {
		d.steps = append(d.steps, d.compare(d.Definitions[i], entry))
	}
	missing := d.findMissing()
	if err := cmp.Or(d.checkETags(), d.handOverToTwins(read, missing)); err != nil {
		return err
	}
	var changed []*Entry
	for _, step := range d.steps {
		if step.Entry != nil {
			changed = append(changed, step.Entry)
		}
	}
	p.expect(changed)
	for i, step := range d.steps[:len(d.entries)] {
		if step.Entry != nil && step.Obstacle == "" {
			d.put(d.Definitions[i], step)
		}
	}
	if err := d.problems.Err(); err != nil {
		return err
	}
	for _, step := range missing {
		d.prune(step)
	}
	if err := p.identifyRules(read); err != nil {
		return err
	}
	successors := map[string]*Entry{} // the steps of new rules come before those of missing ones
	for _, step := range d.steps {
		if d.noteRename(step); step.RenamedFrom != "" {
			successors[step.RenamedFrom] = step.Entry
		}
		d.keepPause(step)
		d.warnOfResize(step)
		if err := cmp.Or(d.keepHeldEvents(read, step, successors[step.Name]), d.warnOfOverwrite(read, step)); err != nil {
			return err
		}
	}
	d.warnOfUnset(ctx)
	if !maps.Equal(d.projectOf, p.before.projects(p.who.Owner)) || len(p.leaving) > 0 {
		p.setProjects(p.who.Owner, d.projectOf)
	}
	return nil
}

func (d *deploying) nameOf(step *Step) store.Name {
	if KindNamed(step.Kind).Access == AdminOnly {
		return adminName(step.Kind, step.Name)
	}
	return store.Name{Kind: step.Kind, Owner: d.who.Owner, Name: step.Name}
}

// reaches reports whether a kind's definitions are the caller's to see and change.
func (d *deploying) reaches(kind string) bool {
	return KindNamed(kind).Access != AdminOnly || d.May(auth.As(d.who.Owner), auth.Manage, auth.Service{}) && d.May(d.who.Actor, auth.Manage, auth.Service{})
}

// isHidden reports whether a definition is a topic that the owner may neither read nor write, and so must not learn of.
func (d *deploying) isHidden(entry *Entry) bool {
	topic := specOf[*Topic](entry)
	return topic != nil && !d.MayListen(d.who.Owner, entry.Name.Name) && !d.May(auth.As(d.who.Owner), auth.Trigger, &topic.Rights)
}

// compare finds out whether a definition changes, and which project it then belongs to.
func (d *deploying) compare(upload Upload, entry *Entry) *Step {
	step, current := &Step{Kind: entry.Kind, Name: entry.Name.Name, File: upload.File, Action: ActionNone}, d.before.get(entry.Name)
	// Only who may replace a password learns whether a guess at it is right.
	differs, diff := compare(current, entry, d.who.Can(auth.ToAuthor) && d.May(d.who.Actor, auth.Manage, auth.Tenant(d.who.Owner)))
	if !d.reaches(entry.Kind) {
		if differs {
			if step.Action = ActionUpdate; current == nil || d.isHidden(current) {
				step.Action = ActionCreate
			}
			step.refuse(refusal.Forbidden, "the %s %q is not on the service as it is here, and only the admin may change %[1]ss", entry.Kind, step.Name)
		}
		return step
	}
	if current != nil {
		step.ETag = current.ETag()
	}
	if differs {
		if step.Action, step.Diff, step.Entry = ActionUpdate, diff, entry; current == nil {
			step.Action = ActionCreate
		}
	}
	switch other := d.projectOf[entry.Name]; {
	case upload.Project == "" || upload.Project == other || entry.Kind == KindVar:
	case !differs && d.catalog.checkEditable(current) != nil: // it is the served project's
	case other == "" || current == nil || d.Adopt:
		d.projectOf[entry.Name], step.Joins = upload.Project, upload.Project
	case differs:
		step.refuse(refusal.Conflict, "the %s %q belongs to the project %q, and this is %q; if they are the same, give --project %[3]q, and to move it, --adopt",
			entry.Kind, step.Name, other, upload.Project)
	}
	return step
}

func (d *deploying) checkETags() error {
	for _, step := range d.steps {
		if d.ETags == nil || !step.Differs() || step.ETag == d.ETags[step.Kind+"/"+step.Name] || !d.reaches(step.Kind) {
			continue
		}
		return refusal.Stale.Errorf("the %s %q has been changed since it was compared", step.Kind, step.Name)
	}
	return nil
}

func (d *deploying) put(upload Upload, step *Step) {
	if current := d.get(step.Entry.Name); current != nil && step.Kind == KindVar { // whose description stays
		edit := document.Of(value.ObjectOf("value", string(specOf[varText](step.Entry))))
		if edited, err := d.catalog.compile(current.withKeys(edit), current.Owner); err == nil {
			step.Entry = edited
		}
	}
	step.Entry.Saved.Deployed = true
	if twin := d.get(step.Entry.Name); twin != nil && step.Entry.replaces != nil { // its own ID ends, and its gate with it
		d.add(&Entry{Definition: &store.Definition{Name: twin.Name, Deleted: true, Saved: store.Saved{Note: "to go on where its twin stops"}}})
	}
	planned := len(d.changes)
	switch err := d.putAs(step.Entry, Replace); refusal.KindOf(err) {
	case refusal.None:
		d.addProblems(upload, err)
	default:
		step.refuse(refusal.KindOf(err), "%v", err)
	}
	for _, implied := range d.changes[planned:] {
		if implied.Kind == KindTopic && implied != step.Entry {
			step.NewTopics = append(step.NewTopics, implied.Name.Name)
		}
	}
	if d.get(step.Entry.Name) == nil {
		d.add(step.Entry) // the plan is lost, but what names the definition must not fail for that too
	}
}

// refusal gathers the steps' obstacles, under the kind of the first.
func (d *deploying) refusal() error {
	kind, lines := refusal.None, []string(nil)
	for _, step := range d.steps {
		if step.Obstacle != "" {
			kind, lines = cmp.Or(kind, step.obstacle), append(lines, step.Obstacle)
		}
	}
	if kind == refusal.None {
		return nil
	}
	return kind.Errorf("%s", strings.Join(lines, "\n"))
}
