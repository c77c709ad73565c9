package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/pql"
)

// A KeptQuery asks for a page of the events that a topic keeps.
type KeptQuery struct {
	Client, Topic string
	Match         *pql.Rule // or nil
	Limit         int
	// A Cursor goes on with the order and the Since of its first page.
	Cursor      string
	Since       time.Time
	OldestFirst bool
}

// A KeptPage is some of a topic's events.
type KeptPage struct {
	Items    []RecentEvent `json:"items"`
	Next     *string       `json:"next" doc:"A page may be short, or even empty, and still have a next"`
	Follow   string        `json:"follow,omitempty" doc:"A cursor for the events that come after this page, oldest first. Going back, only the first page has it"`
	Examined int           `json:"examined" doc:"How many events were looked at"`
	Reached  time.Time     `json:"reached,omitzero" required:"false" doc:"When the topic received the last of those"`
	Missed   bool          `json:"missed,omitzero" required:"false" doc:"Events after the cursor were deleted before they were listed"`

	Bytes int `json:"-"` // about how large the items are
}

// A page ends once it holds keptPageBytes, or once its search has gone through this much or has taken this long.
const (
	keptPageBytes            = 4 << 20
	searchEvents, searchSize = 20_000, 32 << 20
	searchTime               = 2 * time.Second
)

// A listing makes one page.
type listing struct {
	*viewer
	KeptQuery
	page          KeptPage
	records, size int // how many it has read, and their bytes
	deadline      time.Time
}

// Kept lists a page of the events that a client may see on a topic.
func (x *Inspector) Kept(ctx context.Context, q KeptQuery) (KeptPage, error) {
	v, err := x.viewerOf(q.Client, q.Topic)
	if err != nil {
		return KeptPage{}, err
	}
	var from bookmark
	if q.Cursor != "" {
		if from, err = parseBookmark(q.Cursor); err != nil {
			return KeptPage{}, err
		}
		q.Since, q.OldestFirst = from.since, from.oldestFirst
	}
	start := q.Since
	if q.Cursor != "" && q.OldestFirst { // the cursor says where to start, and must be compared with the oldest that is kept
		start = time.Time{}
	}
	stretches, err := x.Bus.Browse(ctx, q.Topic, start)
	if err != nil {
		return KeptPage{}, err
	}
	l, w := &listing{viewer: v, KeptQuery: q, deadline: time.Now().Add(searchTime)}, newWalk(stretches, q.OldestFirst)
	var within *lane
	if q.Cursor != "" {
		within, l.page.Missed = w.resume(from)
	} else if !q.OldestFirst {
		ends := w.bookmark(q.Since)
		ends.oldestFirst = true
		l.page.Follow = ends.String()
	}
	reached, more, err := l.fill(ctx, w, within, from)
	if more {
		l.page.Next = new(reached.String())
	}
	if q.OldestFirst {
		l.page.Follow = reached.String()
	}
	return l.page, err
}

// fill goes on until the page is full. within is the lane whose next record the page before has ended in, or nil.
func (l *listing) fill(ctx context.Context, w *walk, within *lane, from bookmark) (reached bookmark, more bool, _ error) {
	for ; ; within = nil {
		lane, record, err := w.peek(ctx, within)
		if record == nil || l.isFull() {
			return w.bookmark(l.Since), record != nil, err
		}
		var items []intake.Unpacked
		if !record.Time.Before(l.Since) {
			items = l.itemsOf(ctx, record)
		}
		if !l.OldestFirst {
			slices.Reverse(items)
		}
		done := 0
		if lane == within && from.endsIn(record) {
			done = from.itemsDone
		}
		for first := done; done < len(items); done++ {
			if done > first && l.isFull() {
				w.moveTo(lane, record)
				reached = w.bookmark(l.Since)
				reached.within, reached.itemsDone = keyOf(lane.Label), done
				return reached, true, nil
			}
			if err := l.examine(ctx, record, items[done]); err != nil {
				return reached, false, err
			}
		}
		l.records, l.size, l.page.Reached = l.records+1, l.size+len(record.Value), record.Time
		w.take(lane)
	}
}

// isFull is false until something has been read, so that every page gets further.
func (l *listing) isFull() bool {
	work := max(l.records, l.page.Examined)
	return len(l.page.Items) >= l.Limit || l.page.Bytes >= keptPageBytes ||
		work >= searchEvents || l.size >= searchSize || work > 0 && time.Now().After(l.deadline)
}

// examine adds an event to the page if it matches.
func (l *listing) examine(ctx context.Context, record *bus.Record, item intake.Unpacked) error {
	shown, err := l.show(ctx, item)
	if l.page.Examined, l.page.Reached = l.page.Examined+1, shown.Time; err != nil || l.Match != nil && shown.Event == nil {
		return err
	}
	if l.Match != nil {
		if matches, err := l.Match.Match(shown.Event, shown.Time); err != nil {
			return refusal.Invalid.Errorf("match cannot be tried on the event %.100q: %v", shown.MessageID, err)
		} else if !matches {
			return nil
		}
	}
	if listed := l.page.Items; shown.SplitFrom == "" || len(listed) == 0 || listed[len(listed)-1].SplitFrom != shown.SplitFrom {
		err = l.addSent(ctx, &shown, record, item.Record)
	}
	l.page.Items, l.page.Bytes = append(l.page.Items, shown), l.page.Bytes+shown.size+len(shown.MessageID)
	return err
}
