package api

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/value"
)

// refusals counts what this instance has refused of each topic's webhooks. They stay in memory, so that a stranger causes no write.
type refusals struct {
	mu      sync.Mutex
	byTopic map[string]*topicRefusals
}

type topicRefusals struct {
	registered time.Time // tells a topic from an earlier one of its name
	counts     map[string]int64
	latest     map[string]time.Time
	logged     map[string]time.Time
}

// add reports whether a minute has passed since it last did so for this topic and reason.
func (r *refusals) add(topic *catalog.Topic, reason string) (isNews bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTopic == nil {
		r.byTopic = map[string]*topicRefusals{}
	}
	of := r.byTopic[topic.Name.Name]
	if of == nil || !of.registered.Equal(topic.CreatedAt) {
		of = &topicRefusals{topic.CreatedAt, map[string]int64{}, map[string]time.Time{}, map[string]time.Time{}}
		r.byTopic[topic.Name.Name] = of
	}
	of.counts[reason]++
	of.latest[reason] = time.Now().UTC().Truncate(time.Microsecond)
	if isNews = time.Since(of.logged[reason]) > time.Minute; isNews {
		of.logged[reason] = time.Now()
	}
	return isNews
}

// A HookRefusal is one reason for which this instance has refused a topic's webhook since it started.
type HookRefusal struct {
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	Latest time.Time `json:"latest"`
}

// list gives a topic's refusals in the order of their reasons.
func (r *refusals) list(topic *catalog.Topic) (all []HookRefusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if of := r.byTopic[topic.Name.Name]; of != nil && of.registered.Equal(topic.CreatedAt) {
		for _, reason := range slices.Sorted(maps.Keys(of.counts)) {
			all = append(all, HookRefusal{reason, of.counts[reason], of.latest[reason]})
		}
	}
	return all
}

// of returns a topic's counts by reason.
func (r *refusals) of(topic *catalog.Topic) *value.Object {
	counts := value.NewObject(0)
	for _, refused := range r.list(topic) {
		counts.Set(refused.Reason, refused.Count)
	}
	return counts
}

func (s *server) listRefusals(r *request) error {
	topic := s.catalog.Topic(r.PathValue("name"))
	if topic == nil {
		return refusal.NotFound.Errorf("there is no topic %q", r.PathValue("name"))
	}
	all := s.hooks.refusals.list(topic)
	slices.SortStableFunc(all, func(a, b HookRefusal) int { return b.Latest.Compare(a.Latest) })
	return r.reply(http.StatusOK, List[HookRefusal]{Items: all})
}
