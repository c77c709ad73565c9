package inspect

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/value"
)

// A RecentEvent is an event that a topic keeps, as the topic's present definition shows it to rules.
type RecentEvent struct {
	Position  string        `json:"position" doc:"Names this one event, even if another has its message id"`
	MessageID string        `json:"message_id"`
	Time      time.Time     `json:"time" doc:"When the topic received it"`
	Event     *value.Object `json:"event,omitzero" required:"false"`
	Dropped   string        `json:"dropped,omitempty" enum:"filtered,undecodable" doc:"Why rules do not see it; it then has no event"`
	Changed   bool          `json:"changed,omitzero" required:"false" doc:"The topic's split, headers or transform made the event from what was sent"`
	Sent      *value.Object `json:"sent,omitzero" required:"false" doc:"What was sent, if the event is changed or dropped. Only the admin sees behind a filter, split or transform"`
	SplitFrom string        `json:"split_from,omitempty" doc:"The same for all that a split made from one event. A page has sent for only the first of them"`

	size int
}

// A viewer shows one topic's events to one client.
type viewer struct {
	*Inspector
	client string
	topic  *catalog.Topic
	// unfiltered is the topic without its filter and transform, and bare also without its split and mapped fields.
	unfiltered, bare catalog.Topic
}

func (x *Inspector) viewerOf(client, name string) (*viewer, error) {
	topic := x.Catalog.Topic(name)
	if topic == nil || !x.Catalog.MayListen(client, name) {
		return nil, refusal.NotFound.Errorf("there is no topic %q that %s may read; the admin registers topics and lists their readers", name, client)
	}
	v := &viewer{Inspector: x, client: client, topic: topic, unfiltered: *topic}
	v.unfiltered.Filter, v.unfiltered.Transform = nil, nil
	v.bare = v.unfiltered
	v.bare.Split, v.bare.Mapping = nil, nil
	return v, nil
}

// EventAt returns the event that has a position.
func (x *Inspector) EventAt(ctx context.Context, client, name, position string) (RecentEvent, error) {
	v, err := x.viewerOf(client, name)
	if err != nil {
		return RecentEvent{}, err
	}
	stretches, err := x.Bus.Browse(ctx, name, time.Time{})
	label, offset, valid := parsePosition(position)
	var records []bus.Record
	if i := slices.IndexFunc(stretches, func(s bus.Stretch) bool { return valid && s.Label == label && s.First <= offset && offset < s.End }); i >= 0 {
		records, _, err = stretches[i].Read(ctx, offset, offset+1)
	}
	if err != nil {
		return RecentEvent{}, err
	}
	for i := range records {
		for _, item := range v.itemsOf(ctx, &records[i]) {
			if PositionOf(item.Record) == position {
				shown, err := v.show(ctx, item)
				if err == nil {
					err = v.addSent(ctx, &shown, &records[i], item.Record)
				}
				return shown, err
			}
		}
	}
	return RecentEvent{}, refusal.NotFound.Errorf("the topic %q keeps no event at that position; it may be older than the topic's retention", name)
}

// itemsOf gives the events of a record that the client may see.
func (v *viewer) itemsOf(ctx context.Context, record *bus.Record) []intake.Unpacked {
	if !v.Decoder.IsEventFor(v.client, v.topic, record) {
		return nil
	}
	return v.Decoder.Unpack(ctx, nil, v.topic, record)
}

func (v *viewer) show(ctx context.Context, item intake.Unpacked) (RecentEvent, error) {
	record, err := item.Record, item.Err
	shown := RecentEvent{Position: PositionOf(record), MessageID: intake.RecordID(v.topic.Name.Name, record), Time: record.Time, Dropped: "undecodable"}
	if record.Item != nil && record.Item.Split {
		whole := *record
		whole.Item = &bus.Item{Place: placeOfWhole(record.Item)}
		shown.SplitFrom = PositionOf(&whole)
	}
	var e *intake.Event
	if err == nil {
		e, err = v.Decoder.Decode(ctx, v.topic, record)
	}
	filtered := e == nil && err == nil
	if filtered { // it still has an id, by which to ask about it
		e, err = v.Decoder.Decode(ctx, &v.unfiltered, record)
	}
	if intake.MustWait(err) {
		return shown, err
	}
	if err != nil || v.Decoder.Open(e, v.topic, record) != nil {
		return shown, ctx.Err()
	}
	if shown.MessageID, shown.Dropped = e.MessageID, "filtered"; !filtered {
		shown.Event, shown.Dropped, shown.size = e.Object, "", len(e.JSON)
		shown.Changed = v.topic.Transform != nil || v.topic.Split != nil || len(v.topic.Mapping) > 0
	}
	return shown, nil
}

// placeOfWhole is the place in its record of what a split made an item from. It is "" unless that record is an array.
func placeOfWhole(item *bus.Item) string { return item.Place[:strings.LastIndexByte(item.Place, '#')] }

// addSent adds what was sent, where that is not the event itself. item is one of record's events.
func (v *viewer) addSent(ctx context.Context, shown *RecentEvent, record, item *bus.Record) error {
	// The admin may use any of these to keep fields or events from the topic's readers.
	hides := v.topic.Filter != nil || v.topic.Transform != nil || v.topic.Split != nil
	if !shown.Changed && shown.Dropped == "" || hides && !v.Catalog.May(auth.As(v.client), auth.Read, auth.Service{}) {
		return nil
	}
	if shown.SplitFrom != "" {
		wholes := v.Decoder.Unpack(ctx, nil, &v.bare, record)
		i := slices.IndexFunc(wholes, func(whole intake.Unpacked) bool { return PositionOf(whole.Record) == shown.SplitFrom })
		if i < 0 {
			return ctx.Err()
		}
		item = wholes[i].Record
	}
	e, err := v.Decoder.Decode(ctx, &v.bare, item)
	if intake.MustWait(err) {
		return err
	} else if err == nil {
		sent, _ := value.ParseDepth(e.JSON, v.Limits.Nesting) // what is not JSON is shown among the failures
		shown.Sent, _ = sent.(*value.Object)
		shown.size += len(e.JSON)
	}
	return nil
}
