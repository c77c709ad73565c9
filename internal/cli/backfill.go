package cli

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/operations"
)

func backfillCommand() *cobra.Command {
	r := new(remote)
	var asked api.Backfill
	var detach bool
	cmd := &cobra.Command{
		Use:   "backfill RULE | --workflow WORKFLOW",
		Short: "Offer past events to a rule, or run a schedule's past ticks",
		Long: `Offer a topic's past events to a rule, for real, or start a run for each past tick of a
workflow's schedule. What has been acted on is skipped, so it is safe to do twice.

The command follows the backfill until it has started its last run. Ctrl-C leaves it running.`,
		Example: "  pollen backfill large-orders --since 24h\n  pollen backfill --workflow nightly --since 2027-03-01 --until 2027-03-14 --dry-run",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: r.complete(false, r.column("rules", "name")),
		RunE: r.run(func(ctx context.Context, args []string) error {
			switch {
			case (len(args) == 0) == (asked.Workflow == ""):
				return errors.New("name a rule, or give --workflow, but not both")
			case asked.Since == "":
				return errors.New("say how far back to start, as in --since 24h")
			case len(args) > 0:
				asked.Rule = args[0]
			}
			body, err := json.Marshal(asked)
			if err != nil {
				return err
			}
			op, err := client.Do[operations.Operation](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("backfills"), Body: body})
			switch {
			case err != nil:
				return err
			case asked.DryRun:
				return answer(r, op, func(op operations.Operation) { r.say("the %s would start %s", op.Subject(), plural(op.Total, "run")) })
			case detach:
				return answer(r, op, r.sayProgress)
			}
			return r.follow(ctx, op)
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().StringVar(&asked.Workflow, "workflow", "", "run the past ticks of this `WORKFLOW`'s schedule")
	cmd.Flags().StringVar(&asked.Since, "since", "", "how far back to start: a `DURATION` such as 24h, or a time")
	cmd.Flags().StringVar(&asked.Until, "until", "", "where to end: a `DURATION` ago, or a time (by default, now)")
	cmd.Flags().BoolVar(&asked.DryRun, "dry-run", false, "only count the ticks that have no run")
	cmd.Flags().BoolVar(&asked.Force, "force", false, "go back further than the service remembers what was done, at the risk of doing it again")
	addDetachFlag(cmd, &detach)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("workflow", r.complete(true, r.column("workflows", "name"))))
	return cmd
}
