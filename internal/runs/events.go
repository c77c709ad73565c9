package runs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/local"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// A Chain is where an event stands among runs that trigger runs.
type Chain struct {
	Depth int    `json:"depth"` // of a run that the event starts
	Root  string `json:"root"`  // the first event or run of the chain
	telemetry.Trace
}

// ChainOf is the chain of the events that a run causes.
func ChainOf(run *store.Run) Chain {
	root := run.Request.Root
	if root == "" {
		root = "run-" + strconv.FormatInt(run.Seq, 10)
	}
	return Chain{run.Request.Cause.Depth + 1, root, traceOf(run)}
}

func traceOf(run *store.Run) telemetry.Trace {
	return telemetry.Trace{Parent: run.Request.Traceparent, State: run.Request.Tracestate}
}

// TraceHeaders are the headers that put a record in a trace.
func TraceHeaders(trace telemetry.Trace) (headers []bus.Header) {
	if trace.Parent != "" {
		headers = append(headers, bus.Header{Key: bus.HeaderTraceparent, Value: trace.Parent})
	}
	if trace.State != "" {
		headers = append(headers, bus.Header{Key: bus.HeaderTracestate, Value: trace.State})
	}
	return headers
}

// eventID is the same however often an event of a run is published.
func eventID(run *store.Run, what string) string {
	return run.ID + "." + strconv.FormatInt(run.Seq, 10) + "." + what
}

// Relay publishes the lifecycle events and sends the notices of work that no run stands for, such as
// a DAG run that Airflow scheduled. The report's run is a stand-in with no Seq, and the events have the sequence 0.
func (tx *Tx) Relay(r *Report) error {
	m := &moved{Report: r, move: moveReport}
	if r.Record != nil && r.Record.Status == flow.StatusSucceeded {
		m.move = moveSucceed
	} else if r.Record != nil {
		m.move = moveFail
	}
	return tx.announceLifecycle(m)
}

// announceLifecycle publishes the events of a move's nodes, and then the event and the notices of the run's end.
func (tx *Tx) announceLifecycle(m *moved) error {
	for _, event := range m.Nodes {
		kind, what := "node.succeeded", "succeeded"
		if event.Error != nil && event.Status != flow.StatusSucceeded {
			// A node can fail again in a later attempt, and that is news.
			kind, what = "node.failed", fmt.Sprintf("failed.%d.%d.%d", m.epoch, event.Kind, event.Attempt)
			if event.Kind == flow.NodeRetrying || m.move == moveBackOff {
				kind = "node.retrying"
			}
		}
		tx.announce(m, kind, cmp.Or(event.ID, eventID(m.Run, what+"."+IDOf(store.KeyOf(event.Node))[:16])), event.Node, event.Result, event.Error, nil)
	}
	for _, approval := range m.asked {
		if err := tx.announceApproval(m, approval); err != nil {
			return err
		}
	}
	if !moves[m.move].to.Finished() {
		return nil
	}
	status, succeeded := string(moves[m.move].to), m.move == moveSucceed
	id := cmp.Or(m.EndID, eventID(m.Run, status+"."+strconv.FormatInt(m.epoch, 10)))
	var result value.Value
	var more *value.Object
	if m.Record != nil && m.move != moveCancel {
		result = m.Record.Result
	}
	if m.origin != nil {
		more = value.ObjectOf("undone", textValues(m.Record.Undone))
	}
	if m.move == moveCancel && m.life > 0 { // a run that is canceled in its queue has had no new epoch
		id += "." + strconv.Itoa(m.life)
	}
	event := tx.announce(m, "run."+status, id, "", result, m.failure(), more)
	if m.Workflow == nil || m.move == moveCancel || !wantsNotice(m.Workflow.Notify, succeeded) || tx.runner.replay {
		return nil
	}
	event, err := tx.Whole(event)
	tx.jobs = append(tx.jobs, tx.runner.notifier.Jobs(m.Workflow.Notify, m.Run, succeeded, id, event)...)
	return err
}

func wantsNotice(n catalog.Notify, succeeded bool) bool {
	return n.Webhook != "" || succeeded && n.MailSuccess || !succeeded && n.MailFailure
}

