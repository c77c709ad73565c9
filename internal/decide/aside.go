package decide

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
)

// A rule or a wait gets a strike each time that it meets the work limit, and is set aside once it has too many.
// One that stays just under the limit is as slow, so the time of such evaluations adds up to strikes too.
const (
	mostStrikes    = 10
	strikeLifetime = 10 * time.Second // one is forgiven in this time
	heavySteps     = pql.DefaultWork / 10
	timeInStrike   = 2 * time.Second
)

// A meter keeps the strikes that this instance has given.
type meter struct {
	mu      sync.Mutex
	cleanAt map[catalog.Aside]time.Time // when all of its strikes will have been forgiven
	// owed has, by a rule's revision, the strikes for parameters that were computed behind its gate.
	// They are given at its next match, since a rule is set aside at a record.
	owed map[int64]float64
}

func (m *meter) owe(rule *catalog.Rule) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owed == nil {
		m.owed = map[int64]float64{}
	}
	m.owed[rule.Revision]++
}

func (m *meter) collect(rule *catalog.Rule) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	strikes := m.owed[rule.Revision]
	delete(m.owed, rule.Revision)
	return strikes
}

// strike adds strikes, and reports whether they have reached the limit.
func (m *meter) strike(who catalog.Aside, strikes float64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.cleanAt == nil {
		m.cleanAt = map[catalog.Aside]time.Time{}
	}
	left := max(m.cleanAt[who].Sub(now), 0) + time.Duration(strikes*float64(strikeLifetime))
	if m.cleanAt[who] = now.Add(left); left <= (mostStrikes-1)*strikeLifetime {
		return false
	}
	delete(m.cleanAt, who)
	return true
}

// A referee oversees the listeners of a topic as it is consumed: it picks the version of each rule
// that applies to a record, and finds those that cost too much.
type referee struct {
	meter    *meter
	found    *findings
	revision int64 // the catalog's
	limit    int   // the work limit
	today    bool  // the record is offered afresh, so it meets the rules as they are now

	ctx    context.Context
	record *bus.Record
	since  time.Time // when the record's first evaluation began, or its last heavy one ended
}

// newReferee returns one that goes by the catalog's present revision.
func (d *Decider) newReferee(found *findings) *referee {
	return &referee{meter: &d.meter, found: found, revision: d.catalog.Revision(), limit: d.limits.RuleWork}
}

// over prepares the referee for the next record. r may be nil.
func (r *referee) over(ctx context.Context, record *bus.Record) pql.Referee[*catalog.Rule] {
	if r == nil {
		return nil
	}
	r.ctx, r.record, r.since = ctx, record, time.Now()
	return r
}

// Admits implements [pql.Referee].
func (r *referee) Admits(rule *catalog.Rule) bool {
	if r.today {
		return rule.IsCurrent() && !rule.IsAside()
	}
	return rule.Applies(r.record, r.revision) && r.ctx.Err() == nil
}

// Charge implements [pql.Referee].
func (r *referee) Charge(rule *catalog.Rule, steps int) {
	var strikes float64
	switch {
	case steps > r.limit:
		strikes = 1
	case steps >= heavySteps && r.found.listeners.Count() > 1: // a topic's only rule holds up no other
		strikes = float64(time.Since(r.since)) / float64(timeInStrike)
	default:
		return
	}
	r.since = time.Now()
	r.strike(rule.Aside(), rule.Definition, strikes)
}

// chargeMatch gives the strikes for what a rule computes once it has matched: its gate's key, its parts and its parameters.
func (r *referee) chargeMatch(m *match) {
	var strikes float64
	if m.rule.Gate.Gate != nil {
		strikes = r.meter.collect(m.rule)
	}
	if !m.overworked && m.action.metLimit() {
		strikes++
	}
	if strikes > 0 {
		r.strike(m.rule.Aside(), m.rule.Definition, strikes)
	}
}

// strike gives strikes to a rule or a wait, and sets it aside at the last. definition is the rule, or the wait's workflow.
func (r *referee) strike(who catalog.Aside, definition *store.Definition, strikes float64) {
	if r.meter.strike(who, strikes) {
		r.found.asides = append(r.found.asides, &aside{
			Aside: who, Since: r.record.Time, Partition: r.record.Partition, Offset: r.record.Offset, definition: definition,
		})
	}
}

// An aside is a rule or wait that is set aside, and where it stopped. Its failure keeps it for a redrive.
type aside struct {
	catalog.Aside
	Since     time.Time `json:"since"` // nothing that it missed is earlier
	Partition string    `json:"partition"`
	Offset    int64     `json:"offset"` // of the last record that it was tried on

	definition *store.Definition
}

// dateAsides moves back the time since which each aside has missed events, because other partitions may be further behind.
func (d *Decider) dateAsides(ctx context.Context, found *findings) error {
	for _, a := range found.asides {
		var horizon time.Time
		for _, topic := range append(d.catalog.Rule(a.Owner, a.Rule).Topics(), a.Topic) {
			of, err := d.bus.Horizon(ctx, topic)
			if err != nil {
				return err
			}
			horizon = runs.Earlier(horizon, of)
		}
		if horizon.Before(a.definition.UpdatedAt) {
			horizon = a.definition.UpdatedAt
		}
		if horizon.Before(a.Since) {
			a.Since = horizon
		}
	}
	return nil
}

func (t *transaction) setAside(a *aside) error {
	if changed, err := a.Save(t.tx.Tx, false); !changed {
		return err
	}
	t.changedCatalog = true
	detail := store.FailureDetail{Kind: store.AsideFailure, Code: string(flow.CodeLimit), Rule: a.Rule, Topic: a.Topic, Resume: encode(a)}
	what := "the rule"
	if a.Rule == "" {
		what, detail.Workflow = "a wait of the workflow", a.definition.Name.Name
	}
	detail.Message = fmt.Sprintf("%s kept coming to or near the work limit of %d steps, so it is set aside and has missed the events since %s; "+
		"make it cheaper, and then redrive this failure to offer it those events; any on which it met the limit are failures of their own", what, t.limits.RuleWork, a.Since.UTC().Format(time.RFC3339))
	t.tx.Fail(&store.Failure{Owner: a.Owner, FailureDetail: detail}, runs.Chain{})
	return nil
}

// lift lets a rule or wait that was set aside be tried again.
func (t *transaction) lift(a *aside) error {
	t.changedCatalog = true
	_, err := a.Save(t.tx.Tx, true)
	return err
}
