package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// A mock is the outside world, which every web node of the project calls.
type mock struct {
	server *httptest.Server
	ledger *ledger
}

func newMock() *mock {
	m := &mock{ledger: &ledger{entries: map[call]*entry{}}}
	m.server = httptest.NewServer(m)
	return m
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Story, N int
		Stories  []int // of a batch
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil { // as when its sender is killed
		w.WriteHeader(http.StatusRequestTimeout)
		return
	}
	if body.Stories == nil {
		body.Stories = []int{body.Story}
	}
	step, first := strings.TrimPrefix(r.URL.Path, "/"), false
	for _, story := range body.Stories {
		first = m.ledger.arrive(call{step, story, body.N}, r.Header.Get("Idempotency-Key"))
	}
	time.Sleep(5 * time.Millisecond) // so that faults find calls in flight, and a call that comes too early finds this one unanswered
	if first && body.Stories[0]%97 == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, story := range body.Stories {
		m.ledger.answer(call{step, story, body.N})
	}
	if step == "ship" && cannotShip(body.Story) {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}
