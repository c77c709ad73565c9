package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// An Order asks for one run. Its parameters have been checked.
type Order struct {
	Workflow    *catalog.Workflow
	ID, Node    string
	Params      *value.Object
	Retry       catalog.Retry
	Cause       store.Cause
	RuleVersion int64
	Root        string // of its chain; by default it starts one
	Event       []byte
	Position    *int64 // of that event
	Parent      *store.Parent
	Asker       *store.Asker
	// Encode, if set, writes each parameter as JSON or as a reference to a payload.
	Encode func(value.Value) []byte
	Trace  telemetry.Trace
}

// IDOf spells a key as a run's id.
func IDOf(key store.Key) string { return hex.EncodeToString(key[:]) }

// Run returns the run for [Tx.Start]. It fails if cancel_on, or the key of concurrency or throttle, cannot be computed for the parameters.
func (o Order) Run() (*store.Run, error) {
	retry := o.Retry.Or(o.Workflow.Retry).Or(catalog.DefaultRetry)
	run := &store.Run{
		RunState: store.RunState{Pool: o.Workflow.Pool},
		Owner:    o.Workflow.Owner, ID: o.ID, Workflow: o.Workflow.Name.Name, Revision: o.Workflow.Revision,
		Params: o.encodeParams(), Event: o.Event,
		Request: store.Request{
			Version: o.Workflow.Version, Node: o.Node, Cause: o.Cause, RuleVersion: o.RuleVersion, Root: o.Root, Traceparent: o.Trace.Parent, Tracestate: o.Trace.State,
			MaxRetryCount: retry.Max, RetryMillis: retry.Interval.Milliseconds(), Parent: o.Parent, Asker: o.Asker,
		},
	}
	if len(o.Workflow.Waits) > 0 {
		run.Request.Position = o.Position
	}
	if f := o.Workflow.Flow; f != nil {
		run.Request.Undoes, run.Request.Calls, run.Request.Asks = f.Undoes(o.Node), len(f.Callees()) > 0, f.Asks()
	}
	var err error
	if run.Request.Limits, err = o.Workflow.LimitsOf(o.Node, o.Params, o.Cause.Time); err != nil {
		return nil, err
	}
	run.Request.Cancels, err = o.cancels()
	return run, err
}

// sharingLarge returns an [Order.Encode] that keeps large values out of a run's row, since one transaction may admit thousands of runs.
func (r *Runner) sharingLarge(payloads store.Payloads) func(value.Value) []byte {
	const largestInRow = 32 << 10
	return func(v value.Value) []byte {
		text := value.Marshal(v)
		if len(text) <= largestInRow || !r.MayShare(v) {
			return text
		}
		return payloads.Refer(text)
	}
}

func (o Order) encodeParams() []byte {
	if o.Encode == nil {
		return value.Marshal(o.Params)
	}
	text := []byte{'{'}
	for name, v := range o.Params.All() {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(append(value.Append(text, name), ':'), o.Encode(v)...)
	}
	return append(text, '}')
}

// validID has only characters that an Airflow DAG run's id may have.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.~:+-]{0,199}$`)

// onDemand checks an order that a caller has given, and returns its run. It adds the run's large parameters to payloads.
func (r *Runner) onDemand(who auth.Caller, order Order, payloads store.Payloads) (*store.Run, error) {
	order.ID = cmp.Or(order.ID, IDOf(store.KeyOf(rand.Text())))
	if !validID.MatchString(order.ID) {
		return nil, refusal.Invalid.Errorf("a run's id must be at most 200 letters, digits and _.~:+- and start with a letter or digit")
	}
	if _, err := order.Workflow.Target(order.Node); err != nil {
		return nil, err
	}
	if err := order.Workflow.CheckParams(order.Node, order.Params); err != nil {
		return nil, err
	}
	order.Retry = catalog.UnsetRetry
	order.Cause.Type, order.Cause.Time, order.Cause.Client = cmp.Or(order.Cause.Type, "api"), time.Now().UTC(), string(who.Actor)
	order.Cause.By = who.By
	order.Encode = r.sharingLarge(payloads)
	return order.Run()
}

// Start checks and queues a run on demand. The order needs only its workflow and parameters.
// A run that its concurrency skips is returned beside the refusal.
func (r *Runner) Start(ctx context.Context, who auth.Caller, order Order) (*store.Run, error) {
	payloads := store.Payloads{}
	run, err := r.onDemand(who, order, payloads)
	if err != nil {
		return nil, err
	}
	taken := refusal.Conflict.Errorf("the run id %q is taken", order.ID)
	err = r.Transact(ctx, func(tx *Tx) error {
		// A refusal that comes before any write costs the others in its commit nothing.
		if same, _, err := tx.Known(run.Owner, []string{run.ID}, nil); err != nil || len(same) > 0 {
			return cmp.Or(err, taken)
		}
		if err := tx.AddPayloads(payloads, tx.Now); err != nil {
			return err
		}
		free, err := tx.Start(run)
		if err == nil && !free[0] {
			return taken
		}
		tx.Note(didCreate(who, run))
		return err
	})
	if len(payloads) > 0 {
		run.Params = value.Marshal(order.Params)
	}
	if err != nil {
		return nil, err
	} else if run.Skipped != "" {
		return run, refusal.Conflict.Errorf("the run was skipped: %s", run.Skipped)
	}
	return run, nil
}

// didCreate is the audit record of a run that [Tx.Start] has added or skipped.
func didCreate(who auth.Caller, run *store.Run) *store.AuditRecord {
	record := didToRun(who, "created", run)
	if run.Skipped != "" {
		markSkipped(record, run)
	}
	return record
}

func didToRun(who auth.Caller, outcome string, run *store.Run) *store.AuditRecord {
	record := who.Did("run", outcome, "")
	record.Workflow, record.RunID = run.Workflow, run.ID
	return record
}

// noteOwnAct audits what the service itself has done to a run, and why.
func (tx *Tx) noteOwnAct(outcome string, run *store.Run, reason string) {
	record := didToRun(auth.Caller{Actor: auth.Watcher, Owner: run.Owner}, outcome, run)
	record.Reason = reason
	tx.Note(record)
}
