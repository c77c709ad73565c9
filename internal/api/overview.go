package api

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

// An Overview is a client's recent activity, and what is under way now.
type Overview struct {
	Start       time.Time          `json:"start" doc:"Of the first interval"`
	StepSeconds int                `json:"step_seconds" doc:"The length of an interval"`
	Series      map[string][]int64 `json:"series" doc:"For each interval: how many events, matches, finished runs and failures it had, and the peaks of queued runs and undecided events"`
	Now         map[string]int64   `json:"now" doc:"Runs that are queued, running, waiting and retrying, and failures that are listed"`
	CountLimit  int                `json:"count_limit" doc:"Where the counts in now stop"`
}

// countLimit keeps an overview cheap however long the queue is.
const countLimit = 10_000

func (s *server) overviewRoutes() []route {
	return []route{
		{"GET", "/v1/overview", auth.Read, s.overview, doc{summary: "Count recent activity over a period of 10m, 1h or 24h", query: []string{"period"}, reply: Overview{}}},
	}
}

func (s *server) overview(r *request) error {
	name := cmp.Or(r.URL.Query().Get("period"), "1h")
	i := slices.IndexFunc(store.Periods, func(p store.Period) bool { return p.Name == name })
	if i < 0 {
		return refusal.Invalid.Errorf("period must be 10m, 1h or 24h")
	}
	period, read := store.Periods[i], s.store.Read(r.Context())
	view := Overview{Start: period.Start(time.Now().UTC()), StepSeconds: int(period.Step.Seconds()), Now: map[string]int64{}, CountLimit: countLimit}
	amounts, err := read.Activity(period, r.who.Owner, view.Start)
	if err != nil {
		return err
	}
	view.Series = s.chart(amounts, r.who.Owner, period, view.Start)
	for _, status := range []store.Status{store.Queued, store.Running, store.Waiting, store.Retrying} {
		if view.Now[string(status)], err = read.CountRuns(r.who.Owner, status, countLimit); err != nil {
			return err
		}
	}
	if view.Now["failures"], err = read.CountFailures(r.who.Owner, countLimit); err != nil {
		return err
	}
	return r.reply(http.StatusOK, view)
}

// chart adds up the amounts that a client may see. The built-in topics carry everyone's events, so they are left out.
func (s *server) chart(amounts []*store.Amount, client string, period store.Period, start time.Time) map[string][]int64 {
	series := map[string][]int64{}
	for _, measure := range store.Measures {
		series[string(measure)] = make([]int64, period.Intervals)
	}
	for _, amount := range amounts {
		if amount.Topic != "" {
			if !s.catalog.MayListen(client, amount.Topic) || bus.IsBuiltIn(amount.Topic) {
				continue
			}
		}
		// Another instance's clock may be ahead.
		if values, i := series[string(amount.Measure)], int(amount.Start.Sub(start)/period.Step); i < len(values) {
			values[i] += amount.Value
		}
	}
	return series
}
