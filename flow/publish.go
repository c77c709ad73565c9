package flow

import (
	"context"

	"github.com/pollen-flow/pollen/internal/base/ids"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

var publishKind = define(kind{
	name: "publish", key: "publish", doc: "Appends an event to a topic, once, and gives {message_id}.",
	Traits: Traits{Hosted: true, Request: []string{"topic", "id", "data"}},
	lacks: func(r *run) string {
		if r.opts.Publish == nil {
			return "the service's topics: call the flow there, or start it as a run"
		}
		return ""
	},
}, compilePublish)

type publishKeys struct {
	Topic spec.Text      `key:"topic,required" doc:"Where the event goes."`
	Data  *document.Node `key:"data,required" schema:"{type: [object, string]}" doc:"The event, with #{expression} for values."`
	ID    *document.Node `key:"id" schema:"{type: [string, number]}" doc:"Its message id. By default one that is derived from the run and the node."`
}

// A Publication is the event that a publish node appends.
type Publication struct {
	Topic, ID string
	Event     *value.Object
	// Entry is nil unless the run is durable. The host then records it, in the transaction that appends the event.
	Entry func(messageID string) Entry
}

// PublishesTo lists the topics of the flow's publish nodes, in file order.
func (f *Flow) PublishesTo() []Reference { return f.publishesTo }

func compilePublish(l *loader, d draft, keys *publishKeys) {
	if event := keys.Data; !event.IsNull() && event.Kind != document.Map && !placeholderInText.MatchString(event.Text) {
		l.Addf(event.Position, `an event is a map, as in data: {order: "#{order}"}`)
	}
	l.flow.publishesTo = append(l.flow.publishesTo, Reference{Kind: "topic", Text: keys.Topic})
	given := l.readData(d, "data", "id")
	d.prepare = func(ctx context.Context, c *cell) (request, *Error) {
		built, failure := given.build(ctx, c)
		if failure != nil {
			return nil, failure
		}
		r := &publishRequest{Publication: Publication{Topic: keys.Topic.Value, ID: c.key()}}
		event, _ := built.Get("data")
		if r.Event, _ = event.(*value.Object); r.Event == nil {
			return nil, permanentf(CodeScript, "%v: an event is a map, not %s", keys.Data.Position, describe(event))
		}
		if id, _ := built.Get("id"); !keys.ID.IsNull() {
			// Events that lack their id would all pass for one.
			if r.ID = ids.Text(id); r.ID == "" {
				return nil, permanentf(CodeScript, "%v: id must be text or a number, not %s", keys.ID.Position, describe(id))
			}
		}
		return r, nil
	}
}

type publishRequest struct {
	plainRequest
	Publication
}

func published(messageID string) value.Value { return value.ObjectOf("message_id", messageID) }

func (r *publishRequest) do(ctx context.Context, c *cell) (value.Value, *Error) {
	run := c.scope.run
	if run.opts.Journal != nil {
		r.Entry = func(messageID string) Entry { return Entry{c.keyOf(resultKey), published(messageID)} }
	}
	messageID, err := run.opts.Publish(ctx, r.Publication)
	if err != nil {
		return nil, c.hostFailure(ctx, err)
	}
	c.recorded = r.Entry != nil
	return published(messageID), nil
}

func (r *publishRequest) describe() Call {
	return Call{
		Intent: "would publish on the topic " + r.Topic, Usual: published(r.ID),
		Request: value.ObjectOf("topic", r.Topic, "id", r.ID, "data", r.Event),
	}
}
