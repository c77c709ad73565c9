package decide

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
)

// Disabling a rule forgets all that its gate knows at once. The events that it held are
// recorded afterwards, a piece at a time.

// settleEdits finishes what edits of a topic's rules have left to do, before a batch is decided. So a dropped event
// that is sent again is new to its rule, and the events that an edited gate lets go act before those that came after the edit.
func (d *Decider) settleEdits(ctx context.Context, batch bus.Batch) error {
	revision := d.catalog.Revision()
	if seen, _ := d.editsSeen.Load(batch.Topic); seen == revision {
		return nil
	}
	due, err := d.store.Read(ctx).HoldingsDue(time.Now())
	for _, h := range due {
		rule := d.catalog.RuleOf(h.RuleID)
		if rule.On(batch.Topic) == nil || !rule.Enabled {
			continue
		}
		edited := rule.UpdatedAt
		isCut := !rule.Paused && h.Queued == 0 && !h.Due.After(edited) && !batch.Records[0].Time.Before(edited)
		for more := isCut || h.DroppedTo > 0; more && err == nil; {
			err = d.transact(ctx, func(t *transaction) (err error) {
				if err := t.lockChores([]chore{{id: h.RuleID, rule: rule}}); err != nil {
					return err
				}
				if locked := t.holdings[h.RuleID]; locked.DroppedTo > 0 {
					return t.recordDropped(locked)
				}
				if more = false; isCut {
					more, err = t.advanceDue(rule, edited, edited)
				}
				return err
			})
		}
	}
	if err == nil {
		d.editsSeen.Store(batch.Topic, revision)
	}
	return err
}

// recordDropped audits some of the events that a locked rule has dropped.
func (t *transaction) recordDropped(h *holding) error {
	rows, err := t.tx.TakeDropped(h.Holding, pieceWork)
	if len(rows) < pieceWork {
		h.DroppedTo, h.recount = 0, true
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		var e *event
		if e, err = t.restore(rows[i].Event); err != nil {
			break
		}
		record := auth.Caller{Actor: auth.Watcher, Owner: h.Owner, Referrer: "topic:" + e.Topic}.Did("match", Dropped, "")
		record.Rule, record.Topic, record.MessageID = t.catalog.NameOf(h.RuleID), e.Topic, e.MessageID
		record.Reason = "the rule was disabled or deleted while it held the event" + maySendAgain
		t.audit, t.forgotten = append(t.audit, record), append(t.forgotten, t.matchKey(h.RuleID, e))
	}
	return err
}
