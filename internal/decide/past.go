package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
)

// Past is the events of a period that are to be offered to a rule.
type Past struct {
	Owner, Rule string
	// Lane names a separate set of states at the rule's gate, so that past events do not meet live ones.
	// The timer leaves those states alone, since all of them are long overdue.
	Lane         string
	Since, Until time.Time

	// skips is set if the events are those that the rule missed while it was set aside.
	skips func(topic string, r *bus.Record) bool
}

func (p Past) isBackfill() bool { return p.skips == nil }

// A PastTally counts one piece.
type PastTally struct {
	Matches int
	Offered int // the matches that were new to the rule
	Refused int // the events that failed or were denied, which a gate may have held since an earlier piece
	Reached time.Time
}

// A Pacer says how fast past events may go.
type Pacer interface {
	// Turn blocks until the next piece may go, and says how many runs that may start.
	Turn(ctx context.Context) (mostRuns int, err error)
	// Count is called in the transaction of a backfill's piece. An error undoes the piece.
	Count(tx *runs.Tx, piece PastTally) error
}

// ErrRuleOff says that a rule can be offered no more events.
var ErrRuleOff = errors.New("the rule is gone or disabled")

// CheckPast returns where a backfill may start, which is no further back than the rule remembers the message ids that it has met.
func (d *Decider) CheckPast(rule *catalog.Rule, since, until time.Time) (time.Time, error) {
	start := since
	for _, name := range rule.Topics() {
		memory := d.limits.RunRetention
		if topic := d.catalog.Topic(name); topic != nil {
			memory = max(memory, topic.Retention)
		}
		if forgotten := time.Now().Add(-memory).UTC(); rule.CreatedAt.Before(forgotten) && start.Before(forgotten) {
			start = forgotten
		}
	}
	// A local topic has let go of such events too, so its backfill misses nothing by starting later.
	if start.After(until) || start.After(since) && d.bus.IsOutside() {
		return since, refusal.Invalid.Errorf("the rule no longer remembers which events from before %s it has acted on, so it could act on them twice; "+
			"start later, or go on anyway with force", start.Format(time.RFC3339))
	}
	return start, nil
}

