// Package local keeps topics in the store. They also serve as the outbox for Kafka.
package local

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/base/batch"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

// Bus keeps topics in the store. It is also the outbox: the service's own events are
// appended in the transaction of their cause, whichever bus then carries them.
type Bus struct {
	store     *store.Store
	log       *slog.Logger
	place     Place
	publishes *batch.Group[publication]
	changed   duty.Bell // the subscriptions
	largePost sync.Mutex
	origin    string // of the records that this process appends

	mu         sync.Mutex
	relays     bool
	subscribed map[string]bool
	consumers  map[partition]*consumer
	start      func(partition) // a consumer; nil unless the bus is consuming
}

type publication struct {
	topic   string
	records []bus.Record
}

// New returns a bus with no subscriptions.
func New(s *store.Store, log *slog.Logger, place Place) *Bus {
	l := &Bus{store: s, log: log, place: place, changed: duty.NewBell(), origin: rand.Text()[:10] + ":", subscribed: map[string]bool{}, consumers: map[partition]*consumer{}}
	l.publishes = batch.NewGroup(segmentRecords, func(publications []publication) error {
		var out bus.Outgoing
		for _, p := range publications {
			out.Add(p.topic, p.records...)
		}
		return s.Write(context.Background(), func(tx *store.Tx) error { return l.Append(tx, out) })
	})
	return l
}

// Place gives a record the partition of its key.
func (l *Bus) Place(record *bus.Record) {
	if record.Key != "" && l.store.Shared() {
		record.Partition = Label(numberFor(record.Key))
	}
}

// Publish implements [bus.Bus].
func (l *Bus) Publish(_ context.Context, topic string, records []bus.Record) error {
	for i := range records {
		l.Place(&records[i])
	}
	if len(records) <= segmentRecords && likelySize(records) < segmentBytes {
		return l.publishes.Do(publication{topic, records})
	}
	// A large post gains nothing from sharing a segment. Small ones would wait behind its
	// packing, or behind a commit of several, so it is packed first and then takes its turn.
	packed := l.pack(bus.Outgoing{topic: records})
	for _, segments := range packed {
		for i := range segments {
			segments[i].Compress()
		}
	}
	l.largePost.Lock()
	defer l.largePost.Unlock()
	return l.store.Write(context.Background(), func(tx *store.Tx) error { return l.appendPacked(tx, packed) })
}

// Subscribe implements [bus.Bus]. Where a topic starts is set when it is registered, by [store.Tx.Rewind].
func (l *Bus) Subscribe(subscriptions []bus.Subscription, dropped ...string) {
	l.mu.Lock()
	for _, s := range subscriptions {
		l.subscribed[s.Topic] = true
	}
	for _, topic := range dropped {
		delete(l.subscribed, topic)
	}
	l.mu.Unlock()
	l.changed.Ring()
}

// Consume implements [bus.Bus].
func (l *Bus) Consume(ctx context.Context, handle bus.Handler) {
	// Appends here wake their consumer. The poll is for those of an instance that then died.
	l.consume(ctx, handle, l.owns, time.Second)
}

// Relay is Consume for the one instance that passes the outbox on to Kafka. It reads every topic, and gives
// each record with its payloads in place of their references. It may be called again once it has returned.
func (l *Bus) Relay(ctx context.Context, handle bus.Handler) {
	l.mu.Lock()
	l.relays = true
	l.mu.Unlock()
	l.consume(ctx, func(ctx context.Context, batch bus.Batch) (int, error) {
		var whole []bus.Record
		for size := 0; len(whole) < len(batch.Records) && size < readBytes; {
			record, err := batch.Records[len(whole)], error(nil)
			if record.Value, err = l.Whole(ctx, batch.Topic, record.Value); err != nil {
				return 0, err
			}
			whole, size = append(whole, record), size+len(record.Value)
		}
		batch.Records = whole
		return handle(ctx, batch)
	}, func(partition) bool { return true }, saveEvery)
}

// Whole returns a record's value with its payloads. Only the service's own events have references.
func (l *Bus) Whole(ctx context.Context, topic string, value []byte) ([]byte, error) {
	if !bus.IsBuiltIn(topic) {
		return value, nil
	}
	return l.store.Read(ctx).Whole(value)
}

// backlogPoll is how often one of several instances looks for a backlog in the partitions that it owns.
const backlogPoll = 100 * time.Millisecond

