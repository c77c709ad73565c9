package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// A Question asks what a rule made of an event.
type Question struct {
	Owner, Rule, MessageID string
	Since                  time.Time // how far back to look; zero is all that is kept
}

// An Explanation says why an event did or did not fire a rule.
type Explanation struct {
	Rule        string        `json:"rule"`
	RuleVersion int64         `json:"rule_version" doc:"The version that the clauses are from"`
	Topic       string        `json:"topic"`
	MessageID   string        `json:"message_id"`
	Position    string        `json:"position" doc:"Of this copy of the event, among those that its topic keeps"`
	Time        time.Time     `json:"time" doc:"When the topic received it"`
	Event       *value.Object `json:"event" doc:"As the rule saw it, or as far as it got; null if it cannot be decoded"`
	Deliveries  int           `json:"deliveries" doc:"How many of the topic's records have this message id"`
	Fired       bool          `json:"fired"`
	Outcome     string        `json:"outcome" enum:"triggered,duplicate,windowed,paused,expired,skipped,dropped,denied,loop,failed,undecodable,filtered,no_rule,disabled,unmatched,pending,unrecorded"`
	RunID       string        `json:"run_id"`
	Summary     string        `json:"summary"`
	Stages      []Stage       `json:"stages"`
}

// A Stage is one step on the way from a record to a run.
type Stage struct {
	Stage   string        `json:"stage" enum:"decode,filter,transform,rule,match,duplicate,window,rights,pool"`
	Status  string        `json:"status" enum:"passed,stopped,skipped"`
	Detail  string        `json:"detail"`
	Clauses []*pql.Clause `json:"clauses,omitempty" doc:"The whole condition, with its parts inside it"`
}

// The outcomes of an event that came to no decision in the audit trail.
const (
	undecodableOutcome = "undecodable"
	filtered           = "filtered"
	noRule             = "no_rule"
	disabled           = "disabled"
	unmatched          = "unmatched"
	pending            = "pending"
	unrecorded         = "unrecorded"
)

// explainPatience is how long a question waits for an event that has only just arrived.
const explainPatience = time.Second

// An inquiry gathers the facts of one explanation. The audit trail is the truth about
// what was decided. What leaves no record there is worked out again, with the
// definitions of the time.
type inquiry struct {
	*Inspector
	Question
	rules   *history[catalog.Rule]
	renamed bool // some of those versions have another name

	first, last *store.AuditRecord // of the decisions other than duplicate
	duplicate   *store.AuditRecord // the latest
	duplicates  int
	delivery    *delivery
	undecided   bool
	queued      bool // the event may be in its rule's queue, for which there is no record unless the rule is paused
}

// Explain answers a question about an event that its topic still has.
func (x *Inspector) Explain(ctx context.Context, q Question) (*Explanation, error) {
	in := &inquiry{Inspector: x, Question: q}
	var err error
	if in.rules, err = historyOfRule(ctx, x, q.Owner, q.Rule); err != nil {
		return nil, err
	}
	in.renamed = slices.ContainsFunc(in.rules.versions, func(d *store.Definition) bool { return d.Name.Name != q.Rule })
	if in.rules.nearest(time.Now()) == nil {
		entry, err := x.Catalog.Find(catalog.KindRule, q.Owner, q.Rule)
		if err == nil {
			err = refusal.Conflict.Errorf("the rule %q no longer compiles: %v", q.Rule, entry.Broken)
		}
		return nil, err
	}
	if q.MessageID == "" {
		return nil, refusal.Invalid.Errorf("name the event with ?message_id=")
	}
	if err := in.readTrail(ctx); err != nil {
		return nil, err
	}
	deliveries, err := in.findDelivery(ctx)
	if err != nil {
		return nil, err
	}
	if in.first == nil {
		if err := in.awaitDecision(ctx); err != nil {
			return nil, err
		}
	}
	explanation, err := in.tell(ctx)
	if err == nil {
		explanation.Deliveries = deliveries
	}
	return explanation, err
}

// readTrail takes the decisions on the delivery's topic, or on the latest topic that has any.
func (in *inquiry) readTrail(ctx context.Context) error {
	in.first, in.last, in.duplicate, in.duplicates = nil, nil, nil, 0
	var topic string
	if in.delivery != nil {
		topic = in.delivery.topic.Name.Name
	}
	filter := store.AuditFilter{Owner: in.Owner, Rule: in.Rule, MessageID: in.MessageID, Kind: "match"}
	if in.renamed {
		filter.Rule = "" // The records have the name that it had then.
	}
	for page := (store.Page{Limit: 1000}); ; {
		records, err := in.Store.Read(ctx).AuditTrail(filter, page)
		for _, record := range records {
			if page.Before = record.Seq; !in.isOfTheRule(record) {
				continue
			}
			switch topic = cmp.Or(topic, record.Topic); {
			case record.Topic != topic:
			case record.Outcome == decide.Duplicate:
				in.duplicate, in.duplicates = cmp.Or(in.duplicate, record), in.duplicates+1
			case record.Outcome == decide.Paused && in.last != nil: // it has left the queue since
			default:
				in.first, in.last = record, cmp.Or(in.last, record)
			}
		}
		if len(records) < page.Limit {
			return err
		}
	}
}

