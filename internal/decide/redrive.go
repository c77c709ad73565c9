package decide

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/store"
)

// Failure returns one of an owner's failures.
func (d *Decider) Failure(ctx context.Context, owner, id string) (failure *store.Failure, err error) {
	if seq, invalid := strconv.ParseInt(id, 10, 64); invalid == nil {
		failure, err = d.store.Read(ctx).Failure(owner, seq)
	}
	if failure == nil && err == nil {
		err = refusal.NotFound.Errorf("there is no failure %q; it may have been redriven or dismissed", id)
	}
	return failure, err
}

// Dismiss takes a failure off the list. What was set aside goes on without the events that it missed.
func (d *Decider) Dismiss(ctx context.Context, who auth.Caller, failure *store.Failure) error {
	return d.resolve(ctx, who, failure, dismissed, nil)
}

// The outcomes in a failure's audit record.
const redriven, dismissed = "redriven", "dismissed"

// Redrive takes a failure off the list and tries its work again, with today's
// definitions. If it would fail at once in the same way, it is refused and stays listed.
// Only a run stays on its own version of its workflow, unless version says otherwise.
func (d *Decider) Redrive(ctx context.Context, who auth.Caller, failure *store.Failure, version runs.Version) error {
	again, _, err := d.workOf(ctx, who, failure, version)
	if err != nil {
		return err
	}
	return d.resolve(ctx, who, failure, redriven, again)
}

// workOf prepares a redrive. Its cost is in the unit of [findings.work], and is a whole piece's if it may change a definition.
func (d *Decider) workOf(ctx context.Context, who auth.Caller, failure *store.Failure, version runs.Version) (again func(*transaction) error, cost int, err error) {
	cost = 1
	switch failure.Kind {
	case store.MatchFailure:
		if rule := d.catalog.Rule(failure.Owner, failure.Rule); rule != nil && rule.Run == nil {
			cost = pieceWork
		}
		again, err = d.matchAgain(failure)
	case store.RecordFailure:
		again, cost, err = d.decodeAgain(ctx, failure)
	case store.WaitFailure:
		again, err = d.deliverAgain(failure)
	case store.AsideFailure:
		cost = pieceWork
		again, err = d.offerMissed(ctx, failure)
	case store.LossFailure:
		err = refusal.Conflict.Errorf("the records are gone from their topic; have their producer send them again, and dismiss the failure")
	default:
		again = func(t *transaction) error { return t.tx.Redrive(who, failure, version) }
	}
	return again, cost, err
}

// resolve takes one failure off the list. work may be nil.
func (d *Decider) resolve(ctx context.Context, who auth.Caller, failure *store.Failure, outcome string, work func(*transaction) error) error {
	return d.transact(ctx, func(t *transaction) error {
		if err := t.lockCatalogIf(mayChangeCatalog(failure.Kind, outcome)); err != nil {
			return err
		}
		seqs := []int64{failure.Seq}
		if listed, err := t.tx.LockFailures(seqs); len(listed) == 0 {
			return cmp.Or(err, refusal.NotFound.Errorf("the failure %d has just been redriven or dismissed", failure.Seq))
		}
		if err := t.takeOff(who, failure, outcome, work); err != nil {
			return err
		}
		return t.tx.DropFailures(seqs)
	})
}

// mayChangeCatalog reports whether a transaction needs the catalog's lock. Taking an aside off the list
// lifts it, and an event that is decided again may put a workflow.
func mayChangeCatalog(kind, outcome string) bool {
	return kind == store.AsideFailure || outcome == redriven && kind != store.RunFailure && kind != store.UndoFailure && kind != store.NoticeFailure
}

