package telemetry

import (
	"sync"

	"github.com/pollen-flow/pollen/internal/store"
)

// Activity gathers the overview's figures in memory, so that no decision or run waits for them.
type Activity struct {
	mu      sync.Mutex
	amounts map[store.Series]int64
}

// OfOwner notes an amount of a client's own work.
func (a *Activity) OfOwner(owner string, measure store.Measure, amount int64) {
	a.note(store.Series{Measure: measure, Owner: owner}, amount)
}

// OfTopic notes an amount that the topic's readers may see.
func (a *Activity) OfTopic(topic string, measure store.Measure, amount int64) {
	a.note(store.Series{Measure: measure, Topic: topic}, amount)
}

func (a *Activity) note(series store.Series, amount int64) {
	if amount == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.amounts == nil {
		a.amounts = map[store.Series]int64{}
	}
	if series.Measure.IsLevel() {
		a.amounts[series] = max(a.amounts[series], amount)
	} else {
		a.amounts[series] += amount
	}
}

// Take returns what has been noted since the last call.
func (a *Activity) Take() (amounts map[store.Series]int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	amounts, a.amounts = a.amounts, nil
	return amounts
}
