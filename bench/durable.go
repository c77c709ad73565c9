package main

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A rate is runs finished in a second.
type rate float64

func (r rate) String() string { return fmt.Sprintf("%.0f", float64(r)) }

// rateOf has callers share out the numbers below count, and times them and then finish.
func rateOf(count, callers, step int, call func(first, end int) error, finish func() error) (rate, error) {
	started := time.Now()
	var next atomic.Int64
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for {
				end := int(next.Add(int64(step)))
				if end-step >= count {
					return nil
				}
				if err := call(end-step, min(end, count)); err != nil {
					return err
				}
			}
		})
	}
	err := group.Wait()
	if err == nil && finish != nil {
		err = finish()
	}
	return rate(float64(count) / time.Since(started).Seconds()), err
}

// A load is events for the four-node flow, and how they are sent.
type load struct {
	count, callers, batch int
	randomIDs             bool
	definitions           []string // beside the project's
}

// pollenRate is from the first request until the last run has finished.
func (l load) pollenRate(database string) (_ rate, err error) {
	p, err := serveHere(database)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()
	if err := p.define(slices.Concat(fourNodeProject, l.definitions)...); err != nil {
		return 0, err
	}
	p.randomIDs = l.randomIDs
	count := scaled(l.count)
	r, err := rateOf(count, l.callers, l.batch, func(first, end int) error { return p.send("in", first, end) }, func() error { return p.awaitFinished(count) })
	if err == nil {
		_, err = p.checkedRuns(count)
	}
	return r, err
}

// onEachDatabase calls use with "" for SQLite, and with a new PostgreSQL database.
func onEachDatabase(use func(name, database string) error) error {
	if err := use("SQLite", ""); err != nil {
		return err
	}
	return withDatabase(func(database string) error { return use("PostgreSQL", database) })
}

func benchDurableRates() error {
	queued := []string{"workflows/four", fourQueuedNodes}
	widePool := []string{"pools/wide", "slots: 256", "workflows/four", "pool: wide" + fourQueuedNodes}
	ways := []struct {
		name    string
		measure func(database string) (rate, error)
	}{
		{"DBOS", func(database string) (rate, error) { return dbosRate(database, scaled(1000)) }},
		{"bare SQL", func(database string) (rate, error) { return bareSQLRate(database, scaled(100_000)) }},
		{"instant", load{count: 30_000, callers: 2, batch: 100}.pollenRate},
		{"instant, random ids", load{count: 30_000, callers: 2, batch: 100, randomIDs: true}.pollenRate},
		{"instant, 1 event a request", load{count: 10_000, callers: 64, batch: 1}.pollenRate},
		{"queued", load{count: 10_000, callers: 2, batch: 100, definitions: queued}.pollenRate},
		{"queued, pool of 256", load{count: 20_000, callers: 2, batch: 100, definitions: widePool}.pollenRate},
	}
	temporal, err := temporalRate(scaled(600))
	if err != nil {
		return err
	}
	// They take turns, so that a slow spell of the machine is shared.
	rates := map[[2]string][]rate{}
	for range 3 {
		for _, way := range ways {
			err := onEachDatabase(func(store, database string) error {
				r, err := way.measure(database)
				key := [2]string{store, way.name}
				rates[key] = append(rates[key], r)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
		}
	}
	t := newTable("Event in to durable run finished, at 100 events a request: runs a second, the median of three turns",
		"store", "runs", "Pollen", "DBOS", "Pollen ÷ DBOS", "Temporal", "Pollen ÷ Temporal", "bare SQL", "Pollen ÷ bare SQL")
	for _, store := range []string{"SQLite", "PostgreSQL"} {
		median := func(way string) rate { return slices.Sorted(slices.Values(rates[[2]string{store, way}]))[1] }
		for _, way := range ways[2:] {
			ours, dbos, floor := median(way.name), median("DBOS"), median("bare SQL")
			t.add(store, way.name, ours, dbos, ratio(ours, dbos), temporal, ratio(ours, temporal), floor, fmt.Sprintf("%.2f×", ours/floor))
		}
		ours, work := median(ways[2].name), "durable runs on "+store
		summary.add(work, "DBOS", ratio(ours, median("DBOS")), "≥ 8×")
		summary.add(work, "Temporal", ratio(ours, temporal), "≥ 50×")
		summary.add(work, "bare SQL", fmt.Sprintf("%.2f×", ours/median("bare SQL")), "≥ 0.15×")
	}
	t.print()
	return nil
}

// idleGap lets a service go quiet between two events.
const idleGap = 20 * time.Millisecond

// pollenLatencies end at each event's first node. They start just before it is sent, and when the sender has its 202.
func pollenLatencies(database, flow string, count int) (fromSent, fromAccepted []time.Duration, err error) {
	p, err := serveHere(database)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()
	if err := p.define(slices.Concat(fourNodeProject, []string{"workflows/four", flow})...); err != nil {
		return nil, nil, err
	}
	sent, accepted := make([]time.Time, count), make([]time.Time, count)
	for n := range sent {
		time.Sleep(idleGap)
		sent[n] = time.Now()
		if err := p.send("in", n, n+1); err != nil {
			return nil, nil, err
		}
		accepted[n] = time.Now()
	}
	if err := p.awaitFinished(count); err != nil {
		return nil, nil, err
	}
	runs, err := p.checkedRuns(count)
	for n, run := range runs {
		began := run.Nodes["a"].StartedAt
		fromSent, fromAccepted = append(fromSent, began.Sub(sent[n])), append(fromAccepted, began.Sub(accepted[n]))
	}
	return fromSent, fromAccepted, err
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)*p/100].Round(10 * time.Microsecond)
}

