package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// A Sketch is a rule that is being written, and an event to try it on.
type Sketch struct {
	Match string         `json:"match" doc:"PQL"`
	Rule  string         `json:"rule,omitempty" doc:"The whole rule as YAML or JSON text, to be checked as saving it would"`
	Event map[string]any `json:"event,omitempty"`
	Time  time.Time      `json:"time,omitempty" doc:"What now means; by default the present"`
}

// A Preview is what a [Sketch] would do. Its mistakes are an answer, not an error.
type Preview struct {
	Mistake      *diag.Problem  `json:"mistake,omitzero" required:"false" doc:"In match, with its place in that text"`
	Clause       *pql.Clause    `json:"clause,omitzero" required:"false" doc:"The whole of match on the event"`
	RuleMistakes []diag.Problem `json:"rule_mistakes,omitempty" doc:"In rule, with their places in that text"`
	Params       *value.Object  `json:"params,omitzero" required:"false" doc:"That a run would get from the event"`
	ParamsError  string         `json:"params_error,omitempty" doc:"Why the workflow would refuse them"`
}

func (s *server) previewRoutes() []route {
	return []route{
		{"POST", "/v1/previews", auth.Read, s.preview, doc{summary: "Try a draft rule on one event. Nothing is saved or run", body: Sketch{}, reply: Preview{}}},
	}
}

type sketch struct {
	match, rule string
	event       *value.Object
	now         time.Time
}

func (s *server) sketch(r *request) (sketch, error) {
	in := sketch{now: time.Now()}
	body, err := s.object(r)
	if err != nil {
		return in, err
	}
	if match, _ := body.Get("match"); match == nil {
		return in, refusal.Invalid.Errorf("a preview needs match, the PQL text to try")
	}
	for key, v := range body.All() {
		ok := true
		switch {
		case v == nil:
		case key == "match":
			in.match, ok = v.(string)
		case key == "rule":
			in.rule, ok = v.(string)
		case key == "event":
			in.event, ok = v.(*value.Object)
		case key == "time":
			if in.now, ok = pql.Timestamp(v); !ok {
				return in, refusal.Invalid.Errorf("time must be written as in 2026-03-18T06:00:00Z")
			}
		default:
			return in, refusal.Invalid.Errorf("unknown key %q; the keys are match, rule, event and time", key)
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
	match, err := pql.Parse(in.match, s.Limits.Rule())
	if err == nil && in.event != nil {
		preview.Clause, err = match.Explain(in.event, in.now)
	}
	if invalid, ok := errors.AsType[*pql.Error](err); ok {
		preview.Mistake = &diag.Problem{Position: diag.Position{Line: invalid.Line, Column: invalid.Column}, Message: invalid.Message}
	} else if err != nil {
		preview.Mistake = &diag.Problem{Message: err.Error()}
	}
	if in.rule != "" {
		s.previewRule(r.who, in, &preview)
	}
	return r.reply(http.StatusOK, preview)
}

func (s *server) previewRule(who auth.Caller, in sketch, preview *Preview) {
	entry, err := s.catalog.Try(who, catalog.Draft{Kind: catalog.KindRule, Source: []byte(in.rule)})
	if err != nil {
		var positioned bool
		if preview.RuleMistakes, positioned = errors.AsType[diag.Problems](err); !positioned {
			preview.RuleMistakes = diag.Problems{{Message: err.Error()}}
		}
		return
	}
	// A rule that is being disabled has passed without the check of its rights.
	rule, compiles := entry.Spec.(*catalog.Rule)
	if !compiles || rule.Run == nil || in.event == nil || !s.catalog.May(auth.As(who.Owner), auth.Trigger, auth.Tenant(rule.Run.Owner)) {
		return
	}
	action := rule.Run
	workflow, err := s.catalog.WorkflowFor(auth.As(who.Owner), action.Owner, action.Workflow)
	if err == nil {
		preview.Params, err = action.Params(workflow, decide.EventsOfOne(rule, in.event, in.now), in.event, in.now)
	}
	if err != nil {
		preview.ParamsError = err.Error()
	}
}
