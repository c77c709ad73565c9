package catalog

import (
	"fmt"

	"github.com/pollen-flow/pollen/internal/base/ids"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/value"
)

// GivenID is the message id that the topic's id or its webhook's scheme gives an event, or "". lacksOwn is set if the topic's id gave nothing.
func (t *Topic) GivenID(event *value.Object, record *bus.Record) (id string, lacksOwn bool, err error) {
	if t.ID != nil {
		own, err := t.ID.Eval(event, record.Time)
		if err != nil {
			return "", false, fmt.Errorf("id: %w", err)
		}
		if id = compoundIDText(own); id != "" {
			return id + t.placeIfShared(id, record), false, nil
		}
	}
	if item := record.Item; item != nil && item.Split {
		// A webhook's id is that of the whole delivery. The id field of a line of an invoice is the same in each event about that invoice.
		if item.Given {
			return item.ID, false, nil
		}
	} else if t.Webhook != nil {
		id = t.Webhook.idOf(event, record)
	}
	return id, t.ID != nil, nil
}

// placeIfShared tells apart the events that came together, if the topic's id reads only what they have in common.
// They would otherwise all be duplicates of the first.
func (t *Topic) placeIfShared(id string, record *bus.Record) string {
	common := t.Mapping
	if record.Item == nil { // then each event has a key of its own
		common = common.OfHeaders()
	}
	if len(common) == 0 {
		return ""
	}
	place := placeOf(record)
	if place != "" {
		if shared, _ := t.ID.Eval(common.Of(record), record.Time); compoundIDText(shared) != id {
			return ""
		}
	}
	return place
}

// placeOf is an event's number among those that came with the same headers, as in #3. It is "" for one that came alone.
func placeOf(record *bus.Record) (place string) {
	if number := record.Header(bus.HeaderItem); number != "" {
		place = "#" + number
	}
	if record.Item != nil {
		place += record.Item.Place
	}
	return place
}

func (w *Webhook) idOf(event *value.Object, record *bus.Record) string {
	for _, name := range w.IDHeaders {
		if id := sendersHeader(record, name); id != "" {
			return id + placeOf(record)
		}
	}
	for _, name := range w.IDFields {
		if id := fieldID(event, name); id != "" {
			return id
		}
	}
	return ""
}

func fieldID(event *value.Object, name string) string {
	v, _ := event.Get(name)
	return ids.Text(v)
}
