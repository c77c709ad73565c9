package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
)

// A Backtest is what a draft rule would have done to the events that its topic keeps.
type Backtest struct {
	Rule        string    `json:"rule"`
	Topic       string    `json:"topic"`
	Topics      []string  `json:"topics" doc:"All that the draft hears. The counts of events are of these"`
	Since       time.Time `json:"since,omitzero"`
	Events      int       `json:"events"`
	Filtered    int       `json:"filtered" doc:"Events that the topic's filter drops"`
	Undecodable int       `json:"undecodable"`
	Draft       Tally     `json:"draft"`
	Live        *Tally    `json:"live" doc:"The same for the live rule of that name, or null"`
	NewlyFired  Sample    `json:"newly_fired" doc:"Events that fire the draft but not the live rule"`
	Stopped     Sample    `json:"stopped" doc:"Events that fire the live rule but not the draft"`
	Undecided   Sample    `json:"undecided" doc:"Events that fire one of the two, while the other's gate still holds them"`
	Approximate bool      `json:"approximate" doc:"Set if so many events matched that duplicates far apart may count as new"`
}

// A Tally counts a rule's matches by their final outcome.
type Tally struct {
	Matched   int `json:"matched"`
	Triggered int `json:"triggered"`
	Runs      int `json:"runs" doc:"How often the rule acts, which is fewer than triggered if its gate gathers events"`
	Duplicate int `json:"duplicate"`
	Windowed  int `json:"windowed"`
	Expired   int `json:"expired" doc:"Events that a count or a join held until their time ran out"`
	Failed    int `json:"failed"`
	Denied    int `json:"denied"`
	Loop      int `json:"loop"`
	Held      int `json:"held" doc:"Of the windowed, those that the gate still holds"`

	State  string   `json:"state" enum:"enabled,paused,disabled,broken,aside" doc:"Of the rule. A draft is tried as if it were enabled, and so is a live rule that is paused or aside"`
	Topics []string `json:"topics" doc:"That the rule hears"`

	FirstFailure *TrialFailure `json:"first_failure,omitempty"`
}

// A TrialFailure is why a match would have failed.
type TrialFailure struct {
	MessageID string `json:"message_id"`
	Message   string `json:"message"`
}

// A Sample counts events, and names the first of them.
type Sample struct {
	Count      int      `json:"count"`
	MessageIDs []string `json:"message_ids" doc:"At most 100"`
}

// Progress is how far a backtest has come.
type Progress struct {
	Events int       `json:"events"`
	Time   time.Time `json:"time" doc:"Of the latest event read"`
}

// maxBacktests bounds the memory of all an instance's backtests together.
const maxBacktests = 4

// Backtest puts a topic's events since a time through a draft, as if it were enabled,
// and through live, which may be nil. It uses today's topic, workflows and grants, and
// writes nothing. progress is called after each batch.
func (x *Inspector) Backtest(ctx context.Context, draft, live *catalog.Rule, since time.Time, progress func(Progress)) (*Backtest, error) {
	defer x.backtests.Add(-1)
	if x.backtests.Add(1) > maxBacktests {
		return nil, refusal.Busy.Errorf("%d backtests are running, which is the limit; try again when one has ended", maxBacktests)
	}
	x.Telemetry.Backtests.Inc()
	defer x.Telemetry.Backtests.Dec()
	sandbox, err := x.Decider.NewSandbox(ctx)
	if err != nil {
		return nil, err
	}
	b := &backtester{Inspector: x, owner: draft.Owner, sandbox: sandbox, result: Backtest{Rule: draft.Name.Name, Topic: draft.Topic, Topics: draft.Topics(), Since: since.UTC()}}
	ledger, topics := newLedger(idsPerGeneration), draft.Topics()
	b.result.Draft = x.tallyOf(draft)
	b.sandbox.Add(draft, counter{&b.result.Draft, ledger, draftSide})
	if live != nil {
		isBarred := func(topic string) bool { return !x.Catalog.MayListen(live.Owner, topic) }
		if b.result.Live = new(x.tallyOf(live)); live.Enabled && !slices.ContainsFunc(live.Topics(), isBarred) {
			b.sandbox.Add(live, counter{b.result.Live, ledger, liveSide})
			topics = append(topics, slices.DeleteFunc(live.Topics(), func(topic string) bool { return draft.On(topic) != nil })...)
		}
	}
	end := time.Now()
	if err := b.scan(ctx, topics, progress); err != nil {
		return nil, err
	}
	b.sandbox.Finish(end)
	b.result.NewlyFired, b.result.Stopped = ledger.only[draftSide].sample(), ledger.only[liveSide].sample()
	b.result.Undecided, b.result.Approximate = ledger.undecided.sample(), ledger.forgot
	return &b.result, nil
}

func (x *Inspector) tallyOf(rule *catalog.Rule) Tally {
	state, _ := x.Catalog.StateOfRule(rule)
	return Tally{State: state, Topics: rule.Topics()}
}

type backtester struct {
	*Inspector
	owner   string
	sandbox *decide.Sandbox
	result  Backtest
	read    int // the events of both rules' topics
}

func (b *backtester) scan(ctx context.Context, names []string, progress func(Progress)) (err error) {
	topics := map[string]*catalog.Topic{}
	for _, name := range names {
		if topics[name], err = b.readable(b.owner, name); err != nil {
			return err
		}
	}
	for stretch, err := range b.Decider.Scan(ctx, names, b.result.Since) {
		if err != nil {
			return err
		}
		topic := topics[stretch.Topic]
		records := slices.DeleteFunc(stretch.Records, func(r bus.Record) bool { return !b.Decoder.IsEventFor(b.owner, topic, &r) })
		if len(records) == 0 {
			continue
		}
		if err := b.decide(ctx, topic, records); err != nil {
			return err
		}
		progress(Progress{b.read, records[len(records)-1].Time})
	}
	return ctx.Err()
}

func (b *backtester) decide(ctx context.Context, topic *catalog.Topic, records []bus.Record) error {
	select {
	case b.cores <- struct{}{}:
		defer func() { <-b.cores }()
	case <-ctx.Done():
		return ctx.Err()
	}
	events, dropped, undecodable, err := b.sandbox.Decide(ctx, topic, records)
	if b.read += events; slices.Contains(b.result.Topics, topic.Name.Name) {
		b.result.Events += events
		b.result.Filtered += dropped
		b.result.Undecodable += undecodable
	}
	return err
}

// A counter is the [decide.Onlooker] of one side.
type counter struct {
	*Tally
	ledger *ledger
	side   side
}

func (c counter) Meet(topic, messageID string) (uint64, bool) {
	c.Matched++
	id := c.ledger.hash(topic, messageID)
	return uint64(id), c.ledger.markSeen(c.side, id)
}

func (c counter) StillHeld(id uint64, messageID string) {
	c.Held++
	c.ledger.markHeld(c.side, messageHash(id), messageID)
}

func (c counter) Hear(o decide.Outcome) {
	if o.Released {
		c.Windowed--
	}
	switch o.Outcome {
	case decide.Duplicate:
		c.Duplicate++
	case decide.Windowed:
		c.Windowed++
	case decide.Expired:
		c.Expired++
	case decide.Loop:
		c.Loop++
	case decide.Denied:
		c.Denied++
	case decide.Failed:
		if c.Failed++; c.FirstFailure == nil {
			c.FirstFailure = &TrialFailure{o.MessageID, o.Reason}
		}
	default:
		if c.Triggered++; !o.Shares {
			c.Runs++
		}
		c.ledger.markFired(c.side, messageHash(o.ID), o.MessageID)
	}
}
