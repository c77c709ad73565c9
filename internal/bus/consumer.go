package bus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/internal/duty"
	"github.com/pollen-flow/pollen/internal/store"
)

// Records that match nothing need no write, so progress past them is saved this seldom.
const saveEvery = 50 * time.Millisecond

// A consumer reads one topic of a [Local]. Every instance has one, and whichever
// claims a batch first decides it.
type consumer struct {
	local  *Local
	topic  string
	handle Handler
	inbox  inbox
	bell   duty.Bell
	stop   context.CancelFunc

	position atomic.Int64 // everything before it is decided
	unsaved  time.Time    // since when the store has been behind position; zero if it is not
}

func (c *consumer) run(ctx context.Context) {
	c.inbox.put()
	for duty.Retry(ctx, c.local.log, "decide the events of "+c.topic, c.catchUp) == nil {
		pause := time.Hour
		if !c.unsaved.IsZero() {
			pause = time.Until(c.unsaved.Add(saveEvery))
		}
		if !duty.Sleep(ctx, pause, c.bell) {
			return
		}
	}
}

func (c *consumer) catchUp(ctx context.Context) error {
	for {
		if !c.unsaved.IsZero() && time.Since(c.unsaved) >= saveEvery {
			err := c.local.store.Write(ctx, func(tx *store.Tx) error {
				_, err := tx.Consume(c.topic, c.position.Load(), c.position.Load())
				return err
			})
			if err != nil {
				return err
			}
			c.unsaved = time.Time{}
		}
		records, err := c.next(ctx)
		if len(records) > 0 {
			err = c.deliver(ctx, records)
		}
		if err != nil {
			c.inbox.put()
		}
		if err != nil || len(records) == 0 {
			return err
		}
	}
}

func (c *consumer) next(ctx context.Context) ([]Record, error) {
	segments, readStore := c.inbox.take(c.position.Load())
	if len(segments) > 0 {
		return unpackSegments(segments)
	} else if !readStore {
		return nil, nil
	}
	records, err := c.local.read(ctx, c.topic, c.position.Load(), true)
	if len(records) > 0 {
		c.inbox.put() // there may be more
	}
	return records, err
}

func (c *consumer) deliver(ctx context.Context, records []Record) error {
	first, end := records[0].Offset, records[len(records)-1].Offset+1
	var asked, claimed bool
	err := c.handle(ctx, Batch{c.topic, records, func(tx *store.Tx) (_ bool, err error) {
		asked = true
		claimed, err = tx.Consume(c.topic, first, end)
		return claimed, err
	}})
	if err != nil {
		return err
	}
	// After a lost claim the next read starts wherever the winner stopped.
	if claimed || !asked {
		c.position.Store(end)
	} else {
		c.inbox.put()
	}
	if asked {
		c.unsaved = time.Time{}
	} else if c.unsaved.IsZero() {
		c.unsaved = time.Now()
	}
	return nil
}
