package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func runCommands() []*cobra.Command {
	return []*cobra.Command{sendCommand(), eventsCommand(), runsCommand()}
}

func runsCommand() *cobra.Command {
	r := new(remote)
	var filters func() (map[string]string, error)
	var logs bool
	limit := countFlag(20)
	ids := r.column("runs", "id")
	show := func(ctx context.Context, args []string) error {
		id, err := r.wholeRunID(ctx, args[0])
		if err != nil {
			return err
		} else if logs {
			return r.showLogs(ctx, id)
		}
		run, err := client.Get[runs.View](ctx, r.client, "runs", id)
		if err != nil {
			return err
		}
		return answer(r, run, r.describeRun)
	}
	cmd := &cobra.Command{
		Use:     "runs [ID]",
		Short:   "List a service's runs, or show, cancel, retry or rerun one",
		Example: "  pollen runs --workflow bake --status failed --since 24h\n  pollen runs --search A-4711\n  pollen runs ID --logs",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: r.complete(false, ids),
		RunE: r.run(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return show(ctx, args)
			} else if logs {
				return errors.New("--logs needs a run: pollen runs ID --logs")
			}
			query, err := filters()
			if err != nil {
				return err
			}
			return r.listRuns(ctx, query, int(limit))
		}),
	}
	r.addFlags(cmd)
	filters = r.addRunFilters(cmd)
	cmd.Flags().Var(&limit, "limit", "how many to list, newest first")

	showCommand := &cobra.Command{Use: "show ID", Short: "Show a run and its nodes", Args: cobra.ExactArgs(1), ValidArgsFunction: r.complete(false, ids), RunE: r.run(show)}
	cmd.AddCommand(showCommand)
	for _, command := range []*cobra.Command{cmd, showCommand} {
		command.Flags().BoolVar(&logs, "logs", false, "show what the run's scripts printed, and its nodes' attempts")
	}
	var latest bool
	control := func(verb, short string) *cobra.Command {
		command := &cobra.Command{
			Use: verb, Short: short, ValidArgsFunction: r.complete(true, ids),
			RunE: r.run(func(ctx context.Context, ids []string) error {
				return r.forEachRun(ctx, ids, func(id string) error { return r.controlRun(ctx, id, verb, latest) })
			}),
		}
		r.inBulk(command, verb, r.addRunFilters(command))
		return command
	}
	retry := control("retry", "Resume runs that failed or were canceled")
	addLatestFlag(retry, &latest)
	cmd.AddCommand(control("cancel", "Cancel runs"), retry, r.rerunCommand(ids), r.itemsCommand())
	return cmd
}

func addLatestFlag(cmd *cobra.Command, latest *bool) {
	cmd.Flags().BoolVar(latest, "latest", false, "resume a run on today's version of its workflow, in place of its own")
}

// resumption is the body of a retry or a redrive.
func resumption(latest bool) []byte {
	if !latest {
		return nil
	}
	return value.Marshal(value.ObjectOf("version", "latest"))
}

// forEach goes on past an item that the service refuses, but not past a fault that the rest would share.
func forEach(ctx context.Context, ids []string, act func(id string) error) (all error) {
	for _, id := range ids {
		err := act(id)
		if status := client.Status(err); status == http.StatusNotFound || status == http.StatusConflict {
			all = errors.Join(all, fmt.Errorf("%s: %w", id, err))
		} else if err != nil || ctx.Err() != nil {
			return errors.Join(all, err)
		}
	}
	return all
}

func (r *remote) controlRun(ctx context.Context, id, verb string, latest bool) error {
	run, err := client.Do[runs.View](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("runs", id, verb), Body: resumption(latest)})
	if err != nil {
		return err
	}
	return answer(r, run, func(run runs.View) { r.say("run %s of %s: %s", run.ID, run.Workflow, statusOf(run)) })
}

func statusOf(run runs.View) string {
	if run.Canceling && !run.Status.Finished() {
		return "being canceled"
	}
	return string(run.Status)
}

func causeOf(run runs.View) string {
	switch run.Cause.Type {
	case "rule":
		return run.Rule + onMessage(run)
	case "call":
		return "called by " + run.ParentID
	case "api":
		return "asked by " + run.Cause.Client
	case "rerun":
		return "rerun of " + run.Cause.RunID + onMessage(run)
	}
	if run.Cause.Operation != "" {
		return "backfill of " + localTime(run.Cause.Time)
	}
	return run.Cause.Type
}

func onMessage(run runs.View) string {
	if run.MessageID == "" {
		return ""
	}
	return " on " + run.MessageID
}

func resultOf(run runs.View) string {
	switch {
	case run.Status == store.Succeeded:
		return string(run.Result)
	case run.Error != nil:
		return fmt.Sprintf("%s: %v", run.Error.Code, run.Error)
	}
	return ""
}
