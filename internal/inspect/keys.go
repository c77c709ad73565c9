package inspect

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// Keys is a page of what a rule holds now.
type Keys struct {
	Items []Key   `json:"items" doc:"The keys that hold events, the first due first"`
	Next  *string `json:"next"`
	Queue *Queue  `json:"queue" doc:"Null if the rule has none"`
}

// A Key is the state of one key at a rule's gate.
type Key struct {
	ID       string     `json:"id" doc:"Tells it from a key that reads the same"`
	Key      string     `json:"key" doc:"The parts of a list are joined by commas. Empty if all events share one key"`
	Held     int        `json:"held" doc:"How many events. It is 0 only for an open window that was asked for by its whole key"`
	First    *HeldEvent `json:"first,omitempty" doc:"The earliest of them"`
	WaitsFor string     `json:"waits_for"`
	Due      time.Time  `json:"due" doc:"When its time is up, unless a further event changes that"`
	Then     string     `json:"then" enum:"act,expire,close" doc:"What happens at that time. A count lets only its oldest events expire"`
}

// A Queue is the matches that have not met their rule's gate or action yet, as while the rule is paused.
type Queue struct {
	Count int64       `json:"count"`
	First []HeldEvent `json:"first" doc:"The next 10"`
}

// A HeldEvent names an event that a rule holds.
type HeldEvent struct {
	Topic     string    `json:"topic"`
	MessageID string    `json:"message_id"`
	Time      time.Time `json:"time" doc:"When the topic received it"`
}

// A KeyQuery asks for a page of [Keys].
type KeyQuery struct {
	Search, Cursor string
	Limit          int
}

const (
	// searchedKeys bounds the work of one page of a search. The next page goes on from there.
	searchedKeys = 10_000
	shownOfQueue = 10
)

// Keys lists what a rule holds. A search first gives the key that is spelt so, however many there are, and then those that contain the text.
func (x *Inspector) Keys(ctx context.Context, rule *catalog.Rule, q KeyQuery) (*Keys, error) {
	for _, topic := range rule.Topics() {
		if _, err := x.readable(rule.Owner, topic); err != nil {
			return nil, err
		}
	}
	after, err := parseCursor(q.Cursor)
	if err != nil {
		return nil, err
	}
	l := &keyList{Inspector: x, read: x.Store.Read(ctx), rule: rule}
	if l.holding, err = l.read.Holding(rule.ID()); err != nil {
		return nil, err
	}
	q.Search = strings.TrimSpace(q.Search)
	exact := keysSpelt(rule, q.Search)
	for i := 0; i < len(exact) && q.Cursor == "" && err == nil; i++ {
		err = l.add(exact[i])
	}
	if err == nil {
		err = l.addAfter(after, q, exact)
	}
	if err == nil {
		err = l.addQueue()
	}
	return &l.Keys, err
}

type keyList struct {
	Keys
	*Inspector
	read    store.Reader
	rule    *catalog.Rule
	holding *store.Holding
}

// mayRead is asked for each thing that is shown, since the rule may still hold events of a topic that it has left.
func (l *keyList) mayRead(topic string) bool { return l.Catalog.MayListen(l.rule.Owner, topic) }

// addAfter fills the page with the keys after a place that fit the search, but for some that the first page has.
func (l *keyList) addAfter(after store.GatePlace, q KeyQuery, except []store.Key) error {
	most, wanted := q.Limit, strings.ToLower(q.Search)
	if wanted != "" {
		most = searchedKeys
	}
	gates, err := l.read.GatesAfter(l.rule.ID(), after, most+1)
	for i := 0; i < len(gates) && err == nil; i++ {
		g := gates[i]
		fits := strings.Contains(strings.ToLower(g.Label), wanted) && !slices.Contains(except, g.Key)
		if i == most || fits && len(l.Items) >= q.Limit {
			l.Next = new(fmt.Sprintf("%d.%x", after.Due.UnixMicro(), after.Key))
			break
		}
		if after = g.GatePlace; fits {
			err = l.add(g.Key)
		}
	}
	return err
}

func parseCursor(text string) (place store.GatePlace, _ error) {
	if text == "" {
		return place, nil
	}
	due, digits, _ := strings.Cut(text, ".")
	micros, dueErr := strconv.ParseInt(due, 10, 64)
	key, keyErr := hex.DecodeString(digits)
	if dueErr != nil || keyErr != nil || len(key) != len(place.Key) {
		return place, refusal.Invalid.Errorf("cursor must be the next of an earlier page")
	}
	return store.GatePlace{Due: time.UnixMicro(micros), Key: store.Key(key)}, nil
}

// keysSpelt lists the keys that a user may mean by a text: that text, the number or JSON that it spells, or a list of those with commas.
func keysSpelt(rule *catalog.Rule, text string) (keys []store.Key) {
	if text == "" || rule.Gate.Gate == nil {
		return nil
	}
	parsed := func(text string) value.Value {
		if v, err := value.Parse([]byte(text)); err == nil && v != nil {
			return v
		}
		return text
	}
	var texts, values []value.Value
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		texts, values = append(texts, part), append(values, parsed(part))
	}
	for _, meant := range []value.Value{text, parsed(text), texts, values} {
		if key := decide.StoredKey(rule, meant); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// add shows a key, unless it has nothing to show by now.
func (l *keyList) add(key store.Key) error {
	row, err := l.read.Gate(store.GateID{RuleID: l.rule.ID(), Key: key})
	if row == nil || row.HeldCount == 0 && !row.Due.After(time.Now()) || !l.mayRead(row.Topic) {
		return err
	}
	shown := Key{ID: hex.EncodeToString(key[:]), Key: row.Label, Held: row.HeldCount, Due: row.Due}
	shown.WaitsFor, shown.Then = outlookOf(l.rule, row)
	first := []*store.Held{{Event: row.Held}}
	if row.Held == nil {
		first, err = l.read.FirstHeld(l.holding, &key, 1)
	}
	if events := l.named(first); len(events) > 0 {
		shown.First = &events[0]
	}
	l.Items = append(l.Items, shown)
	return err
}

// outlookOf asks the gate itself what it would do with a key once that is due.
func outlookOf(rule *catalog.Rule, row *store.Gate) (waitsFor, then string) {
	slot := gate.Slot{State: decide.StateOf(row), Shape: row.Shape}
	if waitsFor = "its turn, since the rule's gate has been changed"; row.Shape == rule.Gate.Shape {
		waitsFor = rule.Gate.Awaits(slot.State)
	}
	if row.HeldCount == 0 {
		return waitsFor, "close"
	}
	// An edit may have lengthened the interval, so that nothing would happen yet at the stored time.
	if verdict, _ := rule.Gate.Advance(&slot, gate.Moment{Now: row.Due.AddDate(1000, 0, 0)}); verdict == gate.Flush {
		return waitsFor, "act"
	}
	return waitsFor, "expire"
}

func (l *keyList) addQueue() error {
	if l.holding.Queued == 0 {
		return nil
	}
	first, err := l.read.FirstHeld(l.holding, nil, shownOfQueue)
	l.Queue = &Queue{Count: l.holding.Queued, First: l.named(first)}
	return err
}

func (l *keyList) named(rows []*store.Held) (events []HeldEvent) {
	for _, row := range rows {
		var e intake.Event
		if json.Unmarshal(row.Event, &e) == nil && l.mayRead(e.Topic) {
			events = append(events, HeldEvent{e.Topic, e.MessageID, e.Time.UTC()})
		}
	}
	return events
}
