package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// Options is what a host settles for one run. The zero value runs the default target.
type Options struct {
	// Target is the node to compute.
	Target   string
	Observer Observer
	// Client makes the web calls. Without one, runs share a client that reuses connections.
	Client *http.Client
	// Secret resolves #{secret.NAME}. Without it there are no secrets.
	Secret func(ctx context.Context, name string) (string, error)
	// Var resolves #{var.NAME}. Without it there are no vars.
	Var func(name string) (string, error)
	// Connections opens those that nodes name. Without it there are none.
	Connections Connections
	// Writable is the folder that scripts may write. Without it they may not.
	Writable *os.Root
	// Journal makes the run durable.
	Journal Journal
	// RunID names a durable run. Each web call's Idempotency-Key derives from it;
	// without it, or without a Journal, calls have none.
	RunID string
	// Moved is set for a durable run that may have begun on another version of the flow. See [Flow.Basis].
	Moved bool
	// Facts are what nodes see as run.
	Facts Facts
	// Request is what nodes see as request. Without one they see null.
	Request *value.Object
	// Call runs the workflow of a call node. A durable host may answer as [Journal.Await] does.
	// An [*Error] becomes the node's failure.
	Call func(ctx context.Context, child Child) (Returned, error)
	// Publish appends the event of a publish node, and returns its message id. An [*Error] becomes the node's failure.
	Publish func(ctx context.Context, event Publication) (string, error)
	// Mocks stand in for nodes, by name. Unless the map is nil, time is virtual, so sleep nodes take none.
	Mocks map[string]Mock
	// Memory is the run's share of the service's memory budget. Other hosts leave it nil.
	Memory *memory.Share
}

// Run computes the target and returns its result. params may be nil. An error is
// an [*Error]; that of a durable run which has to wait wraps [ErrParked].
// No work of the run goes on after it returns. Without a Journal, a run that fails is undone first.
func (f *Flow) Run(ctx context.Context, params *value.Object, opts Options) (value.Value, error) {
	r := spareRuns.Get().(*run)
	r.flow, r.params, r.opts = f, params, opts
	result, failure := r.execute(ctx)
	r.release()
	switch {
	case failure == nil:
		return result, nil
	case failure.class == parked:
		return nil, &Error{Code: CodeCanceled, Message: "the run is waiting for an event", cause: ErrParked}
	default:
		return nil, failure
	}
}

// A run is one execution of a flow.
type run struct {
	flow     *Flow
	params   *value.Object
	opts     Options
	root     scope
	journal  *journal // nil unless the run is durable, can be undone or has a virtual clock
	virtual  *virtualClock
	undoing  *undoing // nil until the run is undone
	madeUpID atomic.Pointer[string]
	helpers  atomic.Int32 // the goroutines that work for forks
	traced   bool
	traces   []trace // for each cell of the root scope, if traced
}

// For a cheap plan, allocating the run and its cells would be much of the work.
var spareRuns = sync.Pool{New: func() any { return new(run) }}

// release offers the run for reuse if no script of it had a reason to start a goroutine.
func (r *run) release() {
	if plan := r.root.plan; plan != nil && plan.cheap {
		clear(r.root.cells)
		*r = run{root: scope{cells: r.root.cells[:0]}}
		spareRuns.Put(r)
	}
}

func (r *run) execute(ctx context.Context) (value.Value, *Error) {
	target, failure := r.flow.findTarget(r.opts.Target)
	if failure != nil {
		return nil, failure
	}
	plan := target.plan()
	r.root.run, r.root.plan, r.root.memory = r, plan, r.opts.Memory
	r.root.cells = slices.Grow(r.root.cells, len(plan.slots))[:len(plan.slots)]
	if r.traced {
		r.traces = make([]trace, len(plan.slots))
	}
	if failure := r.flow.checkParams(r.params); failure != nil {
		return nil, failure
	}
	r.params = r.flow.convertParams(r.params)
	if failure := r.checkHost(plan); failure != nil {
		return nil, failure
	}
	if r.opts.Journal != nil {
		r.journal = newJournal(ctx, r.opts.Journal)
		if failure := r.readEditions(); failure != nil {
			return nil, failure
		}
		return r.computeTarget(ctx)
	}
	if plan.timed && r.opts.Mocks != nil {
		r.virtual = newVirtualClock()
	}
	if plan.undoes || r.virtual != nil {
		r.journal = newJournal(ctx, new(memoryJournal))
	}
	result, failure := r.computeTarget(ctx)
	if plan.undoes && failure.stopsWork() {
		failure = r.undoInMemory(ctx, failure)
	}
	return result, failure
}

// timeout is the flow's, which does not bind its undoing.
func (r *run) timeout() time.Duration {
	if r.undoing != nil {
		return 0
	}
	return r.flow.timeout
}

func (r *run) computeTarget(ctx context.Context) (value.Value, *Error) {
	plan, limited := r.root.plan, ctx
	if !plan.cheap {
		var cancel context.CancelFunc
		limited, cancel = r.opts.Memory.WithTimeout(ctx, cmp.Or(r.flow.timeout, r.flow.limits.Timeout))
		defer cancel()
	}
	var goal *cell
	failure := r.resumed(r.flow.timeout, func() (failure *Error) {
		goal, failure = r.root.compute(limited)
		return failure
	})
	if r.journal != nil && r.journal.deferred && (failure != nil || goal.state == skipped) {
		failure = cmp.Or(r.journal.flush(), failure)
	}
	switch {
	case failure != nil && failure.class == interrupted:
		return nil, r.explainInterruption(ctx, failure)
	case failure != nil:
		return nil, failure
	case goal.state == skipped:
		failure = &Error{Code: CodeGuard, Node: plan.goal.name, Message: "skipped because " + goal.whySkipped()}
		if approval := goal.firstSkipped().rejectedApproval(); approval != nil {
			failure.Rejected = approval.node.name
		}
		return nil, failure
	}
	return goal.result, nil
}

// explainInterruption tells the end of the caller's context from the flow's timeout.
func (r *run) explainInterruption(ctx context.Context, interruption *Error) *Error {
	failure := &Error{Code: CodeTimeout, Node: interruption.Node, cause: context.DeadlineExceeded}
	switch err := ctx.Err(); {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		failure.Message, failure.cause = "the run's deadline has passed", context.Cause(ctx)
	case err != nil:
		failure.Code, failure.Message, failure.cause = CodeCanceled, "the run was canceled", context.Cause(ctx)
	case r.timeout() > 0:
		failure.Message = fmt.Sprintf("the flow's timeout of %v has passed", r.flow.timeout)
	default:
		// This limit is on one attempt, so a server that hung may answer the next.
		failure.Message = fmt.Sprintf("the run's time limit of %v has passed; give the flow a timeout if it needs more", r.flow.limits.Timeout)
		failure.Recoverable = interruption.fromWeb
	}
	return failure
}

// Nested forks multiply their parallel, so they share this many goroutines on top
// of the widest one's. Work that gets none runs in its caller's goroutine.
const spareHelpers = 1024

func (r *run) hireHelper() bool {
	if int(r.helpers.Add(1)) > r.flow.widest+spareHelpers {
		r.dismissHelper()
		return false
	}
	return true
}

func (r *run) dismissHelper() { r.helpers.Add(-1) }
