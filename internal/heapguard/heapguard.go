// Package heapguard ends the script that fills the heap, so that the process lives.
//
// Go does not say which goroutine holds what. The guard therefore watches the whole
// heap while scripts run, and blames the script whose lifetime best fits its growth.
package heapguard

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/value"
)

const (
	// A script that ends within one period is never watched, nor blamed.
	period = 10 * time.Millisecond
	// How long an ended script gets to let go of its memory before another is blamed.
	gracePeriods = 25
	defaultCap   = 1 << 30
)

// Run calls run, and ends its context if the live heap passes maxHeapBytes and run
// is the likeliest cause. The error then wraps [value.ErrLimit]. A cap of 0 is half
// of GOMEMLIMIT when that is set, and otherwise 1 GiB.
func Run(ctx context.Context, maxHeapBytes int64, run func(context.Context) (value.Value, error)) (result value.Value, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{maxBytes: maxHeapBytes, cancel: cancel}
	w.mu.Lock()
	w.timer = time.AfterFunc(period, w.tick)
	w.mu.Unlock()
	defer func() {
		if breach := w.stop(); breach != nil {
			result, err = nil, breach
		}
	}()
	return run(ctx)
}

// A watch belongs to one running script.
type watch struct {
	cancel context.CancelCauseFunc

	mu      sync.Mutex // held for a whole tick, so that none outlives Run
	timer   *time.Timer
	listed  bool
	stopped bool

	// Once the watch is listed, these belong to suspects.mu.
	maxBytes int64
	baseline int64    // the least live heap seen since the script started
	recent   [2]int64 // the live heap at its last two ticks
	breach   error
	grace    int
}

// suspects are the scripts that have run for a period or more, oldest first.
var suspects struct {
	mu         sync.Mutex
	watches    []*watch
	collecting bool
}

func (w *watch) stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	w.cancel(nil)
	if !w.listed {
		return nil
	}
	suspects.mu.Lock()
	defer suspects.mu.Unlock()
	suspects.watches = slices.DeleteFunc(suspects.watches, func(other *watch) bool { return other == w })
	return w.breach
}

func (w *watch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	if w.claimCollection(readHeap()) {
		runtime.GC() // garbage is nobody's fault
		blame(readHeap().live)
	}
	w.timer.Reset(period)
}

// claimCollection reports whether the heap looks full enough to be worth measuring
// exactly. If so, the caller must collect it and call blame.
func (w *watch) claimCollection(now heap) bool {
	suspects.mu.Lock()
	defer suspects.mu.Unlock()
	if !w.listed {
		w.listed, w.baseline, w.recent[1] = true, now.live, now.live
		if len(suspects.watches) > 0 { // an older watch saw the heap before this script's first period
			w.baseline = suspects.watches[0].recent[0]
		}
		if w.maxBytes <= 0 {
			w.maxBytes = now.defaultCap()
		}
		suspects.watches = append(suspects.watches, w)
	}
	w.baseline = min(w.baseline, now.live)
	w.recent = [2]int64{w.recent[1], now.live}
	w.grace = max(w.grace-1, 0)

	measuredLately := now.live <= w.maxBytes && now.used < now.live+w.maxBytes/8
	leaving := slices.ContainsFunc(suspects.watches, func(other *watch) bool { return other.grace > 0 })
	if !w.couldHaveFilled(now.used) || measuredLately || leaving || suspects.collecting {
		return false
	}
	suspects.collecting = true
	return true
}

// couldHaveFilled spares a script that found the heap full and added next to nothing.
func (w *watch) couldHaveFilled(bytes int64) bool {
	return w.breach == nil && bytes > w.maxBytes && bytes-w.baseline >= w.maxBytes/16
}

// blame ends the youngest script that was there for most of the growth: an older
// one ran for a time without it, and a younger one came too late to cause it.
func blame(live int64) {
	suspects.mu.Lock()
	defer suspects.mu.Unlock()
	suspects.collecting = false

	var growth int64
	for _, w := range suspects.watches {
		w.baseline = min(w.baseline, live)
		if w.couldHaveFilled(live) {
			growth = max(growth, live-w.baseline)
		}
	}
	for _, w := range slices.Backward(suspects.watches) {
		if w.couldHaveFilled(live) && live-w.baseline >= growth-growth/8 {
			w.breach = fmt.Errorf("%w: memory in use passed the cap of %d MiB while the script ran", value.ErrLimit, w.maxBytes>>20)
			w.grace = gracePeriods
			w.cancel(w.breach)
			return
		}
	}
}

type heap struct {
	live  int64 // at the last collection
	used  int64 // now, with garbage
	limit int64 // GOMEMLIMIT
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(samples)
	return heap{
		live:  int64(samples[0].Value.Uint64()),
		used:  int64(samples[1].Value.Uint64()),
		limit: int64(samples[2].Value.Uint64()),
	}
}

func (h heap) defaultCap() int64 {
	if h.limit == math.MaxInt64 {
		return defaultCap
	}
	return h.limit / 2
}
