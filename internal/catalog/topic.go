package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/lang/engines"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// FormatJSON is the one format that needs no schema registry.
const FormatJSON = "json"

var topicKind = &Kind{
	Name: KindTopic, Doc: "How a stream of records becomes events, and who may use it.", Keys: new(topicKeys),
	Route: "/v1/topics", Access: AdminOnly, Folder: "topics", Hints: []string{"readers", "writers", "filter", "format", "retention", "start"},
	nameKey: "name", names: topicName,
	compile: compileTopic, admit: admitTopic, named: namedTopic, save: saveTopic, follow: followTopic,
}

var topicName = nameRule{regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`), "at most 249 letters, digits, dots, underscores and hyphens"}

type topicKeys struct {
	Name      string              `key:"name" doc:"By default the file's name, without its extension."`
	Format    string              `key:"format" words:"json avro protobuf" default:"json" doc:"How records are encoded. avro and protobuf need --schema-registry."`
	Webhook   webhookKeys         `key:"webhook" doc:"Lets a sender without a token post to /hooks/NAME, if it signs its requests."`
	Headers   spec.Map[spec.Text] `key:"headers" doc:"Fields that come from HTTP or Kafka headers and never from the body, as field: header."`
	KeyField  spec.Text           `key:"key_field" doc:"A field that comes from the record's key and never from the body."`
	Split     *pql.Expr           `key:"split" doc:"A PQL expression that gives a list, such as Records. Each item is an event of its own."`
	ID        spec.Key            `key:"id" doc:"A PQL expression or a list of them that gives the message id. A rule acts once for each id."`
	Key       spec.Key            `key:"key" doc:"A PQL expression on a posted event, or a list of them. Only events with one key stay in order, so instances can share the topic."`
	Filter    *pql.Rule           `key:"filter" doc:"A PQL condition. Other events are dropped before the rules."`
	Transform string              `key:"transform" doc:"A script that sees event, and gives the event that rules see."`
	Engine    spec.Text           `key:"engine" doc:"The language of the transform; js by default."`
	Readers   []spec.Text         `key:"readers" doc:"The clients that may listen, or \"*\" for all."`
	Writers   []spec.Text         `key:"writers" doc:"The clients that may send events, or \"*\" for all."`
	Retention spec.Span           `key:"retention" doc:"How long events are kept; 7d by default."`
	Start     string              `key:"start" words:"latest earliest" default:"latest" doc:"Where to begin: at the topic's registration (latest), or with its oldest record."`
	Lag       int64               `key:"lag,reported" doc:"Records that are not yet decided."`
	WithoutID int64               `key:"without_id,reported" doc:"Matching events of the last 24 hours for which id gave nothing."`
	Refused   map[string]int64    `key:"refused,reported" doc:"Requests to /hooks/NAME that this instance has refused since it started, by reason."`
	stalledKey
	commonKeys
}

// Schema implements [spec.Constrained].
func (*topicKeys) Schema() string {
	return `{properties: {name: {pattern: '` + topicName.pattern.String() + `'}, engine: {if: {type: string}, then: ` + spec.OneOfWords(engines.Names()...) + `}}}`
}

// A Topic says how a stream of records becomes events, and who may use it.
type Topic struct {
	*store.Definition
	Format    string
	Webhook   *Webhook // or nil
	Mapping   Mapping
	Split     *pql.Expr
	ID, Key   *pql.Expr
	Filter    *pql.Rule
	Transform script.Program
	Retention time.Duration
	Earliest  bool
	Rights    auth.Topic

	replaced context.Context // ends once a later version is current
	replace  context.CancelFunc
	formatAt diag.Position
}

// OnReplaced calls f, in a goroutine, once the topic has been edited or deleted. stop is as of [context.AfterFunc].
// It is for a topic that has a transform.
func (t *Topic) OnReplaced(f func()) (stop func() bool) { return context.AfterFunc(t.replaced, f) }

// Topic returns a topic, or nil.
func (v View) Topic(name string) *Topic { return specOf[*Topic](v.get(adminName(KindTopic, name))) }

// MayListen reports whether a topic exists, and a tenant's rules and waits may read it.
func (v View) MayListen(tenant, topic string) bool {
	v = v.Snapshot()
	t := v.Topic(topic)
	return t != nil && v.May(auth.As(tenant), auth.Read, &t.Rights)
}

func (t *Topic) subscription() bus.Subscription {
	s := bus.Subscription{Topic: t.Name.Name, Registered: t.CreatedAt}
	if !t.Earliest {
		s.Since = t.CreatedAt
	}
	return s
}

// defaultTopic is what a topic is when nothing but its name is known.
func (c *Catalog) defaultTopic(name string) *Entry {
	d := &store.Definition{
		Name:   store.Name{Kind: KindTopic, Owner: auth.Admin, Name: name},
		Source: value.Marshal(value.ObjectOf("name", name)),
	}
	return &Entry{Definition: d, Spec: &Topic{Definition: d, Format: FormatJSON, Retention: c.config.Limits.EventRetention, Rights: auth.Topic{BuiltIn: bus.IsBuiltIn(name)}}}
}

func compileTopic(in *compiler) any {
	var keys topicKeys
	if in.readKeys(&keys); bus.IsBuiltIn(in.entry.Name.Name) {
		in.Addf(in.root.Position, "names that start with \"pollen.\" are kept for the built-in topics")
	}
	for _, key := range []string{"id", "key"} {
		if n := in.root.Get(key); n.IsNull() {
			in.CheckComments(n) // a placeholder is a comment here, and duplicates would pass unnoticed
		}
	}
	if keys.ID.Expr != nil {
		in.checkMessageID(keys.ID.Expr, in.root.Get("id"))
	}
	if keys.Key.Expr != nil && keys.Format != FormatJSON {
		in.Addf(in.root.Get("key").Position, "key is read from posted JSON; the producers of a topic in %s set their records' keys themselves", keys.Format)
	}
	if keys.Split != nil && keys.Split.IsText() {
		in.Addf(in.root.Get("split").Position, "split is text, not a list; write a field without quotes of its own, as in Records")
	}
	topic := &Topic{
		Webhook: keys.Webhook.webhook, Mapping: in.mapping(&keys), Split: keys.Split,
		Definition: in.entry.Definition, Format: keys.Format, ID: keys.ID.Expr, Key: keys.Key.Expr, Filter: keys.Filter, Transform: in.transform(&keys),
		Retention: cmp.Or(keys.Retention.Duration, in.limits.EventRetention), Earliest: keys.Start == "earliest",
		Rights: auth.Topic{Readers: in.clients(keys.Readers, "readers"), Writers: in.clients(keys.Writers, "writers")},
	}
	topic.replaced, topic.replace = context.WithCancel(context.Background())
	if format := in.root.Get("format"); format != nil {
		topic.formatAt = format.Position
	}
	return topic
}

// checkMessageID refuses a list that reads nothing of an event, since all events would be duplicates of the first.
func (in *compiler) checkMessageID(id *pql.Expr, n *document.Node) {
	ofNothing, _ := id.Eval(value.NewObject(0), time.Time{}) // what is too costly for this fails on each event
	if parts, _ := ofNothing.([]value.Value); len(parts) > 0 && !slices.Contains(parts, nil) {
		var literally diag.Edit
		if n.Kind == document.Scalar {
			literally = n.Replaced("null")
		}
		in.Misreadf(n.Position, literally, "id is the same for every event; name fields without quotes, as in [shop, order]")
	}
}

func (in *compiler) clients(ids []spec.Text, what string) []string {
	for _, id := range ids {
		if id.Value != "*" && !clientName.allows(id.Value) {
			in.Addf(id.At, "%s lists client ids, or \"*\" for all; %q is neither", what, id.Value)
		}
	}
	return spec.Values(ids)
}

func (in *compiler) transform(keys *topicKeys) script.Program {
	engine, err := engines.Lookup(cmp.Or(keys.Engine.Value, engines.Default), nil)
	if err != nil {
		in.Addf(keys.Engine.At, "%v", err)
	}
	if err != nil || keys.Transform == "" {
		return nil
	}
	body := in.root.Get("transform")
	program, err := engine.Compile(script.Source{Text: keys.Transform, Limits: in.limits.Script()})
	if fault, ok := errors.AsType[*script.Error](err); ok {
		in.Addf(body.Within(fault.Line, fault.Column), "transform: %s", fault.Message)
	} else if err != nil {
		in.Addf(body.Position, "transform: %v", err)
	}
	return program
}

func admitTopic(a *admission) {
	if topic := specOf[*Topic](a.entry); topic.Format != FormatJSON && a.catalog.config.JSONOnly {
		a.problems.Addf(topic.formatAt, "the format %s needs a schema registry; start the service with --schema-registry URL", topic.Format)
	}
}

// namedTopic lets a definition listen to a topic that its owner may read. The admin's definitions register those that they name.
func namedTopic(a *admission, topic reference) {
	name, owner := topic.Name.Name, a.entry.Owner
	ownerMayRegister := a.May(auth.As(owner), auth.Manage, auth.Service{})
	switch {
	case a.publishes(topic):
		a.checkPublish(topic)
	case a.MayListen(owner, name):
	case bus.IsBuiltIn(name):
		a.problems.Addf(topic.at, "there is no built-in topic %q%s", name, diag.Suggest(name, bus.BuiltIn))
	case !topicName.allows(name):
		a.problems.Addf(topic.at, "a topic's name must be %s", topicName.form)
	case ownerMayRegister && (a.who.Actor == auth.Watcher || a.May(a.who.Actor, auth.Manage, auth.Service{})):
		a.implied = append(a.implied, a.catalog.defaultTopic(name))
		a.warnOfNewTopic(topic.Name)
	case ownerMayRegister:
		a.forbidden = refusal.Forbidden.Errorf("there is no topic %q, and no grant lets a client register one", name)
	default:
		a.forbidden = refusal.Forbidden.Errorf("%s may not read a topic %q; the admin registers topics and lists their readers", owner, name)
	}
}

// warnOfNewTopic is for a slip in a name, which registers a topic that stays empty. A project's files get a warning of their own.
func (a *admission) warnOfNewTopic(topic store.Name) {
	if hint := a.suggest(topic); hint != "" && a.who != projectCaller {
		warning := diag.Problem{Message: fmt.Sprintf("there was no topic %q, so that is a new one%s", topic.Name, hint)}
		if !slices.Contains(a.entry.Warnings, warning) {
			a.entry.Warnings = append(a.entry.Warnings, warning)
		}
	}
}

func saveTopic(s *saving, entry *Entry) error {
	if topic := specOf[*Topic](entry); topic == nil || entry.IsNew {
		return s.tx.Rewind(entry.Name.Name, topic != nil && topic.Earliest)
	}
	return nil
}

func followTopic(_ *Catalog, old, entry *Entry) []string {
	was, is := specOf[*Topic](old), specOf[*Topic](entry)
	if was != nil && was.Transform != nil {
		was.replace()
	}
	if was != nil && is != nil && was.Earliest == is.Earliest && was.CreatedAt.Equal(is.CreatedAt) {
		return nil // it is read as before
	}
	return []string{entry.Name.Name}
}
