package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// A Trial asks for a backtest.
type Trial struct {
	Rule  any    `json:"rule" doc:"A draft, as an object or as YAML text, or the name of a live rule"`
	Name  string `json:"name,omitempty" doc:"For a draft that has none: the live rule to compare it with"`
	Since string `json:"since,omitempty" doc:"A duration such as 24h, or a time. By default, all that the topic keeps"`
}

// A TrialLine is a line that comes before a streamed backtest, or in place of it.
type TrialLine struct {
	Progress *inspect.Progress `json:"progress,omitempty"`
	Error    *Problem          `json:"error,omitempty"`
}

func (s *server) workbenchRoutes() []route {
	return []route{
		{"GET", "/v1/rules/{name}/explain", auth.Read, s.explain, doc{
			summary: "Say why an event did or did not fire a rule", query: []string{"message_id", "since"}, reply: inspect.Explanation{},
		}},
		{"GET", "/v1/rules/{name}/keys", auth.Read, s.listKeys, doc{
			summary: "List what each key holds at a rule's gate, and the rule's queue", query: []string{"q", "limit", "cursor"}, reply: inspect.Keys{},
		}},
		{"POST", "/v1/backtests", auth.Read, s.backtest, doc{
			summary: "Try a rule on past events; with Accept: application/x-ndjson, progress lines come first", body: Trial{}, reply: inspect.Backtest{}, text: "application/x-ndjson",
		}},
	}
}

func (s *server) explain(r *request) error {
	query := r.URL.Query()
	var err error
	question := inspect.Question{Owner: r.who.Owner, Rule: r.PathValue("name"), MessageID: query.Get("message_id")}
	if !s.canLookUp(r, catalog.KindRule, question.Rule) {
		return refusal.NotFound.Errorf("there is no rule %q", question.Rule)
	}
	if question.Since, err = parseSince(query.Get("since")); err != nil {
		return err
	}
	explanation, err := s.Inspector.Explain(r.Context(), question)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, explanation)
}

// parseSince gives zero for no text.
func parseSince(text string) (time.Time, error) {
	if strings.TrimSpace(text) == "" {
		return time.Time{}, nil
	}
	now := time.Now()
	t, err := parseTime("since", text, now)
	if t.After(now) {
		return t, inTheFuture(t)
	}
	return t, err
}

func inTheFuture(since time.Time) error {
	return refusal.Invalid.Errorf("since is %s, which is in the future; a time without an offset is in UTC", since.Format(time.RFC3339))
}

// parseTime reads a time, or a duration before now. A short number is refused: it could be a year or a count.
func parseTime(key, text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if t, ok := pql.Timestamp(text); ok {
		return t, nil
	}
	if d, err := document.ParseDuration(text); err == nil && strings.Trim(text, "0123456789.") != "" {
		return now.Add(-d), nil
	}
	return time.Time{}, refusal.Invalid.Errorf("%s must be a duration such as 90m, 24h or 7d, or a time such as 2027-03-14 or 2027-03-14T09:30:00Z, not %.60q", key, text)
}

func (s *server) backtest(r *request) error {
	body, err := s.object(r)
	if err != nil {
		return err
	}
	keys := []string{"rule", "name", "since"}
	text := map[string]string{}
	for key, v := range body.All() {
		if !slices.Contains(keys, key) {
			return refusal.Invalid.Errorf("unknown key %q; the keys are rule, which holds the draft, since and name%s", key, diag.Suggest(key, keys))
		}
		if v != nil {
			text[key] = value.Text(v)
		}
	}
	since, err := parseSince(text["since"])
	if err != nil {
		return err
	}
	draft, err := s.draftRule(r, text["rule"], text["name"])
	if err != nil {
		return err
	}
	stream := &progressStream{request: r, wanted: strings.Contains(r.Header.Get("Accept"), "application/x-ndjson")}
	result, err := s.Inspector.Backtest(r.Context(), draft, s.catalog.Rule(r.who.Owner, draft.Name.Name), since, stream.report)
	switch {
	case err != nil && stream.last.IsZero():
		return err
	case err != nil:
		stream.write(TrialLine{Error: new(s.problemOf(r, err))})
	case stream.wanted:
		stream.write(result)
	default:
		return r.reply(http.StatusOK, result)
	}
	return nil
}

// draftRule reads the rule of a backtest, with the checks of adding it.
func (s *server) draftRule(r *request, text, name string) (*catalog.Rule, error) {
	if text == "" {
		return nil, refusal.Invalid.Errorf("a backtest needs the key \"rule\": a draft, as an object or as YAML text, or the name of a live rule")
	}
	entry, err := s.catalog.Find(catalog.KindRule, r.who.Owner, text)
	if err != nil && strings.ContainsAny(text, ":{\n") {
		// A draft without a name takes its file's.
		file := cmp.Or(name, "(draft)") + ".yaml"
		entry, err = s.catalog.Try(r.who, catalog.Draft{Kind: catalog.KindRule, Source: []byte(text), Origin: file, Label: "rule"})
	}
	if err != nil {
		return nil, err
	}
	return compiledRule(entry)
}

// A progressStream writes JSON Lines as a backtest goes.
type progressStream struct {
	*request
	wanted bool
	last   time.Time // of the latest line
}

func (p *progressStream) report(progress inspect.Progress) {
	if p.wanted && time.Since(p.last) >= 200*time.Millisecond {
		p.write(TrialLine{Progress: &progress})
	}
}

// write ignores errors, since a failed write ends the request's context.
func (p *progressStream) write(line any) {
	control := http.NewResponseController(p.w)
	// A caller that stops reading must not keep its place among the backtests.
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
	p.w.Header().Set("Content-Type", "application/x-ndjson")
	text, _ := json.Marshal(line, jsonOptions)
	_, _ = p.w.Write(append(text, '\n'))
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
	p.last = time.Now()
}
