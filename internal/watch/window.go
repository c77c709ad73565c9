package watch

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func windowOf(rule *catalog.Rule, e *event) (_ store.WindowID, err error) {
	var key value.Value
	if rule.Window.Key != nil {
		key, err = rule.Window.Key.Eval(e.object, e.Time)
	}
	return store.WindowID{Owner: rule.Owner, Rule: rule.Name.Name, Key: runs.KeyOf(store.Key{}, key)}, err
}

// release closes a window's interval if it is over at t, and returns the event that it held.
// spec is nil if the rule no longer has a window.
func release(window *store.Window, spec *catalog.Window, t time.Time) (held []byte) {
	if window.Held == nil || t.Before(window.ClosesAt) {
		return nil
	}
	held, window.Held = window.Held, nil
	if spec != nil && spec.First {
		window.ClosesAt = window.ClosesAt.Add(spec.Every) // acting opens the next interval
	} else {
		window.Closed = true
	}
	return held
}

// enter puts an event of time t in a window that has been released up to t. It
// reports whether to act on it now, and whether to hold it for the interval's end.
func enter(window *store.Window, spec *catalog.Window, t time.Time) (act, hold bool) {
	if window.Closed && t.Before(window.ClosesAt) {
		t = window.ClosesAt // a straggler belongs to the next interval
	}
	if t.Before(window.ClosesAt) {
		return false, spec.Last
	}
	window.ClosesAt, window.Closed = t.Add(spec.Every), false
	return spec.First, !spec.First
}

type lockedWindows struct {
	list []*store.Window
	byID map[store.WindowID]*store.Window
}

func (l *lockedWindows) add(id store.WindowID, topic string) {
	if l.byID[id] == nil {
		window := &store.Window{WindowID: id, Topic: topic}
		l.list, l.byID[id] = append(l.list, window), window
	}
}

func (d *decisions) lockWindows(matches []*match) (*lockedWindows, error) {
	windows := &lockedWindows{byID: map[store.WindowID]*store.Window{}}
	for _, m := range matches {
		if m.action == nil {
			windows.add(m.window, m.event.Topic)
		}
	}
	return windows, d.tx.LockWindows(windows.list)
}

// windowCloses starts the reason of a windowed match, which ends with a time.
const windowCloses = "the window closes at "

// offer decides a match whose rule has a window.
func (d *decisions) offer(window *store.Window, m *match) error {
	if err := d.actOnHeld(m.rule, release(window, m.rule.Window, m.event.Time)); err != nil {
		return err
	}
	act, hold := enter(window, m.rule.Window, m.event.Time)
	if act {
		return d.act(m)
	}
	if hold {
		window.Held = encode(m.event)
	}
	d.note(m, Windowed, windowCloses+window.ClosesAt.Format(time.RFC3339Nano))
	return nil
}

func (d *decisions) actOnHeld(rule *catalog.Rule, held []byte) error {
	if held == nil {
		return nil
	}
	e, err := restoreEvent(held, nil)
	if err != nil {
		return err
	}
	m := &match{rule: rule, event: e, key: matchKey(rule, e)}
	if !d.mayRead(rule.Owner, e.Topic) {
		m.action = &action{denied: rule.Owner + " may no longer read the topic"}
	}
	return d.act(m)
}

// restoreEvent reads a stored event. data is its JSON, if that was stored apart.
func restoreEvent(stored, data []byte) (e *event, err error) {
	e = &event{JSON: data}
	if err := json.Unmarshal(stored, e); err != nil {
		return nil, fmt.Errorf("read a stored event: %w", err)
	}
	e.object, err = parseObject(e.JSON, math.MaxInt)
	return e, err
}

// closeDueWindows acts on held events. An interval is over only when its topic has
// been decided up to its end, or a backlog would lose events that belong in it.
func (w *Watcher) closeDueWindows(ctx context.Context) error {
	return w.closeWindows(ctx, time.Now(), func(topic string) (time.Time, error) { return w.catalog.Bus.Horizon(ctx, topic) })
}

// CloseAllWindows acts on every held event at once, as at the end of a replay.
func (w *Watcher) CloseAllWindows(ctx context.Context) error {
	end := time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	return w.closeWindows(ctx, end, func(string) (time.Time, error) { return end, nil })
}

func (w *Watcher) closeWindows(ctx context.Context, by time.Time, horizonOf func(topic string) (time.Time, error)) error {
	const atOnce = 200
	read := w.catalog.Store.Read(ctx)
	topics, err := read.TopicsHolding(by)
	if len(topics) == 0 {
		return err
	}
	// A rule that this instance does not know must really be gone before its event is dropped.
	if err := w.catalog.Refresh(ctx); err != nil {
		return err
	}
	for _, topic := range topics {
		horizon, err := horizonOf(topic)
		for more := true; more && err == nil; {
			var due []*store.WindowID
			if due, err = read.HoldingWindows(topic, horizon, atOnce); len(due) > 0 {
				err = w.decide(ctx, func(d *decisions) error { return d.close(topic, due, horizon) })
			}
			more = len(due) == atOnce
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decisions) close(topic string, due []*store.WindowID, horizon time.Time) error {
	windows := make([]*store.Window, len(due))
	for i, id := range due {
		windows[i] = &store.Window{WindowID: *id, Topic: topic}
	}
	if err := d.tx.LockWindows(windows); err != nil {
		return err
	}
	for _, window := range windows {
		if rule := d.catalog.Rule(window.Owner, window.Rule); rule == nil || !rule.Enabled {
			window.Held = nil
		} else if err := d.actOnHeld(rule, release(window, rule.Window, horizon)); err != nil {
			return err
		}
	}
	return d.tx.SaveWindows(windows)
}
