package main

import (
	"flag"
	"fmt"
	"time"
)

var soakTime = flag.Duration("soak", 10*time.Minute, "how long the soak lasts")

func benchSoak() error {
	const batch, samples = 100, 10
	peak, err := load{count: 40_000, callers: 2, batch: batch}.pollenRate("")
	if err != nil {
		return err
	}
	retention := (*soakTime / 20).String()
	t := newTable(fmt.Sprintf("A soak at %v runs a second, half the peak, with a retention of %s", peak/2, retention),
		"after", "finished", "behind", "resident memory", "goroutines", "disk")
	defer t.print()
	return withProcess(fourNodeProject, func(p *instance) error {
		started, sent := time.Now(), 0
		for sample := range samples {
			until := *soakTime * time.Duration(sample+1) / samples
			for ; time.Since(started) < until; sent += batch {
				time.Sleep(time.Duration(float64(sent)/float64(peak/2)*float64(time.Second)) - time.Since(started))
				if err := p.send("in", sent, sent+batch); err != nil {
					return err
				}
			}
			u, err := p.usage()
			if err != nil {
				return err
			}
			finished, err := p.metric(`pollen_runs_finished_total{owner="admin",status="succeeded"`)
			if err != nil {
				return err
			}
			t.add(until, int(finished), sent-int(finished), u.resident, u.goroutines, u.disk)
		}
		return p.awaitFinished(sent)
	}, "--event-retention", retention, "--run-retention", retention)
}
