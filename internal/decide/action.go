package decide

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// The outcomes of a match.
const (
	Triggered = "triggered"
	Duplicate = "duplicate"
	Windowed  = "windowed"
	Denied    = "denied"
	Loop      = "loop"
	Failed    = "failed"
	Dropped   = "dropped"
	Expired   = "expired"
	Paused    = "paused"
)

// LineID and a line's number make the message id of a replayed event that has none of its own.
const LineID = "line-"

// A match is an event and a rule that it fits.
type match struct {
	rule  *catalog.Rule
	event *event
	key   store.Key // remembered, so that the rule acts on the message id at most once
	dry   bool      // it is in a sandbox, which needs neither its key nor its run

	slot       store.GateID // if the rule has a gate
	part, lane string
	label      string // of the slot's key
	// lateSlot is set for an event that is offered again long after it arrived. There it meets the events of its own time.
	lateSlot   *store.GateID
	queues     bool          // it goes to its rule's queue, even if that is empty
	remembers  *store.Memory // set if its run will serve as its audit record and its seen key
	action     *action       // nil until it is worked out
	beforeGate bool          // it failed before its gate had a say
	overworked bool          // the rule met the work limit, so it may not even match

	with     []*match           // the earlier events that a gate has gathered with it
	leftOut  bool               // it was gathered, but the run has no room for its event
	heldBack *store.AuditRecord // the record that its gate held it back, if this transaction wrote that

	// In a sandbox, id stands for the message id, and foreseen is the outcome of a held event that was not kept.
	id       uint64
	foreseen *Outcome
	wasHeld  bool
}

// An action is what a match does, or why it cannot. Exactly one field is set, or none if a dry match would run.
type action struct {
	run     *store.Run
	put     *putWorkflow
	denied  string
	failure *fault
}

type putWorkflow struct {
	plan     *catalog.Plan
	workflow *catalog.Workflow
}

type fault struct{ code, message string }

func faultOf(code string, err error) *fault {
	if errors.Is(err, value.ErrLimit) {
		code = string(flow.CodeLimit)
	}
	if failure, ok := errors.AsType[*flow.Error](err); ok {
		return &fault{code, failure.Message}
	}
	return &fault{code, err.Error()}
}

// Overworked is the reason of a match that met the work limit.
func (d *Decider) Overworked() string {
	return fmt.Sprintf("the rule needs more than the work limit of %d steps for this event", d.limits.RuleWork)
}

// matchKey is the key under which a rule remembers that it has met an event's message id.
func (d *Decider) matchKey(id store.RuleID, e *event) store.Key {
	owner, rule := id.Owner, id.Rule
	if purged := d.catalog.PurgedAt(owner); !purged.IsZero() {
		owner += " " + strconv.FormatInt(purged.UnixMicro(), 10) // the ids that a purged client met are new to the next one
	}
	if d.replay && strings.HasPrefix(e.MessageID, LineID) {
		// Every file has a first line, and the calls of two different events must not share an idempotency key.
		return store.MessageKeyOf(owner, rule, e.Topic, string(e.JSON), e.MessageID)
	}
	return store.MessageKeyOf(owner, rule, e.Topic, e.MessageID)
}

// newMatch works out as much as it can before the transaction, because other writes wait behind that.
func (d *Decider) newMatch(rule *catalog.Rule, e *event, broken *fault, dry bool) *match {
	m := &match{rule: rule, event: e, dry: dry, overworked: broken != nil}
	if !dry {
		m.key = d.matchKey(rule.ID(), e)
	}
	if broken == nil && rule.Gate.Gate != nil {
		place, err := PlaceOf(rule, e.Event)
		if m.slot, m.part, m.label = place.Slot, place.Part, place.Label; err != nil {
			broken = faultOf(rule.Gate.Name, err)
		}
	}
	if broken != nil {
		m.action, m.beforeGate = &action{failure: broken}, true
	} else if rule.Gate.Gate == nil {
		m.action = d.plan(m, nil)
	}
	return m
}

// metLimit allows nil, for an action that is not worked out yet.
func (a *action) metLimit() bool {
	return a != nil && a.failure != nil && a.failure.code == string(flow.CodeLimit)
}

func (m *match) runID() string { return store.RunIDOf(m.rule.Owner, m.event.MessageID, m.key) }

func (m *match) caller() auth.Caller {
	return auth.Caller{Actor: auth.Watcher, Owner: m.rule.Owner, Referrer: "topic:" + m.event.Topic}
}

