package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func mendingCommands() []*cobra.Command {
	return []*cobra.Command{failuresCommand(), redriveCommand(), dismissCommand(), backfillCommand(), operationsCommand()}
}

// failureFilters gives cmd the flags that select failures, and returns what reads them.
func (r *remote) failureFilters(cmd *cobra.Command) func() (map[string]string, error) {
	given := map[string]*string{}
	for _, flag := range [][2]string{
		{"workflow", "only the failures of this `WORKFLOW`"},
		{"rule", "only those that came of this `RULE`"},
		{"kind", "only those of this `KIND`: " + strings.Join(store.FailureKinds, ", ")},
		{"code", "only those with this error `CODE`, such as http"},
		{"node", "only those at this `NODE`"},
		{"topic", "only those of this `TOPIC`'s events"},
		{"group", "only those of the group with this `ID`, as failures --groups lists it"},
		{"since", "only those since a `DURATION` ago, such as 24h, or since a time"},
		{"until", "only those before a `DURATION` ago, or before a time"},
	} {
		given[flag[0]] = cmd.Flags().String(flag[0], "", flag[1])
	}
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("workflow", r.complete(true, r.column("workflows", "name"))),
		cmd.RegisterFlagCompletionFunc("rule", r.complete(true, r.column("rules", "name"))),
		cmd.RegisterFlagCompletionFunc("topic", r.complete(true, r.column("topics", "name"))),
		cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(store.FailureKinds, cobra.ShellCompDirectiveNoFileComp))))
	return func() (map[string]string, error) {
		query := map[string]string{}
		for name, text := range given {
			query[name] = *text
		}
		return query, nil
	}
}

func failuresCommand() *cobra.Command {
	r := new(remote)
	limit := countFlag(20)
	var groups bool
	cmd := &cobra.Command{
		Use:     "failures [ID]",
		Short:   "List a service's final failures, count them by cause, or show one",
		Example: "  pollen failures --groups\n  pollen failures --workflow ship --code http --since 2h",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: r.complete(false, r.column("failures", "id")),
	}
	r.addFlags(cmd)
	filters := r.failureFilters(cmd)
	cmd.Flags().BoolVar(&groups, "groups", false, "count them by their cause, the largest group first")
	cmd.Flags().Var(&limit, "limit", "how many to list, newest first")
	cmd.RunE = r.run(func(ctx context.Context, args []string) error {
		query, err := filters()
		switch {
		case err != nil:
			return err
		case len(args) == 0 && groups:
			return r.listFailureGroups(ctx, query, int(limit))
		case len(args) == 0:
			return r.listFailures(ctx, query, int(limit))
		}
		failure, err := client.Get[api.Failure](ctx, r.client, "failures", args[0])
		if err != nil {
			return err
		}
		return answer(r, failure, r.describeFailure)
	})
	cmd.AddCommand(r.dismissCommand())
	return cmd
}

func (r *remote) listFailures(ctx context.Context, query map[string]string, limit int) error {
	failures := client.List[api.Failure](ctx, r.client, client.Path("failures"), query, limit+1)
	return tabulate(r, orUnknownName(ctx, r, query, failures), limit, failuresLike(query),
		[]any{"ID", "TIME", "WHAT", "EVENT", "ERROR"},
		func(f api.Failure) []any {
			return []any{f.ID, localTime(f.Time), whatFailed(f.FailureDetail), shortened(cmp.Or(f.MessageID, "-")), shortened(f.Code + ": " + f.Message)}
		})
}

func (r *remote) listFailureGroups(ctx context.Context, query map[string]string, limit int) error {
	groups := client.List[api.FailureGroup](ctx, r.client, client.Path("failures", "groups"), query, limit+1)
	return tabulate(r, orUnknownName(ctx, r, query, groups), limit, failuresLike(query),
		[]any{"GROUP", "COUNT", "WHAT", "NODE", "RULE", "FIRST", "LAST", "ERROR"},
		func(g api.FailureGroup) []any {
			what := whatFailed(store.FailureDetail{Kind: g.Kind, Workflow: g.Workflow, Rule: g.Rule, Topic: g.Topic})
			return []any{g.ID, g.Count, what, cmp.Or(g.Node, "-"), cmp.Or(g.Rule, "-"), localTime(g.FirstAt), localTime(g.LastAt), shortened(g.Code + ": " + g.Message)}
		})
}

