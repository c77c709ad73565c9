package runs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// KeyOf is the same for values that PQL holds equal, such as 7 and 7.0.
func KeyOf(scope store.Key, v value.Value) store.Key {
	return store.KeyOf(string(scope[:]), string(value.Marshal(value.Canonical(v))))
}

// EventKey is the key under which an event meets the steps that wait for it.
func EventKey(wait store.Key, v value.Value) store.Key { return KeyOf(wait, flow.WaitKey(v)) }

// Await implements [flow.Journal].
func (a *Attempt) Await(ctx context.Context, w flow.Wait) (value.Value, error) {
	r, run, earlier := a.runner, a.Run, flow.EarlierIn(ctx)
	id := catalog.WaitID(run.Owner, w)
	key := EventKey(id, w.Equals)
	park := a.parkOn(w.Step, forEvent, key, w.Timeout)
	park.Since = r.heardSince(run.Owner, w.Topic, run.Request.Cause.Time.Add(-w.Lookback))
	from, err := earlier.From()
	if err != nil {
		return nil, err
	} else if from.Time.After(park.Since) {
		park.Since = from.Time
	}

	// An event that came in time may still be in the topic's backlog, so a wait expires
	// only on a look that follows the news that there is none.
	expired := false
	if isOverdue(park) {
		expired, park.DueAt = a.Decided(w.Topic, park.Deadline), time.Now().Add(2*timerTick)
	}
	look := search{park: park, position: from.Position, isUsed: func(event *store.Arrival) (bool, error) {
		if !w.IncludeCause && isCauseOf(run, w.Topic, event) {
			return true, nil
		}
		return earlier.Took(arrivalID(w.Topic, event))
	}}
	// An event that an earlier release stored is filed under its key as it was spelt.
	event, err := a.take(look, slices.Compact([]store.Key{KeyOf(id, w.Equals), key}))
	switch {
	case err != nil:
		return nil, err
	case event != nil:
		earlier.Take(flow.Arrival{ID: arrivalID(w.Topic, event), Time: event.Time, Position: event.Position})
		return ParseStored[value.Value](event.Event)
	case expired:
		return nil, flow.ErrWaitExpired
	}
	if w.Key != "" {
		park.Subject = shownKey(w.Equals)
	}
	a.park(park)
	return nil, flow.ErrParked
}

// shownKey spells the value that a step waits for. It is kept short, since each parked step has its own copy.
func shownKey(equals value.Value) string { return shorten(string(value.Marshal(equals)), 256) }

// Decided reports whether every event that came on a topic before a time has been offered to the waits.
func (a *Attempt) Decided(topic string, before time.Time) bool {
	horizon, unknown := a.runner.bus.Horizon(a.ctx, topic)
	return unknown == nil && horizon.After(before)
}

// heardSince moves a time past the events of a purged client that had the owner's id.
func (r *Runner) heardSince(owner, topic string, since time.Time) time.Time {
	if purged := r.catalog.PurgedAt(owner); bus.IsBuiltIn(topic) && since.Before(purged) {
		return purged
	}
	return since
}

// arrivalID names an event alike for all the waits that it meets. The message id is not enough, since several events may share one.
func arrivalID(topic string, a *store.Arrival) string {
	return IDOf(store.KeyOf(topic, string(a.Message[:]), strconv.FormatInt(a.Time.UnixMicro(), 10), strconv.FormatInt(a.Position, 10)))
}

func isCauseOf(run *store.Run, topic string, a *store.Arrival) bool {
	cause, position := &run.Request.Cause, run.Request.Position
	return cause.Topic == topic && a.Time.UnixMicro() == cause.Time.UnixMicro() && a.Message == store.KeyOf(cause.MessageID) && (position == nil || *position == a.Position)
}

// A search is for the earliest arrival in a park's time that is not used.
type search struct {
	park     *store.Park
	position int64                              // where to begin, among those at the park's Since
	isUsed   func(*store.Arrival) (bool, error) // nil if none is
}

// take returns what a search finds under one of the keys, with its whole event, or nil. The last key is the park's.
func (a *Attempt) take(s search, keys []store.Key) (found *store.Arrival, err error) {
	err = a.persist(func() (err error) {
		read := a.runner.store.Read(a.ctx)
		if found, err = s.find(read, keys); found == nil || err != nil {
			return err
		}
		if found.Event == nil {
			found.Event, err = read.EventOf(found)
		}
		if err == nil {
			found.Event, err = read.Whole(found.Event)
		}
		if errors.Is(err, store.ErrNoPayload) || err == nil && found.Event == nil {
			found, err = nil, nil // the event expired before the run got to it
		}
		return err
	})
	return found, err
}

func (s search) find(read store.Reader, keys []store.Key) (found *store.Arrival, err error) {
	if given := s.park.Result; given.Event != nil && !given.Time.Before(s.park.Since) && s.position == 0 {
		if used, err := s.used(&given); !used || err != nil {
			return &given, err
		}
	}
	passed := false
	for i := 0; i < len(keys) && found == nil && err == nil; i++ {
		found, passed, err = s.scan(read, keys[i])
	}
	if found != nil || err != nil || !passed && s.position == 0 {
		return found, err
	}
	// Arrivals that the step has passed over must not wake it, so the park notes how many there are.
	// One more scan follows the count, so that no arrival is counted that the step has not seen.
	if s.park.Passed, err = read.CountArrivals(s.park); err == nil {
		found, _, err = s.scan(read, store.Key(s.park.Key))
	}
	return found, err
}

func (s search) used(a *store.Arrival) (bool, error) {
	if s.isUsed == nil {
		return false, nil
	}
	return s.isUsed(a)
}

// scan also reports whether it has passed over any.
func (s search) scan(read store.Reader, key store.Key) (_ *store.Arrival, passed bool, _ error) {
	const page = 32
	for last := (store.Arrival{Key: key, Time: s.park.Since, Position: s.position}); ; {
		some, err := read.ArrivalsAfter(last, page)
		for _, arrival := range some {
			if !s.park.Deadline.IsZero() && arrival.Time.After(s.park.Deadline) {
				return nil, passed, nil
			}
			if used, err := s.used(arrival); !used || err != nil {
				return arrival, passed, err
			}
			last, passed = *arrival, true
		}
		if len(some) < page {
			return nil, passed, err
		}
	}
}
