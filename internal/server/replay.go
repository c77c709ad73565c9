package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// replayPatience is how far off a retry or a wait's timeout may be for a replay to sit it out.
const replayPatience = 5 * time.Second

// A Replay is the real service on a throwaway store. It fires no schedules and sends no notices.
type Replay struct {
	service *Service
	pending bus.Outgoing
	latest  time.Time // of the events that were given one
	visited int64     // the last decision that Decisions gave
}

// OpenReplay loads config's project. With dryRun, runs are queued but never started.
func OpenReplay(ctx context.Context, config Config, dryRun bool) (_ *Replay, err error) {
	if config.Data, err = os.MkdirTemp("", "pollen-replay-"); err != nil {
		return nil, err
	}
	config.replay, config.hold, config.Drain = true, dryRun, 0
	r := new(Replay)
	if r.service, err = Open(ctx, config); err != nil {
		return nil, errors.Join(err, os.RemoveAll(config.Data))
	}
	if _, err = r.service.loadProject(ctx, true); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// PickTopic checks the name of a topic. An empty one stands for the project's only one.
func (r *Replay) PickTopic(name string) (string, error) {
	var all, ruled []string
	for _, entry := range r.service.catalog.List(catalog.KindTopic, "") {
		if topic := entry.Name.Name; !bus.IsBuiltIn(topic) {
			if all = append(all, topic); r.service.catalog.Listeners(topic).Rules.Len() > 0 {
				ruled = append(ruled, topic)
			}
		}
	}
	slices.Sort(all)
	switch {
	case slices.Contains(all, name):
		return name, nil
	case len(all) == 0:
		return "", fmt.Errorf("%s has no rules to replay; they belong in its folder rules", r.service.config.Project)
	case name != "":
		return "", fmt.Errorf("the project has no topic %q%s", name, diag.Suggest(name, all))
	case len(all) == 1:
		return all[0], nil
	case len(ruled) == 1:
		return ruled[0], nil
	}
	return "", fmt.Errorf("the project has the topics %s; choose one with --topic", strings.Join(all, ", "))
}

// Check refuses what the service would not accept as an event.
func (r *Replay) Check(event []byte) error { return r.service.decoder.Check(event) }

// Sent is an event as its sender gives it.
type Sent struct {
	JSON    []byte
	Headers http.Header
	Key     string
	// Shared is set if other events have been given the same headers. It is then numbered, as in a batch.
	Shared bool
}

// record has the key that the topic would give a posted event, unless one was sent.
func (s Sent) record(topic *catalog.Topic, received time.Time, headers ...bus.Header) bus.Record {
	record := bus.Record{Key: s.Key, Value: slices.Clone(s.JSON), Time: received, Headers: append(headers, topic.KeptHeaders(s.Headers)...)}
	if s.Key == "" && topic.Key != nil && len(topic.Mapping) > len(topic.Mapping.OfHeaders()) {
		if event, err := runs.ParseStored[*value.Object](s.JSON); err == nil {
			record.Key, _ = topic.RecordKey(event, &record) // a Kafka producer need not give one
		}
	}
	return record
}

// Add puts a checked event on a topic. received is zero for now. Nothing is decided until Run.
func (r *Replay) Add(ctx context.Context, topic, fallbackID string, event Sent, received time.Time) error {
	headers := []bus.Header{{Key: bus.HeaderFallbackID, Value: decide.LineID + fallbackID}}
	if event.Shared {
		headers = append(headers, bus.Header{Key: bus.HeaderItem, Value: fallbackID})
	}
	if r.pending.Add(topic, event.record(r.service.catalog.Topic(topic), received, headers...)); received.After(r.latest) {
		r.latest = received
	}
	if len(r.pending[topic]) < 500 {
		return nil
	}
	return r.flush(ctx)
}

func (r *Replay) flush(ctx context.Context) (err error) {
	for topic, records := range r.pending {
		err = errors.Join(err, r.service.bus.Publish(ctx, topic, records))
	}
	clear(r.pending)
	return err
}

// Run decides the events and executes their runs, until all that is left is to wait. Then the gates' time runs on to until.
// If that is zero it runs out, but the events say nothing of a silence after the last of them.
func (r *Replay) Run(ctx context.Context, until time.Time) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	silenceUntil := cmp.Or(until, r.latest, time.Now())
	if err := r.service.Start(ctx); err != nil {
		return err
	}
	for duty.Sleep(ctx, 5*time.Millisecond, nil) {
		var idle, worked bool
		// One transaction, so that work cannot slip from a part not yet seen to one that was.
		err := r.service.store.Write(ctx, func(tx *store.Tx) (err error) {
			idle, err = r.idle(tx)
			return err
		})
		if idle && err == nil {
			worked, err = r.service.decider.RunOut(ctx, until, silenceUntil)
		}
		if idle && !worked || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *Replay) idle(tx *store.Tx) (bool, error) {
	s := r.service
	for _, subscription := range s.catalog.Subscriptions() {
		if undecided, err := tx.Undecided(subscription.Topic); err != nil || undecided > 0 {
			return false, err
		}
	}
	if s.config.hold {
		return true, nil
	}
	if pools, err := tx.BusyPools(); err != nil || slices.ContainsFunc(pools, func(pool *store.PoolUsage) bool { return pool.Running > 0 }) {
		return false, err
	}
	if pending, err := s.queue.Pending(tx, runs.Wake{}, runs.Return{}, runs.Orphan{}, runs.CancelByEvent{}); err != nil || pending {
		return false, err
	}
	due, err := tx.RunsDue(tx.Now.Add(replayPatience), 1)
	return len(due) == 0, err
}

// Decisions calls visit with each new decision in order, and the run that it started, if any.
// Of the events that a gate has gathered, only the last one comes with their run.
func (r *Replay) Decisions(ctx context.Context, visit func(*store.AuditRecord, *store.Run) error) error {
	read := r.service.store.Read(ctx)
	for {
		records, err := read.MatchesAfter(r.visited, 1000)
		if len(records) == 0 {
			return err
		}
		for i, record := range records {
			var run *store.Run
			sharesRun := i+1 < len(records) && records[i+1].RunID == record.RunID
			if r.visited = record.Seq; record.RunID != "" && !sharesRun {
				if run, err = read.Run(record.Owner, record.RunID); err != nil {
					return err
				} else if run != nil && run.Seq != record.Seq { // the page has ended among its events
					run = nil
				}
			}
			if err := visit(record, run); err != nil {
				return err
			}
		}
	}
}

// Undecodable lists, oldest first, the events that their topic's id, filter or transform failed on.
func (r *Replay) Undecodable(ctx context.Context) ([]*store.Failure, error) {
	failures, err := r.service.store.Read(ctx).Failures(store.FailureFilter{Owner: auth.Admin, Kind: store.RecordFailure}, store.Page{Limit: 1 << 30})
	slices.Reverse(failures)
	return failures, err
}

// Close deletes the store.
func (r *Replay) Close() error {
	return errors.Join(r.service.Close(), os.RemoveAll(r.service.config.Data))
}