// failuresLike keeps an empty list from saying that nothing has failed, when a filter has hidden what has.
func failuresLike(query map[string]string) string {
	for _, text := range query {
		if text != "" {
			return "such failures"
		}
	}
	return "failures"
}

func dismissCommand() *cobra.Command {
	r := new(remote)
	cmd := r.dismissCommand()
	r.addFlags(cmd)
	return cmd
}

// dismissCommand is also a subcommand of failures.
func (r *remote) dismissCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dismiss", Short: "Take failures off the list, without trying them again",
		Example:           "  pollen dismiss 17\n  pollen dismiss --rule old-orders --until 7d --dry-run",
		ValidArgsFunction: r.complete(true, r.column("failures", "id")),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			return forEach(ctx, ids, func(id string) error {
				dismissed, err := client.Do[any](ctx, r.client, client.Request{Method: http.MethodDelete, Path: client.Path("failures", id)})
				if err != nil {
					return err
				}
				dismissed.JSON = value.Marshal(value.ObjectOf("id", id))
				return answer(r, dismissed, func(any) { r.say("dismissed %s", id) })
			})
		}),
	}
	r.inBulk(cmd, operations.Dismiss, r.failureFilters(cmd))
	return cmd
}

func whatFailed(f store.FailureDetail) string {
	switch f.Kind {
	case "match":
		return "match of " + f.Rule
	case "record", "loss":
		return f.Kind + " on " + f.Topic
	case "aside":
		return cmp.Or(f.Rule, "a wait on "+f.Topic) + " set aside"
	}
	return f.Kind + " of " + f.Workflow
}

func (r *remote) describeFailure(f api.Failure) {
	about := r.grid()
	defer about.Flush()
	about.field("failure", f.ID)
	about.field("time", localTime(f.Time))
	about.field("what", whatFailed(f.FailureDetail))
	about.field("error", f.Code+": "+f.Message)
	about.field("response", f.Excerpt)
	about.field("run", f.RunID)
	about.field("node", f.Node)
	about.field("rule", f.Rule)
	about.field("topic", f.Topic)
	about.field("message id", f.MessageID)
	if f.Event != nil {
		about.field("event", f.Event.String())
	} else if f.DataBase64 != nil {
		about.field("record", fmt.Sprintf("%q", f.DataBase64))
	}
}

func redriveCommand() *cobra.Command {
	r := new(remote)
	var latest bool
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Try failed work again",
		Long: `Try failed work again, and take it off the list of failures. A run resumes on the
version that it started with, or with --latest on today's. A match or a record
always meets today's definitions.

What would fail at once in the same way stays listed, and the status is then 1.

With filters or --all, the service redrives what is listed at that moment, as its pools
have room. The command follows that to its end, and a moment longer to say how the runs
stand. The status is 1 if any has failed again by then. Ctrl-C leaves it running.`,
		Example:           "  pollen redrive 17\n  pollen redrive --workflow ship --code http --since 2h --latest",
		ValidArgsFunction: r.complete(true, r.column("failures", "id")),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			return forEach(ctx, ids, func(id string) error {
				failure, err := client.Do[api.Failure](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("failures", id, "redrive"), Body: resumption(latest)})
				if err != nil {
					return err
				}
				return answer(r, failure, func(f api.Failure) { r.say("redriven %s: %s", f.ID, whatFailed(f.FailureDetail)) })
			})
		}),
	}
	r.addFlags(cmd)
	r.inBulk(cmd, operations.Redrive, r.failureFilters(cmd))
	addLatestFlag(cmd, &latest)
	return cmd
}
