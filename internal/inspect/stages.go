package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
)

// A telling puts the facts of an inquiry into words, a stage at a time.
type telling struct {
	*inquiry
	out                 Explanation
	rule                *catalog.Rule // as it was; if there was none, the nearest version
	inForce             bool
	held                *gate.State // of its key, if its gate holds the event now
	dropping            bool        // events that its rule has dropped are yet to be recorded
	wasAside, ownerGone bool        // the rule's version has been set aside; its owner was deleted when the event came
	because             string      // the reason of the stage that stopped it
}

func (in *inquiry) tell(ctx context.Context) (*Explanation, error) {
	d, t := in.delivery, &telling{inquiry: in}
	when := d.record.Time
	if decision := in.decision(); decision != nil {
		t.rule, when = in.ruleOf(decision), decision.Time
	}
	t.inForce = t.rule != nil || in.rules.at(when) != nil
	t.rule = cmp.Or(t.rule, in.rules.nearest(when))
	t.rule = cmp.Or(t.rule.On(d.topic.Name.Name), t.rule)
	t.out = Explanation{Rule: in.Rule, RuleVersion: t.rule.Version, Topic: d.topic.Name.Name, MessageID: in.MessageID, Position: PositionOf(&d.record), Time: d.record.Time.UTC()}
	if e := cmp.Or(d.event, d.raw); e != nil {
		t.out.Event = e.Object
	}
	run, err := t.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	for _, step := range []struct {
		name string
		tell func() Stage
	}{
		{"decode", t.decodeStage}, {"filter", t.filterStage}, {"transform", t.transformStage},
		{"rule", t.ruleStage}, {"match", t.matchStage}, {"duplicate", t.duplicateStage},
		{"window", t.gateStage}, {"rights", t.rightsStage}, {"pool", func() Stage { return t.poolStage(run) }},
	} {
		stage := skipped("the event did not get this far")
		if t.out.Outcome == "" || step.name == "match" && d.event != nil {
			stage = step.tell()
		}
		stage.Stage = step.name
		t.out.Stages = append(t.out.Stages, stage)
	}
	t.summarise()
	return &t.out, nil
}

// lookUp reads where the event's gate and run stand now.
func (t *telling) lookUp(ctx context.Context) (*store.Run, error) {
	read := t.Store.Read(ctx)
	if t.decision() == nil {
		asides, err := read.Versions(t.rule.Aside().Name())
		owner, ownerErr := read.DefinitionAt(store.Name{Kind: catalog.KindClient, Owner: auth.Admin, Name: t.Owner}, t.out.Time)
		t.wasAside, t.ownerGone = len(asides) > 0, owner != nil && owner.Deleted
		return nil, errors.Join(err, ownerErr)
	}
	if err := t.lookAtGate(ctx); err != nil {
		return nil, err
	}
	if t.last == nil || t.last.RunID == "" {
		return nil, nil
	}
	if owner := cmp.Or(t.last.RunOwner, t.Owner); t.Catalog.May(auth.As(t.Owner), auth.Read, auth.Tenant(owner)) {
		return read.Run(owner, t.last.RunID)
	}
	return nil, nil
}

func (t *telling) summarise() {
	switch out := &t.out; {
	case out.Fired:
		out.Summary = "The rule fired: " + t.because
	case out.Outcome == pending || out.Outcome == decide.Paused || t.held != nil:
		out.Summary = "The rule has not fired yet: " + t.because
	default:
		out.Summary = "The rule did not fire: " + t.because
	}
	if t.duplicates > 0 && !t.repeated() {
		t.out.Summary += "; " + t.laterCopies()
	}
	if t.out.Summary += "."; t.rule.Name.Name != t.Rule {
		t.out.Summary += fmt.Sprintf(" It was named %q then.", t.rule.Name.Name)
	}
}

