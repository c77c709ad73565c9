package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

const batchSize = 500

func benchBatches() error {
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer api.Close()
	// An instant run is stored once, by the transaction that decides its event, so a batch has little to save there.
	flows := []struct{ what, node, target string }{
		{"posts what it is given", `{http: {url: "` + api.URL + `", verb: post, data: "#{given}"}}`, "≥ 10×"},
		{"is instant", `{body: 1}`, ""},
	}
	count := batchSize * scaled(100)
	t := newTable("Events taken in a second, until the last run has finished: the median of three turns", "the flow", "store", "a run for each", "batches of 500", "ratio")
	defer t.print()
	for _, store := range stores {
		for _, f := range flows {
			way := func(gate, given string, runs int) func() (rate, error) {
				return store.rateWith([]string{
					"workflows/takes", `{params: {given: any}, nodes: {out: ` + f.node + `}}`,
					"rules/all", `{topic: in, match: "true", ` + gate + `run: {workflow: takes, params: {given: ` + given + `}}}`,
				}, func(p *instance) (rate, error) {
					// A batch acts only when it is full, so that many runs have all the events.
					return rateOf(count, 4, 250, func(first, end int) error { return p.send("in", first, end) }, func() error { return p.awaitSucceeded(runs) })
				})
			}
			medians, _, err := inTurns(way("", "ai", count), way(fmt.Sprintf("batch: {size: %d, every: 1h}, ", batchSize), "$events", count/batchSize))
			if err != nil {
				return fmt.Errorf("a flow that %s, on %s: %w", f.what, store.name, err)
			}
			t.add(f.what, store.name, medians[0], medians[1], ratio(medians[1], medians[0]))
			summary.add("batches for a flow that "+f.what+", on "+store.name, "a run for each event", ratio(medians[1], medians[0]), f.target)
		}
	}
	return nil
}

// openKeys is a process whose gate holds an event for each of its keys.
type openKeys struct {
	*instance
	sent int
}

// withOpenKeys takes a gate's keys without its closing brace.
func withOpenKeys(store storeKind, gate string, keys int, use func(*openKeys) error) error {
	project := []string{
		"workflows/never", `nodes: {out: {body: 1}}`,
		"rules/all", fmt.Sprintf(`{topic: in, match: "true", run: never, %s, key: ai %% %d}}`, gate, keys),
	}
	return store.with(func(database string) error {
		return withProcess(project, func(p *instance) error {
			o := &openKeys{instance: p}
			for o.sent < keys { // a part at a time, so that the backlog stays under its limit
				if _, err := o.hold(min(100_000, keys-o.sent)); err != nil {
					return err
				}
			}
			return use(o)
		}, "--db="+database)
	})
}

// hold times count further events, until the gate has them all.
func (o *openKeys) hold(count int) (rate, error) {
	before := o.sent
	o.sent += count
	return rateOf(count, 2, 250, func(first, end int) error { return o.send("in", before+first, before+end) }, func() error {
		return await("the gate to hold the events", func() (bool, error) {
			held, err := o.metric(`pollen_matches_total{outcome="windowed"`)
			return int(held) == o.sent, err
		})
	})
}

// compareKeyLists times a page of a rule's keys, and a search that finds one key and reads as many others as a page may.
func compareKeyLists(small, large *openKeys, among string) error {
	for _, list := range []struct{ what, query, target string }{{"a page of", "", "≤ 2×"}, {"a search among", "?q=999", "≤ 10×"}} {
		few, errSmall := small.medianGet("/v1/rules/all/keys" + list.query)
		many, errLarge := large.medianGet("/v1/rules/all/keys" + list.query)
		if err := errors.Join(errSmall, errLarge); err != nil {
			return err
		}
		summary.add(fmt.Sprintf("%s %s (%v)", list.what, among, many.Round(100*time.Microsecond)), "1000 keys", ratio(many, few), list.target)
	}
	return nil
}

func benchOpenKeys() error {
	// A debounce replaces the one event in its key's row, and a count adds a row for each.
	gates := []struct{ name, keys string }{{"debounce", "debounce: {quiet: 24h"}, {"count", "count: {at_least: 10000, within: 24h"}}
	const few = 1000
	many, count := max(few, scaled(1_000_000)), scaled(20_000)
	t := newTable(fmt.Sprintf("Events for open keys, with %d of those and with %d: the median of three turns", few, many),
		"gate", "store", "events a second", "with many", "cost", "resident memory", "with many", "growth")
	defer t.print()
	for _, store := range stores {
		for _, gate := range gates {
			compare := func(small, large *openKeys) error {
				rates, _, err := inTurns(func() (rate, error) { return small.hold(count) }, func() (rate, error) { return large.hold(count) })
				if err != nil {
					return err
				}
				before, errSmall := small.usage()
				after, errLarge := large.usage()
				cost, growth := ratio(rates[0], rates[1]), ratio(after.resident, before.resident)
				t.add(gate.name, store.name, rates[0], rates[1], cost, before.resident, after.resident, growth)
				summary.add(fmt.Sprintf("an event's cost with %d keys open in a %s, on %s", many, gate.name, store.name), fmt.Sprint(few, " keys"), cost, "≤ 2×")
				summary.add("memory for the same", fmt.Sprint(few, " keys"), growth, "≈ 1×")
				if err := errors.Join(errSmall, errLarge); err != nil {
					return err
				}
				return compareKeyLists(small, large, fmt.Sprintf("%d keys of a %s, on %s", many, gate.name, store.name))
			}
			err := withOpenKeys(store, gate.keys, many, func(large *openKeys) error {
				return withOpenKeys(store, gate.keys, few, func(small *openKeys) error { return compare(small, large) })
			})
			if err != nil {
				return fmt.Errorf("%s on %s: %w", gate.name, store.name, err)
			}
		}
	}
	return nil
}