// announce publishes a lifecycle event, and returns it. more has further fields, or is nil.
func (tx *Tx) announce(m *moved, kind, id, node string, result value.Value, failure *flow.Error, more *value.Object) []byte {
	run, cause := m.Run, m.Run.Request.Cause
	if run.Seq != 0 {
		m.sequence++
	}
	event := value.NewObject(12)
	event.Set("type", kind)
	event.Set("owner", run.Owner)
	event.Set("workflow", run.Workflow)
	event.Set("run_id", run.ID)
	event.Set("rule", orNull(cause.Rule))
	event.Set("message_id", orNull(cause.MessageID))
	event.Set("params", m.Params)
	event.Set("node", orNull(node))
	event.Set("result", result)
	event.Set("error", ErrorValue(failure))
	event.Set("depth", int64(cause.Depth))
	event.Set("sequence", m.sequence)
	for _, fields := range []*value.Object{m.Fields, more} {
		for key, field := range fields.All() {
			event.Set(key, field)
		}
	}
	record := tx.runner.record(run.Owner, run.ID, id, ChainOf(run), event, storedField{"params", run.Params})
	record.Partition = local.Label(m.stripe)
	tx.Out.Add(bus.Lifecycle, record)
	return record.Value
}

// announceError publishes, on the errors topic, a fault that the run will outlive.
func (tx *Tx) announceError(m *moved, failure *flow.Error) {
	run, cause := m.Run, m.Run.Request.Cause
	trigger, _ := ParseStored[value.Value](run.Event) // null if no event started the run, or if it is a reference
	event := value.ObjectOf(
		"error", ErrorValue(failure), "retry_count", m.retryCount, "max_retry_count", run.Request.MaxRetryCount,
		"owner", run.Owner, "workflow", run.Workflow, "rule", orNull(cause.Rule), "run_id", run.ID, "message_id", orNull(cause.MessageID))
	event.Set("event", trigger)
	tx.Out.Add(bus.Errors, tx.runner.record(run.Owner, run.ID, eventID(run, "error."+strconv.FormatInt(m.epoch, 10)), ChainOf(run), event, storedField{"event", run.Event}))
}

// Alert publishes an event on the alerts topic.
func (tx *Tx) Alert(owner, id string, event *value.Object) {
	tx.Out.Add(bus.Alerts, tx.runner.record(owner, "", id, Chain{}, event))
}

// AlertOf publishes an alert about a run. It is in the run's chain, so that a rule on alerts cannot loop.
func (tx *Tx) AlertOf(run *store.Run, what string, event *value.Object) {
	tx.Out.Add(bus.Alerts, tx.runner.record(run.Owner, run.ID, eventID(run, what), ChainOf(run), event))
}

// record makes a record for a built-in topic.
func (r *Runner) record(owner, runID, id string, chain Chain, event *value.Object, stored ...storedField) bus.Record {
	headers := []bus.Header{{Key: bus.HeaderMessageID, Value: id}, {Key: bus.HeaderOwner, Value: owner}}
	return bus.Record{Key: runID, Headers: chain.addTo(headers), Value: r.fit(event, stored)}
}

// addTo adds the headers that put a record in the chain and its trace.
func (c Chain) addTo(headers []bus.Header) []bus.Header {
	if c.Depth > 0 {
		headers = append(headers, bus.Header{Key: bus.HeaderDepth, Value: strconv.Itoa(c.Depth)}, bus.Header{Key: bus.HeaderRoot, Value: c.Root})
	}
	return append(headers, TraceHeaders(c.Trace)...)
}

func textValues(texts []string) []value.Value {
	values := make([]value.Value, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}

// ErrorValue is an error as events show it.
func ErrorValue(failure *flow.Error) value.Value {
	if failure == nil {
		return nil
	}
	v := value.ObjectOf("code", string(failure.Code), "message", clip(failure.Message), "node", orNull(failure.Node))
	if failure.Status != 0 {
		v.Set("status", int64(failure.Status))
	}
	if failure.State != "" {
		v.Set("state", failure.State)
	}
	return v
}

func orNull(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}

// clip keeps a message that a script or a server made short enough for a log or an event.
func clip(text string) string { return shorten(text, 4096) }

// shorten cuts text that has more than limit bytes, and marks the cut.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
