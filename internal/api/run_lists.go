package api

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// runFilterKeys are the keys that runFilter reads.
var runFilterKeys = []string{"q", "workflow", "status", "rule", "parent", "since", "until"}

func (s *server) listRuns(r *request) error {
	filter, err := s.runFilter(r, r.URL.Query())
	if err != nil {
		return err
	}
	return replyCounted(r, func(limit int) (int64, error) { return s.store.Read(r.Context()).CountRunsUpTo(filter, limit) },
		func(page store.Page) ([]*store.Run, error) { return s.readRuns(r, filter, page) },
		func(run *store.Run) (int64, runs.View) { return run.Seq, runs.ViewOf(run) })
}

// runFilter reads the filter of a list or of a bulk operation. A duration becomes the time that it stands for now.
func (s *server) runFilter(r *request, query url.Values) (filter store.RunFilter, err error) {
	filter = store.RunFilter{
		Owner: r.who.Owner, Workflow: query.Get("workflow"), Rule: query.Get("rule"), Query: trimPasted(query.Get("q")),
		Status: store.Status(strings.ToLower(trimPasted(query.Get("status")))),
	}
	for _, key := range runFilterKeys {
		switch text := query.Get(key); {
		case len(query[key]) > 1:
			return filter, refusal.Invalid.Errorf("the filter %s is given twice, and takes one value", key)
		case key == "q" && !utf8.ValidString(text), key != "q" && !s.canLookUp(r, key, text):
			return filter, refusal.Invalid.Errorf("the filter %s is not text", key)
		}
	}
	if filter.Status != "" && !slices.Contains(store.Statuses, filter.Status) {
		return filter, refusal.Invalid.Errorf("status must be one of %v", store.Statuses)
	}
	if filter.Since, filter.Until, err = readTimeRange(query); err != nil {
		return filter, err
	}
	if id := trimPasted(query.Get("parent")); id != "" {
		parent, err := s.Runner.Find(r.Context(), r.who.Owner, id)
		if err != nil {
			return filter, err
		}
		filter.Parent = parent.Seq
	}
	return filter, nil
}

// trimPasted drops the blanks and invisible marks that come with text copied from a mail or a spreadsheet.
func trimPasted(text string) string {
	return strings.TrimFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) })
}

// readTimeRange reads the filters since and until. One that is missing is zero.
func readTimeRange(query url.Values) (since, until time.Time, err error) {
	now := time.Now()
	read := func(key string) (t time.Time) {
		if text := trimPasted(query.Get(key)); text != "" && err == nil {
			t, err = parseTime(key, spacedOffset.ReplaceAllString(text, "$1+$2"), now)
			if t.IsZero() { // the year 1, which must not read as no filter
				t = t.Add(time.Microsecond)
			}
		}
		return t.UTC().Truncate(time.Microsecond)
	}
	if since, until = read("since"), read("until"); err == nil && !until.IsZero() && since.After(until) {
		err = refusal.Invalid.Errorf("since is %s, which is after until, %s", since.Format(time.RFC3339), until.Format(time.RFC3339))
	}
	return since, until, err
}

// spacedOffset is a time whose offset was written into a URL with a plain +, which stands for a space there.
var spacedOffset = regexp.MustCompile(`(T[\d:.]+) (\d\d:?\d\d)$`)

// RunIDs are the first of the ids that have a start, in order.
type RunIDs struct {
	IDs []string `json:"ids"`
}

func (s *server) listRunIDs(r *request) error {
	const most = 10
	start := r.URL.Query().Get("start")
	if strings.ContainsFunc(start, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return r.reply(http.StatusOK, RunIDs{})
	}
	ids, err := s.store.Read(r.Context()).RunIDsStartingWith(r.who.Owner, start, most)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, RunIDs{ids})
}
