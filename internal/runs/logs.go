package runs

import (
	"cmp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// Logs are what a run's scripts have printed, and its steps' attempts. Both are in the order of their times.
type Logs struct {
	Lines           []Line        `json:"lines"`
	LinesDropped    bool          `json:"lines_dropped" doc:"The scripts printed more than is kept"`
	Attempts        []StepAttempt `json:"attempts" doc:"Inside forks, only of the steps that have failed"`
	AttemptsDropped bool          `json:"attempts_dropped" doc:"There were more attempts than are listed"`
}

// A Line is one that a script printed.
type Line struct {
	At      time.Time `json:"at"`
	Step    string    `json:"step" doc:"The node, after the forks and indexes that led to it, as in each[3]/fetch"`
	Attempt int       `json:"attempt"`
	Text    string    `json:"text"`
}

// A StepAttempt is one attempt at a step.
type StepAttempt struct {
	Step       string      `json:"step,omitempty" required:"true"`
	Attempt    int         `json:"attempt,omitzero" required:"false" doc:"From 1. Left out for a failure outside any attempt, as in a guard"`
	Status     flow.Status `json:"status" doc:"running, waiting, succeeded, failed, canceled or interrupted"`
	StartedAt  time.Time   `json:"started_at"`
	DurationMS float64     `json:"duration_ms" doc:"With the time parked. For one that goes on, so far"`
	Error      *flow.Error `json:"error,omitempty"`
}

// LogsOf reads them from a run's record.
func LogsOf(run *store.Run) Logs {
	var h history
	h.read(run.Record)
	logs := Logs{LinesDropped: h.linesDropped, AttemptsDropped: h.attemptsDropped}
	for _, line := range h.lines {
		logs.Lines = append(logs.Lines, Line{shownTime(line.at), line.step.Step, line.attempt, line.text})
	}
	for _, step := range h.order {
		attempts := step.Attempts
		if !step.Since.IsZero() && (!step.inFork() || len(attempts) > 0) {
			attempts = append(attempts, step.unendedAttempt(run))
		}
		for _, attempt := range attempts {
			attempt.Step = step.Step
			logs.Attempts = append(logs.Attempts, attempt)
		}
	}
	slices.SortStableFunc(logs.Lines, func(a, b Line) int { return a.At.Compare(b.At) })
	slices.SortStableFunc(logs.Attempts, func(a, b StepAttempt) int { return a.StartedAt.Compare(b.StartedAt) })
	return logs
}

// unendedAttempt shows the attempt that was in progress when the record was written.
func (s *stepHistory) unendedAttempt(run *store.Run) StepAttempt {
	status, until := statusNow(run, s.Step, s.Status)
	if s.Status != flow.StatusWaiting && status != NodeRunning {
		status, until = attemptInterrupted, never
	}
	end := cmp.Or(until, s.EndedAt)
	return StepAttempt{Attempt: s.begun(), Status: status, StartedAt: shownTime(s.Since), DurationMS: milliseconds(end.Sub(s.Since))}
}
