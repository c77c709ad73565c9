package server_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const (
	propertySlots  = 3
	propertyWindow = 15 * time.Millisecond
)

// A history drives a service at random, and keeps a model of what its plain rules must do.
type history struct {
	*servicetest.Service
	random   *rand.Rand
	sent     int
	divisors map[string]int  // a rule matches the multiples of its divisor; 0 if it is disabled
	expected map[string]bool // "rule message"
}

func (h *history) send(n int) string {
	for rule, divisor := range h.divisors {
		if divisor > 0 && n%divisor == 0 {
			h.expected[fmt.Sprintf("%s m%d", rule, n)] = true
		}
	}
	return numbered(n, n+1)[0]
}

func (h *history) sendBatch() {
	var events []string
	for range 1 + h.random.IntN(6) {
		if h.sent > 0 && h.random.IntN(3) == 0 {
			events = append(events, h.send(h.random.IntN(h.sent)))
			continue
		}
		events = append(events, h.send(h.sent))
		h.sent++
	}
	h.Send("in", events...)
}

func (h *history) changeRule(t *testing.T, rule string) {
	// The model must know which version each event meets.
	servicetest.Eventually(t, "the topic to be decided", func() bool { return h.Get("/v1/topics/in").Text("lag") == "0" })
	divisor := h.random.IntN(4)
	h.divisors[rule] = divisor
	reply, err := h.Try("PUT", "/v1/rules/"+rule, fmt.Sprintf(`{topic: in, match: n %% %d = 0, run: work, enabled: %t}`, max(divisor, 1), divisor > 0))
	if err != nil || reply.Status >= 300 {
		t.Fatal(reply.Body, err)
	}
}

func TestRandomHistoriesKeepThePromises(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		var inFlight, overSize atomic.Int64
		mock := servicetest.NewMock(t, func(http.ResponseWriter, *http.Request) {
			if inFlight.Add(1) > propertySlots {
				overSize.Add(1)
			}
			time.Sleep(time.Millisecond)
			inFlight.Add(-1)
		})
		config.Drain = time.Minute // a call that was cut off would still count at the mock
		h := &history{Service: servicetest.Start(t, config), random: rand.New(rand.NewPCG(5, 2027)), divisors: map[string]int{}, expected: map[string]bool{}}
		h.Post("/v1/pools", fmt.Sprintf(`{name: small, slots: %d}`, propertySlots))
		h.Post("/v1/workflows", `{name: work, pool: small, params: {n: int}, nodes: {call: {http: {url: "`+mock.URL+`/x"}}}}`)
		h.Post("/v1/rules", fmt.Sprintf(`{name: windowed, topic: in, match: "true", run: work, window: {every: %v, key: n %% 2}}`, propertyWindow))
		for range 200 {
			switch step := h.random.IntN(20); {
			case step == 0:
				h.Stop()
				h.Service = servicetest.Start(t, config)
			case step < 4:
				h.changeRule(t, []string{"a", "b", "c"}[step-1])
			default:
				h.sendBatch()
			}
		}
		h.Settle()

		acted, windowed := map[string]bool{}, map[bool][]time.Time{}
		for _, run := range h.List("/v1/runs") {
			wantFields(t, run, "status", "succeeded")
			pair := run.Text("rule") + " " + run.Text("message_id")
			if acted[pair] {
				t.Fatalf("%s acted twice", pair)
			}
			acted[pair] = true
			if run.Text("rule") == "windowed" {
				at, err := time.Parse(time.RFC3339Nano, run.Text("cause.time"))
				servicetest.Must(t, err)
				even := run.At("params.n").(int64)%2 == 0
				windowed[even], h.expected[pair] = append(windowed[even], at), true
			}
		}
		if !maps.Equal(acted, h.expected) {
			t.Errorf("acted on %v\nwant %v", slices.Sorted(maps.Keys(acted)), slices.Sorted(maps.Keys(h.expected)))
		}
		if calls := len(mock.Requests("/x")); calls != len(acted) || overSize.Load() > 0 {
			t.Errorf("%d runs made %d calls, %d of them with the pool over its size", len(acted), calls, overSize.Load())
		}
		if len(windowed) != 2 {
			t.Errorf("the window acted for %d keys", len(windowed))
		}
		for _, times := range windowed {
			for i := 1; i < len(times); i++ {
				if gap := times[i].Sub(times[i-1]); gap < propertyWindow {
					t.Errorf("the window acted twice within %v", gap)
				}
			}
		}
	})
}
