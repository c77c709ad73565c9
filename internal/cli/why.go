package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/value"
)

func whyCommand() *cobra.Command {
	r := new(remote)
	var since string
	cmd := &cobra.Command{
		Use:   "why RULE [MESSAGE_ID]",
		Short: "Say why an event did or did not fire a rule",
		Long: `Say why an event did or did not fire a rule, stage by stage, with the rule as it was
then. Without MESSAGE_ID it is the latest event on the rule's topics.`,
		Example: "  pollen why chocolate-donuts order-17",
		Args:    cobra.RangeArgs(1, 2),
		ValidArgsFunction: r.complete(false, r.column("rules", "name"), func(ctx context.Context, args []string) []string {
			ids, _ := r.recentIDs(ctx, args[0]) // then there is nothing to offer
			return ids
		}),
		RunE: r.run(func(ctx context.Context, args []string) (err error) {
			ids := args[1:]
			if len(ids) == 0 {
				if ids, err = r.recentIDs(ctx, args[0]); err != nil {
					return err
				}
			}
			explanation, err := client.Do[inspect.Explanation](ctx, r.client, client.Request{
				Method: http.MethodGet, Path: client.Path("rules", args[0], "explain"), Query: url.Values{"message_id": {ids[0]}, "since": {since}},
			})
			if err != nil {
				return err
			}
			return answer(r, explanation, r.describeExplanation)
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().StringVar(&since, "since", "", "look only this far back, which is quicker on a busy topic: a `DURATION` or a time")
	return cmd
}

// recentIDs lists the latest message ids on a rule's topics, newest first. There is at least one.
func (r *remote) recentIDs(ctx context.Context, name string) (ids []string, err error) {
	rule, err := client.Get[*value.Object](ctx, r.client, "rules", name)
	if err != nil {
		return nil, err
	}
	topics := topicsOf(rule.Value)
	var events []inspect.RecentEvent
	for _, topic := range topics {
		for event, err := range client.List[inspect.RecentEvent](ctx, r.client, client.Path("topics", topic, "events"), nil, 20) {
			if err != nil {
				return nil, err
			}
			events = append(events, event.Value)
		}
	}
	if len(topics) > 1 {
		slices.SortStableFunc(events, func(a, b inspect.RecentEvent) int { return b.Time.Compare(a.Time) })
	}
	for _, event := range events {
		ids = append(ids, event.MessageID)
	}
	switch {
	case ids != nil:
		return ids, nil
	case len(topics) == 1:
		return nil, fmt.Errorf("the topic %q has no events", topics[0])
	}
	return nil, fmt.Errorf("the topics %s have no events", strings.Join(topics, ", "))
}

// topicsOf lists the topics that a rule hears, from its view. Those of a join are its parts'.
func topicsOf(rule *value.Object) (topics []string) {
	parts := objectAt(objectAt(rule, "join"), "parts")
	if parts == nil {
		return []string{textAt(rule, "topic")}
	}
	for _, name := range parts.Keys() {
		if topic := cmp.Or(textAt(objectAt(parts, name), "topic"), textAt(rule, "topic")); !slices.Contains(topics, topic) {
			topics = append(topics, topic)
		}
	}
	return topics
}

// objectAt is nil if object is, or has something else under the key.
func objectAt(object *value.Object, key string) *value.Object {
	v, _ := object.Get(key)
	inner, _ := v.(*value.Object)
	return inner
}

func (r *remote) describeExplanation(x inspect.Explanation) {
	r.say("%s", x.Summary)
	r.say("")
	for _, stage := range x.Stages {
		r.say("%-9s  %-7s  %s", stage.Stage, stage.Status, stage.Detail)
		for _, clause := range stage.Clauses {
			for line := range strings.SplitSeq(clause.String(), "\n") {
				r.say("%20s%s", "", line)
			}
		}
	}
	r.say("")
	r.say("event %s on %s, received %s", x.MessageID, x.Topic, localTime(x.Time))
	if x.RunID != "" {
		r.say("run %s", x.RunID)
	}
}
