package jobs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// riverLog keeps River's routine messages out of the service's log, and all of them once the queue has stopped.
// It passes each error once a minute, since in an outage every queue reports every poll.
type riverLog struct {
	slog.Handler
	stopped *atomic.Bool
	logged  sync.Map // the time at which each message last passed
}

func (h *riverLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelError && !h.stopped.Load() && h.Handler.Enabled(ctx, level)
}

func (h *riverLog) Handle(ctx context.Context, record slog.Record) error {
	last, seen := h.logged.LoadOrStore(record.Message, record.Time)
	if seen && (record.Time.Sub(last.(time.Time)) < time.Minute || !h.logged.CompareAndSwap(record.Message, last, record.Time)) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
