package decide

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// An arrival is an event that a wait takes.
type arrival struct {
	store.Arrival
	event *event
}

// collectArrivals files an event under the key of each wait that takes it, whether or not a run is
// waiting yet: the event that starts that run may be consumed later. It reports whether any wait did.
func (d *Decider) collectArrivals(e *event, found *findings) bool {
	before, position := len(found.arrivals), int64(0)
	if e.Position != nil { // which a stored failure may lack
		position = *e.Position
	}
	for _, wait := range found.listeners.Waits {
		if !d.decoder.MayHear(wait.Owner, e.Event) || !d.catalog.MayListen(wait.Owner, e.Topic) {
			continue
		}
		key, takes, err := waitKey(wait, e)
		switch {
		case takes:
			e.users++
			found.work++
			found.arrivals = append(found.arrivals, arrival{store.Arrival{
				Key: runs.EventKey(wait.ID, key), Message: store.KeyOf(e.MessageID),
				Cancels: wait.Cancels, Time: e.Time, Position: position, ExpiresAt: time.Now().Add(max(found.topic.Retention, wait.Lookback)),
			}, e})
		case err != nil && !found.again:
			found.work += 1 + len(e.JSON)/workBytes
			if found.missed = append(found.missed, missedWait{wait, e, err}); found.referee != nil {
				found.referee.strike(d.catalog.AsideOf(wait), wait.Workflow, 1)
			}
		}
	}
	for i := before; i < len(found.arrivals); i++ {
		found.arrivals[i].Event = d.storedEvent(e)
	}
	return len(found.arrivals) > before
}

func waitKey(wait *catalog.Wait, e *event) (key value.Value, takes bool, err error) {
	if wait.Match != nil {
		if takes, err = wait.Match.Match(e.Parsed(), e.Time); !takes {
			return nil, false, err
		}
	}
	if wait.Key == nil {
		return nil, true, nil
	}
	key, err = wait.Key.Eval(e.Parsed(), e.Time)
	return key, key != nil, err
}

func (t *transaction) deliver(arrivals []arrival) error {
	stored := make([]store.Arrival, len(arrivals))
	for i, a := range arrivals {
		stored[i] = a.Arrival
		t.keep(a.event, a.Event, a.ExpiresAt)
	}
	return t.tx.Deliver(stored, t.runs...)
}

// A missedWait is an event on which a wait's PQL met the work limit.
type missedWait struct {
	wait  *catalog.Wait
	event *event
	err   error
}

func (t *transaction) failWait(m missedWait) {
	chain := m.event.Chain
	if chain.Depth++; chain.Depth > t.limits.ChainDepth {
		return
	}
	f := faultOf("wait", fmt.Errorf("a wait could not judge this event: %w", m.err))
	t.tx.Fail(&store.Failure{Owner: m.wait.Owner, Data: t.keep(m.event, t.storedEvent(m.event), t.tx.Now), FailureDetail: store.FailureDetail{
		Kind: store.WaitFailure, Code: f.code, Message: f.message, Workflow: m.wait.Workflow.Name.Name,
		Topic: m.event.Topic, MessageID: m.event.MessageID, Resume: m.event.encodeWith(nil),
	}}, chain)
}