// takeOff does all that goes with taking a locked failure off the list, but leaves its row to the caller.
func (t *transaction) takeOff(who auth.Caller, failure *store.Failure, outcome string, work func(*transaction) error) error {
	if failure.Kind == store.AsideFailure {
		var a aside
		if err := cmp.Or(json.Unmarshal(failure.Resume, &a), t.lift(&a)); err != nil {
			return err
		}
	}
	// The failure is about to be deleted, so its record is all that will say what it was.
	record := who.Did("failure", outcome, strconv.FormatInt(failure.Seq, 10))
	record.Workflow, record.RunID, record.Rule, record.Topic, record.MessageID = failure.Workflow, failure.RunID, failure.Rule, failure.Topic, failure.MessageID
	record.Reason = fmt.Sprintf("%s: %.300s", failure.Code, failure.Message)
	if t.tx.Note(record); work == nil {
		return nil
	}
	return work(t)
}

// matchAgain skips dedup, which the event has passed, and the gate if it has passed that too.
func (d *Decider) matchAgain(failure *store.Failure) (func(*transaction) error, error) {
	rule := d.catalog.Rule(failure.Owner, failure.Rule)
	if rule == nil || !rule.Enabled || !d.catalog.MayListen(rule.Owner, failure.Topic) {
		return nil, refusal.Conflict.Errorf("the rule %q is gone, disabled, or may no longer read the topic", failure.Rule)
	}
	if rule.Paused {
		return nil, refusal.Conflict.Errorf("the rule %q is paused; resume it first", failure.Rule)
	}
	e, err := readEvent(failure.Resume, failure.Data)
	if err != nil {
		return nil, err
	}
	// Events that were gathered have each matched, and one of them must not strand the rest.
	if matches, err := cmp.Or(rule.On(e.Topic), rule).Match.Match(e.Parsed(), e.Time); err != nil {
		return nil, refusal.Conflict.Errorf("it still fails: %v", err)
	} else if !matches && len(e.With) == 0 {
		return nil, refusal.Conflict.Errorf("the rule %q no longer matches the event; dismiss the failure", failure.Rule)
	}
	if !e.BeforeGate || rule.Gate.Gate == nil {
		return d.actAgain(rule, e)
	}
	e.BeforeGate = false
	m := d.newMatch(rule, e, nil, false)
	// A gate that gathers cannot tell yet what its run will get.
	if err := refusalOf(m.action); err != nil {
		return nil, err
	} else if !rule.Gate.Traits().Gathers {
		if err := refusalOf(d.plan(m, nil)); err != nil {
			return nil, err
		}
	}
	if !rule.Gate.Traits().Silence { // such a gate heeds only a key's latest event
		m.comesLate(e.Time.Truncate(rule.Gate.Reach())) // failures are redriven in any order
	}
	return func(t *transaction) error {
		m.with, m.heldBack = nil, nil
		if err := t.lockRules(rule.ID()); err != nil {
			return err
		}
		return t.judge().offer(m)
	}, nil
}

// actAgain acts on an event that has passed its gate, and on those that the gate had gathered with it.
func (d *Decider) actAgain(rule *catalog.Rule, last *event) (func(*transaction) error, error) {
	var all []*match
	for _, e := range append(last.With, last) {
		m := &match{rule: rule, event: e, part: e.Part, leftOut: e.JSON == nil, key: d.matchKey(rule.ID(), e)}
		if !d.catalog.MayListen(rule.Owner, e.Topic) {
			return nil, refusal.Forbidden.Errorf("%s may no longer read the topic %q", rule.Owner, e.Topic)
		}
		if parts := rule.Gate.Parts(); parts != nil && !slices.ContainsFunc(parts, func(p spec.Entry[gate.Part]) bool { return p.Key.Value == e.Part }) {
			return nil, refusal.Conflict.Errorf("the join of the rule %q has no part for the event %.200q", rule.Name.Name, e.MessageID)
		}
		all = append(all, m)
	}
	last.With, last.Part = nil, ""
	if end := len(all) - 1; rule.Gate.Traits().Gathers {
		all[end].with, all = all[:end:end], all[end:]
	}
	all = slices.DeleteFunc(all, func(m *match) bool { return m.leftOut })
	for _, m := range all {
		m.action = d.plan(m, nil)
		if err := refusalOf(m.action); err != nil {
			return nil, err
		}
	}
	return func(t *transaction) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = t.judge().act(all[i])
		}
		return err
	}, nil
}

