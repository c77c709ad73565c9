package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A transaction records the decisions of one piece. It is the service's [books].
type transaction struct {
	*Decider
	tx             *runs.Tx
	audit          []*store.AuditRecord
	runs           []*store.Run
	put            map[store.Name]*catalog.Workflow
	payloads       map[time.Time]store.Payloads // by the time until which they are needed
	changedCatalog bool
	began          time.Time
	// met counts the matches by owner, for the overview. Counting audit records would count a released or redriven match twice.
	met map[string]int64

	holdings     map[store.RuleID]*holding // of the rules that the transaction has locked
	slots        map[store.GateID]*slot    // the slots of those rules that it has read
	newHeld      []*store.Held
	forgotten    []store.Key // the seen keys of the matches that it has dropped
	spent        int         // the work on held events, in the unit of [findings.work]
	restored     *event      // the held event that was read last
	restoredFrom []byte
	knownOutages []gate.Outage
	// sharers maps the audit record of a match that starts a run to the records of the events that were gathered with it.
	sharers map[*store.AuditRecord][]*store.AuditRecord
}

// transact runs fill in a transaction, and then starts the runs that it has decided on.
func (d *Decider) transact(ctx context.Context, fill func(*transaction) error) error {
	var t *transaction
	err := d.runner.Transact(ctx, func(tx *runs.Tx) error {
		t = &transaction{
			Decider: d, tx: tx, began: time.Now(), met: map[string]int64{}, payloads: map[time.Time]store.Payloads{},
			holdings: map[store.RuleID]*holding{}, slots: map[store.GateID]*slot{}, sharers: map[*store.AuditRecord][]*store.AuditRecord{},
		}
		if err := fill(t); err != nil {
			return err
		}
		if err := errors.Join(t.saveHoldings(), t.savePayloads()); err != nil {
			return err
		}
		t.audit = slices.DeleteFunc(t.audit, func(record *store.AuditRecord) bool { return record.Outcome == retracted })
		tx.Note(t.audit...)
		free, err := tx.Start(t.runs...)
		for i := range free {
			made := t.runs[i].Decision
			if !free[i] { // another instance has just started it
				made.Outcome = Duplicate
			}
			for _, record := range t.sharers[made] {
				record.Outcome, record.RunID, record.Reason = made.Outcome, made.RunID, cmp.Or(made.Reason, record.Reason)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, record := range t.audit {
		d.telemetry.Decisions.WithLabelValues(record.Topic, record.Outcome).Inc()
		if record.Outcome == Duplicate {
			d.telemetry.Activity.OfOwner(record.Owner, store.MeasureRepeats, 1)
		}
	}
	for owner, count := range t.met {
		d.telemetry.Activity.OfOwner(owner, store.MeasureMatches, count)
	}
	if t.changedCatalog {
		_ = d.catalog.Refresh(ctx) // if this fails, the catalog's own poll catches up
	}
	return nil
}

// lockCatalogIf is for a transaction that may change a definition. The catalog's lock comes before all others.
func (t *transaction) lockCatalogIf(needed bool) (err error) {
	if needed {
		_, err = t.tx.LockCatalog()
	}
	return err
}

// record decides what examine found.
func (t *transaction) record(found *findings) error {
	var keys []store.Key
	for _, bad := range found.undecodable {
		keys = append(keys, bad.key(found.topic))
	}
	fresh, _, err := t.decideAll(found, found.matches, keys)
	if err != nil {
		return err
	}
	for _, bad := range found.undecodable {
		if fresh[bad.key(found.topic)] {
			t.failRecord(found.topic, bad)
		}
	}
	for _, missed := range found.missed {
		t.failWait(missed)
	}
	for _, a := range found.asides {
		if err := t.setAside(a); err != nil {
			return err
		}
	}
	return t.deliver(found.arrivals)
}

// decideAll decides some of the matches that were found, and counts those that were new to their rules.
// It marks the further keys as seen too, and fresh says which of those were new.
func (t *transaction) decideAll(found *findings, all []*match, keys []store.Key) (fresh map[store.Key]bool, offered int, err error) {
	matches, holding := t.stillWanted(found, all)
	if fresh, err = t.findNew(matches, keys, t.tx.Now.Add(max(found.topic.Retention, t.limits.RunRetention))); err == nil {
		err = t.lockRules(holding...)
	}
	if err == nil && len(holding) > 0 {
		err = t.readSlotsOf(slices.DeleteFunc(slices.Clone(matches), func(m *match) bool { return !fresh[m.key] || t.mustQueue(m) })...)
	}
	for i := 0; i < len(matches) && err == nil; i++ {
		switch m := matches[i]; {
		case fresh[m.key]:
			t.met[m.rule.Owner]++
			fresh[m.key], offered, err = false, offered+1, t.pass(m)
		case !found.again:
			t.met[m.rule.Owner]++
			err = t.judge().decide(m, false)
		case m.action == nil && m.rule.Gate.Traits().Silence:
			err = t.judge().interrupt(m)
		}
	}
	return fresh, offered, err
}

// stillWanted leaves out the matches whose rules have lost the right to them. It lists the rules that may have to hold the rest.
func (t *transaction) stillWanted(found *findings, all []*match) (matches []*match, holding []store.RuleID) {
	for _, m := range all {
		today := t.catalog.RuleOf(m.rule.ID())
		if today == nil || !today.Enabled {
			continue // it has been turned off since it matched
		}
		if !t.catalog.MayListen(m.rule.Owner, m.event.Topic) {
			// The rule's owner may not learn even the message id.
			t.note(m, Denied, fmt.Sprintf("%s may no longer read the topic", m.rule.Owner)).MessageID = ""
			continue
		}
		isEarly := m.action == nil && m.rule.Gate.Traits().Ordered && !found.alone && (!found.inOrder || len(m.rule.Ears) > 1)
		m.queues = m.lane == "" && !m.overworked && (isEarly || today.Paused || found.behind[today.ID()])
		// A transaction that is repeated must not see what its first try did.
		m.with, m.leftOut, m.heldBack = nil, false, nil
		if matches = append(matches, m); m.queues || m.action == nil {
			holding = append(holding, today.ID())
		}
	}
	return matches, holding
}

func (t *transaction) note(m *match, outcome, reason string) *store.AuditRecord {
	record := m.caller().Did("match", outcome, "")
	record.Rule, record.Version, record.Topic, record.MessageID, record.Reason = m.rule.Name.Name, m.rule.Version, m.event.Topic, m.event.MessageID, reason
	if run := m.rule.Run; run != nil {
		record.Workflow = run.Workflow
		if run.Owner != m.rule.Owner {
			record.RunOwner = run.Owner
		}
	}
	t.audit = append(t.audit, record)
	return record
}

func (t *transaction) judge() judge { return judge{t.Decider, t} }

func (t *transaction) countInChain(root string) (int64, error) { return t.tx.CountInChain(root, 1) }

func (t *transaction) newWorkflows() map[store.Name]*catalog.Workflow { return t.put }

// retracted is the outcome of a record that is not to be written.
const retracted = "retracted"

// noteLatest is note for a match that a gate may have held back in this very transaction. Then, if the gate gathers,
// the later record takes the place of the earlier, since a busy batch would otherwise write two for each event.
func (t *transaction) noteLatest(m *match, made decision) *store.AuditRecord {
	if m.heldBack != nil && !t.replay && m.rule.Gate.Traits().Gathers {
		m.heldBack.Outcome = retracted
	}
	record := t.note(m, made.outcome, made.reason)
	if record.Due = made.due; made.outcome == Windowed {
		m.heldBack = record
	} else if made.outcome == Dropped {
		t.forgotten = append(t.forgotten, t.matchKey(m.rule.ID(), m.event))
	}
	return record
}

func (t *transaction) enter(m *match, made decision) error {
	var sharers []*store.AuditRecord
	for _, earlier := range m.with {
		record := t.noteLatest(earlier, made)
		if sharers = append(sharers, record); earlier.leftOut && made.outcome == Triggered {
			record.Reason = "the event counted, but the run's events have no room for it"
		}
	}
	record := t.noteLatest(m, made)
	switch action := made.action; {
	case action == nil:
	case action.run != nil:
		if record.RunID = action.run.ID; len(sharers) > 0 {
			t.sharers[record] = sharers
		}
		t.keep(m.event, action.run.Params, time.Time{})
		t.keep(m.event, action.run.Event, time.Time{})
		action.run.Decision, action.run.Remembers = record, m.remembers
		t.runs = append(t.runs, action.run)
	case action.put != nil:
		if conflict, err := action.put.plan.RouteConflict(t.tx.Tx, t.put); conflict != "" || err != nil {
			record.Outcome, record.Reason = Failed, conflict
			t.failMatch(m, &fault{"definition", conflict}, record)
			return err
		}
		if t.put == nil {
			t.put = map[store.Name]*catalog.Workflow{}
		}
		t.put[action.put.workflow.Name], t.changedCatalog = action.put.workflow, true
		record.Workflow = action.put.workflow.Name.Name
		return action.put.plan.Save(t.tx.Tx, &t.tx.Out)
	default:
		t.failMatch(m, action.failure, record)
	}
	return nil
}

func (t *transaction) failMatch(m *match, f *fault, record *store.AuditRecord) {
	chain := m.chain()
	chain.Depth++
	kept := *m.event
	kept.BeforeGate, kept.Part, kept.With = m.beforeGate, m.part, nil
	for _, earlier := range m.with {
		whole := *earlier.event.Event
		if earlier.leftOut {
			whole.JSON = nil
		}
		kept.With = append(kept.With, &event{Event: &whole, Part: earlier.part})
	}
	t.tx.Fail(&store.Failure{Owner: m.rule.Owner, Data: t.keep(m.event, t.storedEvent(m.event), t.tx.Now), FailureDetail: store.FailureDetail{
		Kind: store.MatchFailure, Code: f.code, Message: f.message, Workflow: record.Workflow,
		Rule: m.rule.Name.Name, Topic: m.event.Topic, MessageID: m.event.MessageID, Resume: kept.encodeWith(nil),
	}}, chain)
}

func (t *transaction) failRecord(topic *catalog.Topic, bad undecodable) {
	if topic.Name.Name == bus.Alerts {
		// A failure raises an alert, so listing this one could go on for ever.
		t.tx.AfterCommit(func() { t.telemetry.Log.Error("skipped an alert that cannot be decoded", "error", bad.err) })
		return
	}
	f := faultOf("decode", bad.err)
	if f.code == "decode" && errors.Is(bad.err, intake.ErrTransform) {
		f.code = "script"
	}
	withoutData := *bad.record
	withoutData.Value = nil
	t.tx.Fail(&store.Failure{Owner: auth.Admin, Data: bad.record.Value, FailureDetail: store.FailureDetail{
		Kind: store.RecordFailure, Code: f.code, Message: f.message,
		Topic: topic.Name.Name, MessageID: intake.RecordID(topic.Name.Name, bad.record), Resume: encode(&withoutData),
	}}, runs.Chain{})
}
