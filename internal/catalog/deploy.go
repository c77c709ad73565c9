package catalog

import (
	"cmp"
	"context"
	"fmt"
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

// A Deployment is definitions that are saved together or not at all. It is what `pollen apply` sends.
type Deployment struct {
	Definitions []Upload `json:"definitions" nullable:"false"`
	Whole       []Scope  `json:"whole,omitempty" doc:"The projects of which every definition is given. Those that the service has beyond them are missing"`
	Prune       bool     `json:"prune,omitzero" required:"false" doc:"Delete what is missing"`
	Keep        bool     `json:"keep,omitzero" required:"false" doc:"Leave what is missing as it is"`
	Adopt       bool     `json:"adopt,omitzero" required:"false" doc:"Take over the definitions that belong to other projects"`
	// ETags is nil to save over whatever is there.
	ETags map[string]string `json:"etags,omitzero" required:"false" doc:"By KIND/NAME, as a plan gave them. Each definition that changes must have its own, or must not exist if it is not listed"`
}

// An Upload is one definition of a [Deployment].
type Upload struct {
	Kind    string            `json:"kind" enum:"topic,pool,connection,workflow,rule,var"`
	Name    string            `json:"name"`
	Text    string            `json:"text" doc:"YAML or JSON"`
	Files   map[string]string `json:"files,omitempty" doc:"Of a workflow, by path"`
	File    string            `json:"file,omitempty" doc:"How messages name it"`
	Project string            `json:"project,omitempty" doc:"Without one, it stays in the project that it is in"`
}

// A Scope is a project, or its definitions of one kind.
type Scope struct {
	Project string `json:"project"`
	Kind    string `json:"kind,omitempty"`
}

// What a deployment does to a definition.
const (
	ActionNone    = "none"
	ActionCreate  = "create"
	ActionUpdate  = "update"
	ActionDelete  = "delete"
	ActionReset   = "reset"   // a topic whose file is gone, and that is still named, loses its settings
	ActionKeep    = "keep"    // it is missing, and stays
	ActionMissing = "missing" // the deployment must say whether to prune or to keep it
)

// A Step is what a deployment does to one definition.
type Step struct {
	Kind        string   `json:"kind"`
	Name        string   `json:"name"`
	File        string   `json:"file"`
	Action      string   `json:"action" enum:"none,create,update,delete,reset,keep,missing"`
	Applied     bool     `json:"applied"`
	Diff        string   `json:"diff,omitempty"`
	ETag        string   `json:"etag,omitempty" doc:"Of the version that it was compared with"`
	Joins       string   `json:"joins,omitempty" doc:"The project that it newly belongs to"`
	RenamedFrom string   `json:"renamed_from,omitempty" doc:"The rule whose message ids, held events and pause it takes over"`
	NewTopics   []string `json:"new_topics,omitempty" doc:"That it registers by naming them"`
	Obstacle    string   `json:"obstacle,omitempty" doc:"Why the deployment cannot be saved"`
	Warnings    []string `json:"warnings,omitempty"`

	// Entry is the version that it saves, or nil.
	Entry    *Entry `json:"-"`
	obstacle refusal.Kind
}

// Differs reports whether the service is not as the deployment would have it.
func (s *Step) Differs() bool { return s.Action != ActionNone && s.Action != ActionKeep }

func (s *Step) refuse(kind refusal.Kind, format string, args ...any) {
	if s.Obstacle == "" {
		s.obstacle, s.Obstacle = kind, fmt.Sprintf(format, args...)
	}
}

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
	return KindNamed(kind).Access != AdminOnly || d.who.Owner == auth.Admin && d.May(d.who.Actor, auth.Manage, auth.Service{})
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
		why = fmt.Sprintf("the rule %q does the same as the rule %q, so each event would act twice", twin, step.Name)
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
