package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/internal/spec/diag"
)

func backtestCommand() *cobra.Command {
	r := new(remote)
	var since string
	names := r.complete(false, r.column("rules", "name"))
	cmd := &cobra.Command{
		Use:   "backtest FILE|RULE",
		Short: "Try a rule on the events that a service has kept",
		Long: `Show what a draft rule would have done to past events, beside the live rule of its name.
Nothing is saved or run. The rule is a file, - for standard input, or a live rule's name.`,
		Example: "  pollen backtest rules/chocolate-donuts.yaml --since 24h",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			words, _ := names(cmd, args, typed)
			return words, cobra.ShellCompDirectiveDefault // or files
		},
		RunE: r.run(func(ctx context.Context, args []string) error {
			trial, err := readTrial(r.cmd, args[0])
			if err != nil {
				return err
			}
			trial.Since = since
			progress := r.meter()
			result, err := r.client.Backtest(ctx, trial, func(p inspect.Progress) {
				progress.show("%s events so far, up to %s", humanize.Comma(int64(p.Events)), localTime(p.Time))
			})
			if progress.clear(); err != nil {
				return inFile(err, "rule", args[0])
			}
			return answer(r, result, r.describeBacktest)
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().StringVar(&since, "since", "", "how far back to start: a `DURATION` such as 24h, or a time (by default, all that is kept)")
	return cmd
}

func readTrial(cmd *cobra.Command, path string) (api.Trial, error) {
	extension := filepath.Ext(path)
	isPath := path == "-" || strings.ContainsRune(path, '/') || strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml")
	if info, err := os.Stat(path); !isPath && (err != nil || info.IsDir()) {
		return api.Trial{Rule: path}, nil
	}
	source, err := readInput(cmd, path, limits.Default().BatchBytes)
	if err == nil && !utf8.Valid(source) {
		err = fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	trial := api.Trial{Rule: string(source) + "\n"} // with a line end, it cannot be taken for a name
	if path != "-" {
		trial.Name = strings.TrimSuffix(filepath.Base(path), extension)
	}
	return trial, err
}

// inFile points a refusal's positions at the user's file, which the service knew by another name.
func inFile(err error, sentAs, file string) error {
	refused, ok := errors.AsType[*client.Error](err)
	if !ok || len(refused.Errors) == 0 {
		return err
	}
	problems := diag.Problems(refused.Errors)
	for i, problem := range problems {
		if problem.File == sentAs || problem.File == "" {
			problems[i].File = file
		}
	}
	refused.Detail = problems.Error()
	return refused
}

func (r *remote) describeBacktest(b inspect.Backtest) {
	heading := plural(b.Events, "event") + " on " + strings.Join(b.Topics, " and ")
	if !b.Since.IsZero() {
		heading += " since " + localTime(b.Since)
	}
	if b.Filtered+b.Undecodable > 0 {
		heading += fmt.Sprintf(" (%d filtered, %d undecodable)", b.Filtered, b.Undecodable)
	}
	r.say("%s", heading)
	r.say("")
	table := r.grid()
	// Only a count or a join lets events expire.
	expires := b.Draft.Expired > 0 || b.Live != nil && b.Live.Expired > 0
	row := func(cells ...any) {
		if !expires {
			cells = cells[:len(cells)-1]
		}
		table.row(cells...)
	}
	row("", "MATCHED", "TRIGGERED", "DUPLICATE", "WINDOWED", "FAILED", "DENIED", "LOOP", "EXPIRED")
	var notes []string
	for i, t := range []*inspect.Tally{&b.Draft, b.Live} {
		if t == nil {
			notes = append(notes, "There is no live rule of this name to compare with.")
			break
		}
		side := []string{"draft", "live"}[i]
		row(side, t.Matched, t.Triggered, t.Duplicate, t.Windowed, t.Failed, t.Denied, t.Loop, t.Expired)
		if note := noteOnState(side, t.State); note != "" {
			notes = append(notes, note)
		}
		if !slices.Equal(t.Topics, b.Topics) {
			notes = append(notes, fmt.Sprintf("The %s rule listens to %s.", side, strings.Join(t.Topics, " and ")))
		}
		if t.FirstFailure != nil {
			notes = append(notes, fmt.Sprintf("The %s rule first fails on %s: %s", side, t.FirstFailure.MessageID, t.FirstFailure.Message))
		}
		if t.Runs != t.Triggered {
			notes = append(notes, fmt.Sprintf("The %s rule gathers its %s into %s.", side, plural(t.Triggered, "triggered event"), plural(t.Runs, "run")))
		}
		if t.Held > 0 {
			notes = append(notes, fmt.Sprintf("The %s rule still holds %s at its gate.", side, plural(t.Held, "event")))
		}
	}
	table.Flush()
	r.say("")
	r.say("would newly fire: %s", describeSample(b.NewlyFired))
	r.say("would stop firing: %s", describeSample(b.Stopped))
	if b.Undecided.Count > 0 {
		r.say("fire one rule, and are still held by the other: %s", describeSample(b.Undecided))
	}
	if b.Approximate {
		notes = append(notes, "So many events matched that duplicates far apart may count as new; choose a later --since for exact counts.")
	}
	for _, note := range notes {
		r.say("%s", note)
	}
}

func noteOnState(side, state string) string {
	switch {
	case state == catalog.RuleDisabled && side == "live":
		return "The live rule is disabled, so it matches nothing."
	case state == catalog.RuleDisabled || state == catalog.RulePaused:
		return fmt.Sprintf("The %s rule is %s, but was tried as if it were enabled.", side, state)
	case state == catalog.RuleAside:
		return fmt.Sprintf("The %s rule is set aside, but was tried as if it were enabled.", side)
	case state == catalog.RuleBroken:
		return fmt.Sprintf("The %s rule is broken: its workflow or its owner's rights have changed.", side)
	}
	return ""
}

func describeSample(s inspect.Sample) string {
	shown := s.MessageIDs[:min(len(s.MessageIDs), 10)]
	switch {
	case s.Count == 0:
		return "none"
	case s.Count > len(shown):
		return fmt.Sprintf("%d (%s, …)", s.Count, strings.Join(shown, ", "))
	}
	return fmt.Sprintf("%d (%s)", s.Count, strings.Join(shown, ", "))
}
