package flow

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

var sleepKind = define(kind{
	name: "sleep", key: "sleep", doc: "Lets time pass, and gives null: a duration such as 24h, {for: SCRIPT} or {until: SCRIPT}.",
	Traits: Traits{Failure: CodeTimeout}, passive: true,
}, compileSleep)

type sleepKeys struct {
	For   *document.Node `key:"for" doc:"A duration, or a script that gives one. A number from a script is milliseconds."`
	Until *document.Node `key:"until" doc:"A time, or a script that gives one."`
}

// A sleepForm is what stands under the key: a duration alone, or sleepKeys.
type sleepForm struct {
	alone *document.Node
	sleepKeys
}

// Read implements [spec.Type].
func (f *sleepForm) Read(r *spec.Reader, n *document.Node, what string) {
	if n.Kind == document.Scalar {
		f.alone = n
	} else {
		r.Read(n, &f.sleepKeys, what)
	}
}

// Schema implements [spec.Type].
func (*sleepForm) Schema() string { return spec.AnyOf(new(spec.Span), new(sleepKeys)) }

// Schema implements [spec.Constrained].
func (*sleepKeys) Schema() string { return `{oneOf: [required: [for], required: [until]]}` }

type sleepWork struct {
	isTime bool        // it is given its end, and not its length
	given  value.Value // unless a script gives it
	script *code
}

// As a script, a date such as 2027-03-14 would be a subtraction.
var writtenDate = regexp.MustCompile(`^\s*[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]`)

var writtenName = regexp.MustCompile(`^[\pL_][\pL\pN_.]*$`)

func compileSleep(l *loader, d draft, keys *sleepForm) {
	w := &sleepWork{isTime: keys.Until != nil}
	d.prepare, d.pauses = w.prepare, true
	switch length := keys.For; {
	case keys.alone != nil && (writtenName.MatchString(keys.alone.Text) || strings.HasPrefix(keys.alone.Text, "#{")):
		l.Addf(keys.alone.Position, "sleep must be a duration such as 24h; if a script gives it, write sleep: {for: %.60s}", strings.Trim(keys.alone.Text, "#{}"))
	case keys.alone != nil:
		w.given = l.readSleepLength(d, keys.alone)
	case (length == nil) != w.isTime:
		if len(l.Problems) == 0 {
			l.Addf(d.section.Position, "sleep needs a duration such as 24h, or one of for and until")
		}
	case w.isTime && writtenDate.MatchString(keys.Until.Text):
		w.given = keys.Until.Text
		if _, err := w.end(w.given, time.Time{}); err != nil {
			l.Addf(keys.Until.Position, "%v", err)
		}
	case w.isTime:
		w.script = l.readScript(keys.Until, "until", d.engine)
	default:
		if _, err := document.ParseDuration(length.Text); err == nil {
			w.given = l.readSleepLength(d, length)
		} else {
			w.script = l.readScript(length, "for", d.engine)
		}
	}
}

func (l *loader) readSleepLength(d draft, n *document.Node) string {
	switch length := l.Span(n, "sleep"); {
	case l.flow.timeout > 0 && length >= l.flow.timeout:
		l.Addf(n.Position, "%s", l.flow.cutShort(d.node, "sleep for "+n.Text))
	case d.timeout > 0 && length > d.timeout:
		l.Addf(n.Position, "%q could never sleep for %s, since its timeout is %v", d.name, n.Text, d.timeout)
	}
	return n.Text
}

// end is when a sleep that starts now is over.
func (w *sleepWork) end(given value.Value, now time.Time) (time.Time, error) {
	if w.isTime {
		if end, ok := pql.Timestamp(given); ok {
			return end, nil
		}
		return now, fmt.Errorf("until needs a time such as 2027-03-14T09:30:00Z, not %.60s", value.Marshal(given))
	}
	// A difference of two times is negative once the later one has passed.
	if kind := value.TypeName(given); (kind == "int" || kind == "float") && value.Text(given)[0] == '-' {
		return now, nil
	}
	length, err := document.ParseDuration(value.Text(given))
	if err != nil {
		return now, fmt.Errorf("for needs milliseconds or a duration such as 30s, 5m, 24h or 7d, not %.60s", value.Marshal(given))
	}
	return now.Add(length), nil
}

// prepare fixes the start and the end, which a durable run records so that no later attempt moves them.
func (w *sleepWork) prepare(ctx context.Context, c *cell) (request, *Error) {
	times, failure := c.stable(ctx, inputKey, false, func() (_ value.Value, failure *Error) {
		given := w.given
		if w.script != nil {
			if given, failure = c.evaluate(ctx, w.script, &c.env); failure != nil {
				return nil, failure
			}
		}
		now := c.scope.run.now()
		end, err := w.end(given, now)
		if err != nil {
			return nil, permanentf(CodeScript, "%v: %v", w.script.locate(0, 0), err)
		}
		return []value.Value{now.UnixMicro(), end.UnixMicro()}, nil
	})
	if failure != nil {
		return nil, failure
	}
	micros := times.([]value.Value)
	return &sleepRequest{start: time.UnixMicro(micros[0].(int64)), until: time.UnixMicro(micros[1].(int64))}, nil
}

type sleepRequest struct {
	plainRequest
	start, until time.Time
}

func (r *sleepRequest) do(ctx context.Context, c *cell) (_ value.Value, outcome *Error) {
	until, length := r.until, r.until.Sub(r.start).Round(time.Millisecond)
	// A node's context starts anew when the run resumes, but its timeout includes the time parked.
	if timeout := c.shortestTimeout(); timeout > 0 && timeout < length {
		until, outcome = r.start.Add(timeout), permanentf(CodeTimeout, "the timeout of %v has passed in a sleep of %v", timeout, length)
	}
	if failure := c.sleepUntil(ctx, c.step(), until); failure != nil {
		return nil, failure
	}
	c.noteReady(until)
	return nil, outcome
}

// sleepUntil returns nil once that time has come. A run that can park does so as the step.
func (c *cell) sleepUntil(ctx context.Context, step string, until time.Time) *Error {
	run := c.scope.run
	switch left := until.Sub(run.now()); {
	case left <= 0:
	case run.virtual != nil:
		return run.virtual.parkUntil(until)
	case run.opts.Mocks != nil && !c.node.raced: // in a dry run it would beat every event
	case c.canPark():
		return c.parkStepUntil(step, until, PauseSleep, "")
	case !c.node.raced && c.shortestTimeout() == 0 && left > memory.TimeLeft(ctx):
		// Like the timeout that it foresees, this is past any on_error.
		return &Error{Code: CodeTimeout, class: aborted, Message: fmt.Sprintf(
			"a sleep of %v would outlast the run's time limit; give the flow a longer timeout, or start it as a run of the service", left.Round(time.Second))}
	case !sleep(ctx, left):
		return interruption()
	}
	return nil
}

func (r *sleepRequest) describe() Call {
	return Call{Intent: "would sleep until " + r.until.UTC().Format(time.RFC3339)}
}
