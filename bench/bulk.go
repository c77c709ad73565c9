package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

var bulkBenchmarks = []func() error{benchBulkWork}

// The runs of the workflow broken fail until it is mended. Live events go to the topics instant and queued.
var bulkProject = []string{
	"workflows/broken", `{params: {ai: int, bi: int}, nodes: {out: {body: "throw new Error('no ' + ai)"}}}`,
	"rules/broken", `{topic: in, match: "true", run: broken}`,
	"workflows/instant", fourNodes, "rules/instant", `{topic: instant, match: "true", run: instant}`,
	"workflows/queued", fourQueuedNodes, "rules/queued", `{topic: queued, match: "true", run: queued}`,
}

const redriveBroken = `{"action": "redrive", "filter": {"workflow": "broken"}, "version": "latest"}`

// An outage is a process with many failures, and the tables that its figures go to.
type outage struct {
	*instance
	store              string
	failures           int
	sent               map[string]int // live events, by their topic
	lists, live, alone *table
}

func benchBulkWork() error {
	failures := scaled(100_000)
	lists := newTable(fmt.Sprintf("Lists among %d failures: the median of nine", failures), "request", "store", "time")
	live := newTable("Live events in a second while those are redriven: the median of three turns", "their runs", "store", "alone", "beside the operation", "ratio")
	alone := newTable("An operation by itself", "action", "store", "items", "its answer", "items a second", "resident memory before", "at most")
	for _, store := range stores {
		err := store.with(func(database string) error {
			return withProcess(bulkProject, func(p *instance) error {
				o := &outage{p, store.name, failures, map[string]int{}, lists, live, alone}
				for _, step := range []func() error{o.fail, o.timeLists, o.timeLiveEvents, o.timeOperations} {
					if err := step(); err != nil {
						return err
					}
				}
				return nil
			}, "--db="+database)
		})
		if err != nil {
			return fmt.Errorf("on %s: %w", store.name, err)
		}
	}
	lists.print()
	live.print()
	alone.print()
	return nil
}

// fail leaves the failures, and then mends their workflow.
func (o *outage) fail() error {
	const atOnce = 20_000 // which keeps the backlog under its limit
	for first := 0; first < o.failures; first += atOnce {
		end := min(first+atOnce, o.failures)
		if err := errors.Join(o.sendAll("in", first, end), o.awaitFinished(end)); err != nil {
			return err
		}
	}
	return o.define("workflows/broken", fourQueuedNodes)
}

func (o *outage) timeLists() error {
	var slowest time.Duration
	for _, query := range []string{"?count=true", "?workflow=broken&code=script&count=true", "?kind=match", "?until=1h", "/groups", "/groups?since=1h"} {
		times := make([]time.Duration, 9)
		for i := range times {
			started := time.Now()
			if _, err := o.do("GET", "/v1/failures"+query, "", ""); err != nil {
				return err
			}
			times[i] = time.Since(started)
		}
		median := percentile(times, 50).Round(100 * time.Microsecond)
		o.lists.add("/v1/failures"+query, o.store, median)
		slowest = max(slowest, median)
	}
	summary.add(fmt.Sprintf("the slowest list of %d failures, on %s", o.failures, o.store), "50 ms", ratio(slowest, 50*time.Millisecond), "≤ 1×")
	var groups struct{ Items []struct{ Count int } }
	if err := o.get("/v1/failures/groups", &groups); err != nil || len(groups.Items) != 1 || groups.Items[0].Count != o.failures {
		return errors.Join(err, fmt.Errorf("%d failures have the groups %v", o.failures, groups.Items))
	}
	return nil
}

// An operation is what the benchmarks read of one.
type operation struct {
	ID, Status  string
	Total, Done int
}

func (o *outage) begin(body string) (op operation, _ error) {
	reply, err := o.do("POST", "/v1/operations", "application/json", body)
	if err != nil {
		return op, err
	}
	err = json.Unmarshal(reply, &op)
	return op, err
}

func (o *outage) succeeded(workflow string) (int, error) {
	count, err := o.metric(`pollen_runs_finished_total{owner="admin",status="succeeded",workflow="` + workflow + `"`)
	return int(count), err
}

func (o *outage) awaitRunsOf(workflow string, count int) error {
	return await(fmt.Sprint(count, " runs of ", workflow), func() (bool, error) {
		succeeded, err := o.succeeded(workflow)
		return succeeded >= count, err
	})
}

// liveRate times events on a topic, as fast as they are taken, until their last run has finished.
func (o *outage) liveRate(topic string) (rate, error) {
	before, count := o.sent[topic], o.failures/10
	o.sent[topic] += count
	return rateOf(count, 4, 250, func(first, end int) error { return o.send(topic, before+first, before+end) },
		func() error { return o.awaitRunsOf(topic, before+count) })
}

// besideOperation is liveRate while an operation is under way, which it then stops.
func (o *outage) besideOperation(topic string) (rate, error) {
	op, err := o.begin(redriveBroken)
	if err != nil {
		return 0, err
	}
	address := "/v1/operations/" + op.ID
	err = await("the operation to gather speed", func() (bool, error) {
		err := o.get(address, &op)
		return op.Done >= o.failures/100 || op.Status != "running", err
	})
	r, errLive := o.liveRate(topic)
	_, errStop := o.do("DELETE", address, "", "") // which is refused if it has not lasted as long as the events
	return r, errors.Join(err, errLive, errStop)
}

func (o *outage) timeLiveEvents() error {
	for _, topic := range []string{"instant", "queued"} {
		rates, _, err := inTurns(func() (rate, error) { return o.liveRate(topic) }, func() (rate, error) { return o.besideOperation(topic) })
		if err != nil {
			return err
		}
		kept := fmt.Sprintf("%.2f×", rates[1]/rates[0])
		o.live.add(topic, o.store, rates[0], rates[1], kept)
		summary.add(fmt.Sprintf("live events with %s runs beside an operation, on %s", topic, o.store), "the same alone", kept, "≥ 0.7×")
	}
	return nil
}

// timeOperations redrives the failures that are left, and then reruns all of their runs. Each run must succeed exactly once.
func (o *outage) timeOperations() error {
	for i, work := range [][2]string{{"redrive", redriveBroken}, {"rerun", `{"action": "rerun", "all": true, "filter": {"workflow": "broken"}}`}} {
		before, errUsage := o.usage()
		started := time.Now()
		op, err := o.begin(work[1])
		if err = errors.Join(err, errUsage); err != nil {
			return err
		}
		answered, most := time.Since(started).Round(time.Millisecond), before.resident
		err = await("the operation", func() (bool, error) {
			now, err := o.usage()
			most = max(most, now.resident)
			return op.Status != "running", errors.Join(err, o.get("/v1/operations/"+op.ID, &op))
		})
		want := (i + 1) * o.failures
		if err = errors.Join(err, o.awaitRunsOf("broken", want)); err != nil {
			return err
		}
		o.alone.add(work[0], o.store, op.Total, answered, rate(float64(op.Total)/time.Since(started).Seconds()), before.resident, most)
		summary.add(fmt.Sprintf("memory during a %s of %d, on %s", work[0], op.Total, o.store), "before it", ratio(most, before.resident), "≈ 1×")
		if succeeded, err := o.succeeded("broken"); err != nil || succeeded != want || op.Done != op.Total {
			return errors.Join(err, fmt.Errorf("after a %s of %d of %d, %d runs have succeeded, and not %d", work[0], op.Done, op.Total, succeeded, want))
		}
	}
	return nil
}
