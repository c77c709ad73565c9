package runs

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// A run with cancel_on is parked on the keys of those events from its creation to its end, whatever its status.

func (o Order) cancels() (all []store.Cancel, _ error) {
	waits, err := o.Workflow.CancelsOf(o.Params)
	for _, w := range waits {
		all = append(all, store.Cancel{Key: EventKey(catalog.WaitID(o.Workflow.Owner, w), w.Equals), Topic: w.Topic, Since: o.Cause.Time.Add(-w.Lookback)})
	}
	return all, err
}

func cancelKeysOf(runs []*store.Run) (keys []store.Key) {
	for _, run := range runs {
		for _, cancel := range run.Request.Cancels {
			keys = append(keys, cancel.Key)
		}
	}
	return keys
}

// listenForCancels parks a run on its keys. The events count from the time that each entry says, or from notBefore.
func (tx *Tx) listenForCancels(run *store.Run, notBefore time.Time) error {
	var parks []*store.Park
	for _, cancel := range run.Request.Cancels {
		park := &store.Park{Run: run.Seq, Item: store.OfCancels, Step: cancel.Key, Key: cancel.Key[:], Since: cancel.Since}
		if parks = append(parks, park); notBefore.After(park.Since) {
			park.Since = notBefore
		}
	}
	return tx.ChangeParks(nil, parks)
}

// cancelNew ends those of the runs, which are not stored yet, whose event has come already.
func (tx *Tx) cancelNew(runs []*store.Run) error {
	keys := cancelKeysOf(runs)
	if err := tx.lockKeys(keys); err != nil {
		return err
	}
	var asked []store.ParkedKey
	for i, run := range runs {
		for _, cancel := range run.Request.Cancels {
			asked = append(asked, store.ParkedKey{Run: int64(i), Key: cancel.Key})
		}
	}
	likely, err := tx.WithArrivals(asked)
	for i := 0; i < len(likely) && err == nil; i++ {
		run, canceled := runs[likely[i].Run], false
		if canceled, err = tx.isCanceled(run, likely[i].Key, never); canceled && run.Status != store.Canceled {
			err = tx.cancelIdle(run, &run.RunState)
		}
	}
	return err
}

// isCanceled reports whether an event that cancels the run has come under one of its keys.
func (tx *Tx) isCanceled(run *store.Run, key store.Key, notBefore time.Time) (bool, error) {
	request := &run.Request
	cancel := request.Cancels[slices.IndexFunc(request.Cancels, func(c store.Cancel) bool { return c.Key == key })]
	s := search{park: &store.Park{Since: tx.runner.heardSince(run.Owner, cancel.Topic, cancel.Since)}, isUsed: func(a *store.Arrival) (bool, error) {
		return isCauseOf(run, cancel.Topic, a), nil
	}}
	if notBefore.After(s.park.Since) {
		s.park.Since = notBefore
	} else if cancel.Topic == request.Cause.Topic && s.park.Since.Equal(request.Cause.Time) && request.Position != nil {
		s.position = *request.Position // the events of one batch have one time
	}
	event, _, err := s.scan(tx.Reader, key)
	return event != nil, err
}

func (tx *Tx) noteCancelEvent(run *store.Run) {
	tx.noteOwnAct("canceled", run, "an event of its cancel_on came")
}

// CancelByEvent is the job of canceling the runs that are parked on some keys of cancel_on.
type CancelByEvent Wake

// Kind implements [river.JobArgs].
func (CancelByEvent) Kind() string { return "cancel" }

// CancelByEvent carries out the job.
func (r *Runner) CancelByEvent(ctx context.Context, job CancelByEvent) error {
	return r.Transact(ctx, func(tx *Tx) error { return tx.cancelByEvent(job) })
}

// cancelByEvent does some of the job, and leaves the rest to another.
func (tx *Tx) cancelByEvent(job CancelByEvent) error {
	parks, count := map[int64][]*store.Park{}, 0
	var seqs []int64
	for ; len(job.Keys) > 0; job = (CancelByEvent{Keys: job.Keys[1:]}) {
		some, err := tx.ParksOn(job.Keys[0], job.After, cancelsAtOnce-count)
		if err != nil {
			return err
		}
		for _, park := range some {
			parks[park.Run], seqs = append(parks[park.Run], park), append(seqs, park.Run)
		}
		if count += len(some); count == cancelsAtOnce {
			tx.Defer(CancelByEvent{job.Keys, seqs[len(seqs)-1]})
			break
		}
	}
	return tx.cancelAll(seqs, func(run *store.Run) (bool, error) {
		for _, park := range parks[run.Seq] {
			if canceled, err := tx.isCanceled(run, store.Key(park.Key), park.Since); canceled || err != nil {
				tx.noteCancelEvent(run)
				return canceled, err
			}
		}
		return false, nil
	})
}
