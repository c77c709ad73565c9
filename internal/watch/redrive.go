package watch

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/access"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// Failure returns one of an owner's failures.
func (w *Watcher) Failure(ctx context.Context, owner, id string) (failure *store.Failure, err error) {
	if seq, invalid := strconv.ParseInt(id, 10, 64); invalid == nil {
		failure, err = w.catalog.Store.Read(ctx).Failure(owner, seq)
	}
	if failure == nil && err == nil {
		err = refusal.NotFound("there is no failure %q; it may have been redriven or dismissed", id)
	}
	return failure, err
}

// Dismiss takes a failure off the list.
func (w *Watcher) Dismiss(ctx context.Context, who access.Caller, failure *store.Failure) error {
	return w.resolve(ctx, who, failure, "dismissed", func(*decisions) error { return nil })
}

// Redrive takes a failure off the list and tries its work again, with today's
// definitions. If it would fail at once in the same way, it is refused and stays listed.
func (w *Watcher) Redrive(ctx context.Context, who access.Caller, failure *store.Failure) (err error) {
	again := func(d *decisions) error { return d.tx.Redrive(who, failure) }
	switch failure.Kind {
	case "match":
		again, err = w.matchAgain(failure)
	case "record":
		again, err = w.decodeAgain(ctx, failure)
	case "wait":
		again, err = w.deliverAgain(failure)
	}
	if err != nil {
		return err
	}
	return w.resolve(ctx, who, failure, "redriven", again)
}

func (w *Watcher) resolve(ctx context.Context, who access.Caller, failure *store.Failure, outcome string, work func(*decisions) error) error {
	id := strconv.FormatInt(failure.Seq, 10)
	return w.decide(ctx, func(d *decisions) error {
		if listed, err := d.tx.DropFailure(failure.Seq); err != nil {
			return err
		} else if !listed {
			return refusal.NotFound("the failure %s has just been redriven or dismissed", id)
		}
		d.tx.Note(who.Did("failure", outcome, id))
		return work(d)
	})
}

// matchAgain skips dedup and the window, which the event has passed.
func (w *Watcher) matchAgain(failure *store.Failure) (func(*decisions) error, error) {
	rule := w.catalog.Rule(failure.Owner, failure.Rule)
	if rule == nil || !rule.Enabled || !w.mayRead(rule.Owner, failure.Topic) {
		return nil, refusal.Conflict("the rule %q is gone, disabled, or may no longer read the topic", failure.Rule)
	}
	e, err := restoreEvent(failure.Resume, failure.Data)
	if err != nil {
		return nil, err
	}
	if matches, err := rule.Match.Match(e.object, e.Time); err != nil {
		return nil, refusal.Conflict("it still fails: %v", err)
	} else if !matches {
		return nil, refusal.Conflict("the rule %q no longer matches the event; dismiss the failure with DELETE", failure.Rule)
	}
	m := &match{rule: rule, event: e, key: matchKey(rule, e)}
	switch m.action = w.plan(m, nil); {
	case m.action.failure != nil:
		return nil, refusal.Conflict("it still fails: %s", m.action.failure.message)
	case m.action.denied != "":
		return nil, refusal.Forbidden("%s", m.action.denied)
	}
	return func(d *decisions) error { return d.act(m) }, nil
}

func (w *Watcher) decodeAgain(ctx context.Context, failure *store.Failure) (func(*decisions) error, error) {
	topic := w.catalog.Topic(failure.Topic)
	if topic == nil {
		return nil, refusal.Conflict("the topic %q is gone", failure.Topic)
	}
	var record bus.Record
	if err := json.Unmarshal(failure.Resume, &record); err != nil {
		return nil, err
	}
	record.Value = append([]byte{}, failure.Data...)
	found, err := w.examine(ctx, topic, []bus.Record{record})
	if err != nil {
		return nil, err
	}
	if len(found.undecodable) > 0 {
		return nil, refusal.Conflict("it still fails: %v", found.undecodable[0].err)
	}
	return func(d *decisions) error { return d.record(found) }, nil
}

func (w *Watcher) deliverAgain(failure *store.Failure) (func(*decisions) error, error) {
	topic := w.catalog.Topic(failure.Topic)
	if topic == nil {
		return nil, refusal.Conflict("the topic %q is gone", failure.Topic)
	}
	e, err := restoreEvent(failure.Resume, failure.Data)
	if err != nil {
		return nil, err
	}
	found := new(findings)
	w.collectArrivals(e, 0, topic, w.catalog.Listeners(failure.Topic).Waits, found)
	for _, missed := range found.missed {
		if missed.wait.Owner == failure.Owner {
			return nil, refusal.Conflict("it still fails: %v", missed.err)
		}
	}
	return func(d *decisions) error { return d.tx.Deliver(found.arrivals) }, nil
}
