package store

import "time"

// Status is where a run stands.
type Status string

// The statuses of a run.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Waiting   Status = "waiting"
	Retrying  Status = "retrying"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Canceled  Status = "canceled"
)

// Undoing is what users see in place of the status of a run that is being undone.
const Undoing Status = "undoing"

// Statuses lists them all.
var Statuses = []Status{Queued, Running, Waiting, Retrying, Undoing, Succeeded, Failed, Canceled}

// Undo says how far a run's undoing has come.
type Undo int

// While it is undone, a run queues, runs, waits and retries as any other does.
const (
	NotUndone Undo = iota
	UndoingFailure
	UndoingCancel
	Undone    // the run has finished, and something of it was undone
	UndoStuck // the run has finished, and an undo has failed for good
)

// Underway reports whether the run is being undone.
func (u Undo) Underway() bool { return u == UndoingFailure || u == UndoingCancel }

// Finished reports whether a run with this status will do no more.
func (s Status) Finished() bool { return s == Succeeded || s == Failed || s == Canceled }

// A Run is one durable execution of a workflow.
type Run struct {
	RunState
	Owner, ID, Workflow string
	Revision            int64 // of the workflow
	CreatedAt           time.Time
	Request             Request
	// Params and Event, which started it, may have references in a run that is being added or has been claimed.
	Params, Event []byte

	// Decision is the audit record of the match that starts a run which is being added, or nil. The run takes its Seq.
	Decision *AuditRecord
	// Remembers is set if that run stands for its match, which then needs neither an audit record nor [Tx.MarkSeen].
	Remembers *Memory
	// Skipped is why a run that was to be added has not been, or "".
	Skipped string
}

// A Memory is the key of a match, and until when a repeat of it must be known.
type Memory struct {
	Key   Key
	Until time.Time
}

// Size implements [Sized].
func (r *Run) Size() int { return WholeSize(r.Params) + len(r.Record) + len(r.Request.Cause.MessageID) }

// A Request is what was asked of a run, and why.
type Request struct {
	Version       int64  `json:"version"` // of the workflow
	Node          string `json:"node,omitzero"`
	MaxRetryCount int    `json:"max_retry_count"`
	RetryMillis   int64  `json:"retry_ms"`
	Cause         Cause  `json:"cause"`
	RuleVersion   int64  `json:"rule_version,omitzero"`
	Root          string `json:"root,omitzero"` // the event at the head of its chain
	Traceparent   string `json:"traceparent,omitzero"`
	Tracestate    string `json:"tracestate,omitzero"`
	// Position is that of its cause on the topic. Two events of one moment may have the same message id.
	Position *int64   `json:"position,omitzero"`
	Parent   *Parent  `json:"parent,omitzero"`
	Cancels  []Cancel `json:"cancels,omitzero"`
	Limits   *Limits  `json:"limits,omitzero"`
	Asker    *Asker   `json:"asker,omitzero"`
	// These say what its flow may leave behind, for those who end the run without reading its workflow.
	Undoes bool `json:"undoes,omitzero"`
	Calls  bool `json:"calls,omitzero"`
	Asks   bool `json:"asks,omitzero"`
	// FirstVersion is set once the run has been retried on the latest version, to the one that it began with.
	FirstVersion int64 `json:"first_version,omitzero"`
}

// A Parent is the run whose call node started another.
type Parent struct {
	ID    string `json:"id"`
	Seq   int64  `json:"seq"`
	Waits bool   `json:"waits,omitzero"`
}

// A Cancel is the key of the events that cancel a run, if they come after a time.
type Cancel struct {
	Key   Key       `json:"key"`
	Topic string    `json:"topic"`
	Since time.Time `json:"since"`
}

// A Cause is what started a run.
type Cause struct {
	Type      string    `json:"type" enum:"rule,api,schedule,call,rerun,route"`
	Time      time.Time `json:"time" doc:"When the event arrived, the request came, the tick was due or the parent called"`
	Client    string    `json:"client,omitempty" doc:"The rule's owner, or who asked"`
	By        string    `json:"by,omitempty" doc:"The person or the token that asked for that client"`
	Rule      string    `json:"rule,omitempty"`
	Topic     string    `json:"topic,omitempty"`
	MessageID string    `json:"message_id,omitempty"`
	Depth     int       `json:"depth" doc:"How many runs led to this one"`

	Events       int       `json:"events,omitzero" required:"false" doc:"How many a batch, count or join gathered. The topic and the message id are the last one's"`
	Route        string    `json:"route,omitempty" doc:"The route that was asked, also for a rerun. The run's event is the request"`
	Operation    string    `json:"operation,omitempty" doc:"The backfill or bulk rerun that started it"`
	RunID        string    `json:"run_id,omitempty" doc:"The run that a rerun repeats"`
	ScheduledFor time.Time `json:"scheduled_for,omitzero" required:"false" doc:"The tick of the run that a rerun repeats"`
}

// RunState is the part of a run that changes.
type RunState struct {
	Seq    int64
	Pool   string
	Status Status
	// Epoch rises whenever the run is given to a holder. Only the attempt of that epoch may write for it.
	Epoch int64
	// Holder is the instance that executes a running run, or that has claimed a queued one.
	Holder string
	// Ahead is set for a queued run that its holder may start at any moment, in a slot that another run leaves.
	Ahead         bool
	RetryCount    int
	Interruptions int   // crashes since it last came to rest
	Sequence      int64 // lifecycle events so far
	Stripe        int   // the partition of the lifecycle topic that has them
	Life          int   // how often it has been taken up again after it had finished
	Undo          Undo
	Canceling     bool // it has a holder, and has been asked to stop
	Poked         bool // an event that it waits for came while it was running
	Standing

	QueuedAt, StartedAt, FinishedAt time.Time
	WakeAt                          time.Time // when a waiting or retrying run is queued again
	Deadline                        time.Time // the flow's own timeout, once it has parked

	Record []byte // the latest attempt's; LockRuns leaves it nil, which SaveRuns takes as unchanged

	owner  string
	stored placement
}

// A placement is all of a stored state that decides which table has it, and where in its indexes.
type placement struct {
	status           Status // running, for a run that is ahead, and held, for one that a limit holds
	canceling        bool
	undo             Undo
	queuedAt, wakeAt time.Time
	standing         Standing
}

func (s *RunState) placement() placement {
	p := placement{s.Status, s.Canceling, s.Undo, s.QueuedAt, s.WakeAt, s.Standing}
	if s.Ahead {
		p.status = Running
	} else if s.HeldBy != "" {
		p.status = held
	}
	return p
}

// scanned completes a state that has been read.
func (s *RunState) scanned() {
	if s.stored = s.placement(); s.Ahead || s.HeldBy != "" {
		s.Status = Queued
	}
}