// refusalOf says why a redrive with this action would be in vain. It allows nil.
func refusalOf(a *action) error {
	switch {
	case a != nil && a.failure != nil:
		return refusal.Conflict.Errorf("it still fails: %s", a.failure.message)
	case a != nil && a.denied != "":
		return refusal.Forbidden.Errorf("%s", a.denied)
	}
	return nil
}

func (d *Decider) findingsFor(failure *store.Failure) (*findings, error) {
	topic := d.catalog.Topic(failure.Topic)
	if topic == nil {
		return nil, refusal.Conflict.Errorf("the topic %q is gone", failure.Topic)
	}
	return d.newFindings(topic), nil
}

func (d *Decider) decodeAgain(ctx context.Context, failure *store.Failure) (_ func(*transaction) error, cost int, _ error) {
	found, err := d.findingsFor(failure)
	if err != nil {
		return nil, 0, err
	}
	var record bus.Record
	if err := json.Unmarshal(failure.Resume, &record); err != nil {
		return nil, 0, err
	}
	record.Value = append([]byte{}, failure.Data...)
	found.referee = d.newReferee(found)
	found.referee.today = true
	if _, err := d.examine(ctx, found, []bus.Record{record}); err != nil {
		return nil, 0, err
	}
	// If the record now gives several events, one that fails must not hold back the others. It is listed by itself.
	if len(found.undecodable) > 0 && found.undecodable[0].record.Item == record.Item {
		return nil, 0, refusal.Conflict.Errorf("it still fails: %v", found.undecodable[0].err)
	}
	if cost = found.work + 1; found.changesCatalog() {
		cost = pieceWork
	}
	return func(t *transaction) error { return t.record(found) }, cost, nil
}

func (d *Decider) deliverAgain(failure *store.Failure) (func(*transaction) error, error) {
	found, err := d.findingsFor(failure)
	if err != nil {
		return nil, err
	}
	e, err := readEvent(failure.Resume, failure.Data)
	if err != nil {
		return nil, err
	}
	d.collectArrivals(e, found)
	for _, missed := range found.missed {
		if missed.wait.Owner == failure.Owner {
			return nil, refusal.Conflict.Errorf("it still fails: %v", missed.err)
		}
	}
	return func(t *transaction) error { return t.deliver(found.arrivals) }, nil
}

// offerMissed queues a job that offers a rule or wait the events that it missed while it was set aside.
func (d *Decider) offerMissed(ctx context.Context, failure *store.Failure) (func(*transaction) error, error) {
	var a aside
	if err := json.Unmarshal(failure.Resume, &a); err != nil {
		return nil, err
	}
	job := rescan{Topic: a.Topic, Since: a.Since, Partition: a.Partition, Offset: a.Offset, Owner: a.Owner, Rule: a.Rule}
	if a.Rule == "" {
		job.Waits = []store.Key{a.Wait}
		if workflow, err := d.catalog.Workflow(a.Owner, failure.Workflow); err == nil {
			for _, wait := range workflow.Waits {
				job.Waits = append(job.Waits, wait.ID)
			}
		}
	} else if rule := d.catalog.Rule(a.Owner, a.Rule); rule.On(a.Topic) == nil || !rule.Enabled {
		return nil, refusal.Conflict.Errorf("the rule %q is gone, disabled, or on another topic", a.Rule)
	}
	// The job stops at the rule's next version, which has either seen the later events or was disabled.
	versions, err := d.store.Read(ctx).Versions(store.Name{Kind: catalog.KindRule, Owner: a.Owner, Name: a.Rule})
	if next := slices.IndexFunc(versions, func(d *store.Definition) bool { return d.Revision > a.Revision }); next >= 0 {
		job.Until = versions[next].UpdatedAt
	}
	return func(t *transaction) error {
		t.tx.Defer(job)
		return nil
	}, err
}
