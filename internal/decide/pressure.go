package decide

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// Back-pressure is for each client. It holds back only events that would serve nobody
// but clients whose backlog is full, and never those that a wait takes.

// Ingest returns once a sender's checked records are on a topic, unless there is no room for them.
func (d *Decider) Ingest(ctx context.Context, sender string, topic *catalog.Topic, records []bus.Record) error {
	if err := d.checkIntake(ctx, sender, topic, records); err != nil {
		return err
	}
	if err := setKeys(topic, records); err != nil {
		return err
	}
	err := d.bus.Publish(ctx, topic.Name.Name, records)
	if err == nil && topic.Earliest {
		d.telemetry.Activity.OfTopic(topic.Name.Name, store.MeasurePosted, int64(len(records)))
	}
	return err
}

// CheckRoom refuses a new run while its owner's backlog is at the limit.
func (d *Decider) CheckRoom(ctx context.Context, owner string) error {
	if full, err := d.runner.Full(ctx, owner); !full {
		return err
	}
	return d.tooMuch("the runs of " + owner)
}

func (d *Decider) tooMuch(what string) error {
	return refusal.Busy.Errorf("%s have reached the backlog limit of %d; send it again later", what, d.limits.Backlog)
}

// allFull reports whether the rules start runs, and only of clients that have no room for them.
func (d *Decider) allFull(ctx context.Context, listeners catalog.Listeners) (bool, error) {
	if d.replay || slices.Contains(listeners.RunOwners, "") {
		return false, nil
	}
	for _, owner := range listeners.RunOwners {
		if full, err := d.runner.Full(ctx, owner); !full {
			return false, err
		}
	}
	return len(listeners.RunOwners) > 0, nil
}

// checkPause leaves a topic's records where they are, by failing, while they could only add to full backlogs.
func (d *Decider) checkPause(ctx context.Context, topic string, listeners catalog.Listeners) error {
	if topic == bus.Alerts { // which is how the operator hears of the backlog
		return nil
	}
	if full, err := d.allFull(ctx, listeners); !full {
		return err
	}
	// A run that waits needs the topic to move, for its event or for its deadline.
	asked := map[string]bool{}
	for _, wait := range listeners.Waits {
		if !asked[wait.Owner] {
			asked[wait.Owner] = true
			if waiting, err := d.store.Read(ctx).CountRuns(wait.Owner, store.Waiting, 1); waiting > 0 || err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("paused, since the runs of %s have reached the backlog limit of %d", strings.Join(listeners.RunOwners, ", "), d.limits.Backlog)
}

// checkIntake refuses a sender's records while there is no room for what would come of them.
func (d *Decider) checkIntake(ctx context.Context, sender string, topic *catalog.Topic, records []bus.Record) error {
	listeners := d.catalog.Listeners(topic.Name.Name)
	err := d.intakeRefusal(ctx, sender, topic.Name.Name, listeners)
	if err != nil && d.anyAwaited(ctx, topic, listeners.Waits, records) {
		return nil
	}
	return err
}

func (d *Decider) intakeRefusal(ctx context.Context, sender, topic string, listeners catalog.Listeners) error {
	if slices.Contains(listeners.RunOwners, sender) {
		if err := d.CheckRoom(ctx, sender); err != nil {
			return err
		}
	}
	if full, err := d.allFull(ctx, listeners); err != nil {
		return err
	} else if full {
		return d.tooMuch("the runs that this topic's rules start")
	}
	// On Kafka the backlog is the brokers' to keep; here it is the service's disk.
	if full, err := d.undecided.Reached(topic, d.limits.Backlog, func() (int64, error) { return d.store.Read(ctx).Undecided(topic) }); !full {
		return err
	}
	return d.tooMuch("the topic's undecided events")
}

// anyAwaited reports whether a wait would take one of the records. It gives up on a slow topic or wait.
func (d *Decider) anyAwaited(ctx context.Context, topic *catalog.Topic, waits []*catalog.Wait, records []bus.Record) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for i := 0; i < len(records) && len(waits) > 0 && ctx.Err() == nil; i++ {
		record := records[i]
		record.Time = time.Now()
		for _, item := range d.decoder.Unpack(ctx, nil, topic, &record) {
			if item.Err == nil && ctx.Err() == nil && d.isAwaited(ctx, topic, waits, item.Record) {
				return true
			}
		}
	}
	return false
}

func (d *Decider) isAwaited(ctx context.Context, topic *catalog.Topic, waits []*catalog.Wait, record *bus.Record) bool {
	e, err := d.decoder.Decode(ctx, topic, record)
	if e == nil || err != nil || d.decoder.Open(e, topic, record) != nil {
		return false
	}
	return slices.ContainsFunc(waits, func(wait *catalog.Wait) bool { _, takes, _ := waitKey(wait, &event{Event: e}); return takes })
}
