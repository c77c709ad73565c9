package bus

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/batch"
	"github.com/pollen-flow/pollen/internal/duty"
	"github.com/pollen-flow/pollen/internal/store"
)

// Local keeps topics in the store. It is also the outbox: the service's own events are
// appended in the transaction of their cause, whichever bus then carries them.
type Local struct {
	store     *store.Store
	log       *slog.Logger
	publishes *batch.Group[publication]
	changed   duty.Bell // the subscriptions

	mu         sync.Mutex
	subscribed map[string]bool
	consumers  map[string]*consumer
}

type publication struct {
	topic   string
	records []Record
}

// NewLocal returns a bus with no subscriptions.
func NewLocal(s *store.Store, log *slog.Logger) *Local {
	l := &Local{store: s, log: log, changed: duty.NewBell(), consumers: map[string]*consumer{}}
	l.publishes = batch.NewGroup(segmentRecords, func(publications []publication) error {
		var out Outgoing
		for _, p := range publications {
			out.Add(p.topic, p.records...)
		}
		return s.Write(context.Background(), func(tx *store.Tx) error { return l.Append(tx, out) })
	})
	return l
}

// Publish implements [Bus].
func (l *Local) Publish(_ context.Context, topic string, records []Record) error {
	return l.publishes.Do(publication{topic, records})
}

// Subscribe implements [Bus]. Where a topic starts is set when it is registered, by [store.Tx.Rewind].
func (l *Local) Subscribe(subscriptions []Subscription) {
	subscribed := map[string]bool{}
	for _, s := range subscriptions {
		subscribed[s.Topic] = true
	}
	l.mu.Lock()
	l.subscribed = subscribed
	l.mu.Unlock()
	l.changed.Ring()
}

// Consume implements [Bus].
func (l *Local) Consume(ctx context.Context, handle Handler) {
	// Appends here wake their consumer. The poll is for those of an instance that then died.
	l.consume(ctx, handle, time.Second)
}

// Relay is Consume for the one instance that reads what all of them append. It may be called again once it has returned.
func (l *Local) Relay(ctx context.Context, handle Handler) { l.consume(ctx, handle, saveEvery) }

func (l *Local) consume(ctx context.Context, handle Handler, poll time.Duration) {
	var running sync.WaitGroup
	defer func() {
		running.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		clear(l.consumers)
	}()
	duty.Every(ctx, l.log, "read the topics", poll, l.changed, func(ctx context.Context) error {
		l.mu.Lock()
		for topic, c := range l.consumers {
			if !l.subscribed[topic] {
				c.stop()
				delete(l.consumers, topic)
			}
		}
		for topic := range l.subscribed {
			if l.consumers[topic] == nil {
				consumerCtx, stop := context.WithCancel(ctx)
				c := &consumer{local: l, topic: topic, handle: handle, bell: duty.NewBell(), stop: stop}
				l.consumers[topic] = c
				running.Go(func() { c.run(consumerCtx) })
			}
		}
		l.mu.Unlock()
		lags, err := l.Lag(ctx)
		for topic, lag := range lags {
			if lag > 0 {
				l.wake(topic)
			}
		}
		return err
	})
}

// wake gives a topic's consumer what has been appended, or else has it look in the store.
func (l *Local) wake(topic string, appended ...store.Segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.consumers[topic]; c != nil {
		c.inbox.put(appended...)
		c.bell.Ring()
	}
}

// Settle implements [Bus].
func (l *Local) Settle(ctx context.Context, topic string) {
	head, err := l.store.Read(ctx).Head(topic)
	for err == nil && head != nil && head.Consumed < head.Head {
		l.mu.Lock()
		c, subscribed := l.consumers[topic], l.subscribed[topic]
		l.mu.Unlock()
		if !subscribed || c != nil && c.position.Load() >= head.Head || !duty.Sleep(ctx, time.Millisecond, nil) {
			return
		}
		target := head.Head
		if head, err = l.store.Read(ctx).Head(topic); head != nil {
			head.Head = target
		}
	}
}

// Horizon implements [Bus].
func (l *Local) Horizon(ctx context.Context, topic string) (time.Time, error) {
	// As a write, so that it takes its turn after appends that already have their time.
	var horizon time.Time
	err := l.store.Write(ctx, func(tx *store.Tx) (err error) {
		if err := tx.LockHead(topic); err != nil {
			return err
		}
		if horizon, err = tx.OldestUnconsumed(topic); horizon.IsZero() {
			horizon = time.Now().UTC().Truncate(time.Microsecond)
		}
		return err
	})
	return horizon, err
}

// Lag implements [Bus].
func (l *Local) Lag(ctx context.Context) (map[string]int64, error) {
	heads, err := l.store.Read(ctx).Heads()
	lags := make(map[string]int64, len(heads))
	for _, head := range heads {
		lags[head.Topic] = head.Head - head.Consumed
	}
	return lags, err
}

// Scan implements [Bus].
func (l *Local) Scan(ctx context.Context, topic string, since time.Time) iter.Seq2[[]Record, error] {
	return func(yield func([]Record, error) bool) {
		read := l.store.Read(ctx)
		head, err := read.Head(topic)
		var offset int64
		if err == nil && !since.IsZero() {
			offset, err = read.OffsetBefore(topic, since)
		}
		// The next batch is read and decompressed while the caller works on the last.
		var batch []Record
		for more := true; more && err == nil && head != nil; {
			var next []Record
			var reading sync.WaitGroup
			if offset < head.Head {
				reading.Go(func() { next, err = l.read(ctx, topic, offset, false) })
			}
			stopped := len(batch) > 0 && !yield(batch, nil)
			if reading.Wait(); stopped {
				return
			}
			if batch, more = next, len(next) > 0; more {
				offset = next[len(next)-1].Offset + 1
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (l *Local) read(ctx context.Context, topic string, offset int64, unconsumed bool) ([]Record, error) {
	segments, err := l.store.Read(ctx).Segments(topic, offset, unconsumed, segmentRecords, segmentBytes*16)
	if len(segments) == 0 {
		return nil, err
	}
	return unpackSegments(segments)
}
