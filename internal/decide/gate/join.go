package gate

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
)

// A Join acts when each of its parts has an event with one key. Its memo has the stamp of each part's event, or 0.
type Join struct {
	Within     spec.Span      `key:"within,required" doc:"How long after a key's first event it waits for the other parts."`
	Key        spec.Key       `key:"key,valued" doc:"A PQL expression or a list of them. Events are joined if it is the same for them."`
	Parts      spec.Map[Part] `key:"parts,required" entry:"the part %q" blank:"true" doc:"By name: which events fill the part. An event fills the first that it fits."`
	Incomplete string         `key:"incomplete" words:"drop act" default:"drop" doc:"What to do when the time is up: nothing, or act with null for the missing parts."`
}

// A Part says which events fill one place in a [Join].
type Part struct {
	Match *pql.Rule `key:"match,short" doc:"A PQL condition. Without it, any event of the topic fits."`
	Topic spec.Text `key:"topic" refers:"topic" doc:"By default the rule's."`
	Key   spec.Key  `key:"key,valued" doc:"By default the join's."`
}

const mostParts = 64

var bareName = regexp.MustCompile(`^[\pL_][\pL\pN_.]*$`)

// Check implements [spec.Checked].
func (j *Join) Check(r *spec.Reader, n *document.Node) {
	if at := n.Get("parts"); at != nil && (len(j.Parts) < 2 || len(j.Parts) > mostParts) {
		r.Addf(at.Position, "a join needs from 2 to %d parts", mostParts)
	}
	isKeyed := func(part spec.Entry[Part]) bool { return !n.Get("key").IsNull() || !part.Node.Get("key").IsNull() }
	takenBy := map[[2]string]string{}
	for _, part := range j.Parts {
		if match := part.Value.Match; match != nil {
			events := [2]string{part.Value.Topic.Value, match.String()}
			if earlier, taken := takenBy[events]; taken {
				r.Addf(part.Key.At, "the part %q could never be filled, since %q takes the same events", part.Key.Value, earlier)
			} else if part.Node.Kind == document.Scalar && bareName.MatchString(part.Node.Text) && part.Node.Value() != true {
				r.Addf(part.Node.Position, "a part alone is a condition; write {topic: %s} for a topic, or %[1]s = true for a field", part.Node.Text)
			}
			takenBy[events] = part.Key.Value
		}
		if !isKeyed(part) && slices.ContainsFunc(j.Parts, isKeyed) {
			r.Addf(part.Key.At, "the part %q has no key, so it could never meet the parts that have one", part.Key.Value)
		}
	}
}

// Traits implements [Gate].
func (*Join) Traits() Traits { return Traits{Gathers: true, Ordered: true, Detects: true} }

// KeyOf implements [Gate].
func (j *Join) KeyOf() *pql.Expr { return j.Key.Expr }

// Reach implements [Gate].
func (j *Join) Reach() time.Duration { return j.Within.Duration }

// stampOf rises with the time, and is never 0.
func stampOf(e Event) int64 { return 1<<62 + e.Time.UnixMicro() }

func (j *Join) times(s State) []int64 {
	times := make([]int64, len(j.Parts))
	_, _ = binary.Decode(s.Memo, binary.BigEndian, times) // a new key has no memo
	return times
}

// Offer implements [Gate].
func (j *Join) Offer(s State, e Event) (State, Verdict) {
	times, part := j.times(s), slices.IndexFunc(j.Parts, func(p spec.Entry[Part]) bool { return p.Key.Value == e.Part })
	isLatest := times[part] == 0 || !e.Overtaken || stampOf(e) > times[part]
	if !isLatest || s.Held > 0 && s.Latest.Sub(e.Time) >= j.Within.Duration {
		return s, Skip
	}
	if due := e.Time.Add(j.Within.Duration); s.Held == 0 || due.Before(s.Due) {
		s.Due = due
	}
	if times[part] == 0 {
		s.Held++
	}
	if s.Held == len(j.Parts) {
		return State{}, Complete
	}
	times[part] = stampOf(e)
	s.Memo, _ = binary.Append(nil, binary.BigEndian, times) // numbers always encode
	return s, Replace
}

// Lapse implements [Gate].
func (j *Join) Lapse(s State, m Moment) (State, Verdict) {
	if j.Incomplete == "act" {
		return onceDue(s, m, Flush)
	}
	return onceDue(s, m, Expire)
}

// Awaits implements [Gate].
func (j *Join) Awaits(s State) string {
	var missing []string
	for i, at := range j.times(s) {
		if at == 0 {
			missing = append(missing, j.Parts[i].Key.Value)
		}
	}
	return strings.Join(missing, " and ")
}

// Tell implements [Gate].
func (j *Join) Tell(fate Fate, s State) string {
	switch fate {
	case Held:
		return fmt.Sprintf("its join waits for %s until %s", j.Awaits(s), when(s.Due))
	case Expired:
		return fmt.Sprintf("its join waited in vain for %s until %s", j.Awaits(s), when(s.Due))
	case Skipped:
		return "its join had or got a later event in its place"
	case Passed:
		return "the event went into a join that was then complete"
	}
	return "the event went into a join that was due by " + when(s.Due)
}
