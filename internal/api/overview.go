package api

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/store"
)

// An Overview is a client's recent activity, and what is under way now.
type Overview struct {
	Start       time.Time              `json:"start" doc:"Of the first interval"`
	StepSeconds int                    `json:"step_seconds" doc:"The length of an interval"`
	Series      map[string][]int64     `json:"series" doc:"For each interval: how many events, matches, repeats among those, finished runs and failures it had, and the peaks of queued runs and undecided events"`
	Now         map[string]int64       `json:"now" doc:"Runs that are queued, running, waiting, retrying and undoing, failures that are listed, approvals that are open, and troubles"`
	CountLimit  int                    `json:"count_limit" doc:"Where the counts in now stop"`
	Troubles    []Trouble              `json:"troubles" doc:"The first 10 of what is stalled, paused or broken. now counts them all"`
	Operations  []operations.Operation `json:"operations" doc:"The newest 10 that are running"`
}

// Pending counts what waits for a person. It is cheap enough for every page to ask.
type Pending struct {
	Failures   int64 `json:"failures"`
	Approvals  int64 `json:"approvals"`
	CountLimit int   `json:"count_limit" doc:"Where the counts stop"`
}

// countLimit keeps an overview cheap however long the queue is.
const countLimit = 10_000

// listedInOverview bounds each of its lists.
const listedInOverview = 10

func (s *server) overviewRoutes() []route {
	known := new(checkups)
	overview := func(r *request) error { return s.overview(r, known.of(s.catalog, r.who.Owner)) }
	return []route{
		{"GET", "/v1/overview", auth.Read, overview, doc{summary: "Count recent activity over a period of 10m, 1h or 24h", query: []string{"period"}, reply: Overview{}}},
		{"GET", "/v1/overview/pending", auth.Read, s.showPending, doc{summary: "Count the listed failures and the open approvals", reply: Pending{}}},
	}
}

func (s *server) overview(r *request, known *checkup) error {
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
	if view.Series, err = s.chart(r, amounts, period, view.Start); err != nil {
		return err
	}
	for _, status := range []store.Status{store.Queued, store.Running, store.Waiting, store.Retrying, store.Undoing} {
		if view.Now[string(status)], err = read.CountRuns(r.who.Owner, status, countLimit); err != nil {
			return err
		}
	}
	pending, err := pendingFor(read, r.who.Owner)
	if err != nil {
		return err
	}
	view.Now["failures"], view.Now["approvals"] = pending.Failures, pending.Approvals
	troubles, err := s.troubles(r, read, known)
	if err != nil {
		return err
	}
	view.Now["troubles"], view.Troubles = int64(len(troubles)), troubles[:min(len(troubles), listedInOverview)]
	running, err := read.RunningOperations(r.who.Owner, listedInOverview)
	if err != nil {
		return err
	}
	for _, op := range running {
		view.Operations = append(view.Operations, operations.ViewOf(op))
	}
	return r.reply(http.StatusOK, view)
}

func (s *server) showPending(r *request) error {
	pending, err := pendingFor(s.store.Read(r.Context()), r.who.Owner)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, pending)
}

func pendingFor(read store.Reader, client string) (pending Pending, err error) {
	pending.CountLimit = countLimit
	if pending.Failures, err = read.CountFailures(client, countLimit); err == nil {
		pending.Approvals, err = read.CountOpenApprovals(client, time.Now(), countLimit)
	}
	return pending, err
}

// A tally has, for each measure, its amount in each interval.
type tally map[store.Measure][]int64

// chart adds up the amounts that a client may see. The built-in topics carry everyone's events, so they are left out.
func (s *server) chart(r *request, amounts []*store.Amount, period store.Period, start time.Time) (map[string][]int64, error) {
	byTopic := map[string]tally{} // and under "" the client's own
	for _, amount := range amounts {
		if byTopic[amount.Topic] == nil {
			byTopic[amount.Topic] = tally{}
		}
		of := byTopic[amount.Topic]
		if of[amount.Measure] == nil {
			of[amount.Measure] = make([]int64, period.Intervals)
		}
		// Another instance's clock may be ahead.
		if i := int(amount.Start.Sub(start) / period.Step); i < period.Intervals {
			of[amount.Measure][i] += amount.Value
		}
	}
	series := map[string][]int64{}
	for _, measure := range store.Measures {
		series[string(measure)] = make([]int64, period.Intervals)
	}
	for topic, of := range byTopic {
		if topic != "" {
			if may, err := s.catalog.MaySeePast(r.Context(), r.who.Owner, topic); err != nil {
				return nil, err
			} else if !may || bus.IsBuiltIn(topic) {
				continue
			}
		}
		of[store.MeasureEvents] = received(of[store.MeasurePosted], of[store.MeasureEvents])
		for _, measure := range store.Measures {
			for i, amount := range of[measure] {
				series[string(measure)][i] += amount
			}
		}
	}
	return series, nil
}

// received counts each of a topic's events once: when it was posted if that was noted, and otherwise when it was decided.
// Either list may be nil.
func received(posted, decided []int64) []int64 {
	if posted == nil {
		return decided
	}
	amounts := make([]int64, len(posted))
	var allPosted, allDecided, counted int64
	for i := range posted {
		if allPosted += posted[i]; decided != nil {
			allDecided += decided[i]
		}
		amounts[i] = max(allPosted, allDecided) - counted
		counted += amounts[i]
	}
	return amounts
}
