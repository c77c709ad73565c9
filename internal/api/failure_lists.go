package api

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// A FailureGroup is the failures that have one cause: they differ only in their event, their run and their message.
type FailureGroup struct {
	ID       string            `json:"id"`
	Kind     string            `json:"kind" enum:"run,undo,match,record,wait,notice,aside,loss"`
	Code     string            `json:"code"`
	Workflow string            `json:"workflow,omitempty"`
	Node     string            `json:"node,omitempty"`
	Rule     string            `json:"rule,omitempty"`
	Topic    string            `json:"topic,omitempty"`
	Count    int64             `json:"count"`
	FirstAt  time.Time         `json:"first_at"`
	LastAt   time.Time         `json:"last_at"`
	Message  string            `json:"message" doc:"That of the newest"`
	Excerpt  string            `json:"response_excerpt,omitempty" doc:"That of the newest"`
	Filter   map[string]string `json:"filter" doc:"Selects exactly these failures, in the list or in an operation"`
}

// failureFilterKeys are the keys that failureFilter reads.
var failureFilterKeys = []string{"workflow", "rule", "kind", "code", "node", "topic", "group", "since", "until"}

// failureFilter reads the filter of a list or of a bulk operation.
func failureFilter(owner string, query url.Values) (filter store.FailureFilter, err error) {
	for _, key := range failureFilterKeys {
		if len(query[key]) > 1 {
			return filter, refusal.Invalid.Errorf("the filter %s is given twice, and takes one value", key)
		}
	}
	word := func(key string) string { return strings.ToLower(trimPasted(query.Get(key))) }
	filter = store.FailureFilter{
		Owner: owner, Kind: word("kind"), Code: word("code"),
		Workflow: query.Get("workflow"), Node: query.Get("node"), Rule: query.Get("rule"), Topic: query.Get("topic"),
	}
	if filter.Kind != "" && !slices.Contains(store.FailureKinds, filter.Kind) {
		return filter, refusal.Invalid.Errorf("kind must be one of %s", strings.Join(store.FailureKinds, ", "))
	}
	if id := word("group"); id != "" {
		cause, invalid := strconv.ParseUint(id, 16, 64)
		if filter.Cause = int64(cause); invalid != nil || cause == 0 || id != groupID(filter.Cause) {
			return filter, refusal.Invalid.Errorf("group must be the id of a group of failures, which has 16 digits and letters")
		}
	}
	filter.Since, filter.Until, err = readTimeRange(query)
	return filter, err
}

func groupID(cause int64) string { return fmt.Sprintf("%016x", uint64(cause)) }

func (s *server) listFailures(r *request) error {
	filter, err := failureFilter(r.who.Owner, r.URL.Query())
	if err != nil {
		return err
	}
	read := s.store.Read(r.Context())
	return replyCounted(r, func(limit int) (int64, error) { return read.CountFailuresUpTo(filter, limit) },
		func(page store.Page) ([]*store.Failure, error) { return read.Failures(filter, page) },
		func(failure *store.Failure) (int64, Failure) { return failure.Seq, failureView(failure) })
}

// listFailureGroups has a group's place in the order for a cursor.
func (s *server) listFailureGroups(r *request) error {
	filter, err := failureFilter(r.who.Owner, r.URL.Query())
	if err != nil {
		return err
	}
	var place int64
	return replyList(r, func(page store.Page) ([]*store.FailureGroup, error) {
		groups, err := s.store.Read(r.Context()).FailureGroups(filter)
		place = min(max(page.Before, 0), int64(len(groups)))
		return groups[place:], err
	}, func(group *store.FailureGroup) (int64, FailureGroup) {
		place++
		return place, groupView(group, filter)
	})
}

func groupView(g *store.FailureGroup, within store.FailureFilter) FailureGroup {
	// The id alone would do. Without it, a group that has no rule would take in those that have one.
	filter := map[string]string{"group": groupID(g.Cause)}
	for key, text := range map[string]string{
		"kind": g.Kind, "code": g.Code, "workflow": g.Workflow, "node": g.Node, "rule": g.Rule, "topic": g.Topic,
		"since": exactTime(within.Since), "until": exactTime(within.Until),
	} {
		if text != "" {
			filter[key] = text
		}
	}
	return FailureGroup{
		ID: filter["group"], Kind: g.Kind, Code: g.Code, Workflow: g.Workflow, Node: g.Node, Rule: g.Rule, Topic: g.Topic,
		Count: g.Count, FirstAt: g.First, LastAt: g.Last, Message: g.Message, Excerpt: g.Excerpt, Filter: filter,
	}
}

// exactTime is "" for no time.
func exactTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}
