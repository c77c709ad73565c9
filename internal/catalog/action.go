package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// actions lists what a rule may do, under their keys in a rule. Each row makes an actionKeys.
var actions = []spec.Row{
	{Key: "run", New: func() any { return new(runKeys) }, Doc: "The workflow to start: its name, or {workflow, node, params}."},
	{Key: "put_workflow", New: func() any { return new(putWorkflowKeys) }, Doc: "In place of run: creates or updates the workflow that the event carries."},
}

// actionKeys are the description of one of the actions.
type actionKeys interface{ action() Action }

// An Action is what a rule does. One of its fields is set.
type Action struct {
	Run         *RunAction
	PutWorkflow *pql.Expr
}

// Rows implements [spec.Table].
func (*Action) Rows() []spec.Row { return actions }

// Choose implements [spec.Table].
func (a *Action) Choose(_ *document.Node, settings any) { *a = settings.(actionKeys).action() }

type putWorkflowKeys struct {
	Definition *pql.Expr `key:"definition,required" doc:"A PQL expression that gives the workflow's text or object."`
}

func (k *putWorkflowKeys) action() Action { return Action{PutWorkflow: k.Definition} }

type runKeys struct {
	Workflow spec.Text            `key:"workflow,required,short" refers:"workflow" of:"owner" doc:"The workflow's name."`
	Owner    string               `key:"owner" doc:"The client whose workflow it is, if another's."`
	Node     spec.Text            `key:"node" doc:"The node to compute, in place of the workflow's target."`
	Params   spec.Map[spec.Param] `key:"params" entry:"the parameter %s" doc:"A PQL expression for each parameter, in which $events is those of a batch, count or join. One that is not listed takes the event's field of its name."`
}

// Check implements [spec.Checked].
func (k *runKeys) Check(r *spec.Reader, n *document.Node) {
	if n.Kind == document.Scalar && n.Text == "" {
		r.Addf(n.Position, "run needs a workflow's name")
	}
	for _, param := range k.Params {
		if param.Node.IsNull() {
			r.Addf(param.Key.At, "the parameter %q needs a PQL expression", param.Key.Value)
		}
	}
}

func (k *runKeys) action() Action {
	run := &RunAction{Owner: k.Owner, Workflow: k.Workflow.Value, Node: k.Node.Value, nodeAt: k.Workflow.At}
	if run.Node != "" {
		run.nodeAt = k.Node.At
	}
	for _, param := range k.Params {
		mapped := mappedParam{name: param.Key.Value, from: param.Value.Expr, at: param.Key.At}
		if n := param.Node; mapped.from != nil && n.IsQuoted() && isOneField(mapped.from, n.Text) {
			mapped.quotedWord = n.Text
			run.pins.Misreadf(n.Position, n.Replaced(n.Text), "%s is in quotes, so an event that lacks that field would now fail", n.Text)
		}
		run.params = append(run.params, mapped)
	}
	return Action{Run: run}
}

// isOneField reports whether an expression, spelt as text, only reads the top-level field of that name.
func isOneField(expr *pql.Expr, text string) bool {
	const marker = "\x00"
	v, _ := expr.Eval(value.ObjectOf(text, marker), time.Time{})
	return v == marker
}

// A RunAction starts a run.
type RunAction struct {
	Owner, Workflow, Node string
	params                []mappedParam
	nodeAt                diag.Position
	pins                  diag.Problems // see pinsOf
}

type mappedParam struct {
	name string
	from *pql.Expr
	at   diag.Position
	// quotedWord is set for "gold", which looks like text, but is the field gold once YAML has taken its quotes.
	quotedWord string
	// part is set if it reads a field that has the name of a part of the rule's join.
	part string
}

// read gives the parameter's value for an event. A null that comes of a plain slip is an error.
func (p *mappedParam) read(events value.Value, event *value.Object, now time.Time) (value.Value, error) {
	v, err := p.from.EvalAmong(events, event, now)
	if v != nil || err != nil {
		return v, err
	}
	if slip := p.from.Slip(event, now); slip != "" {
		return nil, errors.New(slip)
	}
	if _, has := event.Get(p.part); p.part != "" && !has {
		return nil, fmt.Errorf("the event has no field %s; write $events.%[1]s for that part", p.part)
	}
	if _, has := event.Get(p.quotedWord); p.quotedWord != "" && !has {
		return nil, fmt.Errorf(`the event has no field %s; write '"%[1]s"' for the text, or %[1]s without quotes for a field that may be missing`, p.quotedWord)
	}
	return nil, nil
}