func sentence(format string, args []any) string {
	text := fmt.Sprintf(format, args...)
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func passed(format string, args ...any) Stage {
	return Stage{Status: "passed", Detail: sentence(format, args)}
}

func skipped(format string, args ...any) Stage {
	return Stage{Status: "skipped", Detail: sentence(format, args)}
}

func (t *telling) stopped(outcome, format string, args ...any) Stage {
	t.out.Outcome, t.because = outcome, fmt.Sprintf(format, args...)
	return Stage{Status: "stopped", Detail: sentence(format, args)}
}

func (s Stage) with(whole *pql.Clause) Stage {
	if whole != nil {
		s.Clauses = []*pql.Clause{whole}
	}
	return s
}

// overruled is for a stage that stops the event when tried again, although the audit
// trail shows that it got through.
func overruled() Stage {
	return passed("the event got through, but only after the topic had changed")
}

func (t *telling) decodeStage() Stage {
	switch d := t.delivery; {
	case d.raw != nil:
		return passed("the record was decoded")
	case t.decision() != nil:
		return overruled()
	default:
		return t.stopped(undecodableOutcome, "the record could not be decoded (%v)", d.err)
	}
}

func (t *telling) filterStage() Stage {
	d := t.delivery
	if d.topic.Filter == nil {
		return skipped("the topic has no filter")
	}
	if d.raw == nil {
		return overruled()
	}
	switch whole, err := d.topic.Filter.Explain(d.raw.Object, d.raw.Time); {
	case err == nil && whole.Held:
		return passed("the topic's filter kept the event").with(whole)
	case t.decision() != nil:
		return overruled()
	case err != nil:
		return t.stopped(undecodableOutcome, "the topic's filter failed (%v)", err)
	default:
		return t.stopped(filtered, "the topic's filter dropped the event, as %s", failing(whole)).with(whole)
	}
}

func (t *telling) transformStage() Stage {
	switch d := t.delivery; {
	case d.topic.Transform == nil:
		return skipped("the topic has no transform")
	case d.event != nil:
		return passed("the topic's transform reshaped the event")
	case t.decision() != nil || !errors.Is(d.err, intake.ErrTransform):
		return overruled()
	default:
		return t.stopped(undecodableOutcome, "the topic's transform failed (%s)", strings.TrimPrefix(d.err.Error(), "transform: "))
	}
}

func (t *telling) ruleStage() Stage {
	rule, topic := t.rule, t.delivery.topic
	switch {
	case t.decision() != nil:
	case !t.inForce && rule.UpdatedAt.After(t.out.Time):
		return t.stopped(noRule, "it did not exist when the event arrived, and was added at %s", stamp(rule.UpdatedAt))
	case !t.inForce:
		return t.stopped(noRule, "it had been deleted by then")
	case rule.Topic != topic.Name.Name:
		return t.stopped(noRule, "version %d, in force then, listened to the topic %q", rule.Version, rule.Topic)
	case !rule.Enabled:
		return t.stopped(disabled, "version %d, in force then, was disabled", rule.Version)
	case t.undecided && !t.turnedOff().IsZero():
		return t.stoppedByTurningOff()
	case t.undecided:
		return t.stopped(pending, "the event is still waiting on its topic to be decided")
	}
	if current := t.Catalog.Rule(t.Owner, t.Rule); current == nil || current.Revision != rule.Revision {
		return passed("version %d of the rule was in force; it has changed since", rule.Version)
	}
	return passed("version %d of the rule was in force, and still is", rule.Version)
}

// turnedOff is when the rule was first disabled or deleted after the event had arrived, or zero.
func (t *telling) turnedOff() time.Time {
	for _, d := range t.rules.versions {
		if rule := t.rules.spec(d); d.UpdatedAt.After(t.out.Time) && (rule == nil || !rule.Enabled) {
			return d.UpdatedAt
		}
	}
	return time.Time{}
}

func (t *telling) stoppedByTurningOff() Stage {
	return t.stopped(disabled, "it was disabled or deleted at %s, before the event's turn came", stamp(t.turnedOff()))
}

func (t *telling) stoppedAside() Stage {
	return t.stopped(unrecorded, "version %d was set aside for its cost; redriving that failure offers it the event", t.rule.Version)
}

// matchStage shows the clauses even to an event that stopped at the rule, since that is the next question.
func (t *telling) matchStage() Stage {
	e := t.delivery.event
	if e == nil {
		return overruled()
	}
	whole, err := t.rule.Match.Explain(e.Object, e.Time)
	switch {
	case t.out.Outcome != "" && err == nil && whole.Held:
		return skipped("version %d of the rule would match the event", t.rule.Version).with(whole)
	case t.out.Outcome != "":
		return skipped("version %d of the rule would not match the event", t.rule.Version).with(whole)
	case err != nil && t.wasAside:
		return t.stoppedAside()
	case err != nil && (t.last == nil || t.last.Outcome == decide.Failed):
		return t.stopped(decide.Failed, "%s", t.Decider.Overworked())
	case err == nil && !whole.Held && t.decision() == nil:
		return t.stopped(unmatched, "%s", failing(whole)).with(whole)
	}
	return passed("the event matched").with(whole)
}

func (t *telling) laterCopies() string {
	if t.duplicates == 1 {
		return "a later copy with the same message id was dropped as a duplicate"
	}
	return fmt.Sprintf("%d later copies with the same message id were dropped as duplicates", t.duplicates)
}

func (t *telling) duplicateStage() Stage {
	switch {
	case t.queued && t.first == nil:
		return t.stopped(pending, "the event waits in the rule's queue until the earlier events of %s have been decided", strings.Join(t.rule.Topics(), " and "))
	case t.repeated() && t.last != nil:
		return t.stopped(decide.Duplicate, "it had seen this message id before, with the outcome %s at %s", t.last.Outcome, stamp(t.last.Time))
	case t.repeated():
		return t.stopped(decide.Duplicate, "it had seen this message id before")
	case t.duplicates > 0:
		return passed("this was the first copy; %s", t.laterCopies())
	case t.first != nil:
		return passed("the message id was new to the rule")
	case t.ownerGone || !t.Catalog.May(auth.As(t.Owner), auth.Read, &t.delivery.topic.Rights):
		return skipped("it does not count for a rule whose owner may not read the topic")
	case time.Since(t.out.Time) > t.Limits.RunRetention:
		return t.stopped(unrecorded, "the audit trail no longer goes back to this event")
	case t.wasAside:
		return t.stoppedAside()
	case !t.turnedOff().IsZero():
		return t.stoppedByTurningOff()
	}
	return t.stopped(unrecorded, "the audit trail has no decision, so its topic or its owner's rights changed before the event's turn came")
}

func (t *telling) rightsStage() Stage {
	switch {
	case t.last == nil && t.ownerGone:
		return t.stopped(decide.Denied, "the client %s had been deleted then", t.Owner)
	case t.last == nil:
		return t.stopped(decide.Denied, "the client %s was not among the topic's readers then", t.Owner)
	case t.last.Outcome == decide.Denied:
		return t.stopped(decide.Denied, "it was denied, as %s", t.last.Reason)
	case t.last.Outcome == decide.Loop:
		return t.stopped(decide.Loop, "%s", t.last.Reason)
	case t.last.RunOwner != "":
		return passed("the client %s could read the topic, and had a grant from %s", t.Owner, t.last.RunOwner)
	}
	return passed("the client %s could read the topic, and owns the workflow", t.Owner)
}

func (t *telling) poolStage(run *store.Run) Stage {
	last := t.last
	if last.Outcome == decide.Failed {
		return t.stopped(decide.Failed, "its action failed (%s)", last.Reason)
	}
	if last.Outcome == runs.Skipped {
		return t.stopped(runs.Skipped, "its run of %q was skipped, as %s", last.Workflow, last.Reason)
	}
	t.out.Fired, t.out.Outcome, t.out.RunID = true, decide.Triggered, last.RunID
	if last.RunID == "" {
		t.because = fmt.Sprintf("it saved the workflow %q", last.Workflow)
		return skipped("saving a workflow takes no slot")
	}
	if t.because = fmt.Sprintf("it started a run of %q", last.Workflow); t.first.Outcome == decide.Failed {
		t.because += " after a redrive"
	}
	switch {
	case run == nil:
		return passed("the run was queued")
	case run.HeldBy != "":
		t.because += ", which is held back: " + runs.WaitsFor(run)
		return Stage{Status: "stopped", Detail: "The run is held back: " + runs.WaitsFor(run) + "."}
	case run.Status == store.Queued:
		t.because += fmt.Sprintf(", which is waiting for a slot in the pool %q", run.Pool)
		return Stage{Status: "stopped", Detail: fmt.Sprintf("The run is waiting for a slot in the pool %q.", run.Pool)}
	case run.StartedAt.IsZero():
		t.because += ", which " + standing(run.Status)
		return passed("the run was queued in the pool %q", run.Pool)
	}
	t.because += ", which " + standing(run.Status)
	return passed("the run got a slot in the pool %q after %v", run.Pool, max(run.StartedAt.Sub(run.CreatedAt), 0).Round(time.Millisecond))
}

func standing(status store.Status) string {
	switch {
	case status == store.Canceled:
		return "was canceled"
	case status.Finished():
		return string(status)
	}
	return "is " + string(status)
}
