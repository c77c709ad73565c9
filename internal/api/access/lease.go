package access

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
)

// An instance lets tokens in on what it read from the store at most leaseTime ago, and whoever takes a right away
// waits that long before saying so. Thus a revoked token is void on every instance, without a read for each request.
const (
	leaseTime = 500 * time.Millisecond
	// storePatience is how long a request waits for a store that does not answer.
	storePatience = time.Second
)

// Follow refreshes the catalog and renews the lease. Calling it more often than leaseTime spares requests the wait.
func (d *Door) Follow(ctx context.Context) error {
	began := time.Now()
	err := d.Catalog.Refresh(ctx)
	if err == nil {
		d.checked.Store(&began)
	}
	return err
}

// catchUp renews a lease that has run out, as after the process was frozen.
func (d *Door) catchUp(ctx context.Context) {
	if checked := d.checked.Load(); d.Store.Shared() && time.Since(*checked) >= leaseTime {
		d.lookAgain(ctx)
	}
}

// lookAgain is Follow for requests, which share one look at a time. Once a look has failed, requests go by what the
// instance knows until the store is back, so that calls of flows outlast an outage.
func (d *Door) lookAgain(ctx context.Context) {
	_, _, _ = d.looking.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
		defer cancel()
		if checked := d.checked.Load(); checked != d.failedAfter && d.Follow(ctx) != nil {
			d.failedAfter = checked
		}
		return nil, nil
	})
}

// AwaitOthers returns once every instance knows of the changes so far, or will before it lets a token in.
func (d *Door) AwaitOthers(ctx context.Context) {
	if d.Store.Shared() {
		duty.Sleep(ctx, leaseTime, nil)
	}
}
