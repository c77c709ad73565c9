package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/pql"
)

// findings has the settings for examining a piece, and the matches, arrivals and failures that were found in it.
type findings struct {
	topic     *catalog.Topic
	listeners catalog.Listeners
	referee   *referee              // nil to try the listeners on every record, at any cost
	again     bool                  // the records have been consumed before, so only what is new of them is recorded
	lane      string                // of the backfill that they are for, if any
	inOrder   bool                  // no earlier event of the topic is undecided
	alone     bool                  // no earlier event of any topic is undecided
	behind    map[store.RuleID]bool // see [Decider.rulesBehind]
	dry       bool                  // the records are examined in a sandbox
	wanted    wantedFields          // the fields that a sandbox parses, or nil for all

	batch      *pql.Batch[*catalog.Rule] // see [findings.lookAhead]
	opensPiece bool                      // no work came before the record that is being examined
	written
	counts map[string]int // by the metric's result label
}

// written is the part of [findings] that needs a transaction.
type written struct {
	matches     []*match
	arrivals    []arrival
	undecodable []undecodable
	missed      []missedWait
	asides      []*aside
	// work counts what the piece will cost in time and memory. The match of a small event is 1, and so is workBytes of data.
	work      int
	withoutID int            // events for which the topic's id gave nothing
	counted   store.Payloads // those whose size is in work already
}

const workBytes = 4 << 10

func (d *Decider) newFindings(topic *catalog.Topic) *findings {
	return &findings{topic: topic, listeners: d.catalog.Listeners(topic.Name.Name), counts: map[string]int{}}
}

func (f *written) empty() bool {
	return len(f.matches)+len(f.arrivals)+len(f.undecodable)+len(f.missed)+len(f.asides) == 0
}

func (f *written) changesCatalog() bool {
	return len(f.asides) > 0 || slices.ContainsFunc(f.matches, func(m *match) bool { return m.rule.PutWorkflow != nil })
}

func (f *written) addMatch(m *match) {
	f.matches = append(f.matches, m)
	// The transaction may check or execute a run's parameters, which can be as large as the event.
	f.work += 1 + len(m.event.JSON)/(8*workBytes)
	switch {
	case m.action == nil:
	case m.action.put != nil:
		f.work += len(m.action.put.workflow.Source) / workBytes
	case m.action.run != nil:
		if f.counted == nil && m.event.payloads != nil {
			f.counted = store.Payloads{}
		}
		f.work += (len(m.action.run.Params) + f.counted.Take(m.event.payloads, m.action.run.Params)) / workBytes
	}
}

type undecodable struct {
	record *bus.Record
	err    error
}

// key keeps a record that is delivered again from being listed again.
func (u undecodable) key(topic *catalog.Topic) store.Key {
	return store.KeyOf("undecodable", topic.Name.Name, topic.CreatedAt.UTC().String(), intake.Position(u.record))
}

// errNextPiece says that a record is to be examined afresh, at the head of the next piece.
var errNextPiece = errors.New("the record has too many matches to share a piece")

// examine does all the work on a piece that needs no transaction, and returns how many records the piece has.
func (d *Decider) examine(ctx context.Context, found *findings, records []bus.Record) (int, error) {
	if bus.IsBuiltIn(found.topic.Name.Name) && found.listeners.Count() == 0 {
		found.counts["unmatched"] = len(records)
		return len(records), nil
	}
	started := time.Now()
	defer found.lookAhead(nil)
	for i := range records {
		if i%pql.BatchSize == 0 {
			found.lookAhead(records[i:min(i+pql.BatchSize, len(records))])
		}
		before := found.written
		switch err := d.examineRecord(ctx, &records[i], found); {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case errors.Is(err, errNextPiece) || err != nil && i > 0:
			found.written = before
			return i, nil
		case err != nil:
			return 0, err
		}
		if found.work >= pieceWork || len(found.asides) > 0 || time.Since(started) > pieceTime {
			return i + 1, nil
		}
	}
	return len(records), nil
}

// lookAhead has a large index look up the next few records together. It first releases the batch of the records before them.
func (f *findings) lookAhead(records []bus.Record) {
	if f.batch != nil {
		f.batch.Release()
		f.batch = nil
	}
	if len(records) > 1 && f.listeners.Rules.WorthBatching() && isMatchedAsSent(f.topic) {
		events := make([][]byte, len(records))
		for i := range records {
			events[i] = records[i].Value
		}
		f.batch = f.listeners.Rules.Batch(events)
	}
}

// isMatchedAsSent reports whether a topic's rules see the bytes of its records unchanged.
func isMatchedAsSent(t *catalog.Topic) bool {
	return t.Format == catalog.FormatJSON && len(t.Mapping) == 0 && t.Split == nil && t.Filter == nil && t.Transform == nil
}