// plan works out a match's action. newer has the workflows that the transaction has put so far.
func (d *Decider) plan(m *match, newer map[store.Name]*catalog.Workflow) *action {
	rule, e := m.rule, m.event
	if rule.Run == nil {
		return d.planPut(m)
	}
	if !d.catalog.May(auth.As(rule.Owner), auth.Trigger, auth.Tenant(rule.Run.Owner)) {
		return &action{denied: fmt.Sprintf("%s has no grant to trigger the workflows of %s", rule.Owner, rule.Run.Owner)}
	}
	workflow := newer[store.Name{Kind: catalog.KindWorkflow, Owner: rule.Run.Owner, Name: rule.Run.Workflow}]
	if workflow == nil {
		entry := d.catalog.Get(catalog.KindWorkflow, rule.Run.Owner, rule.Run.Workflow)
		if entry == nil || entry.Broken != nil {
			// If the workflow was renamed while the event was undecided, today's version of the rule has its new name.
			if today := d.catalog.RuleOf(rule.ID()); entry == nil && today != nil && today.Revision > rule.Revision {
				renewed := *m
				renewed.rule = today
				return d.plan(&renewed, newer)
			}
			return &action{failure: &fault{"workflow", fmt.Sprintf("the workflow %q is gone, or no longer compiles", rule.Run.Workflow)}}
		}
		workflow = entry.Spec.(*catalog.Workflow)
	}
	if err := d.catalog.CheckExposed(auth.As(rule.Owner), workflow, rule.Run.Node); err != nil {
		return &action{denied: err.Error()}
	}
	if _, err := workflow.Target(rule.Run.Node); err != nil {
		return &action{failure: faultOf("workflow", err)}
	}
	var events value.Value
	if rule.Gate.Traits().Gathers && rule.Run.TakesEvents(workflow) {
		events = m.events()
	}
	params, err := rule.Run.Params(workflow, events, e.Parsed(), e.Time)
	if err != nil {
		return &action{failure: faultOf(string(flow.CodeParams), err)}
	}
	if m.dry {
		if _, err := workflow.LimitsOf(rule.Run.Node, params, e.Time); err != nil {
			return &action{failure: faultOf(string(flow.CodeParams), err)}
		}
		return &action{}
	}
	chain := m.chain()
	order := runs.Order{
		Workflow: workflow, ID: m.runID(), RuleVersion: rule.Version, Node: rule.Run.Node, Params: params, Retry: rule.Retry,
		Encode: func(v value.Value) []byte { return d.storedParam(e, v) },
		Root:   chain.Root, Position: e.Position, Trace: e.Chain.Trace,
		Cause: store.Cause{
			Type: "rule", Time: e.Time, Client: rule.Owner,
			Rule: rule.Name.Name, Topic: e.Topic, MessageID: e.MessageID, Depth: chain.Depth,
		},
	}
	if rule.Gate.Traits().Gathers {
		order.Cause.Events = len(m.with) + 1
	}
	// The run belongs to the workflow's owner, who gets its parameters. The run keeps the whole event only if that owner may read it.
	if d.catalog.MayListen(workflow.Owner, e.Topic) && d.decoder.MayHear(workflow.Owner, e.Event) {
		order.Event = d.storedEvent(e)
	}
	run, err := order.Run()
	if err != nil {
		return &action{failure: faultOf(string(flow.CodeParams), err)}
	}
	return &action{run: run}
}

func (d *Decider) planPut(m *match) *action {
	definition, err := m.rule.PutWorkflow.Eval(m.event.Parsed(), m.event.Time)
	if err != nil {
		return &action{failure: faultOf("definition", err)}
	}
	if kind := value.TypeName(definition); kind != "string" && kind != "map" {
		return &action{failure: &fault{"definition", "the definition must be text or an object, but the event gives a " + kind}}
	}
	draft, err := d.catalog.WorkflowDraft(catalog.Draft{Source: []byte(value.Text(definition))})
	if err != nil {
		return &action{failure: faultOf("definition", err)}
	}
	plan, entry, err := d.catalog.Prepare(m.caller(), draft)
	if refusal.KindOf(err) == refusal.Forbidden {
		return &action{denied: err.Error()}
	} else if err != nil {
		return &action{failure: faultOf("definition", err)}
	}
	return &action{put: &putWorkflow{plan, entry.Spec.(*catalog.Workflow)}}
}
