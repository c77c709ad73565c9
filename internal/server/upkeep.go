package server

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/cluster/takeover"
	"github.com/pollen-flow/pollen/internal/store"
)

const (
	// catalogPoll bounds how long another instance's change takes to count here.
	catalogPoll = 250 * time.Millisecond
	// An instance that was frozen must still find the deletions that it missed.
	definitionsKept = 24 * time.Hour
)

// startUpkeep starts the loops that each instance needs for itself.
func (s *Service) startUpkeep() {
	every := func(what string, interval time.Duration, once func(context.Context) error) {
		s.upkeep.start(func(ctx context.Context) { duty.Every(ctx, s.config.Log, what, interval, nil, once) })
	}
	every("follow the catalog", catalogPoll, s.door.Follow)
	every("say that this instance is alive", takeover.Heartbeat, s.instance.KeepAlive)
	every("recover interrupted work", takeover.Heartbeat, s.instance.Beat)
	if s.config.replay {
		return
	}
	every("close the connections that have changed", time.Second, s.keeper.Sweep)
	watch := s.newMonitor()
	every("measure the pools", time.Second, watch.lookAtPools)
	every("measure the topics", time.Second, watch.lookAtTopics)
	s.upkeep.start(s.keepActivity)
}

// addChores gives River the upkeep that one instance does for all.
func (s *Service) addChores() {
	if s.config.replay {
		return
	}
	limits := s.config.Limits
	// The store overshoots a short retention by about a tenth.
	pruneEvery := min(max(min(limits.EventRetention, limits.RunRetention)/10, 200*time.Millisecond), 10*time.Second)
	s.queue.Repeat(jobs.Chore{What: "delete what has expired", Every: pruneEvery, Do: s.prune})
	s.queue.Repeat(jobs.Chore{What: "retire unused waits", Every: pruneEvery, Do: s.catalog.RetireWaits, Due: s.catalog.MayRetireWaits})
	// This looks through a workflow's runs, so it is done seldom.
	s.queue.Repeat(jobs.Chore{What: "delete old versions of definitions", Every: time.Hour, Do: func(ctx context.Context) error {
		return s.store.PruneDefinitions(ctx, time.Now().Add(-max(limits.RunRetention, limits.EventRetention, definitionsKept)))
	}})
	s.queue.Repeat(jobs.Chore{What: "delete the overview's old figures", Every: time.Minute, Do: func(ctx context.Context) error {
		return s.store.Write(ctx, (*store.Tx).PruneActivity)
	}})
	s.queue.Repeat(jobs.Chore{What: "purge deleted clients", Every: time.Second, Do: s.runner.ResumePurges, Due: func() bool {
		return slices.ContainsFunc(s.catalog.DeletedClients(), func(client *catalog.DeletedClient) bool { return client.Purge != 0 })
	}})
}

func (s *Service) prune(ctx context.Context) error {
	now, limits := time.Now(), s.config.Limits
	eventsBefore := func(name string) time.Time {
		if topic := s.catalog.Topic(name); topic != nil {
			return now.Add(-topic.Retention)
		}
		return now.Add(-limits.EventRetention)
	}
	if err := s.store.Prune(ctx, now, store.Retention{Runs: now.Add(-limits.RunRetention), Events: eventsBefore}); err != nil {
		return err
	}
	if err := s.store.PruneOperations(ctx, now.Add(-limits.RunRetention)); err != nil {
		return err
	}
	if err := s.store.PrunePayloads(ctx, now, bus.Lifecycle, bus.Errors); err != nil {
		return err
	}
	topics, err := s.store.Read(ctx).TopicsWithGatesBefore(now)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		// A gate that is past its time still counts for the events from before that.
		horizon, err := s.bus.Horizon(ctx, topic)
		if err != nil {
			return err
		}
		if err := s.store.PruneGates(ctx, topic, horizon.Add(-min(time.Minute, limits.EventRetention))); err != nil {
			return err
		}
	}
	return nil
}
