package api

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// addFigures adds a definition's live figures to its view.
type addFigures func(view *value.Object, name string)

// viewer returns what shows some of the collection's current definitions.
func (c collection) viewer(ctx context.Context, shown ...*catalog.Entry) (func(*catalog.Entry) *value.Object, error) {
	if c.figures == nil || len(shown) == 0 {
		return c.shown, nil
	}
	add, err := c.figures(ctx, shown)
	if err != nil {
		return nil, err
	}
	stalls, err := c.store.Read(ctx).Stalls(c.kind.Name)
	return func(entry *catalog.Entry) *value.Object {
		view := c.shown(entry)
		add(view, entry.Name.Name)
		if stall, stalled := stalls[entry.Name.Name]; stalled {
			view.Set("stalled", value.ObjectOf("since", stall.Since.Format(time.RFC3339Nano), "reason", stall.Reason))
		}
		return view
	}, err
}

func (s *server) shown(entry *catalog.Entry) *value.Object {
	view := entry.Shown()
	if project := s.catalog.ProjectOf(entry.Name); project != "" && entry.Origin == "" {
		view.Set("project", project)
	}
	return view
}

func (s *server) topicFigures(ctx context.Context, shown []*catalog.Entry) (addFigures, error) {
	topics := make([]string, len(shown))
	for i, topic := range shown {
		topics[i] = topic.Name.Name
	}
	progress, err := s.Bus.Progress(ctx, topics...)
	if err != nil {
		return nil, err
	}
	withoutID, err := s.store.Read(ctx).TopicTotals(store.MeasureWithoutID)
	return func(view *value.Object, topic string) {
		if view.Set("lag", progress[topic].Lag()); withoutID[topic] > 0 {
			view.Set("without_id", withoutID[topic])
		}
		if t := s.catalog.Topic(topic); t != nil && t.Webhook != nil {
			view.Set("refused", s.hooks.refusals.of(t))
			if warning := s.catalog.WebhookWarning(ctx, t); warning != "" {
				view.Set("warnings", []value.Value{warning})
			}
		}
	}, err
}

func (s *server) poolFigures(ctx context.Context, _ []*catalog.Entry) (addFigures, error) {
	busy, err := s.store.Read(ctx).BusyPools()
	usage := map[string]store.PoolUsage{}
	for _, pool := range busy {
		usage[pool.Pool] = *pool
	}
	return func(view *value.Object, name string) {
		pool := usage[name]
		view.Set("running", pool.Running)
		view.Set("queued", pool.Queued)
		view.Set("held", pool.Held)
		view.Set("oldest_wait_ms", pool.OldestWait().Milliseconds())
	}, err
}

func (s *server) warnings(ctx context.Context, entry *catalog.Entry) (warnings []value.Value) {
	problems := entry.Warnings
	if workflow, ok := entry.Spec.(*catalog.Workflow); ok {
		problems = slices.Concat(problems, s.catalog.Misfits(workflow))
		for _, warning := range []string{s.Notifier.Warning(workflow), s.Airflow.Warning(ctx, workflow)} {
			if warning != "" {
				problems = append(problems, diag.Problem{Message: warning})
			}
		}
	}
	for _, problem := range problems {
		warnings = append(warnings, problem.String())
	}
	return warnings
}
