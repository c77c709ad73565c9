package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/runs"
)

func (r *remote) showLogs(ctx context.Context, id string) error {
	logs, err := client.Get[runs.Logs](ctx, r.client, "runs", id, "logs")
	if err != nil {
		return err
	}
	return answer(r, logs, func(logs runs.Logs) {
		r.describeAttempts(logs)
		r.say("")
		r.describeLines(logs)
	})
}

func (r *remote) describeAttempts(logs runs.Logs) {
	table := r.grid()
	if len(logs.Attempts) > 0 {
		table.row("STARTED", "STEP", "ATTEMPT", "STATUS", "TOOK", "ERROR")
	}
	for _, attempt := range logs.Attempts {
		number, failure := "-", ""
		if attempt.Attempt > 0 {
			number = strconv.Itoa(attempt.Attempt)
		}
		if attempt.Error != nil {
			failure = fmt.Sprintf("%s: %v", attempt.Error.Code, attempt.Error)
			if attempt.Error.Excerpt != "" {
				failure += "; response: " + attempt.Error.Excerpt
			}
		}
		took := time.Duration(attempt.DurationMS * float64(time.Millisecond)).Round(time.Millisecond)
		table.row(preciseTime(attempt.StartedAt), attempt.Step, number, attempt.Status, took, failure)
	}
	table.Flush()
	if logs.AttemptsDropped {
		r.say("There were more attempts than the run has kept.")
	} else if len(logs.Attempts) == 0 {
		r.say("The run has recorded no attempts.")
	}
}

func (r *remote) describeLines(logs runs.Logs) {
	table := r.grid()
	if len(logs.Lines) > 0 {
		table.row("PRINTED", "STEP", "ATTEMPT", "TEXT")
	}
	for _, line := range logs.Lines {
		table.row(preciseTime(line.At), line.Step, line.Attempt, line.Text)
	}
	table.Flush()
	if logs.LinesDropped {
		r.say("The scripts printed more than the run has kept.")
	} else if len(logs.Lines) == 0 {
		r.say("The scripts have printed nothing.")
	}
}

func preciseTime(t time.Time) string { return t.Local().Format(time.DateTime + ".000") }