func benchIdleLatency() error {
	count := scaled(200)
	// By store and what is timed: the latencies of each turn.
	turns := map[[2]string][][]time.Duration{}
	note := func(store, what string, latencies []time.Duration) {
		turns[[2]string{store, what}] = append(turns[[2]string{store, what}], latencies)
	}
	flows := [][2]string{{"instant", fourNodes}, {"queued", fourQueuedNodes}}
	for range 3 {
		err := onEachDatabase(func(store, database string) error {
			latencies, err := dbosLatencies(database, count)
			note(store, "DBOS", latencies)
			return err
		})
		for _, flow := range flows {
			err = errors.Join(err, onEachDatabase(func(store, database string) error {
				fromSent, fromAccepted, err := pollenLatencies(database, flow[1], count)
				note(store, flow[0]+" sent", fromSent)
				note(store, flow[0]+" accepted", fromAccepted)
				return err
			}))
		}
		if err != nil {
			return err
		}
	}
	t := newTable("Idle latency to the first node, the median of three turns", "store", "runs", "percentile", "Pollen, from its 202", "Pollen, from sending", "DBOS, from its call")
	for _, store := range []string{"SQLite", "PostgreSQL"} {
		for _, flow := range flows {
			for _, p := range []int{50, 99} {
				median := func(what string) time.Duration {
					var each []time.Duration
					for _, latencies := range turns[[2]string{store, what}] {
						each = append(each, percentile(latencies, p))
					}
					return percentile(each, 50)
				}
				accepted, sent, peer := median(flow[0]+" accepted"), median(flow[0]+" sent"), median("DBOS")
				t.add(store, flow[0], p, fmt.Sprint(accepted, ", ", ratio(accepted, peer)), fmt.Sprint(sent, ", ", ratio(sent, peer)), peer)
				if flow[1] == fourNodes {
					summary.add(fmt.Sprintf("p%d latency on %s, accepted to first node", p, store), "DBOS", ratio(accepted, peer), "< 1×")
				}
			}
		}
	}
	t.print()
	return nil
}