// checkEvents refuses the uses of $events that could only give null.
func (a *RunAction) checkEvents(chosen gate.Choice, problems *diag.Problems) {
	var parts []string
	for _, part := range chosen.Parts() {
		parts = append(parts, part.Key.Value)
	}
	for i, param := range a.params {
		switch gathers := chosen.Traits().Gathers; {
		case param.from == nil:
		case !gathers && param.from.ReadsEvents():
			problems.Addf(param.at, "the parameter %q reads $events, which only a rule with a batch, a count or a join has", param.name)
		case gathers && slices.Contains(param.from.Fields(), eventsParam):
			problems.Addf(param.at, `the parameter %q reads a field of the last event; write $events for the gate's events, or $1.get("events") for that field`, param.name)
		case parts != nil:
			for _, name := range param.from.Fields() {
				if slices.Contains(parts, name) {
					a.params[i].part = name
				}
			}
			for _, name := range param.from.FieldsOfEvents() {
				if !slices.Contains(parts, name) {
					problems.Addf(param.at, "the join has no part %q%s", name, cmp.Or(diag.Suggest(name, parts), "; write $events.PART."+name))
				}
			}
		}
	}
}

// eventsParam takes the events that a gate has gathered.
const eventsParam = "events"

func (a *RunAction) maps(name string) bool {
	return slices.ContainsFunc(a.params, func(p mappedParam) bool { return p.name == name })
}

// TakesEvents reports whether a run would get anything of the events that a gate has gathered, beside the last.
func (a *RunAction) TakesEvents(workflow *Workflow) bool {
	return slices.ContainsFunc(a.params, func(p mappedParam) bool { return p.from.ReadsEvents() }) ||
		!a.maps(eventsParam) && slices.ContainsFunc(workflow.paramsFor(a.Node), func(p flow.Param) bool { return p.Name == eventsParam })
}

// Misfits has a problem for each name in the rule's action that the workflow does not have, and for events of a type that it would refuse.
func (r *Rule) Misfits(workflow *Workflow) (problems diag.Problems) {
	a, gives := r.Run, "list"
	if r.Gate.Parts() != nil {
		gives = "map"
	}
	if _, err := workflow.Target(a.Node); err != nil {
		problems.Addf(a.nodeAt, "%v", err)
	}
	var declared []string
	for _, param := range workflow.paramsFor(a.Node) {
		if declared = append(declared, param.Name); param.Name == eventsParam && r.Gate.Traits().Gathers && !a.maps(eventsParam) && param.Type != gives && param.Type != "any" {
			problems.Addf(a.nodeAt, "a %s gives its events as a %s, but the parameter events of the workflow %q has the type %s", r.Gate.Name, gives, a.Workflow, param.Type)
		}
	}
	for _, param := range a.params {
		if !workflow.takesUndeclared(a.Node, param.name) && !slices.Contains(declared, param.name) {
			problems.Addf(param.at, "the workflow %q has no parameter %q%s", a.Workflow, param.name, diag.Suggest(param.name, declared))
		}
	}
	// A gate that gathers and detects nothing is there only to hand its events on.
	if traits := r.Gate.Traits(); traits.Gathers && !traits.Detects && len(problems) == 0 && !a.TakesEvents(workflow) {
		problems.Addf(a.nodeAt, "the workflow %q would get only the last event of each %s; give it a parameter events, or map $events to one in params", a.Workflow, r.Gate.Name)
	}
	return problems
}

// Misfits says which of its owner's enabled rules no longer fit a workflow. Changing a
// workflow is not refused for this, or the two could never be changed together.
func (v View) Misfits(workflow *Workflow) (problems diag.Problems) {
	for _, entry := range v.usersOf(workflow.Name) {
		if rule := specOf[*Rule](entry); rule != nil && rule.Enabled {
			for _, problem := range rule.Misfits(workflow) {
				problems.Addf(diag.Position{}, "the rule %q will fail: %s", rule.Name.Name, problem.Message)
			}
		}
	}
	return problems
}

// Expressions are those of the parameters that the rule maps.
func (a *RunAction) Expressions() (all []*pql.Expr) {
	for _, param := range a.params {
		all = append(all, param.from)
	}
	return all
}

// Params takes a workflow's parameters from an event. One that the rule does not map
// is the event's field of that name, and one named event is the whole of it.
// events is what a gate has gathered, or nil.
func (a *RunAction) Params(workflow *Workflow, events value.Value, event *value.Object, now time.Time) (*value.Object, error) {
	params := value.NewObject(len(workflow.Params()))
	for _, param := range a.params {
		v, err := param.read(events, event, now)
		if err != nil {
			return nil, fmt.Errorf("the parameter %q: %w", param.name, err)
		}
		if v != nil || !workflow.hasDefault(param.name) {
			params.Set(param.name, v)
		}
	}
	for _, param := range workflow.paramsFor(a.Node) {
		if a.maps(param.Name) {
			continue
		}
		if param.Name == "event" {
			params.Set(param.Name, event)
		} else if param.Name == eventsParam && events != nil {
			params.Set(param.Name, events)
		} else if v, ok := event.Get(param.Name); ok && (v != nil || param.Required) {
			params.Set(param.Name, v)
		}
	}
	return params, workflow.CheckParams(a.Node, params)
}
