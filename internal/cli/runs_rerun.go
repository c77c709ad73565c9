package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/value"
)

func (r *remote) rerunCommand(ids source) *cobra.Command {
	var newID, object string
	var pairs []string
	cmd := &cobra.Command{
		Use:   "rerun",
		Short: "Start new runs with the same parameters, on today's version",
		Long: `Start a new run that repeats an earlier one, on today's version of its workflow.
Every node is computed again, and every call is made again with a new idempotency key.`,
		Example:           "  pollen runs rerun ID -p amount=12\n  pollen runs rerun --workflow report --status failed --dry-run",
		ValidArgsFunction: r.complete(true, ids),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			if newID != "" && len(ids) > 1 {
				return errors.New("--id names one new run, so it takes one run to repeat")
			}
			given, err := evalOptions{params: object}.variables(r.cmd)
			if err != nil {
				return fmt.Errorf("--params: %w", err)
			}
			return r.forEachRun(ctx, ids, func(id string) error {
				params, err := r.withPairs(ctx, id, given.Clone(), pairs)
				if err != nil {
					return err
				}
				body := value.Marshal(value.ObjectOf("id", newID, "params", params))
				run, err := client.Do[runs.View](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("runs", id, "rerun"), Body: body})
				if err != nil {
					return err
				}
				return answer(r, run, func(run runs.View) { r.say("run %s of %s repeats %s: %s", run.ID, run.Workflow, id, statusOf(run)) })
			})
		}),
	}
	cmd.Flags().StringVar(&newID, "id", "", "the new run's `ID`, which makes the command safe to repeat")
	cmd.Flags().StringArrayVarP(&pairs, "param", "p", nil, "override a parameter, as NAME=VALUE; the value is read as JSON, unless the run has text there")
	cmd.Flags().StringVar(&object, "params", "", "override parameters from a JSON object, @FILE or -")
	r.inBulk(cmd, operations.Rerun, r.addRunFilters(cmd))
	return cmd
}

// withPairs adds each NAME=VALUE to params. It goes by the types of a run's own, so that order=1007 stays text where that was text.
func (r *remote) withPairs(ctx context.Context, id string, params *value.Object, pairs []string) (*value.Object, error) {
	if len(pairs) == 0 {
		return params, nil
	}
	run, err := client.Get[runs.View](ctx, r.client, "runs", id)
	if err != nil {
		return nil, err
	}
	own, _ := runs.ParseStored[*value.Object](run.Value.Params) // the reply has been parsed once
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--param takes NAME=VALUE, not %q", pair)
		}
		was, _ := own.Get(name)
		_, wasText := was.(string)
		v, notJSON := value.Parse([]byte(text))
		if wasText || notJSON != nil {
			v = text
		}
		params.Set(name, v)
	}
	return params, nil
}
