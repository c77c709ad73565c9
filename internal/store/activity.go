package store

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Measure is something that the overview charts.
type Measure string

// The measures. Queued runs and undecided events are levels; the others are counts.
const (
	MeasureEvents    Measure = "events"
	MeasureMatches   Measure = "matches"
	MeasureRepeats   Measure = "repeats" // the matches whose message id their rule had met before
	MeasurePosted    Measure = "posted"  // to a topic that may keep them undecided until it has a rule
	MeasureRuns      Measure = "runs"
	MeasureFailures  Measure = "failures"
	MeasureQueued    Measure = "queued"
	MeasureUndecided Measure = "undecided"
	MeasureWithoutID Measure = "without_id"
)

// Measures lists those that are charted.
var Measures = []Measure{MeasureEvents, MeasureMatches, MeasureRepeats, MeasureRuns, MeasureFailures, MeasureQueued, MeasureUndecided}

// IsLevel reports whether an interval holds the measure's peak, and not its sum.
func (m Measure) IsLevel() bool { return m == MeasureQueued || m == MeasureUndecided }

// A Series is a measure of one owner's work or, without an owner, of one topic.
type Series struct {
	Measure      Measure
	Owner, Topic string
}

// A Period is a stretch of time up to now, cut into intervals of Step.
type Period struct {
	Name      string
	Step      time.Duration
	Intervals int
}

// Periods are those that activity is kept for. Each has rows of its own, so that reading
// one costs the same however much has happened.
var Periods = []Period{{"10m", 10 * time.Second, 60}, {"1h", time.Minute, 60}, {"24h", 30 * time.Minute, 48}}

// Start is when the period's first interval begins. Its last one holds now.
func (p Period) Start(now time.Time) time.Time {
	return now.Truncate(p.Step).Add(-time.Duration(p.Intervals-1) * p.Step)
}

// An Amount is the value of a series in the interval that begins at Start.
type Amount struct {
	Series
	Start time.Time
	Value int64
}

// AddActivity adds amounts to the current interval of each period.
func (tx *Tx) AddActivity(amounts map[Series]int64) error {
	// Sorted, so that two instances do not deadlock.
	all := slices.SortedFunc(maps.Keys(amounts), func(a, b Series) int {
		return cmp.Or(cmp.Compare(a.Measure, b.Measure), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Topic, b.Topic))
	})
	for _, period := range Periods {
		err := execEach(tx, all, `INSERT INTO activity VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (period, owner, start, measure, topic) DO UPDATE SET amount = CASE
				WHEN NOT $7 THEN activity.amount + excluded.amount
				WHEN excluded.amount > activity.amount THEN excluded.amount
				ELSE activity.amount END`,
			func(s Series) []any {
				return []any{period.Name, s.Owner, tx.Now.Truncate(period.Step), string(s.Measure), s.Topic, amounts[s], s.Measure.IsLevel()}
			})
		if err != nil {
			return err
		}
	}
	return nil
}

// Activity lists an owner's amounts from start on, and those of every topic.
func (r Reader) Activity(period Period, owner string, start time.Time) ([]*Amount, error) {
	return rows(r, func(a *Amount) []any { return []any{(*string)(&a.Measure), &a.Owner, &a.Topic, &a.Start, &a.Value} },
		`SELECT measure, owner, topic, start, amount FROM activity WHERE period = $1 AND owner IN ($2, '') AND start >= $3`, period.Name, owner, start)
}

// TopicTotals sums a count of each topic over the longest period.
func (r Reader) TopicTotals(measure Measure) (map[string]int64, error) {
	period := Periods[len(Periods)-1]
	amounts, err := rows(r, func(a *Amount) []any { return []any{&a.Topic, &a.Value} },
		`SELECT topic, amount FROM activity WHERE period = $1 AND owner = '' AND start >= $2 AND measure = $3`, period.Name, period.Start(time.Now()), string(measure))
	totals := map[string]int64{}
	for _, amount := range amounts {
		totals[amount.Topic] += amount.Value
	}
	return totals, err
}

// PruneActivity deletes the intervals that no period reaches any more.
func (tx *Tx) PruneActivity() error {
	return execEach(tx, Periods, `DELETE FROM activity WHERE period = $1 AND start < $2`,
		func(p Period) []any { return []any{p.Name, p.Start(tx.Now)} })
}
