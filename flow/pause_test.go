package flow_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// A busyServer refuses its first calls, and notes the second of each on the test's own clock.
type busyServer struct {
	refusals, status int
	header           http.Header

	mu      sync.Mutex
	start   time.Time
	seconds []int
}

func busyFor(retryAfter string, refusals int) *busyServer {
	return &busyServer{refusals: refusals, status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {retryAfter}}, start: time.Now()}
}

func (s *busyServer) client() *http.Client {
	return inMemory(func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.seconds = append(s.seconds, int(time.Since(s.start).Seconds())); len(s.seconds) <= s.refusals {
			for name, lines := range s.header {
				w.Header()[name] = lines
			}
			w.WriteHeader(s.status)
		}
	})
}

func (s *busyServer) wantCallsAt(t *testing.T, seconds ...int) {
	t.Helper()
	if !slices.Equal(s.seconds, seconds) {
		t.Errorf("the calls came at %v, want %v", s.seconds, seconds)
	}
}

func TestRetryAfterIsTheLeastPause(t *testing.T) {
	f := load(t, `{timeout: 7d, nodes: {call: {http: {url: a.test}, retry: {interval: 2s}}}}`)
	for _, c := range []struct {
		retryAfter, date string
		seconds          int
	}{
		{"60", "", 60},
		{"1", "", 2},
		{"Sat, 01 Jan 2000 00:01:30 GMT", "", 90},
		{"Saturday, 01-Jan-00 00:01:30 GMT", "", 90},
		{"Fri, 31 Dec 1999 23:01:00 GMT", "Fri, 31 Dec 1999 23:00:00 GMT", 60},
		{"Fri, 31 Dec 1999 23:01:00 GMT", "", 2},
		{"99999999999999999999999", "", 24 * 3600},
		{"-5", "", 2},
		{"NaN", "", 2},
		{"soon", "", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := busyFor(c.retryAfter, 1)
			server.header.Set("Date", c.date)
			wantResult(t, f.Record(t.Context(), nil, flow.Options{Client: server.client()}), `""`)
			server.wantCallsAt(t, 0, c.seconds)
		})
	}
}

func TestAPausePastTheTimeoutFailsAtOnce(t *testing.T) {
	for _, source := range []string{
		`nodes: {call: {http: {url: a.test}, retry: {}}}`,
		`{timeout: 1h, nodes: {call: {http: {url: a.test}, retry: {}, timeout: 5s}}}`,
		`{timeout: 5s, nodes: {call: {http: {url: a.test}, retry: {}, timeout: 1h}}}`,
		`nodes: {call: {http: {url: a.test}}, outer: {all: [call], retry: {}}}`,
	} {
		for _, budgeted := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				server := busyFor("600", 9)
				options := flow.Options{Client: server.client()}
				if budgeted {
					options.Memory = memory.New(64 << 20).ForRun()
				}
				record := load(t, source).Record(t.Context(), nil, options)
				wantFailure(t, record, flow.CodeHTTP, "Retry-After puts the next attempt 10m0s away, past the timeout")
				if e := record.Error; !e.Recoverable || e.RetryAfter != 10*time.Minute || time.Since(server.start) > 0 {
					t.Errorf("%s: got %+v after %v", source, *e, time.Since(server.start))
				}
			})
		}
	}
}

// A parkingJournal resumes its run as the service does.
type parkingJournal struct {
	*memoryJournal
	wake time.Time
}

func (j *parkingJournal) RecordPause(entry flow.Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries[entry.Key] = value.Marshal(entry.Value)
	return nil
}

func (j *parkingJournal) ParkUntil(_ string, at time.Time, _ flow.Pause, _ string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.wake.IsZero() || at.Before(j.wake) {
		j.wake = at
	}
}

// finish also resumes the run halfway through each pause, as an event for a wait node would.
func (j *parkingJournal) finish(t *testing.T, f *flow.Flow, server *busyServer) *flow.Record {
	for i := range 20 {
		j.wake = time.Time{}
		start := time.Now()
		record := f.Record(t.Context(), nil, flow.Options{Journal: j, Client: server.client()})
		if time.Since(start) > 0 {
			t.Errorf("the run held its slot for %v", time.Since(start))
		}
		if record.Status != flow.StatusWaiting {
			return record
		}
		time.Sleep(time.Until(j.wake) / time.Duration(2-i%2))
	}
	t.Fatal("the run does not end")
	return nil
}

func TestADurableRunParksForALongPause(t *testing.T) {
	for _, c := range []struct {
		nodes    string
		refusals int
		want     string
		seconds  []int
	}{
		{`call: {http: {url: a.test}, retry: {max: 2}}`, 2, `""`, []int{0, 600, 1200}},
		{`call: {http: {url: a.test}, retry: {max: 2}, on_error: error.status}`, 9, `429`, []int{0, 600, 1200}},
		{`call: {http: {url: a.test}, retry: {max: 1, interval: 1h}}`, 1, `""`, []int{0, 3600}},
		{`call: {http: {url: a.test}, retry: {max: 9}, timeout: 15m}`, 9, `!past the timeout`, []int{0, 600}},
		{`call: {http: {url: a.test}}, outer: {any: [call], retry: {max: 1}}`, 9, `!429`, []int{0, 600}},
		{`call: {http: {url: a.test}, retry: {}}, xs: {body: "[1, 2, 3]"}, each: {fork: {node: call, parallel: 1}, depends: [xs]}`,
			1, `["","",""]`, []int{0, 600, 600, 600}},
	} {
		t.Run(c.nodes, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, journal := busyFor("600", c.refusals), &parkingJournal{memoryJournal: newJournal()}
				wantOutcome(t, journal.finish(t, load(t, "{engine: zmb, nodes: {"+c.nodes+"}}"), server), c.want)
				server.wantCallsAt(t, c.seconds...)
			})
		})
	}
}

func TestFormatResponseIsRetriedAndGivesTheLastResponse(t *testing.T) {
	f := load(t, `
nodes:
  call: {http: {url: a.test, format: response}, retry: {max: 2, statuses: [409]}}
  status: {engine: zmb, body: call.status, depends: [call]}`)
	for _, c := range []struct {
		status, refusals, last int
		seconds                []int
	}{{409, 1, 200, []int{0, 5}}, {409, 9, 409, []int{0, 5, 10}}, {503, 2, 200, []int{0, 5, 10}}, {404, 9, 404, []int{0}}} {
		synctest.Test(t, func(t *testing.T) {
			server := busyFor("5", c.refusals)
			server.status = c.status
			wantResult(t, f.Record(t.Context(), nil, flow.Options{Client: server.client()}), fmt.Sprint(c.last))
			server.wantCallsAt(t, c.seconds...)

			calls := 0
			mock := func(flow.Call) (value.Value, *flow.Error) {
				if calls++; calls <= c.refusals {
					return nil, &flow.Error{Code: flow.CodeHTTP, Status: c.status}
				}
				return value.ObjectOf("status", 200), nil
			}
			wantResult(t, f.Record(t.Context(), nil, flow.Options{Mocks: map[string]flow.Mock{"call": mock}}), fmt.Sprint(c.last))
			if calls != len(c.seconds) {
				t.Errorf("the mock had %d calls, and the server %d", calls, len(c.seconds))
			}
		})
	}
}
