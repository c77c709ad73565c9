package operations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

// An Operation is one as users see it.
type Operation struct {
	ID       string                `json:"id,omitempty" doc:"A dry run has none"`
	Owner    string                `json:"owner"`
	Action   string                `json:"action" enum:"backfill,redrive,dismiss,retry,rerun,cancel"`
	Filter   map[string]any        `json:"filter,omitempty" doc:"What bulk work selected its items by. Its times are absolute"`
	Version  string                `json:"version,omitempty" enum:"latest"`
	Workflow string                `json:"workflow,omitempty"`
	Rule     string                `json:"rule,omitempty"`
	Since    time.Time             `json:"since,omitzero" required:"false"`
	Until    time.Time             `json:"until,omitzero" required:"false"`
	Status   store.OperationStatus `json:"status,omitempty" enum:"running,done,canceled" doc:"A dry run has none"`
	Reason   string                `json:"reason,omitempty" doc:"Why it was canceled"`
	store.Progress
	Runs       *store.RunTally `json:"runs,omitzero" required:"false" doc:"How the runs of a redrive, retry or rerun stand. Only the route that shows one operation has it"`
	Client     string          `json:"client" doc:"Who asked"`
	By         string          `json:"by,omitempty" doc:"The token or person that asked for that client"`
	CreatedAt  time.Time       `json:"created_at,omitzero" required:"false"`
	FinishedAt time.Time       `json:"finished_at,omitzero" required:"false"`
}

// ViewOf shows an operation.
func ViewOf(op *store.Operation) Operation {
	task := &op.Task
	view := Operation{
		Owner: op.Owner, Action: task.Action, Workflow: task.Workflow, Rule: task.Rule, Since: task.Since, Until: task.Until,
		Status: op.Status, Reason: op.Reason, Progress: op.Progress, Client: task.Actor, CreatedAt: op.CreatedAt, FinishedAt: op.FinishedAt,
		Filter: task.Filter, By: task.By,
	}
	view.Followed = store.Followed{}
	if op.Status != store.OperationRunning {
		view.WaitsFor = ""
	}
	if task.Latest {
		view.Version = "latest"
	}
	if op.Seq != 0 {
		view.ID = idOf(op)
	}
	return view
}

// IsBackfill tells a backfill from bulk work.
func (o Operation) IsBackfill() bool { return !slices.Contains(BulkActions, o.Action) }

// Subject says what the operation does, as in "backfill of the rule large-orders" or "redrive of 12 failures".
func (o Operation) Subject() string {
	action := o.Action
	if noun, differs := map[string]string{Dismiss: "dismissal", Cancel: "cancellation"}[action]; differs {
		action = noun
	}
	switch {
	case !o.IsBackfill() && o.Total == 1:
		return action + " of 1 " + NounOf(o.Action)
	case !o.IsBackfill():
		return fmt.Sprintf("%s of %d %ss", action, o.Total, NounOf(o.Action))
	case o.Rule != "":
		return o.Action + " of the rule " + o.Rule
	}
	return o.Action + " of the workflow " + o.Workflow
}

// Selection spells the filter of bulk work, as in "code=http workflow=ship".
func (o Operation) Selection() string {
	if len(o.Filter) == 0 {
		return "all"
	} else if o.Filter["ids"] != nil {
		return "by their ids"
	}
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(o.Filter)) {
		terms = append(terms, fmt.Sprint(key, "=", o.Filter[key]))
	}
	return strings.Join(terms, " ")
}

// Summary is the subject with its period or its filter.
func (o Operation) Summary() string {
	switch {
	case o.IsBackfill():
		return fmt.Sprintf("%s from %s to %s", o.Subject(), o.Since.Format(time.RFC3339), o.Until.Format(time.RFC3339))
	case o.Version != "":
		return o.Subject() + " on the latest version: " + o.Selection()
	}
	return o.Subject() + ": " + o.Selection()
}
