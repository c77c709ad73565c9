package runs

import (
	"context"
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// A publication is an event that may go on its topic.
type publication struct {
	topic     *catalog.Topic
	record    bus.Record
	messageID string
}

// longestID bounds a message id that travels as a header.
const longestID = 1024

func (r *Runner) checkPublication(ctx context.Context, owner string, p flow.Publication, chain Chain) (*publication, error) {
	topic, err := r.catalog.TopicToPublish(owner, p.Topic)
	if err != nil {
		return nil, nodeRefusal(err)
	}
	if trace := telemetry.TraceIn(ctx); trace.Parent != "" {
		chain.Trace = trace
	}
	record := bus.Record{Value: value.Marshal(p.Event), Headers: chain.addTo([]bus.Header{{Key: bus.HeaderMessageID, Value: p.ID}})}
	if limit := r.limits.EventBytes; len(record.Value) > limit {
		return nil, &flow.Error{Code: flow.CodeLimit, Message: fmt.Sprintf("the event has %d bytes, over the event limit of %d", len(record.Value), limit)}
	} else if len(p.ID) > longestID {
		return nil, &flow.Error{Code: flow.CodeLimit, Message: fmt.Sprintf("the id has %d bytes, over the limit of %d", len(p.ID), longestID)}
	}
	if record.Key, err = topic.RecordKey(p.Event, &record); err != nil {
		return nil, nodeRefusal(err)
	}
	received := record
	received.Time = time.Now()
	messageID, _, err := topic.MessageID(topic.Mapping.Onto(p.Event, &received), &received)
	if err != nil {
		return nil, nodeRefusal(err)
	}
	return &publication{topic, record, messageID}, nil
}

// publish is a durable run's [flow.Options.Publish]. The event commits with the node's result.
func (a *Attempt) publish(ctx context.Context, p flow.Publication) (string, error) {
	event, err := a.runner.checkPublication(ctx, a.Run.Owner, p, ChainOf(a.Run))
	if err != nil {
		return "", err
	}
	a.runner.outbox.Place(&event.record)
	entry := p.Entry(event.messageID)
	step := store.Step{Run: a.Run.Seq, Key: store.KeyOf(entry.Key), Value: value.Marshal(entry.Value)}
	err = a.command(&command{apply: func(tx *Tx) error {
		isNew, err := tx.AddStep(step)
		if isNew {
			tx.Out.Add(p.Topic, event.record)
		}
		if isNew && event.topic.Earliest {
			tx.AfterCommit(func() { a.runner.telemetry.Activity.OfTopic(p.Topic, store.MeasurePosted, 1) })
		}
		return err
	}}, len(event.record.Value))
	if err != nil {
		return "", err
	}
	a.noteProgress(step)
	return event.messageID, nil
}
