package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/value"
)

func mendingCommands() []*cobra.Command {
	return []*cobra.Command{failuresCommand(), redriveCommand(), backfillCommand(), operationsCommand()}
}

func failuresCommand() *cobra.Command {
	r := new(remote)
	limit := countFlag(20)
	ids := r.column("failures", "id")
	cmd := &cobra.Command{
		Use:   "failures [ID]",
		Short: "List a service's final failures, or show or dismiss one",
		Args:  cobra.MaximumNArgs(1), ValidArgsFunction: r.complete(false, ids),
		RunE: r.run(func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return tabulate(r, client.List[api.Failure](ctx, r.client, client.Path("failures"), nil, int(limit)+1), int(limit), "failures",
					[]any{"ID", "TIME", "WHAT", "EVENT", "ERROR"},
					func(f api.Failure) []any {
						return []any{f.ID, localTime(f.Time), whatFailed(f), shortened(cmp.Or(f.MessageID, "-")), shortened(f.Code + ": " + f.Message)}
					})
			}
			failure, err := client.Get[api.Failure](ctx, r.client, "failures", args[0])
			if err != nil {
				return err
			}
			return answer(r, failure, r.describeFailure)
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().Var(&limit, "limit", "how many to list, newest first")
	cmd.AddCommand(&cobra.Command{
		Use: "dismiss ID...", Short: "Take failures off the list, without trying them again",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: r.complete(true, ids),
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
	})
	return cmd
}

func whatFailed(f api.Failure) string {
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
	about.field("what", whatFailed(f))
	about.field("error", f.Code+": "+f.Message)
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
	var all, latest bool
	cmd := &cobra.Command{
		Use:   "redrive ID... | --all",
		Short: "Try failed work again",
		Long: `Try failed work again, and take it off the list of failures. A run resumes on the
version that it started with, or with --latest on today's. A match or a record
always meets today's definitions.

What would fail at once in the same way stays listed, and the status is then 1.`,
		ValidArgsFunction: r.complete(true, r.column("failures", "id")),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			if all == (len(ids) > 0) {
				return errors.New("name the failures to redrive, as `pollen failures` lists them, or give --all, but not both")
			}
			if all {
				// The whole list first, or what fails again would be met again.
				for failure, err := range client.List[api.Failure](ctx, r.client, client.Path("failures"), nil, math.MaxInt) {
					if err != nil {
						return err
					}
					ids = append(ids, failure.Value.ID)
				}
				if slices.Reverse(ids); len(ids) == 0 && !r.json {
					r.say("There are no failures.")
				}
			}
			return forEach(ctx, ids, func(id string) error {
				failure, err := client.Do[api.Failure](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("failures", id, "redrive"), Body: resumption(latest)})
				if err != nil {
					return err
				}
				return answer(r, failure, func(f api.Failure) { r.say("redriven %s: %s", f.ID, whatFailed(f)) })
			})
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "redrive every failure, oldest first")
	addLatestFlag(cmd, &latest)
	return cmd
}
