package decide

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A piece is the records that one transaction decides. It ends once it has this much
// work, or has taken this long to examine. See [findings.work] for the unit.
const (
	pieceWork = 1000
	pieceTime = 100 * time.Millisecond
)

// handle is the [bus.Handler] of every topic.
func (d *Decider) handle(ctx context.Context, batch bus.Batch) (int, error) {
	// A record that matches no rule is skipped without a transaction. So the rules must be
	// up to date first, or a rule that another instance has just added would never see it.
	if err := d.catalog.Refresh(ctx); err != nil {
		return 0, err
	}
	topic := d.catalog.Topic(batch.Topic)
	if topic == nil {
		return 0, errors.New("the topic is gone, or no longer compiles")
	}
	if batch.Loss != nil {
		return 0, d.recordLoss(ctx, batch.Topic, batch.Loss)
	}
	found := d.newFindings(topic)
	found.referee = d.newReferee(found)
	if err := errors.Join(d.checkPause(ctx, batch.Topic, found.listeners), d.settleEdits(ctx, batch)); err != nil {
		return 0, err
	}
	var err error
	if found.behind, err = d.rulesBehind(ctx, batch); err != nil {
		return 0, err
	}
	found.inOrder = d.isOneLog(topic)
	decided, consumed, err := d.decidePiece(ctx, found, batch)
	if err != nil || !consumed {
		return decided, err
	}
	if found.withoutID > 0 {
		d.telemetry.Activity.OfTopic(batch.Topic, store.MeasureWithoutID, int64(found.withoutID))
		d.telemetry.EventsWithoutID.WithLabelValues(batch.Topic).Add(float64(found.withoutID))
	}
	for result, count := range found.counts {
		d.telemetry.Activity.OfTopic(batch.Topic, store.MeasureEvents, int64(count))
		d.telemetry.Events.WithLabelValues(batch.Topic, result).Add(float64(count))
	}
	return decided, nil
}

// decidePiece decides the first records of a batch, unless another instance consumes them first.
func (d *Decider) decidePiece(ctx context.Context, found *findings, batch bus.Batch) (decided int, consumed bool, err error) {
	current := ctx
	if found.topic.Transform != nil { // it may never end, so an edit of the topic interrupts it
		var cancel context.CancelFunc
		current, cancel = context.WithCancel(ctx)
		defer cancel()
		defer found.topic.OnReplaced(cancel)()
	}
	if decided, err = d.examine(current, found, batch.Records); errors.Is(err, context.Canceled) && current.Err() != nil {
		return 0, false, ctx.Err()
	} else if err != nil || found.empty() {
		return decided, true, err
	}
	consumed, err = d.commit(ctx, found, func(tx *store.Tx) (bool, error) { return batch.Consume(tx, decided) })
	return decided, consumed, err
}

// commit records findings in one transaction, if consume lets it.
func (d *Decider) commit(ctx context.Context, found *findings, consume func(*store.Tx) (bool, error)) (consumed bool, err error) {
	if err := d.dateAsides(ctx, found); err != nil {
		return false, err
	}
	turn := int64(min(found.work, pieceWork))
	if err := d.turns.Acquire(ctx, turn); err != nil {
		return false, err
	}
	defer d.turns.Release(turn)
	err = d.transact(ctx, func(t *transaction) (err error) {
		if err := t.lockCatalogIf(found.changesCatalog()); err != nil {
			return err
		}
		if consumed, err = consume(t.tx.Tx); !consumed {
			return err
		}
		return t.record(found)
	})
	return consumed, err
}

// spill records some of the matches of one record that has too many for a piece. The record itself is consumed
// only with the last of them, so each spill leaves a key by which it is known if the record comes again.
func (d *Decider) spill(ctx context.Context, found *findings, record *bus.Record) error {
	parts := []string{"spill", found.topic.Name.Name, found.topic.CreatedAt.UTC().String(), intake.Position(record)}
	for _, m := range found.matches {
		parts = append(parts, string(m.key[:]))
	}
	key := store.KeyOf(parts...)
	_, err := d.commit(ctx, found, func(tx *store.Tx) (bool, error) {
		fresh, err := tx.MarkSeen([]store.Key{key}, tx.Now.Add(found.topic.Retention))
		return fresh[key], err
	})
	found.written = written{withoutID: found.withoutID}
	return err
}

// recordLoss lists records that their topic deleted before they were decided.
func (d *Decider) recordLoss(ctx context.Context, topic string, loss *bus.Loss) error {
	key := store.KeyOf("loss", topic, loss.Partition, strconv.FormatInt(loss.First, 10), strconv.FormatInt(loss.End, 10))
	return d.runner.Transact(ctx, func(tx *runs.Tx) error {
		fresh, err := tx.MarkSeen([]store.Key{key}, tx.Now.Add(d.limits.RunRetention))
		if fresh[key] {
			tx.Fail(&store.Failure{Owner: auth.Admin, FailureDetail: store.FailureDetail{Kind: store.LossFailure, Code: "deleted", Topic: topic, Message: fmt.Sprintf(
				"%d records of %s, at the offsets %d to %d, were never decided: %s",
				loss.End-loss.First, loss.Name, loss.First, loss.End-1, loss.Cause)}}, runs.Chain{})
		}
		return err
	})
}
