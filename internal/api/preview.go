package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// A Sketch is a rule that is being written, and an event to try it on.
type Sketch struct {
	Match string         `json:"match,omitempty" doc:"PQL. By default the rule's, which then must have no mistake"`
	Rule  string         `json:"rule,omitempty" doc:"The whole rule as YAML or JSON text, to be checked as saving it would"`
	Event map[string]any `json:"event,omitempty"`
	Topic string         `json:"topic,omitempty" doc:"That the event is from, if the rule has several"`
	Time  time.Time      `json:"time,omitempty" doc:"What now means; by default the present"`
}

// A Preview is what a [Sketch] would do. Its mistakes are an answer, not an error.
type Preview struct {
	Mistake      *diag.Problem `json:"mistake,omitzero" required:"false" doc:"In match, with its place in that text"`
	Clause       *pql.Clause   `json:"clause,omitzero" required:"false" doc:"The whole of match on the event"`
	RuleMistakes []RuleMistake `json:"rule_mistakes,omitempty" doc:"In rule, with their places in that text"`
	Written      *value.Object `json:"written,omitzero" required:"false" doc:"The keys of rule as data, if it is a map, whether or not they make a rule"`
	NewTopics    []string      `json:"new_topics,omitempty" doc:"The topics that saving it would register"`
	Part         string        `json:"part,omitempty" doc:"Of a join, that the event would fill"`
	Key          string        `json:"key,omitempty" doc:"That the event would have at the gate"`
	KeyError     string        `json:"key_error,omitempty" doc:"Why it has none"`
	Params       *value.Object `json:"params,omitzero" required:"false" doc:"That a run would get from the event"`
	ParamsError  string        `json:"params_error,omitempty" doc:"Why the workflow would refuse them"`
}

// A RuleMistake is one in the text of a rule.
type RuleMistake struct {
	diag.Problem
	Path []string `json:"path" doc:"The keys that lead to its place"`
}

func (s *server) previewRoutes() []route {
	return []route{
		{"POST", "/v1/previews", auth.Read, s.preview, doc{summary: "Try a draft rule on one event. Nothing is saved or run", body: Sketch{}, reply: Preview{}}},
	}
}

type sketch struct {
	match, rule, topic string
	event              *value.Object
	now                time.Time
}

func (s *server) sketch(r *request) (sketch, error) {
	in := sketch{now: time.Now()}
	body, err := s.object(r)
	if err != nil {
		return in, err
	}
	match, _ := body.Get("match")
	if rule, _ := body.Get("rule"); match == nil && rule == nil {
		return in, refusal.Invalid.Errorf("a preview needs match, the PQL text to try, or a rule")
	}
	for key, v := range body.All() {
		ok := true
		switch {
		case v == nil:
		case key == "match":
			in.match, ok = v.(string)
		case key == "rule":
			in.rule, ok = v.(string)
		case key == "topic":
			in.topic, ok = v.(string)
		case key == "event":
			in.event, ok = v.(*value.Object)
		case key == "time":
			if in.now, ok = pql.Timestamp(v); !ok {
				return in, refusal.Invalid.Errorf("time must be written as in 2026-03-18T06:00:00Z")
			}
		default:
			return in, refusal.Invalid.Errorf("unknown key %q; the keys are match, rule, event, topic and time", key)
		}
		if !ok {
			return in, refusal.Invalid.Errorf("%s cannot be a %s", key, value.TypeName(v))
		}
	}
	if limit := s.Limits.EventBytes; in.event != nil && len(value.Marshal(in.event)) > limit {
		return in, refusal.TooLarge.Errorf("the event is over the event limit of %d bytes", limit)
	}
	return in, nil
}

func (s *server) preview(r *request) error {
	in, err := s.sketch(r)
	if err != nil {
		return err
	}
	var preview Preview
	if in.match != "" || in.rule == "" {
		match, err := pql.Parse(in.match, s.Limits.Rule())
		if preview.noteMistake(err); err == nil {
			preview.tryMatch(match, in)
		}
	}
	if in.rule != "" {
		s.previewRule(r.who, in, &preview)
	}
	return r.reply(http.StatusOK, preview)
}

func (p *Preview) tryMatch(match *pql.Rule, in sketch) {
	if in.event != nil {
		var err error
		p.Clause, err = match.Explain(in.event, in.now)
		p.noteMistake(err)
	}
}

func (p *Preview) noteMistake(err error) {
	if invalid, ok := errors.AsType[*pql.Error](err); ok {
		p.Mistake = &diag.Problem{Position: diag.Position{Line: invalid.Line, Column: invalid.Column}, Message: invalid.Message}
	} else if err != nil {
		p.Mistake = &diag.Problem{Message: err.Error()}
	}
}

func (s *server) previewRule(who auth.Caller, in sketch, preview *Preview) {
	root := document.Parse("", []byte(in.rule), s.Limits.Document(), new(diag.Problems))
	if root != nil && root.Kind == document.Map {
		preview.Written = root.Spelt().(*value.Object)
	}
	// A draft without a name takes its file's, so that it can be tried before it has one.
	entry, err := s.catalog.Try(who, catalog.Draft{Kind: catalog.KindRule, Source: []byte(in.rule), Origin: "(draft).yaml", Label: "rule"})
	if err != nil {
		for _, problem := range diag.Of(err, diag.Position{}) {
			preview.RuleMistakes = append(preview.RuleMistakes, RuleMistake{problem, pathTo(problem.Position, root)})
		}
		return
	}
	rule, compiles := entry.Spec.(*catalog.Rule)
	if !compiles {
		return
	}
	preview.NewTopics = slices.DeleteFunc(rule.Topics(), func(topic string) bool { return s.catalog.Topic(topic) != nil })
	if rule = cmp.Or(rule.On(in.topic), rule); in.match == "" {
		preview.tryMatch(rule.Match, in)
	}
	if in.event == nil {
		return
	}
	if rule.Gate.Gate != nil {
		place, err := decide.PlaceOf(rule, &intake.Event{Topic: rule.Topic, Time: in.now, Object: in.event})
		if preview.Part, preview.Key = place.Part, place.Label; err != nil {
			preview.KeyError = err.Error()
		}
	}
	// A rule that is being disabled has passed without the check of its rights. A join's run needs the events of its other parts.
	action := rule.Run
	if action == nil || rule.Gate.Parts() != nil || !s.catalog.May(auth.As(who.Owner), auth.Trigger, auth.Tenant(action.Owner)) {
		return
	}
	var events value.Value
	if rule.Gate.Traits().Gathers {
		events = []value.Value{in.event}
	}
	workflow, err := s.catalog.WorkflowFor(auth.As(who.Owner), action.Owner, action.Workflow)
	if err == nil {
		preview.Params, err = action.Params(workflow, events, in.event, in.now)
	}
	if err != nil {
		preview.ParamsError = err.Error()
	}
}

// pathTo follows, in each map, the last key that starts no later than a place.
func pathTo(place diag.Position, n *document.Node) []string {
	for i := 0; n != nil && i < len(n.Members); i++ {
		m := n.Members[len(n.Members)-1-i]
		if cmp.Or(cmp.Compare(m.Key.Line, place.Line), cmp.Compare(m.Key.Column, place.Column)) <= 0 {
			return append([]string{m.Key.Text}, pathTo(place, m.Value)...)
		}
	}
	return nil
}
