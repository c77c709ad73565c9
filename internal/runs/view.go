package runs

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// A View is a run as users see it: the record of its latest attempt, and where it stands.
type View struct {
	ID            string         `json:"id"`
	Owner         string         `json:"owner"`
	Workflow      string         `json:"workflow"`
	Version       int64          `json:"version" doc:"Of the workflow"`
	LatestVersion int64          `json:"latest_version,omitzero" required:"false" doc:"The workflow's today, unless it is gone. Only the route that shows one run has it"`
	Node          string         `json:"node,omitempty" doc:"The target, if one was named"`
	Status        store.Status   `json:"status" enum:"queued,running,waiting,retrying,undoing,succeeded,failed,canceled"`
	Params        jsontext.Value `json:"params"`
	Outcome
	ParentID      string         `json:"parent_id,omitempty" doc:"The run whose call node started it"`
	Rule          string         `json:"rule,omitempty"`
	MessageID     string         `json:"message_id,omitempty"`
	Cause         store.Cause    `json:"cause"`
	Event         jsontext.Value `json:"event,omitzero" required:"false" doc:"That started it. Lists leave it out"`
	Pool          string         `json:"pool"`
	WaitsFor      string         `json:"waits_for,omitempty" doc:"The concurrency key or the throttle that holds it back"`
	Waits         []Wait         `json:"waits,omitempty" doc:"What it is waiting for, with the first 20 of its parked steps. Only the route that shows one run has them"`
	MoreWaits     int            `json:"more_waits,omitzero" required:"false" doc:"How many further steps are parked, up to 10,000"`
	RetryCount    int            `json:"retry_count"`
	MaxRetryCount int            `json:"max_retry_count"`
	Canceling     bool           `json:"canceling,omitzero" required:"false"`
	CanceledBy    string         `json:"canceled_by,omitempty" doc:"The client that canceled it, with its token or person. Only the route that shows one run has it"`
	UndoFailed    bool           `json:"undo_failed,omitzero" required:"false" doc:"An undo has failed for good, and is listed among the failures"`
	CreatedAt     time.Time      `json:"created_at"`
	StartedAt     *time.Time     `json:"started_at"`
	FinishedAt    *time.Time     `json:"finished_at"`
	WakeAt        *time.Time     `json:"wake_at,omitempty" doc:"Its next retry, or when its wait times out"`
}

// A DAGView is where the DAG run of a run stands.
type DAGView struct {
	DAG         string    `json:"dag_id"`
	ID          string    `json:"dag_run_id"`
	State       string    `json:"state,omitempty" doc:"Airflow's own; left out until it has accepted the run"`
	LogicalDate time.Time `json:"logical_date,omitzero" required:"false" doc:"Left out until Airflow has accepted the run, and if the run has none"`
	URL         string    `json:"url" doc:"In Airflow's pages"`
	Warning     string    `json:"warning,omitempty" doc:"Why the run is not getting anywhere, such as a paused DAG"`
}

// ViewOf shows a run.
func ViewOf(run *store.Run) View {
	cause, outcome := run.Request.Cause, OutcomeOf(run.Record)
	if (run.Status == store.Canceled || run.Undo == store.UndoingCancel) && (outcome.Error == nil || outcome.Error.Code != flow.CodeCanceled) {
		// It was canceled between attempts, so its record does not say so.
		outcome.Error = canceledError
	}
	outcome.Nodes = shownNodes(run, outcome.Nodes)
	view := View{
		ID: run.ID, Owner: run.Owner, Workflow: run.Workflow, Version: run.Request.Version, Node: run.Request.Node,
		Status: run.Status, Params: run.Params, Outcome: outcome,
		Rule: cause.Rule, MessageID: cause.MessageID, Cause: cause, Event: run.Event, Pool: run.Pool, WaitsFor: WaitsFor(run),
		RetryCount: run.RetryCount, MaxRetryCount: run.Request.MaxRetryCount, Canceling: run.Canceling, UndoFailed: run.Undo == store.UndoStuck,
		CreatedAt: run.CreatedAt, StartedAt: ifSet(run.StartedAt), FinishedAt: ifSet(run.FinishedAt), WakeAt: ifSet(run.WakeAt),
	}
	if run.Undo.Underway() {
		view.Status = store.Undoing
	}
	if parent := run.Request.Parent; parent != nil {
		view.ParentID = parent.ID
	}
	return view
}

// Size is about how many bytes of data a run has, or 0 if there is no such run.
func (r *Runner) Size(ctx context.Context, owner, id string) (int, error) {
	if !validID.MatchString(id) {
		return 0, nil
	}
	return r.store.Read(ctx).RunSize(owner, id)
}

func ifSet(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
