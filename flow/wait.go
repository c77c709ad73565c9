package flow

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"

	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// A Wait describes the event that a wait node is waiting for.
type Wait struct {
	Node  string
	Step  string // as in [Event]
	Topic string
	// Match is a PQL rule that the event must match, or "".
	Match string
	// Key is a PQL expression on the event whose value must be Equals, or "".
	Key    string
	Equals value.Value
	// Lookback is how long before the run's start the event may have arrived.
	Lookback time.Duration
	// Timeout is the shortest timeout of the node and the nodes that called it, or 0.
	Timeout  time.Duration
	Position Position // of the topic
	// IncludeCause is set if the wait may take the event that started the run.
	IncludeCause bool
	// Cancels is set for an entry of cancel_on, which has no Node.
	Cancels bool
}

// The answers of [Journal.Await] besides an event.
var (
	ErrParked      = errors.New("the event has not come yet")
	ErrWaitExpired = errors.New("the wait has timed out")
)

// Waits lists the flow's wait nodes in file order, without Step and Equals.
func (f *Flow) Waits() []Wait { return slices.Clone(f.waits) }

// WaitKey is the form in which a wait's key and its equals are compared. Text that spells
// a number in the usual way is that number, so "7" meets 7, while "007" and "7.0" stay text.
func WaitKey(v value.Value) value.Value {
	switch v := v.(type) {
	case string:
		if usualNumber.MatchString(v) {
			if number, err := value.Parse([]byte(v)); err == nil && value.Text(number) == v {
				return number
			}
		}
	case []value.Value:
		parts := make([]value.Value, len(v))
		for i, part := range v {
			parts[i] = WaitKey(part)
		}
		return parts
	}
	return v
}

var usualNumber = regexp.MustCompile(`^-?[0-9]{1,100}(\.[0-9]{0,100}[1-9])?$`)

var waitKind = define(kind{
	name: "wait", key: "wait", doc: "Parks the run until an event arrives, and gives that event.",
	Traits: Traits{Awaits: true, Failure: CodeTimeout}, passive: true,
	lacks: func(r *run) string {
		if r.opts.Journal == nil {
			return needsDurableRun
		}
		return ""
	},
}, compileWait)

// eventKeys say which events are meant.
type eventKeys struct {
	Topic  spec.Text      `key:"topic,required" doc:"Where the event arrives."`
	Match  string         `key:"match" doc:"A PQL condition that the event must meet."`
	Key    spec.Key       `key:"key" doc:"A PQL expression on the event, or a list of them."`
	Equals *document.Node `key:"equals" doc:"A script that gives the value which the key must have."`
}

type waitKeys struct {
	eventKeys
	IncludeCause bool     `key:"include_cause" doc:"Lets it take the event that started the run."`
	Lookback     lookback `key:"lookback" default:"1m" doc:"How long before the run's start the event may have come."`
}

// Schema adds to the generated schema.
func (*waitKeys) Schema() string { return `{dependencies: {key: [equals], equals: [key]}}` }

// A lookback is a [spec.Span] that may be zero.
type lookback time.Duration

// Read implements [spec.Type].
func (b *lookback) Read(r *spec.Reader, n *document.Node, what string) {
	*b = lookback(r.Span(n, what))
}

// Schema implements [spec.Type].
func (*lookback) Schema() string { return `{anyOf: [` + new(spec.Span).Schema() + `, {enum: [0]}]}` }

type waitWork struct {
	Wait
	equals *code
}

func compileWait(l *loader, d draft, keys *waitKeys) {
	w := l.compileEvents(&keys.eventKeys, d.section, d.engine)
	w.Node, w.Lookback, w.Timeout, w.IncludeCause = d.name, time.Duration(keys.Lookback), d.timeout, keys.IncludeCause
	l.checkLongTimeout(d)
	d.prepare, l.flow.waits = w.prepare, append(l.flow.waits, w.Wait)
}

// checkLongTimeout asks for a unit on a node that parks, where a bare number would hardly mean milliseconds.
func (l *loader) checkLongTimeout(d draft) {
	if d.timeout > 0 {
		l.Span(d.definition.Get("timeout"), withArticle(d.kind.key)+"'s timeout")
	}
}

func (l *loader) compileEvents(keys *eventKeys, section *document.Node, engine script.Engine) *waitWork {
	w := &waitWork{
		Wait:   Wait{Topic: keys.Topic.Value, Match: keys.Match, Position: keys.Topic.At},
		equals: l.readScript(keys.Equals, "equals", engine),
	}
	if w.Match != "" {
		_, err := pql.Parse(w.Match)
		l.PQL(section.Get("match"), "match", err)
	}
	if keys.Key.Expr != nil {
		w.Key = keys.Key.String()
	}
	if section.Get("key").IsNull() != (keys.Equals == nil) {
		l.Addf(section.Position, "key and equals go together: key is read from the event, and equals is the value that it must have")
	}
	return w
}

func (w *waitWork) prepare(ctx context.Context, c *cell) (_ request, failure *Error) {
	r := &waitRequest{Wait: w.Wait}
	r.Step, r.Timeout = c.step(), c.shortestTimeout()
	if w.equals == nil {
		return r, nil
	}
	r.Equals, failure = c.stable(ctx, inputKey, w.equals.repeatable, func() (value.Value, *Error) {
		return c.evaluate(ctx, w.equals, &c.env)
	})
	if failure == nil && r.Equals == nil {
		failure = permanentf(CodeScript, "%v: equals is null, which no event's key can be", w.equals.locate(0, 0))
	}
	return r, failure
}

type waitRequest struct {
	plainRequest
	Wait
}

func (r *waitRequest) do(ctx context.Context, c *cell) (value.Value, *Error) {
	j := c.scope.run.journal
	switch event, err := j.Await(context.WithValue(j.ctx, earlierKey{}, Earlier{ctx, c, r.Equals}), r.Wait); {
	case errors.Is(err, ErrParked):
		return nil, errParked
	case errors.Is(err, ErrWaitExpired):
		expired := permanentf(CodeTimeout, "no event came on the topic %q within %v", r.Topic, r.Timeout)
		expired.cause = err
		return nil, expired
	default:
		return event, j.failure(err)
	}
}

func (r *waitRequest) describe() Call {
	return Call{Wait: &r.Wait, Intent: "would wait on the topic " + r.Topic, Refusal: r.Refusal}
}

// Refusal is as in [Call]. It holds a made-up event to the wait's own match and key. Those that are absent do not parse.
func (r Wait) Refusal(v value.Value) string {
	const refused = "would not take this event: "
	event, ok := v.(*value.Object)
	if !ok {
		return refused + "an event is a map"
	}
	if rule, err := pql.Parse(r.Match); err == nil {
		if holds, _ := rule.Match(event, time.Now()); !holds {
			return refused + "it does not match " + r.Match
		}
	}
	if expr, err := pql.ParseExpr(r.Key); err == nil {
		if key, _ := expr.Eval(event, time.Now()); !value.Equal(WaitKey(key), WaitKey(r.Equals)) {
			return fmt.Sprintf(refused+"its %s is %.200s, not %.200s", r.Key, value.Marshal(key), value.Marshal(r.Equals))
		}
	}
	return ""
}
