package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/duty"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// collectArrivals files an event under the key of each wait that takes it, whether or
// not a run is waiting yet: the event that starts that run may be consumed later.
func (w *Watcher) collectArrivals(e *event, offset int64, topic *catalog.Topic, waits []*catalog.Wait, found *findings) {
	for _, wait := range waits {
		if !e.visibleTo(wait.Owner) || !w.mayRead(wait.Owner, e.Topic) {
			continue
		}
		key, takes, err := waitKey(wait, e)
		if err != nil {
			found.missed = append(found.missed, missedWait{wait, e, err})
		} else if takes {
			found.arrivals = append(found.arrivals, store.Arrival{
				Key: runs.KeyOf(wait.ID, key), Message: store.KeyOf(e.MessageID), Event: e.JSON,
				Time: e.Time, Position: offset, ExpiresAt: time.Now().Add(max(topic.Retention, wait.Lookback)),
			})
		}
	}
}

func waitKey(wait *catalog.Wait, e *event) (key value.Value, takes bool, err error) {
	if wait.Match != nil {
		if takes, err = wait.Match.Match(e.object, e.Time); !takes {
			return nil, false, err
		}
	}
	if wait.Key == nil {
		return nil, true, nil
	}
	key, err = wait.Key.Eval(e.object, e.Time)
	return key, key != nil, err
}

// A missedWait is an event on which a wait's PQL met the work limit.
type missedWait struct {
	wait  *catalog.Wait
	event *event
	err   error
}

func (d *decisions) failWait(m missedWait) {
	chain := m.event.Chain
	if chain.Depth++; chain.Depth > d.catalog.Limits.ChainDepth {
		return
	}
	f := faultOf("wait", fmt.Errorf("a wait could not judge this event: %w", m.err))
	d.tx.Fail(&store.Failure{Owner: m.wait.Owner, Data: m.event.JSON, FailureDetail: store.FailureDetail{
		Kind: "wait", Code: f.code, Message: f.message, Workflow: m.wait.Workflow.Name.Name,
		Topic: m.event.Topic, MessageID: m.event.MessageID, Resume: m.event.withoutData(),
	}}, chain)
}

// newWaits are those that this instance has just learned of.
type newWaits struct {
	mu    sync.Mutex
	waits []*catalog.Wait
	bell  duty.Bell
}

func (n *newWaits) add(wait *catalog.Wait) {
	// At a start, every wait is new here, but the old ones have had their events all along.
	if time.Since(wait.Workflow.UpdatedAt) < time.Minute {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.waits = append(n.waits, wait)
		n.bell.Ring()
	}
}

// lookBack gives new waits the events of their lookback, which were consumed before they were known.
func (w *Watcher) lookBack(ctx context.Context) error {
	w.newWaits.mu.Lock()
	waits := w.newWaits.waits
	w.newWaits.mu.Unlock()
	for _, wait := range waits {
		topic := w.catalog.Topic(wait.Topic)
		if topic == nil {
			continue
		}
		for records, err := range w.catalog.Bus.Scan(ctx, wait.Topic, wait.Workflow.UpdatedAt.Add(-wait.Lookback)) {
			if err != nil {
				return err
			}
			found := new(findings)
			for i := range records {
				if e, err := w.decode(ctx, topic, &records[i]); mustWait(err) {
					return err
				} else if e != nil && w.open(e, topic, &records[i]) == nil {
					w.collectArrivals(e, records[i].Offset, topic, []*catalog.Wait{wait}, found)
				}
			}
			if err := w.runner.Transact(ctx, func(tx *runs.Tx) error { return tx.Deliver(found.arrivals) }); err != nil {
				return err
			}
		}
	}
	w.newWaits.mu.Lock()
	defer w.newWaits.mu.Unlock()
	w.newWaits.waits = w.newWaits.waits[len(waits):]
	return nil
}