// examineRecord examines each event of a record. An error is not the record's fault, and it must be examined again.
func (d *Decider) examineRecord(ctx context.Context, record *bus.Record, found *findings) error {
	found.opensPiece = found.work == 0
	results := make([]string, 0, 1)
	for _, item := range d.decoder.Unpack(ctx, make([]intake.Unpacked, 0, 1), found.topic, record) {
		result, err := "", cmp.Or(ctx.Err(), item.Err)
		if _, spillErr := d.makeRoom(ctx, found, item.Record); spillErr != nil {
			return spillErr
		} else if err == nil {
			// A record that causes a panic is listed as a failure, or it would stop its topic for good.
			err = duty.Catch(func() (err error) {
				result, err = d.examineItem(ctx, item.Record, found)
				return err
			})
		}
		if ctx.Err() != nil || errors.Is(err, errNextPiece) || intake.MustWait(err) {
			return cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			if result = "undecodable"; !found.again {
				found.undecodable = append(found.undecodable, undecodable{item.Record, err})
				found.work += 1 + len(item.Record.Value)/workBytes
			}
		}
		results = append(results, result)
	}
	for _, result := range results {
		found.counts[result]++
	}
	return nil
}

// makeRoom keeps one record from making its piece too large. The record is put off to the next piece or, if it
// is the first with any work, its matches so far are spilt. Sandboxes and backfills bound their work themselves.
func (d *Decider) makeRoom(ctx context.Context, found *findings, record *bus.Record) (spilt bool, _ error) {
	switch {
	case found.work < 2*pieceWork || found.dry || found.lane != "":
		return false, nil
	case !found.opensPiece:
		return false, errNextPiece
	}
	if err := d.spill(ctx, found, record); err != nil {
		return false, intake.Interrupted(err)
	}
	return true, nil
}

func (d *Decider) examineItem(ctx context.Context, record *bus.Record, found *findings) (result string, err error) {
	if intake.IsTombstone(record) {
		return "tombstone", nil
	}
	e, err := d.decoder.Decode(ctx, found.topic, record)
	if e == nil {
		return "filtered", err
	}
	return d.examineEvent(ctx, e, record, found)
}

func (d *Decider) examineEvent(ctx context.Context, decoded *intake.Event, record *bus.Record, found *findings) (result string, err error) {
	matchUnder := found.listeners.Rules.MatchUnder
	if found.batch != nil {
		matchUnder = found.batch.MatchUnder
	}
	rules, err := matchUnder(found.referee.over(ctx, record), nil, decoded.JSON, decoded.Time)
	var overworked []*catalog.Rule
	if limit, ok := errors.AsType[*pql.LimitError[*catalog.Rule]](err); ok {
		overworked = limit.Keys
	} else if err != nil {
		return "", err
	}
	if len(rules)+len(overworked)+len(found.listeners.Waits) == 0 {
		return "unmatched", nil
	}
	e := &event{Event: decoded}
	if found.wanted != nil && e.Object == nil {
		e.JSON = found.wanted.trim(e.JSON)
	}
	if err := d.decoder.Open(e.Event, found.topic, record); err != nil {
		return "", err
	}
	defer e.shed()
	if e.WithoutID {
		found.withoutID++
	}
	rules = slices.DeleteFunc(catalog.Latest(append(rules, overworked...)), func(rule *catalog.Rule) bool { return !d.decoder.MayHear(rule.Owner, e.Event) })
	if len(rules) > 0 && !found.dry {
		traced, span := d.telemetry.Tracer.Start(ctx, "event", e.Chain.Trace, "pollen.topic", e.Topic, "pollen.message_id", e.MessageID)
		e.Chain.Trace = telemetry.TraceIn(traced)
		defer span.End("")
	}
	e.users = len(rules)
	for _, rule := range rules {
		if spilt, err := d.makeRoom(ctx, found, record); err != nil {
			return "", err
		} else if spilt {
			e.forgetPayloads()
		}
		var broken *fault
		if slices.Contains(overworked, rule) {
			broken = &fault{string(flow.CodeLimit), d.Overworked()}
		}
		m := d.newMatch(rule, e, broken, found.dry)
		if found.referee != nil {
			found.referee.chargeMatch(m)
		}
		if found.lane != "" {
			m.moveTo(found.lane)
		}
		found.addMatch(m)
	}
	if awaited := d.collectArrivals(e, found); !awaited && len(rules) == 0 {
		return "unmatched", nil
	}
	found.work += len(e.JSON) / workBytes
	return "matched", nil
}
