package main

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

var _ = register("durable", func() error {
	if err := benchDurableRates(); err != nil {
		return err
	}
	return benchIdleLatency()
})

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

// pollenRate is from the first request until the last run has finished.
func pollenRate(database string, count, callers, batch int) (_ rate, err error) {
	p, err := serveHere(database)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()
	if err := p.define(fourNodeProject...); err != nil {
		return 0, err
	}
	r, err := rateOf(count, callers, batch, func(first, end int) error { return p.send("in", first, end) }, func() error { return p.awaitFinished(count) })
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
	rates := map[string]rate{}
	measure := func(what string, how func(database string) (rate, error)) error {
		return onEachDatabase(func(name, database string) (err error) {
			rates[what+name], err = how(database)
			return err
		})
	}
	temporal, err := temporalRate(scaled(600))
	err = errors.Join(err,
		measure("batches", func(database string) (rate, error) { return pollenRate(database, scaled(40_000), 2, 100) }),
		measure("singly", func(database string) (rate, error) { return pollenRate(database, scaled(20_000), 64, 1) }),
		measure("dbos", func(database string) (rate, error) { return dbosRate(database, scaled(3000)) }),
		measure("sql", func(database string) (rate, error) { return bareSQLRate(database, scaled(100_000)) }))
	if err != nil {
		return err
	}
	t := newTable("Event in to durable run finished: runs a second",
		"store", "events sent", "Pollen", "DBOS", "Pollen ÷ DBOS", "Temporal", "Pollen ÷ Temporal", "bare SQL", "Pollen ÷ bare SQL")
	for _, name := range []string{"SQLite", "PostgreSQL"} {
		for _, how := range [][2]string{{"batches", "100 a request"}, {"singly", "1 a request"}} {
			ours, dbos, floor := rates[how[0]+name], rates["dbos"+name], rates["sql"+name]
			t.add(name, how[1], ours, dbos, ratio(ours, dbos), temporal, ratio(ours, temporal), floor, fmt.Sprintf("%.2f×", ours/floor))
		}
	}
	t.print()
	return nil
}

// idleGap lets a service go quiet between two events.
const idleGap = 20 * time.Millisecond

func pollenLatencies(database string, count int) (latencies []time.Duration, err error) {
	p, err := serveHere(database)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()
	if err := p.define(fourNodeProject...); err != nil {
		return nil, err
	}
	sent := make([]time.Time, count)
	for n := range sent {
		time.Sleep(idleGap)
		sent[n] = time.Now()
		if err := p.send("in", n, n+1); err != nil {
			return nil, err
		}
	}
	if err := p.awaitFinished(count); err != nil {
		return nil, err
	}
	runs, err := p.checkedRuns(count)
	for n, run := range runs {
		latencies = append(latencies, run.Nodes["a"].StartedAt.Sub(sent[n]))
	}
	return latencies, err
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)*p/100].Round(10 * time.Microsecond)
}

func benchIdleLatency() error {
	t := newTable("Idle latency, from just before the event is sent to its first node", "store", "percentile", "Pollen", "DBOS", "Pollen takes")
	defer t.print()
	return onEachDatabase(func(name, database string) error {
		ours, err := pollenLatencies(database, scaled(500))
		if err != nil {
			return err
		}
		theirs, err := dbosLatencies(database, scaled(500))
		if err != nil {
			return err
		}
		for _, p := range []int{50, 99} {
			t.add(name, p, percentile(ours, p), percentile(theirs, p), ratio(percentile(ours, p), percentile(theirs, p)))
		}
		return nil
	})
}
