package inspect

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
)

// walkBytes is shared by the records that a walk has read ahead, in all its partitions.
const walkBytes = 8 << 20

// A walk merges a topic's partitions by time, in either direction. Each partition keeps its own order.
type walk struct {
	oldestFirst bool
	lanes       []*lane
}

// A lane is what is left of one partition in a walk.
type lane struct {
	bus.Stretch // shrinks as its records are taken
	share       int
	window      int64        // how many offsets to read at once
	ahead       []bus.Record // the next ones, in the walk's order
	// tooLarge is set if ahead has one record without its value, which did not fit the share.
	tooLarge bool
}

const firstWindow, mostAhead = 32, 2048

func newWalk(stretches []bus.Stretch, oldestFirst bool) *walk {
	w := &walk{oldestFirst: oldestFirst}
	for _, stretch := range stretches {
		w.lanes = append(w.lanes, &lane{Stretch: stretch, share: walkBytes / max(len(stretches), 4), window: firstWindow})
	}
	return w
}

// peek returns the next record and its lane, or nil at the end. If first is given and has a record, it is that lane's.
func (w *walk) peek(ctx context.Context, first *lane) (*lane, *bus.Record, error) {
	var next *lane
	for _, l := range w.lanes {
		if err := w.fill(ctx, l); err != nil {
			return nil, nil, err
		}
		if len(l.ahead) > 0 && (next == nil || l == first || next != first && w.precedes(&l.ahead[0], &next.ahead[0])) {
			next = l
		}
	}
	if next == nil {
		return nil, nil, nil
	}
	if offset := next.ahead[0].Offset; next.tooLarge {
		records, _, err := next.Read(ctx, offset, offset+1)
		if err != nil {
			return nil, nil, err
		} else if len(records) == 0 { // it has been deleted meanwhile
			w.take(next)
			return w.peek(ctx, nil)
		}
		next.ahead, next.tooLarge = records, false
	}
	return next, &next.ahead[0], nil
}

func (w *walk) precedes(a, b *bus.Record) bool {
	order := a.Time.Compare(b.Time)
	if order == 0 {
		order = cmp.Compare(sentAt(a), sentAt(b))
	}
	return order != 0 && order < 0 == w.oldestFirst
}

func sentAt(record *bus.Record) int64 {
	micros, _ := strconv.ParseInt(record.Header(bus.HeaderSent), 10, 64) // another producer's may be anything
	return micros
}

// moveTo passes the offsets without records that come before a lane's next record.
func (w *walk) moveTo(l *lane, record *bus.Record) {
	if w.oldestFirst {
		l.First = record.Offset
	} else {
		l.End = record.Offset + 1
	}
}

// take moves past a lane's next record.
func (w *walk) take(l *lane) {
	if offset := l.ahead[0].Offset; w.oldestFirst {
		l.First = offset + 1
	} else {
		l.End = offset
	}
	l.ahead[0] = bus.Record{}
	l.ahead, l.tooLarge = l.ahead[1:], false
}

// fill reads ahead, unless the lane has a record or is at its end.
func (w *walk) fill(ctx context.Context, l *lane) (err error) {
	for len(l.ahead) == 0 && l.First < l.End && err == nil {
		if w.oldestFirst {
			err = l.readOn(ctx)
		} else {
			err = l.readBack(ctx)
		}
		l.keepShare()
	}
	return err
}

// keepShare lets go of what was read beyond the lane's share. It will be read again.
func (l *lane) keepShare() {
	fit := 0
	for size := 0; fit < len(l.ahead); fit++ {
		if size += len(l.ahead[fit].Value); size > l.share {
			break
		}
	}
	if fit == len(l.ahead) {
		return
	}
	l.ahead, l.tooLarge, l.window = slices.Clone(l.ahead[:max(fit, 1)]), fit == 0, int64(max(fit, 1))
	if l.tooLarge {
		l.ahead[0].Value = nil
	}
}

func (l *lane) readOn(ctx context.Context) error {
	records, next, err := l.Read(ctx, l.First, l.First+min(l.window, l.End-l.First))
	if err != nil {
		return err
	}
	if l.ahead, l.window = records, min(4*l.window, l.End); len(records) == 0 {
		l.First = next
	}
	return nil
}

// readBack reads the last window of offsets. A partition can only be read forwards, and compaction leaves gaps
// of any size, so the window grows while it has few records and is halved when it has too many.
func (l *lane) readBack(ctx context.Context) error {
	first := max(l.First, l.End-l.window)
	var found []bus.Record
	size := 0
	for next := first; next < l.End; {
		if size > l.share || len(found) > mostAhead {
			l.window = max((l.End-next)/2, 1)
			return nil
		}
		records, after, err := l.Read(ctx, next, l.End)
		if err != nil {
			return err
		}
		for i := range records {
			size += len(records[i].Value)
		}
		found, next = append(found, records...), after
	}
	if 4*size < l.share && 4*len(found) <= mostAhead {
		l.window = min(4*l.window, l.End)
	}
	if slices.Reverse(found); len(found) == 0 {
		l.End = first
	}
	l.ahead = found
	return nil
}

// bookmark is where the walk stands.
func (w *walk) bookmark(since time.Time) bookmark {
	b := bookmark{oldestFirst: w.oldestFirst, since: since, offsets: map[partitionKey]int64{}}
	for _, l := range w.lanes {
		if b.offsets[keyOf(l.Label)] = l.End; w.oldestFirst {
			b.offsets[keyOf(l.Label)] = l.First
		}
	}
	return b
}

// resume narrows the lanes to what a bookmark has left. It returns the lane whose next record is partly listed,
// and whether records that were still to come have been deleted.
func (w *walk) resume(b bookmark) (within *lane, missed bool) {
	for _, l := range w.lanes {
		offset, known := b.offsets[keyOf(l.Label)]
		switch {
		case !w.oldestFirst: // a partition that is new to it has only later records
			l.End = min(l.End, offset)
		case known && offset < l.First:
			missed = true
			continue
		case known:
			l.First = offset
		}
		if b.itemsDone > 0 && keyOf(l.Label) == b.within {
			within = l
		}
	}
	return within, missed
}
