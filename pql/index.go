package pql

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// An Index holds rules by key, and finds those that match an event.
type Index[K comparable] struct {
	mu    sync.RWMutex
	keys  []K
	rules map[K]*Rule
}

// NewIndex returns an empty index.
func NewIndex[K comparable]() *Index[K] { return &Index[K]{rules: map[K]*Rule{}} }

// Add files a rule under key, in place of any rule that had the key.
func (x *Index[K]) Add(key K, r *Rule) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.rules[key] == nil {
		x.keys = append(x.keys, key)
	}
	x.rules[key] = r
}

// Remove drops the rule of key, if there is one.
func (x *Index[K]) Remove(key K) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.rules, key)
	x.keys = slices.DeleteFunc(x.keys, func(k K) bool { return k == key })
}

// Len is the number of rules.
func (x *Index[K]) Len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.keys)
}

// Match appends the keys of the rules that match event to dst.
func (x *Index[K]) Match(dst []K, event []byte, now time.Time) ([]K, error) {
	v, err := value.Parse(event)
	if err != nil {
		return dst, err
	}
	object, ok := v.(*value.Object)
	if !ok {
		return dst, &value.SyntaxError{Err: errors.New("an event must be a JSON object")}
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	var undecided []K
	for _, key := range x.keys {
		if held, err := x.rules[key].Match(object, now); err != nil {
			undecided = append(undecided, key)
		} else if held {
			dst = append(dst, key)
		}
	}
	if undecided != nil {
		return dst, &LimitError[K]{undecided}
	}
	return dst, nil
}

// A LimitError names the rules that reached their work limit on an event, so that
// it is unknown whether they match. It wraps [value.ErrLimit].
type LimitError[K comparable] struct{ Keys []K }

func (e *LimitError[K]) Error() string {
	return fmt.Sprintf("%v: the work limit was reached by rules %s", value.ErrLimit, shorten(fmt.Sprint(e.Keys)))
}

func (e *LimitError[K]) Unwrap() error { return value.ErrLimit }
