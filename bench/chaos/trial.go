package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// mostOwed holds the sender back, so that each fault meets work that is under way and not only a backlog.
	mostOwed = 5000
	// patience is how long nothing may happen before work counts as stuck.
	patience = 3 * time.Minute
)

func try(ctx context.Context, s settings, folder string, serverNames []string) (err error) {
	mock := newMock()
	defer mock.server.Close()
	site, err := newSite(s.binary, folder, mock, serverNames)
	defer func() { err = errors.Join(err, site.close()) }()
	if err != nil {
		return err
	}
	began, load := time.Now(), newLoad(s.seed, mock.ledger)
	faults := planFaults(rand.New(rand.NewPCG(s.seed, 2)), site.faults(), s.faults)

	// Each fault has a share of the events. It strikes while those are being sent, and the next share waits until it is over.
	shares := max(1, len(faults))
	for share := range shares {
		end := s.events * (share + 1) / shares
		work, ctx := errgroup.WithContext(ctx)
		begun := make(chan struct{})
		work.Go(func() error { return sendUntil(ctx, site, load, end, begun) })
		if share < len(faults) {
			work.Go(func() error {
				<-begun
				fmt.Printf("%4.0f s, %7d calls owed: %s\n", time.Since(began).Seconds(), mock.ledger.owed(), faults[share].name)
				return faults[share].strike(ctx)
			})
		}
		if err := errors.Join(work.Wait(), mock.ledger.wrongs()); err != nil {
			return err
		}
	}
	if err := awaitOwed(ctx, mock.ledger, 0); err != nil {
		return err
	}
	if err := errors.Join(site.checkAtRest(ctx, load.failedSagas), mock.ledger.wrongs()); err != nil {
		return err
	}
	fmt.Printf("In %.0f s, %d events (%d of them duplicates) went through %d faults. %s\nNothing was lost, stuck, out of order or done under a second key.\n\n",
		time.Since(began).Seconds(), load.sent, load.duplicates, len(faults), mock.ledger.summary())
	return nil
}

// sendUntil sends up to the event numbered end. It closes begun once it is half way, or has failed.
func sendUntil(ctx context.Context, site *site, load *load, end int, begun chan struct{}) error {
	half := (load.sent + end) / 2
	defer func() {
		if begun != nil {
			close(begun)
		}
	}()
	for load.sent < end {
		if err := awaitOwed(ctx, load.ledger, mostOwed); err != nil {
			return err
		}
		if err := site.send(ctx, load.next(min(500, end-load.sent))); err != nil {
			return err
		}
		if begun != nil && load.sent >= half {
			close(begun)
			begun = nil
		}
	}
	return nil
}

// awaitOwed waits, for as long as calls keep coming, until no more than most are still to come.
func awaitOwed(ctx context.Context, l *ledger, most int) error {
	for last, since := -1, time.Now(); ; {
		switch owed := l.owed(); {
		case owed <= most:
			return nil
		case owed != last:
			last, since = owed, time.Now()
		case time.Since(since) > patience:
			return errors.Join(fmt.Errorf("%d calls are lost or stuck: %s", owed, l.missing()), l.wrongs())
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// persist tries until that succeeds, or for as long as the patience lasts.
func persist(ctx context.Context, try func() error) error {
	for since := time.Now(); ; {
		err := try()
		if err == nil || time.Since(since) > patience || pause(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
