package inspect

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/intake"
)

// A delivery is one record that carries the message id in question, read with its topic as it was.
type delivery struct {
	record bus.Record
	topic  *catalog.Topic
	raw    *intake.Event // before the filter and the transform; nil if it cannot be decoded
	event  *intake.Event // nil if the filter dropped it, or if err is set
	err    error
}

// A search looks through a topic for a message id.
type search struct {
	*Inspector
	Question
	// fits reports whether a delivery is one that the rule acted on.
	fits func(*delivery) bool

	count           int
	fitting, latest *delivery
}

// through searches one topic. No index leads from an id to a record, since that would
// tax every event for the sake of a rare question. So it first reads only the records
// that spell the id out, and all of them if those do not have it: an id may be computed.
func (s *search) through(ctx context.Context, current *catalog.Topic) error {
	topics, err := historyOf[catalog.Topic](ctx, s.Inspector, current.Name)
	if err != nil {
		return err
	}
	spelt := []byte(s.MessageID[strings.LastIndexByte(s.MessageID, ' ')+1:]) // of a CloudEvent's, the id
	spelt, _, _ = bytes.Cut(spelt, []byte("#"))                              // and of an item's, that of its record
	for _, thorough := range []bool{false, true} {
		for records, err := range s.Bus.Scan(ctx, current.Name.Name, s.Since) {
			if err != nil {
				return err
			}
			for i := 0; i < len(records) && ctx.Err() == nil; i++ {
				record := &records[i]
				if !s.Decoder.IsEventFor(s.Owner, current, record) || mentions(current, record, spelt) == thorough {
					continue
				}
				topic := topics.nearest(record.Time)
				if topic == nil {
					topic = current
				}
				for _, item := range s.Decoder.Unpack(ctx, nil, topic, record) {
					d := s.deliveryOf(ctx, topic, item)
					if d != nil && intake.MustWait(d.err) {
						return d.err
					}
					s.consider(d)
				}
			}
		}
		if s.count > 0 || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

func mentions(topic *catalog.Topic, record *bus.Record, id []byte) bool {
	return bytes.Contains(record.Value, id) ||
		slices.ContainsFunc(record.Headers, func(h bus.Header) bool { return strings.HasSuffix(h.Value, string(id)) }) ||
		bytes.HasPrefix(id, []byte(topic.Name.Name+"@")) && intake.RecordID(topic.Name.Name, record) == string(id)
}

// deliveryOf returns nil for a record of another id. One that fails is also known by
// the id that its failure is listed under.
func (s *search) deliveryOf(ctx context.Context, topic *catalog.Topic, item intake.Unpacked) *delivery {
	d, record := &delivery{topic: topic, err: item.Err}, item.Record
	bare := *topic
	bare.Filter, bare.Transform = nil, nil
	if d.err == nil {
		d.raw, d.err = s.Decoder.Decode(ctx, &bare, record)
	}
	if d.err == nil {
		d.err = s.Decoder.Open(d.raw, topic, record)
	}
	if intake.MustWait(d.err) {
		return d // it may be the one
	}
	if d.err != nil {
		d.raw = nil
	}
	named, listed := d.raw != nil && d.raw.MessageID == s.MessageID, intake.RecordID(topic.Name.Name, record) == s.MessageID
	if !named && !listed {
		return nil
	}
	if d.event = d.raw; d.raw != nil && (topic.Filter != nil || topic.Transform != nil) {
		d.event, d.err = s.Decoder.Decode(ctx, topic, record)
	}
	if !named && d.err == nil {
		return nil
	}
	d.record = *record
	return d
}

func (s *search) consider(d *delivery) {
	if d == nil {
		return
	}
	s.count++
	if s.latest == nil || !d.record.Time.Before(s.latest.record.Time) {
		s.latest = d
	}
	if (s.fitting == nil || d.record.Time.Before(s.fitting.record.Time)) && s.fits(d) {
		s.fitting = d
	}
}

// readable returns a topic that a client may look into.
func (x *Inspector) readable(client, name string) (*catalog.Topic, error) {
	if x.Catalog.MayListen(client, name) {
		return x.Catalog.Topic(name), nil
	}
	if x.Catalog.May(auth.As(client), auth.Read, auth.Service{}) {
		return nil, refusal.NotFound.Errorf("there is no topic %q, so it has no events", name)
	}
	return nil, refusal.Forbidden.Errorf("%s may not read a topic %q; the admin registers topics and lists their readers", client, name)
}
