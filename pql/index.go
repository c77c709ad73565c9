package pql

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// An Index holds rules by key and finds those that match an event. It files each
// rule under its tests of fields and computed values against literals, and evaluates only the rules whose tests
// an event passes, so the cost of an event hardly grows with their number. A rule
// without such a test, like `a + b > c`, is evaluated for every event.
//
// Match takes no lock, and sees each Add or Remove wholly or not at all.
type Index[K comparable] struct {
	nesting int // of events
	current atomic.Pointer[snapshot]

	mu      sync.Mutex // held by writers; guards the rest
	entries map[K]*entry
	fields  fieldRegistry
	serial  uint64
}

// A snapshot is an immutable state of an index.
type snapshot struct {
	root   *bucket
	fields fieldTable
	rules  int
}

// NewIndex returns an empty index. Of the limits it takes only Nesting, for events.
func NewIndex[K comparable](limits ...Limits) *Index[K] {
	x := &Index[K]{nesting: limitsOf(limits).Nesting, entries: map[K]*entry{}, fields: newFieldRegistry()}
	x.publish(nil)
	return x
}

// Add files a rule under key, in place of any rule that had the key.
func (x *Index[K]) Add(key K, r *Rule) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.serial++
	e := &entry{rule: *r, key: key, serial: x.serial, terms: x.fields.add(r)}
	root := x.drop(key).with(e, e.terms)
	x.entries[key] = e
	x.publish(root)
}

// Remove drops the rule of key, if there is one.
func (x *Index[K]) Remove(key K) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.publish(x.drop(key))
}

// drop forgets the rule of key, and returns the root without it.
func (x *Index[K]) drop(key K) *bucket {
	root := x.current.Load().root
	e, ok := x.entries[key]
	if !ok {
		return root
	}
	delete(x.entries, key)
	x.fields.remove(&e.rule)
	return root.without(e, e.terms)
}

func (x *Index[K]) publish(root *bucket) {
	x.current.Store(&snapshot{root, x.fields.fieldTable, len(x.entries)})
}

// Len is the number of rules.
func (x *Index[K]) Len() int { return x.current.Load().rules }

// Match appends to dst the keys of the rules that match event at the time now, in
// the order in which they were added.
//
// The error is a [*value.SyntaxError] unless event is an object that [value.Parse]
// accepts. It is a [*LimitError] if some rules reached their work limit; the other
// rules' matches are then returned with it.
func (x *Index[K]) Match(dst []K, event []byte, now time.Time) ([]K, error) {
	return x.MatchUnder(nil, dst, event, now)
}

// A Referee oversees the rules that an index evaluates for an event.
type Referee[K comparable] interface {
	// Admits is asked before a rule is evaluated. One that it turns away does not match.
	Admits(K) bool
	// Charge is told afterwards how many steps the rule took. That is more than its work limit if it reached that.
	Charge(key K, steps int)
}

// MatchUnder is [Index.Match] with a referee, which may be nil.
func (x *Index[K]) MatchUnder(referee Referee[K], dst []K, event []byte, now time.Time) ([]K, error) {
	current := x.current.Load()
	s := current.scan(event, x.nesting)
	if s == nil {
		return dst, refusal(event, x.nesting)
	}
	defer s.release()
	return matchScanned(s, current.root, referee, dst, now)
}

// scan reads an event for a search, which the caller releases. It returns nil if the event is malformed.
func (current *snapshot) scan(event []byte, nesting int) *search {
	s := searches.Get().(*search)
	s.reset(event, &current.fields)
	if s.maxDepth = nesting; !s.run() {
		s.release()
		return nil
	}
	return s
}

func matchScanned[K comparable](s *search, root *bucket, referee Referee[K], dst []K, now time.Time) ([]K, error) {
	s.evaluator.scan, s.evaluator.now = &s.scan, instantOf(now)
	var undecided []K
	for _, candidate := range s.find(root) {
		key, _ := candidate.key.(K) // fails for a nil interface, which is K's zero
		if referee != nil && !referee.Admits(key) {
			continue
		}
		held, err := s.evaluator.match(&candidate.rule)
		if referee != nil {
			referee.Charge(key, candidate.rule.work-s.evaluator.work)
		}
		if held {
			dst = append(dst, key)
		} else if err != nil {
			undecided = append(undecided, key)
		}
	}
	if undecided != nil {
		return dst, &LimitError[K]{undecided}
	}
	return dst, nil
}

// refusal says what is wrong with an event that the scanner did not accept.
func refusal(event []byte, nesting int) error {
	v, err := value.ParseDepth(event, nesting)
	if err != nil {
		return err
	}
	return &value.SyntaxError{Offset: skipSpace(event, 0), Err: errors.New("an event must be a JSON object, not " + kindOf(v))}
}

func kindOf(v value.Value) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case []value.Value:
		return "an array"
	}
	return "a number"
}

// A LimitError names the rules that reached their work limit on an event, so that
// it is unknown whether they match. It wraps [value.ErrLimit].
type LimitError[K comparable] struct{ Keys []K }

func (e *LimitError[K]) Error() string {
	return fmt.Sprintf("%v: the work limit was reached by rules %s", value.ErrLimit, shorten(fmt.Sprint(e.Keys)))
}

func (e *LimitError[K]) Unwrap() error { return value.ErrLimit }
