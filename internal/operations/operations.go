// Package operations does bulk work, such as a backfill or the redrive of many failures, in the background.
//
// An operation is a row in the store and a River job. Each transaction that acts on some of its items also stores how far
// it has come, so a job that is cut short goes on from there, on any instance, and no item is acted on twice.
//
// A kind of operation is a file and a line in kinds; ticks.go is the example. job.go carries an
// operation out, and pace.go keeps the runs that it starts from crowding out others. The kinds in bulk.go
// act on the failures or runs that select.go has stored, and worklists.go hands those out in batches.
package operations

import (
	"bytes"
	"cmp"
	"context"
	"strconv"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A kind is one thing that an operation can do.
type kind struct {
	action string // as users see it
	// plan refuses a task that cannot be done, completes it, and counts its items as far as that is cheap.
	plan func(ctx context.Context, o *Operator, who auth.Caller, asked *Request) (store.Progress, error)
	// counts is set if plan finds the total.
	counts bool
	// work goes on from the stored progress to the end, with [job.save] in each transaction that acts. A conflict or a lost right cancels the operation.
	work func(ctx context.Context, j *job) error
	// abandon, if set, clears up after a cancellation. It may be called again.
	abandon func(ctx context.Context, j *job) error
}

// kinds has them by their stored names.
var kinds = map[string]*kind{
	Ticks:   &ticksKind,
	Events:  &eventsKind,
	Redrive: bulkKind(Redrive, redriveBatch),
	Dismiss: bulkKind(Dismiss, dismissBatch),
	Retry:   bulkKind(Retry, retryBatch),
	Rerun:   bulkKind(Rerun, rerunBatch),
	Cancel:  bulkKind(Cancel, cancelBatch),
}

// A Request asks for an operation.
type Request struct {
	store.Task
	// Key, if set, makes the request safe to repeat: a later one with that key and the same Digest gets the same operation.
	Key string

	// Bulk work acts on the items with these IDs, which are distinct, or else on what the filter for its sort of item selects.
	IDs      []string
	Failures store.FailureFilter
	Runs     store.RunFilter
	// All says that the caller means all that the filter selects, succeeded runs too.
	All bool

	selection store.Selection
}

const (
	// mostRunning is how many operations a client may have running.
	mostRunning = 20
	// An operation mostly waits for its pool, and must not hold up another's meanwhile.
	workers = 1000
)

// Config is what an [Operator] works with.
type Config struct {
	Limits  limits.Limits
	Store   *store.Store
	Catalog *catalog.Catalog
	Runner  *runs.Runner
	Decider *decide.Decider
	Queue   *jobs.Queue
}

// An Operator begins, carries out and cancels operations.
type Operator struct{ Config }

// New returns an operator whose jobs the queue works.
func New(c Config) *Operator {
	o := &Operator{c}
	jobs.PersistLong(c.Queue, workers, o.carryOut)
	return o
}

// Count is a dry run: it returns the operation that [Operator.Begin] would store.
func (o *Operator) Count(ctx context.Context, who auth.Caller, asked *Request) (*store.Operation, error) {
	if !kinds[asked.Kind].counts {
		return nil, refusal.Invalid.Errorf("a rule's backfill cannot be counted beforehand; a backtest shows what the rule would do with past events")
	}
	return o.plan(ctx, who, asked)
}

func (o *Operator) plan(ctx context.Context, who auth.Caller, asked *Request) (*store.Operation, error) {
	if err := o.Catalog.Refresh(ctx); err != nil {
		return nil, err
	}
	k := kinds[asked.Kind]
	asked.Action, asked.Actor, asked.Referrer, asked.By, asked.Role = k.action, string(who.Actor), who.Referrer, who.By, string(who.Role)
	progress, err := k.plan(ctx, o, who, asked)
	return &store.Operation{Owner: who.Owner, Task: asked.Task, Progress: progress}, err
}

// Begin checks a request, and stores its operation and its job.
func (o *Operator) Begin(ctx context.Context, who auth.Caller, asked *Request) (*store.Operation, error) {
	earlier, err := asked.earlier(o.Store.Read(ctx), who)
	if earlier != nil || err != nil {
		return earlier, err
	}
	op, err := o.plan(ctx, who, asked)
	if err != nil {
		return nil, err
	}
	err = o.Runner.Transact(ctx, func(tx *runs.Tx) (err error) {
		if err := tx.Lock(store.KeyOf("operations", who.Owner)); err != nil {
			return err
		}
		if earlier, err = asked.earlier(tx.Reader, who); earlier != nil || err != nil { // the two came at once
			return err
		}
		if running, err := tx.CountRunningOperations(who.Owner); err != nil || running >= mostRunning {
			return cmp.Or(err, refusal.Busy.Errorf("%d operations are running, which is the limit; wait for one, or cancel it", running))
		}
		if err := tx.AddOperation(op, asked.storedKey(who)); err != nil {
			return err
		}
		tx.Note(didTo(op, who, "started", ""))
		tx.Defer(operate{op.Owner, op.Seq})
		return tx.AddWorklists(op, &asked.selection)
	})
	return cmp.Or(earlier, op), err
}

// storedKey keeps the keys of different clients apart. It is nil for a request without one.
func (asked *Request) storedKey(who auth.Caller) []byte {
	if asked.Key == "" {
		return nil
	}
	key := store.KeyOf("operation", who.Owner, string(who.Actor), asked.Key)
	return key[:]
}

// earlier returns the operation that the same request has begun before, or nil.
func (asked *Request) earlier(read store.Reader, who auth.Caller) (*store.Operation, error) {
	if asked.Key == "" {
		return nil, nil
	}
	op, err := read.OperationOfRequest(asked.storedKey(who))
	if op != nil && !bytes.Equal(op.Task.Digest, asked.Digest) {
		return nil, refusal.Invalid.Errorf("this Idempotency-Key began the operation %d with another request; give each request a key of its own", op.Seq)
	}
	return op, err
}

// Find returns one of an owner's operations.
func (o *Operator) Find(ctx context.Context, owner, id string) (op *store.Operation, err error) {
	if seq, invalid := strconv.ParseInt(id, 10, 64); invalid == nil {
		op, err = o.Store.Read(ctx).Operation(owner, seq)
	}
	if op == nil && err == nil {
		err = refusal.NotFound.Errorf("there is no operation %q", id)
	}
	return op, err
}

// Cancel stops an operation. Once it has returned, no further item is acted on. What has been started goes on.
func (o *Operator) Cancel(ctx context.Context, who auth.Caller, id string) error {
	op, err := o.Find(ctx, who.Owner, id)
	if err != nil {
		return err
	}
	err = o.Runner.Transact(ctx, func(tx *runs.Tx) error {
		return end(tx, op, who, store.OperationCanceled, "it was canceled by "+runs.NameOf(who))
	})
	if err != nil {
		return err
	}
	if op, err = o.Find(ctx, who.Owner, id); err == nil && op.Status == store.OperationDone {
		return refusal.Conflict.Errorf("the operation is already done")
	}
	return err
}

// end does nothing to an operation that has ended.
func end(tx *runs.Tx, op *store.Operation, who auth.Caller, status store.OperationStatus, reason string) error {
	ended, err := tx.EndOperation(op.Seq, status, reason)
	if ended {
		tx.Note(didTo(op, who, string(status), reason))
	}
	return err
}

func didTo(op *store.Operation, who auth.Caller, outcome, reason string) *store.AuditRecord {
	record := who.Did("operation", outcome, idOf(op))
	record.Workflow, record.Reason = op.Task.Workflow, cmp.Or(reason, ViewOf(op).Summary())
	return record
}

func idOf(op *store.Operation) string { return strconv.FormatInt(op.Seq, 10) }
