// Package runs makes runs durable: it admits them to pools, executes them, parks,
// retries and resumes them, and announces what becomes of them.
//
// The store is the truth. An instance has a claim on each run that it executes: the row names the
// instance as its holder, and the row's epoch fences off a holder that has been replaced.
//
// Start reading at transition.go, which has the moves between statuses and all that they emit, and at
// executor.go, which has the interface that flows and Airflow implement. admission.go and lines.go give runs their slots,
// and limits.go holds back those that a concurrency key or a throttle does not let through.
package runs

import (
	"context"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/batch"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/local"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/cluster/takeover"
	"github.com/pollen-flow/pollen/internal/notify"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
)

// Config is what a [Runner] works with.
type Config struct {
	Limits    limits.Limits
	Store     *store.Store
	Bus       bus.Bus
	Outbox    *local.Bus
	Catalog   *catalog.Catalog
	Instance  *takeover.Instance
	Queue     *jobs.Queue
	Notifier  *notify.Notifier
	Telemetry *telemetry.Telemetry
	// Equip gives a flow what its owner may reach: a web client, secrets, vars and connections.
	Equip func(owner string, options *flow.Options)
	// Executors carry out the runs. The first that accepts a run's workflow gets the run.
	Executors []Executor
	// Hold leaves every run queued, for a dry run.
	Hold bool
	// Replay keeps schedules from firing and notices from being sent.
	Replay bool
}

// A Runner is one instance's part in executing runs.
type Runner struct {
	// Memory is the budget that this instance's runs and requests share.
	Memory *memory.Budget

	limits       limits.Limits
	store        *store.Store
	bus          bus.Bus
	outbox       *local.Bus
	catalog      *catalog.Catalog
	instance     *takeover.Instance
	queue        *jobs.Queue
	notifier     *notify.Notifier
	equip        func(owner string, options *flow.Options)
	telemetry    *telemetry.Telemetry
	executors    []Executor
	hold, replay bool

	commits   commitBudget
	steps     *batch.Group[*stepWrite]
	writes    *batch.Group[write]
	commands  *batch.Group[*command]
	lines     lines
	unsure    poolSet // those that may have both a queue and room
	begun     beginnings
	reviewDue duty.Bell // rung when a review of a limit comes due between two ticks
	active    sync.Map  // from a run's Seq to its *Attempt on this instance
	slowUntil sync.Map  // from a workflow's revision to the time when its runs may be instant again
	dispatch  dispatch
	awaiters  awaiters
	backlogs  Levels // by owner
}

const (
	commitSize = 500
	// timerTick bounds how late a retry, a wait's timeout or a cancellation from elsewhere is noticed.
	timerTick = 100 * time.Millisecond
)

// New returns a runner that resumes abandoned runs at each of the instance's beats.
func New(c Config) *Runner {
	r := &Runner{
		limits: c.Limits, store: c.Store, bus: c.Bus, outbox: c.Outbox, catalog: c.Catalog, instance: c.Instance, queue: c.Queue,
		notifier: c.Notifier, equip: c.Equip, telemetry: c.Telemetry, executors: c.Executors, hold: c.Hold, replay: c.Replay,
		Memory: memory.New(int64(c.Limits.MemoryBytes)), commits: newCommitBudget(),
	}
	r.steps = batch.NewGroup(commitSize, r.saveSteps)
	r.writes = batch.NewGroup(commitSize, r.saveWrites)
	r.commands = batch.NewGroup(commitSize, r.saveCommands)
	r.lines.byPool, r.unsure.bell = map[string]*line{}, duty.NewBell()
	r.begun.bell, r.reviewDue = duty.NewBell(), duty.NewBell()
	r.dispatch.init()
	jobs.Persist(r.queue, 1, r.Wake)
	jobs.Persist(r.queue, 1, r.CancelByEvent)
	jobs.Persist(r.queue, 1, r.Orphan)
	jobs.Persist(r.queue, 1, r.Return)
	r.instance.Guard(takeover.Work{Claims: r.store.RunClaims, Doing: r.isExecuting, Take: r.takeOver})
	return r
}

// FailNotice lists a notice that cannot be delivered among the failures.
func (r *Runner) FailNotice(ctx context.Context, failure *store.Failure) error {
	return r.Transact(ctx, func(tx *Tx) error {
		// The alert stays in the run's chain, or a rule on alerts whose own notice fails would loop.
		run, err := tx.Run(failure.Owner, failure.RunID)
		var chain Chain
		if run != nil {
			chain = ChainOf(run)
		}
		tx.Fail(failure, chain)
		return err
	})
}

// Duties runs the timers until ctx ends.
func (r *Runner) Duties(ctx context.Context) {
	var duties sync.WaitGroup
	every := func(what string, interval time.Duration, once func(context.Context) error) {
		duties.Go(func() { duty.Every(ctx, r.telemetry.Log, what, interval, nil, once) })
	}
	every("wake runs", timerTick, r.wakeDue)
	every("look for canceled runs", 5*timerTick, r.stopCanceled)
	every("start scheduled runs", 2*timerTick, r.startScheduled)
	every("give back runs that were claimed ahead", timerTick, r.giveBackStale)
	duties.Go(func() { duty.Every(ctx, r.telemetry.Log, "review limits", timerTick, r.reviewDue, r.reviewLimits) })
	duties.Go(func() {
		duty.Every(ctx, r.telemetry.Log, "count throttled starts", time.Hour, r.begun.bell, r.countBegun)
	})
	if r.store.Shared() {
		every("take a share of the runs", timerTick, r.takeShare)
		duties.Go(func() { duty.Every(ctx, r.telemetry.Log, "fill pools", time.Hour, r.unsure.bell, r.lookAgain) })
	}
	duties.Wait()
}
