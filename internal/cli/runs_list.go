package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// addRunFilters gives a command the flags that select runs. What it returns gives their query, once the command runs.
func (r *remote) addRunFilters(cmd *cobra.Command) func() (map[string]string, error) {
	var q, workflow, rule, status, parent, since, until string
	flags := cmd.Flags()
	flags.StringVarP(&q, "search", "q", "", "only the runs with this `TEXT` as the start of their id, as their message id or as a parameter")
	flags.StringVar(&workflow, "workflow", "", "only the runs of this `WORKFLOW`")
	flags.StringVar(&rule, "rule", "", "only those that this `RULE` started")
	flags.StringVar(&parent, "parent", "", "only the children of the run with this `ID`")
	flags.StringVar(&status, "status", "", "only those with this `STATUS`")
	flags.StringVar(&since, "since", "", "only those that ended, or if unfinished began, since then: a `DURATION` or a time")
	flags.StringVar(&until, "until", "", "only those that did so before then: a `DURATION` or a time")
	statuses := make([]string, len(store.Statuses))
	for i, status := range store.Statuses {
		statuses[i] = string(status)
	}
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("workflow", r.complete(true, r.column("workflows", "name"))),
		cmd.RegisterFlagCompletionFunc("rule", r.complete(true, r.column("rules", "name"))),
		cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))))
	// The API calls it q, and users who know that will type it.
	flags.StringVar(&q, "q", "", "the same as --search")
	cobra.CheckErr(flags.MarkHidden("q"))
	return func() (map[string]string, error) {
		if parent != "" && r.client == nil { // a bulk action reads its filters before it connects
			if err := r.connect(cmd); err != nil {
				return nil, err
			}
		}
		parent, err := r.wholeRunID(cmd.Context(), parent)
		return map[string]string{"q": q, "workflow": workflow, "rule": rule, "parent": parent, "status": status, "since": since, "until": until}, err
	}
}

func (r *remote) listRuns(ctx context.Context, filters map[string]string, limit int) error {
	found := client.List[runs.View](ctx, r.client, client.Path("runs"), filters, limit+1)
	return tabulate(r, orUnknownName(ctx, r, filters, found), limit, "runs",
		[]any{"ID", "WORKFLOW", "STATUS", "CREATED", "FINISHED", "CAUSE", "PARAMS", "RESULT"},
		func(run runs.View) []any {
			finished := "-"
			if run.FinishedAt != nil {
				finished = localTime(*run.FinishedAt)
			}
			return []any{shortRunID(run.ID), run.Workflow, run.Status, localTime(run.CreatedAt), finished,
				shortened(causeOf(run)), cmp.Or(shortened(firstParams(run)), "-"), shortened(resultOf(run))}
		})
}

// firstParams gives the first few parameters that are short enough to tell a run by, as name=value.
func firstParams(run runs.View) string {
	const most = 3
	var pairs []string
	params, _ := runs.ParseStored[*value.Object](run.Params) // the reply has been parsed once
	event, _ := params.Get(store.EventParam)
	fields, _ := event.(*value.Object)
	for _, object := range []*value.Object{params, fields} {
		for name, v := range object.All() {
			switch v.(type) {
			case nil, *value.Object, []value.Value:
			default:
				if len(pairs) < most && name != "messageId" {
					pairs = append(pairs, name+"="+value.Text(v))
				}
			}
		}
	}
	return strings.Join(pairs, " ")
}
