package api

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// BulkWork asks for one action on all that a filter selects at that moment.
type BulkWork struct {
	Action  string         `json:"action" enum:"redrive,dismiss,retry,rerun,cancel" doc:"The first two act on failures, and the others on runs"`
	Filter  map[string]any `json:"filter,omitempty" doc:"The filters of the list of failures or of runs, or else only ids, which is a list"`
	All     bool           `json:"all,omitzero" required:"false" doc:"Allows an empty filter, which selects everything, and a rerun of succeeded runs without a status"`
	Version string         `json:"version,omitempty" enum:"latest" doc:"Resumes runs on today's version of their workflows, in place of their own"`
	DryRun  bool           `json:"dry_run,omitzero" required:"false" doc:"Only counts, and answers 200"`
}

func (s *server) actInBulk(r *request) error {
	var work BulkWork
	var filter *value.Object
	var version value.Value
	err := s.readBody(r, "action, filter, all, version and dry_run", map[string]any{
		"action": &work.Action, "filter": &filter, "all": &work.All, "version": &version, "dry_run": &work.DryRun,
	})
	if err != nil {
		return err
	}
	asked := &operations.Request{All: work.All}
	if asked.Kind = strings.ToLower(trimPasted(work.Action)); !slices.Contains(operations.BulkActions, asked.Kind) {
		return refusal.Invalid.Errorf("action must be one of %s%s", strings.Join(operations.BulkActions, ", "), diag.Suggest(asked.Kind, operations.BulkActions))
	}
	if asked.Latest, err = asksForLatest(version); err != nil {
		return err
	} else if asked.Latest && (asked.Kind == operations.Dismiss || asked.Kind == operations.Cancel) {
		return refusal.Invalid.Errorf("to %s takes no version", asked.Kind)
	}
	if filter.Len() == 0 && !work.All {
		return refusal.Invalid.Errorf("an empty filter would %s every %s; give a filter, or say so with all: true", asked.Kind, operations.NounOf(asked.Kind))
	}
	asked.Runs.Owner, asked.Failures.Owner = r.who.Owner, r.who.Owner
	if ids, byID := filter.Get("ids"); byID {
		err = readIDs(asked, ids, filter.Len())
	} else {
		err = s.readBulkFilter(r, asked, filter)
	}
	if err != nil {
		return err
	}
	return s.operate(r, asked, work.DryRun)
}

// readIDs reads the filter that lists its items.
func readIDs(asked *operations.Request, given value.Value, keys int) error {
	ids, isList := given.([]value.Value)
	switch {
	case keys > 1:
		return refusal.Invalid.Errorf("a filter with ids takes no other key")
	case !isList || len(ids) == 0 || len(ids) > largestPage:
		return refusal.Invalid.Errorf("ids must be a list of 1 to %d ids; select more with another filter", largestPage)
	}
	for _, v := range ids {
		id, err := filterText("an id", v)
		if id = trimPasted(id); err != nil {
			return err
		} else if len(id) > 200 || strings.ContainsFunc(id, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return refusal.Invalid.Errorf("%.60q is not an id", id)
		}
		asked.IDs = append(asked.IDs, id)
	}
	slices.Sort(asked.IDs)
	asked.IDs = slices.Compact(asked.IDs)
	asked.Filter, asked.Digest = map[string]any{"ids": asked.IDs}, digestOf(asked.Kind, asked.Latest, strings.Join(asked.IDs, " "))
	return nil
}

// filterText refuses a blank value, which a list would ignore. Here that would act on more than was meant, as when a script's variable is not set.
func filterText(what string, v value.Value) (string, error) {
	switch v.(type) {
	case *value.Object, []value.Value:
		return "", refusal.Invalid.Errorf("%s takes one value, as text", what)
	}
	if text := value.Text(v); v != nil && trimPasted(text) != "" {
		return text, nil
	}
	return "", refusal.Invalid.Errorf("%s is blank; give it a value, or leave it out", what)
}

// readBulkFilter reads a filter as the list of the action's items does.
func (s *server) readBulkFilter(r *request, asked *operations.Request, filter *value.Object) (err error) {
	onFailures, known := operations.ActsOnFailures(asked.Kind), runFilterKeys
	if onFailures {
		known = failureFilterKeys
	}
	query := url.Values{}
	for key, v := range filter.All() {
		if !slices.Contains(known, key) {
			return refusal.Invalid.Errorf("unknown filter %.100q; to %s %ss, filter by %s or ids%s",
				key, asked.Kind, operations.NounOf(asked.Kind), strings.Join(known, ", "), diag.Suggest(key, known))
		}
		// The count would tell whether the owner has a parameter with that value, or a node of that name.
		if (key == "q" || key == "node" || key == "group") && !s.mayRead(r) {
			return refusal.Forbidden.Errorf("to filter by %s also takes a grant to read", key)
		}
		text, err := filterText("the filter "+key, v)
		if err != nil {
			return err
		}
		query.Set(key, text)
	}
	var since, until time.Time
	if onFailures {
		asked.Failures, err = failureFilter(r.who.Owner, query)
		since, until = asked.Failures.Since, asked.Failures.Until
	} else {
		asked.Runs, err = s.runFilter(r, query)
		since, until = asked.Runs.Since, asked.Runs.Until
	}
	asked.Filter, asked.Digest = map[string]any{}, digestOf(asked.Kind, asked.Latest, query.Encode())
	for key := range query {
		asked.Filter[key] = cmp.Or(map[string]string{"since": exactTime(since), "until": exactTime(until)}[key], query.Get(key))
	}
	return err
}
