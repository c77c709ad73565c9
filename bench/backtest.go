package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The live rule of each draft's name is its condition too, so both sides have work to do.
var backtestDrafts = []struct{ name, match, more string }{
	{"one in 40", `type = "order.paid" and region = "eu-west"`, ""},
	{"one in 5, with a window", `type = "order.paid"`, "window: {every: 1m, key: customer, fire: both}"},
	{"every event", `total >= 0`, ""},
}

func draftText(i int) string {
	d := backtestDrafts[i]
	return fmt.Sprintf("name: r%d\ntopic: orders\nmatch: %s\nrun: bill\n%s\n", i, d.match, d.more)
}

func benchBacktest() error {
	count := scaled(1_000_000)
	definitions := []string{
		"topics/orders", "id: id", "topics/live", "{}",
		"workflows/bill", "{params: {total: number}, nodes: {out: {body: total}}}",
		"rules/rare", "{topic: live, match: ai < 0, run: bill}",
	}
	return withProcess(definitions, func(p *instance) error {
		file := filepath.Join(scratchFolder(), "orders.jsonl")
		defer os.Remove(file)
		if err := p.fillOrders(file, count); err != nil {
			return err
		}
		speed := newTable(fmt.Sprintf("A backtest of %d events of about %d bytes on SQLite, beside `pollen match --count` on the same in a file", count, averageSize()),
			"the rule matches", "backtest, events/s", "pollen match, events/s", "backtest ÷ match (target ≥ 0.33)", "the same by CPU time", "resident before", "at most")
		for i := range backtestDrafts {
			if err := p.compareBacktest(speed, i, file, count); err != nil {
				return err
			}
		}
		speed.print()
		return p.disturbBacktest()
	})
}

// fillOrders puts the same events on the topic and in a file. Each has an id of its own.
func (p *instance) fillOrders(path string, count int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	events := orderEvents(1000, "customer")
	var batch []byte
	for n := range count {
		batch = fmt.Appendf(batch, `{"id":"%016x%s`+"\n", n, events[n%len(events)][len(`{"id":"`)+16:])
		if n%2000 == 1999 || n == count-1 {
			_, errFile := file.Write(batch)
			if _, err := p.do("POST", "/v1/topics/orders/events", "application/x-ndjson", string(batch)); err != nil || errFile != nil {
				return errors.Join(err, errFile)
			}
			batch = batch[:0]
		}
	}
	return p.awaitConsumed("orders", count)
}

func (p *instance) awaitConsumed(topic string, count int) error {
	return await("the events of "+topic, func() (bool, error) {
		consumed, err := p.metric(`pollen_events_total{result="unmatched",topic="` + topic + `"}`)
		return int(consumed) >= count, err
	})
}

type backtestLine struct {
	Events int
	Draft  struct{ Matched int }
}

// backtest calls each with every line of the answer.
func (p *instance) backtest(ctx context.Context, draft string, each func(backtestLine)) error {
	body, _ := json.Marshal(map[string]string{"rule": draft}) // only text
	request, err := http.NewRequestWithContext(ctx, "POST", p.url+"/v1/backtests", strings.NewReader(string(body)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + benchToken}, "Accept": {"application/x-ndjson"}}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		var line backtestLine
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("the backtest answered %s", lines.Text())
		}
		each(line)
	}
	return lines.Err()
}

func (p *instance) compareBacktest(out *table, i int, file string, count int) error {
	path, err := binary()
	if err != nil {
		return err
	}
	match := exec.Command(path, "match", "--count", backtestDrafts[i].match, file)
	started := time.Now()
	counted, err := match.Output()
	if err != nil {
		return fmt.Errorf("pollen match: %w", err)
	}
	matchTook, matchCPU := time.Since(started).Seconds(), (match.ProcessState.UserTime() + match.ProcessState.SystemTime()).Seconds()

	if err := p.define(fmt.Sprint("rules/r", i), draftText(i)); err != nil {
		return err
	}
	before, err := p.usage()
	if err != nil {
		return err
	}
	var result backtestLine
	after, peak := before, before.resident
	started = time.Now()
	errBacktest := p.backtest(context.Background(), draftText(i), func(line backtestLine) {
		if result = line; err == nil {
			after, err = p.usage()
			peak = max(peak, after.resident)
		}
	})
	took := time.Since(started).Seconds()
	if err = errors.Join(err, errBacktest); err != nil {
		return err
	}
	if result.Events != count || fmt.Sprintln(result.Draft.Matched) != string(counted) {
		return fmt.Errorf("the backtest matched %d of %d events, and pollen match %s", result.Draft.Matched, result.Events, counted)
	}
	out.add(backtestDrafts[i].name, int(float64(count)/took), int(float64(count)/matchTook),
		fmt.Sprintf("%.2f", matchTook/took), fmt.Sprintf("%.2f", matchCPU/(after.cpuSeconds-before.cpuSeconds)), before.resident, peak)
	summary.add("a backtest that matches "+backtestDrafts[i].name, "pollen match", fmt.Sprintf("%.2f×", matchTook/took), "≥ 0.33×")
	return nil
}

// disturbBacktest measures ingestion with and without backtests going on, and then cancels them.
func (p *instance) disturbBacktest() error {
	const span = 3 * time.Second
	sent := 0
	ingest := func() (rate float64, slowest time.Duration, err error) {
		first, started := sent, time.Now()
		for ; time.Since(started) < span && err == nil; sent += 100 {
			before := time.Now()
			err = p.send("live", sent, sent+100)
			slowest = max(slowest, time.Since(before))
		}
		if err == nil {
			err = p.awaitConsumed("live", sent)
		}
		return float64(sent-first) / time.Since(started).Seconds(), slowest.Round(100 * time.Microsecond), err
	}
	alone, slowestAlone, err := ingest()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*span)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil { // at a small scale one is over too soon
			err = p.backtest(ctx, draftText(len(backtestDrafts)-1), func(backtestLine) {})
		}
		ended <- err
	}()
	beside, slowestBeside, err := ingest()
	canceled := time.Now()
	cancel()
	if failure := <-ended; err != nil || !errors.Is(failure, context.Canceled) {
		return errors.Join(err, failure)
	}
	err = await("the backtest to stop", func() (bool, error) {
		running, err := p.metric("pollen_backtests_running")
		return running == 0, err
	})
	stopped := time.Since(canceled)

	out := newTable("Ingestion by one sender, 100 events a request", "", "events/s", "÷ alone", "slowest request")
	out.add("alone", int(alone), ratio(alone, alone), slowestAlone)
	out.add("during a backtest", int(beside), ratio(beside, alone), slowestBeside)
	out.print()
	fmt.Printf("\nA backtest had stopped %v after its request was canceled.\n", stopped.Round(time.Millisecond))
	return err
}
