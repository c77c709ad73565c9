package runs

import (
	"context"
	"slices"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// Repeat returns the order, for [Runner.Start], of a new run that repeats another on the latest version of its workflow.
// The changes override the run's parameters. As in a rule, a null leaves out one that is not required.
func (r *Runner) Repeat(ctx context.Context, owner, id string, changes *value.Object) (Order, error) {
	run, err := find(r.store.Read(ctx), owner, id)
	if err == nil {
		err = r.catalog.Refresh(ctx) // the workflow may have been mended through another instance a moment ago
	}
	if err != nil {
		return Order{}, err
	}
	return r.repeat(run, changes)
}

func (r *Runner) repeat(run *store.Run, changes *value.Object) (Order, error) {
	workflow, err := r.latestWorkflow(run)
	if err != nil {
		return Order{}, err
	}
	own, err := ParseStored[*value.Object](run.Params)
	if err != nil {
		return Order{}, err
	}
	for name, v := range changes.All() {
		own.Set(name, v)
	}
	params := value.NewObject(own.Len())
	for name, v := range own.All() {
		_, changed := changes.Get(name)
		if v != nil || !changed || slices.ContainsFunc(workflow.Params(), func(p flow.Param) bool { return p.Name == name && p.Required }) {
			params.Set(name, v)
		}
	}
	// Nodes can read the message id, the tick and the request, so those are part of what is repeated.
	request := &run.Request
	order := Order{Workflow: workflow, Node: request.Node, Params: params, Cause: store.Cause{
		Type: "rerun", RunID: run.ID, MessageID: request.Cause.MessageID, ScheduledFor: tickOf(&request.Cause),
	}}
	if order.Cause.Route = request.Cause.Route; order.Cause.Route != "" {
		order.Event = run.Event
	}
	if err := order.check(); err != nil {
		return Order{}, refusal.Invalid.Errorf("the run cannot be repeated on version %d of %q: %v", workflow.Version, run.Workflow, err)
	}
	return order, nil
}

// check refuses an order that its workflow cannot take.
func (o Order) check() error {
	if _, err := o.Workflow.Target(o.Node); err != nil {
		return err
	}
	if err := o.Workflow.CheckParams(o.Node, o.Params); err != nil {
		return err
	}
	_, err := o.Run()
	return err
}