// isOfTheRule tells the records under a former name from those of another rule that has since been given that name.
func (in *inquiry) isOfTheRule(record *store.AuditRecord) bool {
	return !in.renamed || record.Rule == in.Rule || slices.ContainsFunc(in.rules.versions, func(d *store.Definition) bool {
		return d.Name.Name == record.Rule && (d.Version == record.Version || record.Outcome == decide.Dropped)
	})
}

// decision is the record of the delivery's own match, or nil.
func (in *inquiry) decision() *store.AuditRecord {
	if in.repeated() {
		return in.duplicate
	}
	return in.first
}

// repeated reports whether the delivery is a later copy, since the first has expired.
func (in *inquiry) repeated() bool {
	return in.duplicate != nil && (in.first == nil && !in.queued || in.delivery != nil && in.delivery.record.Time.After(in.first.Time))
}

// ruleOf returns the version that made a decision, or nil.
func (in *inquiry) ruleOf(decision *store.AuditRecord) *catalog.Rule {
	for _, d := range slices.Backward(in.rules.versions) {
		// In old stores, versions count from 1 again after a deletion. Instances' clocks may differ a little.
		if (!in.renamed || d.Name.Name == decision.Rule) && d.Version == decision.Version && !d.Deleted && d.UpdatedAt.Before(decision.Time.Add(time.Second)) {
			return in.rules.spec(d)
		}
	}
	return nil
}

// findDelivery picks the copy that the rule acted on, or else the latest, and counts the copies.
func (in *inquiry) findDelivery(ctx context.Context) (int, error) {
	var acting *catalog.Rule
	var topics []string
	if decision := in.decision(); decision != nil {
		acting, topics = in.ruleOf(decision).On(decision.Topic), []string{decision.Topic}
	} else {
		for _, d := range slices.Backward(in.rules.versions) {
			topics = append(topics, slices.DeleteFunc(in.rules.spec(d).Topics(), func(topic string) bool { return slices.Contains(topics, topic) })...)
		}
	}
	s := &search{Inspector: in.Inspector, Question: in.Question, fits: func(d *delivery) bool {
		if acting == nil || d.event == nil {
			return false
		}
		held, err := acting.Match.Match(d.event.Object, d.event.Time)
		return held || err != nil
	}}
	for i, name := range topics {
		topic, err := in.readable(in.Owner, name)
		if err == nil {
			err = s.through(ctx, topic)
		} else if i > 0 {
			continue // only an earlier version listened to it
		}
		if in.delivery = cmp.Or(s.fitting, s.latest); in.delivery != nil || err != nil {
			return s.count, err
		}
	}
	return 0, in.notFound(topics[0])
}

func (in *inquiry) notFound(topic string) error {
	if !in.Since.IsZero() {
		return refusal.NotFound.Errorf("the topic %q has received no event with the message id %.200q since %s", topic, in.MessageID, stamp(in.Since))
	}
	if decision := cmp.Or(in.last, in.duplicate); decision != nil {
		return refusal.NotFound.Errorf("the event %.200q has expired from the topic %q; the audit trail has its outcome as %s at %s",
			in.MessageID, topic, decision.Outcome, stamp(decision.Time))
	}
	return refusal.NotFound.Errorf("the topic %q has no event with the message id %.200q: it never arrived, has another id, or has expired", topic, in.MessageID)
}

// awaitDecision finds out whether a delivery without a decision is still to be decided.
func (in *inquiry) awaitDecision(ctx context.Context) error {
	for end := time.Now().Add(explainPatience); ; {
		horizon, err := in.Bus.Horizon(ctx, in.delivery.topic.Name.Name)
		if err != nil {
			return err
		}
		rule := in.Catalog.Rule(in.Owner, in.Rule)
		if in.queued, err = in.mayBeQueued(ctx, rule); err != nil {
			return err
		}
		// The trail is read last, so that it has every decision from before the horizon and the queue.
		if err := in.readTrail(ctx); err != nil {
			return err
		}
		in.undecided = in.decision() == nil && !in.delivery.record.Time.Before(horizon)
		soon := in.undecided || in.queued && in.first == nil && !rule.Paused
		if !soon || time.Now().After(end) || !duty.Sleep(ctx, 25*time.Millisecond, nil) {
			return ctx.Err()
		}
	}
}

// mayBeQueued reports whether a rule's queue reaches back to the delivery.
func (in *inquiry) mayBeQueued(ctx context.Context, rule *catalog.Rule) (bool, error) {
	if rule == nil {
		return false, nil
	}
	read := in.Store.Read(ctx)
	holding, err := read.Holding(rule.ID())
	if err != nil || holding.Queued == 0 {
		return false, err
	}
	first, err := read.FirstHeld(holding, nil, 1)
	return len(first) > 0 && (!rule.Gate.Traits().Ordered || !first[0].Time.After(in.delivery.record.Time)), err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
