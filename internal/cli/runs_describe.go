package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

func (r *remote) describeRun(run runs.View) {
	about := r.grid()
	about.field("run", run.ID)
	about.field("workflow", fmt.Sprintf("%s, version %d", run.Workflow, run.Version))
	about.field("target", run.Node)
	about.field("status", statusOf(run))
	about.field("canceled by", run.CanceledBy)
	about.field("cause", causeOf(run))
	about.field("pool", run.Pool)
	for _, wait := range run.Waits {
		about.field("waits for", waitText(wait))
	}
	if run.MoreWaits > 0 {
		about.field("waits for", fmt.Sprintf("at least %d more steps", run.MoreWaits))
	}
	about.field("created", localTime(run.CreatedAt))
	if run.StartedAt != nil && run.FinishedAt != nil {
		about.field("took", run.FinishedAt.Sub(*run.StartedAt).Round(time.Millisecond).String())
	}
	if run.RetryCount > 0 {
		about.field("retries", fmt.Sprintf("%d of %d", run.RetryCount, run.MaxRetryCount))
	}
	if run.WakeAt != nil {
		about.field("wakes", localTime(*run.WakeAt))
	}
	about.field("params", string(run.Params))
	if run.Status == store.Succeeded {
		about.field("result", resultOf(run))
	} else {
		about.field("error", resultOf(run))
	}
	if run.Error != nil {
		about.field("response", run.Error.Excerpt)
	}
	about.field("undone", strings.Join(run.Undone, ", "))
	if run.UndoFailed {
		about.field("undoing", "has failed; see pollen failures")
	}
	about.Flush()
	r.describeNodes(runs.NodesOf(run.Nodes), run.Status.Finished())
}

func waitText(wait runs.Wait) string {
	text := wait.Text
	if !wait.Until.IsZero() {
		text += ", until " + localTime(wait.Until)
	}
	if wait.Step != "" {
		text += " (" + wait.Step + ")"
	}
	return text
}

func (r *remote) describeNodes(nodes []runs.NodeView, finished bool) {
	if len(nodes) == 0 {
		return
	}
	r.say("")
	table := r.grid()
	table.row("NODE", "STATUS", "ATTEMPTS", "MS", "RESULT")
	for _, node := range nodes {
		attempts, took, outcome := "-", "-", "-"
		if node.Attempts > 0 {
			attempts = strconv.Itoa(node.Attempts)
		}
		if node.DurationMS != nil {
			took = strconv.FormatFloat(*node.DurationMS, 'f', -1, 64)
		}
		if text := outcomeText(node.Result, node.Error); text != "" {
			outcome = text
		}
		table.row(node.Name, nodeStatus(node, finished), attempts, took, outcome)
	}
	table.Flush()
}

func nodeStatus(node runs.NodeView, finished bool) string {
	switch {
	case node.Covered:
		return "failed, covered by on_error"
	case node.FailedItems > 0:
		return fmt.Sprintf("%s, with errors in %d of its items", node.Status, node.FailedItems)
	case node.StartedAt.IsZero() && node.Attempts == 0 && (node.Status == flow.StatusWaiting || node.Status == flow.StatusCanceled):
		if !finished {
			return "not yet"
		}
		return "not run"
	}
	return string(node.Status)
}

// outcomeText has both the result and the error if on_error has given one for the other.
func outcomeText(result []byte, failure *flow.Error) string {
	text := shortened(string(result))
	if failure == nil {
		return text
	} else if text != "" {
		text += " in place of "
	}
	return text + shortened(fmt.Sprintf("%s: %v", failure.Code, failure))
}

func (r *remote) itemsCommand() *cobra.Command {
	var only string
	var from uint
	cmd := &cobra.Command{
		Use: "items ID NODE", Short: "List the items of a run's fork, or the turns of its loop", Args: cobra.ExactArgs(2),
		RunE: r.run(func(ctx context.Context, args []string) error {
			id, err := r.wholeRunID(ctx, args[0])
			if err != nil {
				return err
			}
			query := url.Values{"node": {args[1]}, "only": {strings.ToLower(only)}, "cursor": {fmt.Sprint(from)}}
			page, err := client.Do[runs.Items](ctx, r.client, client.Request{Method: http.MethodGet, Path: client.Path("runs", id, "items"), Query: query})
			if err != nil {
				return err
			}
			return answer(r, page, r.describeItems)
		}),
	}
	cmd.Flags().StringVar(&only, "only", "", "only the items in this `STATE`: failed or waiting")
	cmd.Flags().UintVar(&from, "from", 0, "the `INDEX` of the first item to list")
	return cmd
}

func (r *remote) describeItems(page runs.Items) {
	table := r.grid()
	if len(page.Items) > 0 {
		table.row("INDEX", "STATUS", "ITEM", "RESULT")
	}
	for _, item := range page.Items {
		outcome := outcomeText(item.Result, nil)
		for _, step := range item.Steps {
			if step.Error != nil {
				outcome = outcomeText(item.Result, step.Error)
			} else if step.Wait != nil {
				outcome = waitText(*step.Wait)
			}
		}
		table.row(item.Index, item.Status, shortened(string(item.Item)), outcome)
	}
	table.Flush()
	r.say("%d in all, %d with an error, %d waiting.", page.Total, page.Failed, page.Waiting)
	if page.FailuresDropped {
		r.say("There were more failed attempts than the run has kept.")
	}
	if page.Next != nil {
		r.say("For more, add --from %s.", *page.Next)
	}
}
