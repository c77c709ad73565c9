package runs

import (
	"context"
	"sync"
)

// capacity tracks the number of live runs, and counts them only when it must: that
// number can grow by no more than the runs that were added since the last count.
type capacity struct {
	mu      sync.Mutex
	counted bool
	live    int64
	latest  int64 // the newest run when they were counted
}

// Full reports whether the live runs have reached the backlog limit.
func (r *Runner) Full(ctx context.Context) (bool, error) {
	c := &r.capacity
	c.mu.Lock()
	defer c.mu.Unlock()
	read, limit := r.store.Read(ctx), int64(r.Catalog.Limits.Backlog)
	latest, err := read.LatestRun()
	if err != nil {
		return false, err
	}
	if !c.counted || c.live+latest-c.latest >= limit {
		if c.live, err = read.CountLiveRuns(); err != nil {
			c.counted = false
			return false, err
		}
		c.counted, c.latest = true, latest
	}
	return c.live >= limit, nil
}
