package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func (r *remote) describeRun(run runs.View) {
	about := r.grid()
	about.field("run", run.ID)
	about.field("workflow", fmt.Sprintf("%s, version %d", run.Workflow, run.Version))
	about.field("target", run.Node)
	about.field("status", statusOf(run))
	about.field("cause", causeOf(run))
	about.field("pool", run.Pool)
	about.field("waits for", run.WaitsFor)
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
	about.field("undone", strings.Join(run.Undone, ", "))
	if run.UndoFailed {
		about.field("undoing", "has failed; see pollen failures")
	}
	about.Flush()

	parsed, _ := value.ParseDepth(run.Nodes, len(run.Nodes)) // the reply has been parsed once
	nodes, _ := parsed.(*value.Object)
	if nodes.Len() == 0 {
		return
	}
	r.say("")
	table := r.grid()
	table.row("NODE", "STATUS", "ATTEMPTS", "MS", "RESULT")
	for name, v := range nodes.All() {
		node, _ := v.(*value.Object)
		cells := []any{name, textAt(node, "status")}
		for _, key := range []string{"attempts", "duration_ms", "result"} {
			if v, ok := node.Get(key); ok {
				cells = append(cells, shortened(string(value.Marshal(v))))
			} else {
				cells = append(cells, "-")
			}
		}
		table.row(cells...)
	}
	table.Flush()
}
