package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/store"
)

func operationsCommand() *cobra.Command {
	r := new(remote)
	limit := countFlag(20)
	ids := r.column("operations", "id")
	show := func(ctx context.Context, id string, describe func(operations.Operation)) error {
		op, err := client.Get[operations.Operation](ctx, r.client, "operations", id)
		if err != nil {
			return err
		}
		return answer(r, op, describe)
	}
	cmd := &cobra.Command{
		Use:   "operations [ID]",
		Short: "List a service's backfills and bulk work, or show or cancel one",
		Args:  cobra.MaximumNArgs(1), ValidArgsFunction: r.complete(false, ids),
		RunE: r.run(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return show(ctx, args[0], r.describeOperation)
			}
			return tabulate(r, client.List[operations.Operation](ctx, r.client, client.Path("operations"), nil, int(limit)+1), int(limit), "operations",
				[]any{"ID", "WHAT", "STATUS", "CREATED", "PROGRESS"},
				func(op operations.Operation) []any {
					return []any{op.ID, shortened(op.Subject()), op.Status, localTime(op.CreatedAt), progressOf(op)}
				})
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().Var(&limit, "limit", "how many to list, newest first")
	cmd.AddCommand(&cobra.Command{
		Use: "cancel ID...", Short: "Stop operations; the runs that they have started go on",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: r.complete(true, ids),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			return forEach(ctx, ids, func(id string) error {
				if _, err := client.Do[any](ctx, r.client, client.Request{Method: http.MethodDelete, Path: client.Path("operations", id)}); err != nil {
					return err
				}
				return show(ctx, id, r.sayProgress)
			})
		}),
	})
	return cmd
}

func progressOf(op operations.Operation) string {
	text := fmt.Sprint(op.Done, " done")
	if op.Total > op.Done {
		text = fmt.Sprintf("%d of %d done", op.Done, op.Total)
	}
	if op.Refused > 0 {
		text += fmt.Sprintf(", %d refused", op.Refused)
	}
	if op.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", op.Skipped)
	}
	if op.Status != store.OperationDone && !op.Reached.IsZero() {
		text += ", up to " + localTime(op.Reached)
	}
	if op.WaitsFor != "" {
		text += ", waiting for room in the pool " + op.WaitsFor
	}
	return text
}

func (r *remote) sayProgress(op operations.Operation) {
	r.say("operation %s, a %s, is %s: %s", op.ID, op.Subject(), op.Status, progressOf(op))
	if op.Runs != nil {
		r.say("its runs: %s", tallyOf(op))
	}
}

// tallyOf says how an operation's runs stand.
func tallyOf(op operations.Operation) string {
	tally := op.Runs
	if tally == nil {
		return ""
	}
	failed := "failed again"
	if op.Action == operations.Rerun {
		failed = "failed"
	}
	var parts []string
	add := func(count int, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	add(tally.Failed, failed)
	add(tally.Succeeded, "succeeded")
	add(tally.Canceled, "canceled")
	add(tally.Retried, "ended and retried since")
	add(tally.Unfinished, "unfinished")
	text := cmp.Or(strings.Join(parts, ", "), "none is kept")
	if tally.Partial {
		text += fmt.Sprintf(", of the first %d; `pollen failures --groups` counts all that have failed", tally.Counted)
	}
	return text
}

func (r *remote) describeOperation(op operations.Operation) {
	about := r.grid()
	defer about.Flush()
	about.field("operation", op.ID)
	about.field("what", op.Subject())
	if op.IsBackfill() {
		about.field("period", localTime(op.Since)+" to "+localTime(op.Until))
	} else {
		about.field("selected", op.Selection())
		about.field("version", op.Version)
	}
	about.field("status", string(op.Status))
	about.field("reason", op.Reason)
	about.field("progress", progressOf(op))
	about.field("its runs", tallyOf(op))
	about.field("asked by", op.Client)
	about.field("as", op.By)
	about.field("created", localTime(op.CreatedAt))
	for _, line := range refusalsOf(op) {
		about.field("refused", line)
	}
}

// runsPatience is how long a command waits for the runs of an operation that is done, since those that are bound to fail mostly do so at once.
const runsPatience = 3 * time.Second

// follow shows an operation's progress until it has ended. The status is 1 if it is canceled, if bulk work has
// refused an item, or if one of its runs is seen to fail.
func (r *remote) follow(ctx context.Context, op client.Reply[operations.Operation]) error {
	id, progress := op.Value.ID, r.meter()
	lastRunning := time.Now()
	goesOn := func() bool {
		if op.Value.Status == store.OperationRunning {
			lastRunning = time.Now()
			return true
		}
		return op.Value.Status == store.OperationDone && op.Value.Runs != nil && op.Value.Runs.Unfinished > 0 && time.Since(lastRunning) < runsPatience
	}
	for pause := 20 * time.Millisecond; goesOn(); pause = min(2*pause, 500*time.Millisecond) {
		progress.show("operation %s: %s", id, harmless(progressOf(op.Value)))
		duty.Sleep(ctx, pause, nil)
		later, err := client.Get[operations.Operation](ctx, r.client, "operations", id)
		if err != nil {
			if progress.clear(); client.Status(err) == http.StatusForbidden {
				fmt.Fprintln(r.cmd.ErrOrStderr(), "The operation goes on. To follow it takes a grant to read.")
				return answer(r, op, r.sayProgress)
			}
			return fmt.Errorf("%w\nThe operation goes on. See it with `pollen operations %s`, or stop it with `pollen operations cancel %[2]s`", err, id)
		}
		op = later
	}
	progress.clear()
	faults := refusalsOf(op.Value)
	if op.Value.Status == store.OperationCanceled {
		faults = append(faults, harmless(op.Value.Reason))
	}
	if tally := op.Value.Runs; tally != nil && tally.Failed > 0 {
		advice := "see why with `pollen failures --groups`"
		if op.Value.Outdated > 0 && op.Value.Version == "" {
			advice = "to go on with today's version of the workflow, add --latest"
		}
		faults = append(faults, plural(tally.Failed, "run")+" failed; "+advice)
	}
	if err := answer(r, op, r.sayProgress); err != nil || len(faults) == 0 {
		return err
	}
	return workFailed{errors.New(strings.Join(faults, "\n"))}
}
