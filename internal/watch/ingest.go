package watch

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/refusal"
)

// CheckEvent refuses what is not one JSON object within the limits.
func (w *Watcher) CheckEvent(data []byte) error {
	if limit := w.catalog.Limits.EventBytes; len(data) > limit {
		return refusal.TooLarge("the event has %d bytes, over the event limit of %d", len(data), limit)
	}
	// An index without rules validates, and builds nothing.
	_, err := w.catalog.Listeners("").Rules.Match(nil, data, time.Time{})
	return err
}

// Ingest returns once checked records are on a topic, unless the service is too far behind.
func (w *Watcher) Ingest(ctx context.Context, topic string, records []bus.Record) error {
	if err := w.pressure.check(ctx, w); err != nil {
		return err
	}
	return w.catalog.Bus.Publish(ctx, topic, records)
}

// pressure remembers for a moment whether the backlog is at its limit.
type pressure struct {
	mu      sync.Mutex
	refusal error
	until   time.Time
}

func (p *pressure) check(ctx context.Context, w *Watcher) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	started := time.Now()
	if started.Before(p.until) {
		return p.refusal
	}
	full, err := w.runner.Full(ctx)
	if err != nil {
		return err
	}
	// On Kafka the backlog is the brokers' to keep; here it is the service's disk.
	heads, err := w.catalog.Store.Read(ctx).Heads()
	if err != nil {
		return err
	}
	var undecided int64
	for _, head := range heads {
		undecided += head.Head - head.Consumed
	}
	switch limit := w.catalog.Limits.Backlog; {
	case full:
		p.refusal = refusal.New(http.StatusTooManyRequests, "the live runs have reached the backlog limit of %d; send it again later", limit)
	case undecided >= int64(limit):
		p.refusal = refusal.New(http.StatusTooManyRequests, "the undecided events have reached the backlog limit of %d; send it again later", limit)
	default:
		p.refusal = nil
	}
	// However long a check takes, checking takes at most a twentieth of the time.
	p.until = time.Now().Add(min(20*time.Since(started), 2*time.Second))
	return p.refusal
}

// CheckRoom refuses new work while the backlog is at its limit.
func (w *Watcher) CheckRoom(ctx context.Context) error { return w.pressure.check(ctx, w) }