func (l *Bus) consume(ctx context.Context, handle bus.Handler, owns func(partition) bool, poll time.Duration) {
	var running sync.WaitGroup
	l.mu.Lock()
	l.start = func(p partition) {
		consumerCtx, stop := context.WithCancel(ctx)
		c := &consumer{local: l, partition: p, handle: handle, owns: owns, bell: duty.NewBell(), stop: stop}
		l.consumers[p] = c
		running.Go(func() { c.run(consumerCtx) })
	}
	l.mu.Unlock()
	wakeBehind := func(ctx context.Context, records int, wanted func(partition) bool) error {
		heads, err := l.store.Read(ctx).Behind(records)
		for _, head := range heads {
			if p := (partition{head.Topic, head.Partition}); wanted(p) {
				l.wake(p)
			}
		}
		return err
	}
	if l.store.Shared() && poll > backlogPoll {
		running.Go(func() {
			duty.Every(ctx, l.log, "read the topics", backlogPoll, nil, func(ctx context.Context) error {
				if _, count := l.place(); count == 1 {
					return nil
				}
				return wakeBehind(ctx, backlogRecords, owns)
			})
		})
	}
	duty.Every(ctx, l.log, "read the topics", poll, l.changed, func(ctx context.Context) error {
		l.stopConsumers(func(topic string) bool { return !l.reads(topic) })
		return wakeBehind(ctx, 1, func(partition) bool { return true })
	})
	l.mu.Lock()
	l.start = nil
	l.mu.Unlock()
	running.Wait()
	l.stopConsumers(func(string) bool { return true })
}

// reads reports whether a topic is consumed here. The caller holds l.mu. A relay passes on every topic, since what a flow publishes may be for readers outside Pollen.
func (l *Bus) reads(topic string) bool { return l.relays || l.subscribed[topic] }

// stopConsumers calls unwanted with l.mu held.
func (l *Bus) stopConsumers(unwanted func(topic string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p, c := range l.consumers {
		if unwanted(p.topic) {
			c.stop()
			delete(l.consumers, p)
		}
	}
}

// wake gives a partition's consumer what has been appended, or else has it look in the store.
func (l *Bus) wake(p partition, appended ...store.Segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.consumers[p] == nil && l.start != nil && l.reads(p.topic) {
		l.start(p)
	}
	if c := l.consumers[p]; c != nil {
		c.inbox.put(appended...)
		c.bell.Ring()
	}
}

// End implements [bus.Bus].
func (l *Bus) End(ctx context.Context, topic string) (*bus.Mark, error) {
	heads, err := l.store.Read(ctx).Heads(topic)
	if !slices.ContainsFunc(heads, func(head *store.Head) bool { return head.Consumed < head.Head }) {
		return nil, err
	}
	mark := &bus.Mark{Ends: map[string]int64{}, Complete: true, Time: time.Now()}
	for _, head := range heads {
		mark.Ends[Label(head.Partition)] = head.Head
	}
	return mark, nil
}

// Ping implements [bus.Bus]. These topics are there whenever the store is.
func (*Bus) Ping(context.Context) error { return nil }

// IsOutside implements [bus.Bus].
func (*Bus) IsOutside() bool { return false }

// Horizon implements [bus.Bus].
func (l *Bus) Horizon(ctx context.Context, topic string) (time.Time, error) {
	// As a write, so that it takes its turn after appends that already have their time.
	var horizon time.Time
	err := l.store.Write(ctx, func(tx *store.Tx) error {
		logs, err := tx.LockHeads(topic)
		horizon = time.Now().UTC().Truncate(time.Microsecond)
		for i := 0; i < len(logs) && err == nil; i++ {
			var oldest time.Time
			if oldest, err = tx.OldestUnconsumed(logs[i]); !oldest.IsZero() && oldest.Before(horizon) {
				horizon = oldest
			}
		}
		return err
	})
	return horizon, err
}

// Progress implements [bus.Bus].
func (l *Bus) Progress(ctx context.Context, only ...string) (map[string]bus.Progress, error) {
	heads, err := l.store.Read(ctx).Heads(only...)
	all := make(map[string]bus.Progress, len(heads))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, head := range heads {
		part := bus.Part{Next: head.Consumed, Lag: head.Head - head.Consumed}
		if head.Partition > 0 {
			part.Name = "the store's partition " + strconv.Itoa(head.Partition)
		}
		if c := l.consumers[partition{head.Topic, head.Partition}]; c != nil && part.Lag > 0 {
			part.Trouble, _ = c.trouble.Load().(string)
		}
		all[head.Topic] = append(all[head.Topic], part)
	}
	return all, err
}