// OfferPast has a rule decide past events, but for those whose message ids it has met. It waits while the rule is paused.
func (d *Decider) OfferPast(ctx context.Context, p Past, pacer Pacer) error {
	started := time.Now()
	p.Until = runs.Earlier(p.Until, started)
	o := &offering{Decider: d, Past: p, pacer: pacer}
	if err := o.awaitRule(ctx); err != nil {
		return err
	}
	if err := o.awaitLiveEvents(ctx); err != nil {
		return err
	}
	for some, err := range d.Scan(ctx, o.rule.Topics(), p.Since) {
		if err == nil {
			err = o.examineAll(ctx, some)
		}
		if err != nil {
			return err
		}
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	return o.closeLane(ctx, func(t *transaction, s *slot) error { return t.handOver(o.rule, s, p.Until, started) })
}

// AbandonPast accounts for the events that a rule's gate still holds in the lane of an offer that was stopped.
func (d *Decider) AbandonPast(ctx context.Context, p Past) error {
	o := &offering{Decider: d, Past: p, rule: d.catalog.Rule(p.Owner, p.Rule)}
	if o.rule == nil {
		return nil // its gates went with it
	}
	return o.closeLane(ctx, func(t *transaction, s *slot) error {
		_, err := t.judge().letGo(o.rule, s, dusk, decision{outcome: Dropped, reason: "the backfill was stopped while the rule's gate held the event" + maySendAgain})
		return err
	})
}

// An offering is a [Past] that is under way.
type offering struct {
	*Decider
	Past
	pacer    Pacer
	rule     *catalog.Rule // its current version
	index    map[string]*pql.Index[*catalog.Rule]
	revision int64 // of the catalog, when the rule was read

	found    *findings          // what has been examined, but not recorded; or nil
	examined int                // how many events that is
	reached  time.Time          // the time of the last
	known    map[store.Key]bool // the matches among them that the rule had met, or nil until that is looked up
}

// awaitLiveEvents keeps a backfill from taking events into its lane that the live gate is about to meet, and would miss.
func (o *offering) awaitLiveEvents(ctx context.Context) error {
	if !o.isBackfill() || o.rule.Gate.Gate == nil {
		return nil
	}
	for _, topic := range o.rule.Topics() {
		for {
			if horizon, err := o.bus.Horizon(ctx, topic); err != nil {
				return err
			} else if !horizon.Before(o.Until) {
				break
			}
			if !duty.Sleep(ctx, lookAgainAfter, nil) {
				return ctx.Err()
			}
		}
	}
	return nil
}

// lookAgainAfter is how long an offering rests while it waits for something.
const lookAgainAfter = 250 * time.Millisecond

// awaitRule finds the rule as it is now, once it is not paused.
func (o *offering) awaitRule(ctx context.Context) error {
	for {
		if err := o.catalog.Refresh(ctx); err != nil {
			return err
		}
		revision, rule := o.catalog.Revision(), o.catalog.Rule(o.Owner, o.Rule)
		if rule == nil || !rule.Enabled {
			return ErrRuleOff
		}
		if rule != o.rule || revision != o.revision {
			o.revision = revision
			o.renew(rule)
		}
		if !rule.Paused || !duty.Sleep(ctx, lookAgainAfter, nil) {
			return ctx.Err()
		}
	}
}

// renew follows a change to the catalog. Matches may wait long for their turn, and must then act with today's rule and workflow.
func (o *offering) renew(rule *catalog.Rule) {
	o.rule, o.index = rule, map[string]*pql.Index[*catalog.Rule]{}
	for _, ear := range rule.Ears {
		o.index[ear.Topic] = pql.NewIndex[*catalog.Rule](o.limits.Rule())
		o.index[ear.Topic].Add(ear, ear.Match)
	}
	if o.found == nil {
		return
	}
	var renewed []*match
	for _, m := range o.found.matches {
		e, ear := m.event, rule.On(m.event.Topic)
		if ear == nil {
			continue
		}
		var broken *fault
		rules, err := o.index[e.Topic].Match(nil, e.JSON, e.Time)
		if err != nil {
			broken = &fault{string(flow.CodeLimit), o.Overworked()}
		} else if len(rules) == 0 {
			continue
		}
		m = o.newMatch(ear, e, broken, false)
		m.moveTo(o.Lane)
		e.shed()
		renewed = append(renewed, m)
	}
	o.found.matches = renewed
}

func (o *offering) examineAll(ctx context.Context, some TopicRecords) error {
	records := slices.DeleteFunc(some.Records, func(r bus.Record) bool {
		return r.Time.After(o.Until) || o.skips != nil && o.skips(some.Topic, &r)
	})
	for len(records) > 0 {
		topic, index := o.catalog.Topic(some.Topic), o.index[some.Topic]
		if topic == nil || index == nil {
			return nil // an edit has taken the rule off this topic
		}
		o.found = cmp.Or(o.found, &findings{again: true, lane: o.Lane, counts: map[string]int{}})
		o.found.topic, o.found.listeners = topic, catalog.Listeners{Rules: index}
		count, err := o.examine(ctx, o.found, records)
		if count > 0 {
			o.examined, o.reached = o.examined+count, records[count-1].Time
		}
		if records = records[count:]; err == nil && (o.found.work >= pieceWork || o.examined >= 10*pieceWork) {
			err = o.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// turn waits until the next transaction may go, and says how many runs it may start.
func (o *offering) turn(ctx context.Context) (int, error) {
	if o.pacer == nil {
		return slotsAtOnce, nil
	}
	most, err := o.pacer.Turn(ctx)
	if err == nil {
		err = o.awaitRule(ctx)
	}
	return max(most, 1), err
}

// flush records what has been examined, in as many transactions as the pacer asks for.
func (o *offering) flush(ctx context.Context) error {
	// A piece may mix the topics of a join. Its message ids are remembered for as long as any of those keeps events.
	for _, name := range o.rule.Topics() {
		if topic := o.catalog.Topic(name); o.found != nil && topic != nil && topic.Retention > o.found.topic.Retention {
			o.found.topic = topic
		}
	}
	for o.found != nil {
		piece, err := o.record(ctx, o.decideSome)
		if err != nil {
			return err
		}
		if o.found.matches = slices.Delete(o.found.matches, 0, piece.Matches); len(o.found.matches) == 0 {
			o.found, o.examined, o.known = nil, 0, nil
		}
	}
	return nil
}

// record fills a transaction once it is its turn, and has the pacer count it.
func (o *offering) record(ctx context.Context, fill func(t *transaction, mostRuns int) (PastTally, error)) (piece PastTally, _ error) {
	err := runs.InTurn(ctx, o.turn, func(most int) error {
		return o.transact(ctx, func(t *transaction) (err error) {
			if piece, err = fill(t, most); err != nil || o.pacer == nil || !o.isBackfill() {
				return err
			}
			if err := t.tx.GiveWay(t.runs[:min(most, len(t.runs))]); err != nil {
				return err
			}
			for _, run := range t.runs {
				run.Request.Cause.Operation = o.Lane
			}
			for _, made := range t.audit {
				if made.Outcome == Failed || made.Outcome == Denied || made.Outcome == Loop {
					piece.Refused++
				}
			}
			return o.pacer.Count(t.tx, piece)
		})
	})
	return piece, err
}

// decideSome decides the first of the matches that were found.
func (o *offering) decideSome(t *transaction, mostRuns int) (piece PastTally, err error) {
	matches := o.found.matches
	if err = t.lockCatalogIf(o.found.changesCatalog()); err == nil && o.known == nil {
		o.known, err = t.knownAmong(matches)
	}
	for err == nil && len(matches) > 0 && len(t.runs) < mostRuns && (piece.Matches == 0 || t.hasTime()) {
		some := o.firstOf(matches, mostRuns-len(t.runs))
		var offered int
		_, offered, err = t.decideAll(o.found, some, nil)
		matches = matches[len(some):]
		piece.Matches, piece.Offered, piece.Reached = piece.Matches+len(some), piece.Offered+offered, some[len(some)-1].event.Time
	}
	if len(matches) == 0 {
		piece.Reached = o.reached
	}
	return piece, err
}

// firstOf returns as many matches as are sure to start no more than some runs. One that the rule has met starts none, unless it ends a silence.
func (o *offering) firstOf(matches []*match, mostRuns int) []*match {
	for i, m := range matches {
		if !o.known[m.key] || m.rule.Gate.Traits().Silence {
			if mostRuns--; mostRuns < 0 {
				return matches[:i]
			}
		}
	}
	return matches
}

// closeLane has each of the lane's slots that holds events emptied, and then forgets the lane.
func (o *offering) closeLane(ctx context.Context, empty func(*transaction, *slot) error) error {
	for {
		if left, err := o.store.Read(ctx).GatesDue(o.rule.ID(), o.Lane, dawn, dusk, 1); err != nil {
			return err
		} else if len(left) == 0 {
			return o.store.DropLane(ctx, o.rule.ID(), o.Lane)
		}
		_, err := o.record(ctx, func(t *transaction, most int) (piece PastTally, _ error) {
			if err := t.lockChores([]chore{{id: o.rule.ID(), rule: o.rule}}); err != nil {
				return piece, err
			}
			rows, err := t.tx.GatesDue(o.rule.ID(), o.Lane, dawn, dusk, slotsAtOnce)
			for i := 0; i < len(rows) && err == nil && len(t.runs) < most && (i == 0 || t.hasTime()); i++ {
				s := t.adopt(rows[i])
				err = empty(t, s)
				s.Held = 0
			}
			return piece, err
		})
		if err != nil {
			return err
		}
	}
}

// handOver ends a lane's slot. What it holds at the end of the period goes to the live gate, if that still has time for it.
func (t *transaction) handOver(rule *catalog.Rule, s *slot, end, now time.Time) error {
	j := t.judge()
	if s.Shape != rule.Gate.Shape {
		return j.advance(rule, s, dusk)
	}
	switch err := j.advance(rule, s, end); {
	case err != nil || s.Held == 0:
		return err
	case s.Due.After(now):
	case rule.Gate.Traits().Detects:
		_, err := j.letGo(rule, s, dusk, decision{outcome: Dropped, reason: "the backfill's period ended while the rule's gate held the event" + maySendAgain})
		return err
	default:
		return j.release(rule, s)
	}
	held, err := t.take(rule, s, dusk)
	for i := 0; i < len(held) && err == nil; i++ {
		if err = t.open(held[i].event); err == nil {
			m := t.newMatch(rule, held[i].event, nil, false)
			m.queues = rule.Gate.Traits().Ordered
			err = t.pass(m)
		}
	}
	return err
}
