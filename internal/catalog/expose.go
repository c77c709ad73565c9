package catalog

import (
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// WorkflowFor is [View.Workflow] for a client who may be unable to read the owner's definitions.
// Its refusals then name no other workflow and quote no source.
func (v View) WorkflowFor(client auth.Principal, owner, name string) (*Workflow, error) {
	if v = v.Snapshot(); v.May(client, auth.Read, auth.Tenant(owner)) {
		return v.Workflow(owner, name)
	}
	switch entry := v.Get(KindWorkflow, owner, name); {
	case entry == nil:
		return nil, refusal.NotFound.Errorf("there is no workflow %q", name)
	case entry.Broken != nil:
		return nil, refusal.Conflict.Errorf("the workflow %q no longer compiles", name)
	default:
		return entry.workflow()
	}
}

// CheckExposed refuses a target that is closed to a client. One who may not read the workflow
// reaches only its default target and the nodes under expose, and does not learn which others exist.
// It comes before [Workflow.Target], whose refusals name nodes.
func (v View) CheckExposed(client auth.Principal, w *Workflow, node string) error {
	target, err := w.Target("")
	exposed := err == nil && (node == "" || node == target) || slices.Contains(w.exposed, node)
	if v.May(client, auth.Trigger, auth.Node{Owner: w.Owner, Exposed: exposed}) {
		return nil
	}
	open := "it exposes no node"
	if len(w.exposed) > 0 {
		open = "it exposes " + strings.Join(w.exposed, ", ")
	}
	if node == "" {
		return refusal.Forbidden.Errorf("the workflow %q has no default target, and %s", w.Name.Name, open)
	}
	return refusal.Forbidden.Errorf("the caller has no role or no grant to read the workflow %q, and %q is not its default target or under its key expose; %s", w.Name.Name, node, open)
}
