package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/operations"
)

// inBulk lets a command that acts on ids take filters or --all in their place. The service then does the work as
// an operation, which the command follows. filters gives the query of the list, in which an empty text is no filter.
func (r *remote) inBulk(cmd *cobra.Command, action string, filters func() (map[string]string, error)) {
	work, noun := api.BulkWork{Action: action}, operations.NounOf(action)
	var detach bool
	all := action + " every " + noun + ", without a filter"
	if action == operations.Rerun {
		all += "; with a filter, also those that have succeeded"
	}
	cmd.Flags().BoolVar(&work.All, "all", false, all)
	cmd.Flags().BoolVar(&work.DryRun, "dry-run", false, "only count the "+noun+"s that are selected")
	addDetachFlag(cmd, &detach)
	byID := cmd.RunE
	cmd.Args, cmd.Use = cobra.ArbitraryArgs, cmd.Name()+" ID... | FILTERS | --all"
	cmd.RunE = func(cmd *cobra.Command, ids []string) (err error) {
		if work.Filter, err = filterOf(cmd, filters); err != nil {
			return err
		}
		switch selects := work.All || len(work.Filter) > 0; {
		case selects == (len(ids) > 0):
			return fmt.Errorf("name the %[1]ss to %[2]s, as `pollen %[1]ss` lists them, or give filters or --all, but not both", noun, action)
		case !selects && !work.DryRun:
			return byID(cmd, ids)
		case !selects:
			work.Filter["ids"] = ids
		}
		for _, name := range []string{"id", "param", "params"} {
			if cmd.Flags().Changed(name) {
				return fmt.Errorf("--%s is for runs that are named by their ids, without --dry-run", name)
			}
		}
		if latest, _ := cmd.Flags().GetBool("latest"); latest { // not every command has the flag
			work.Version = "latest"
		}
		return r.run(func(ctx context.Context, ids []string) (err error) {
			for i := 0; i < len(ids) && noun == "run"; i++ {
				if ids[i], err = r.wholeRunID(ctx, ids[i]); err != nil { // in place, so that the filter has it
					return err
				}
			}
			return r.operate(ctx, work, detach)
		})(cmd, ids)
	}
}

func addDetachFlag(cmd *cobra.Command, detach *bool) {
	cmd.Flags().BoolVar(detach, "detach", false, "print the operation's id, and do not wait for it")
}

// filterOf refuses a blank filter, which would select more than was meant, as when a script's variable is not set.
func filterOf(cmd *cobra.Command, filters func() (map[string]string, error)) (map[string]any, error) {
	query, err := filters()
	own := cmd.LocalNonPersistentFlags()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if own.Lookup(flag.Name) != nil && strings.TrimSpace(flag.Value.String()) == "" && flag.Name != "id" && flag.Name != "params" {
			err = errors.Join(err, fmt.Errorf("--%s is blank; give it a value, or leave it out", flag.Name))
		}
	})
	filter := map[string]any{}
	for key, text := range query {
		if text != "" {
			filter[key] = text
		}
	}
	return filter, err
}

// operate counts first, so that it can warn, and so that an empty selection leaves no operation behind.
func (r *remote) operate(ctx context.Context, work api.BulkWork, detach bool) error {
	counting := work
	counting.DryRun = true
	counted, err := r.askForBulk(ctx, counting)
	if err == nil && counted.Value.Total == 0 {
		names := map[string]string{}
		for key, given := range work.Filter {
			names[key], _ = given.(string)
		}
		err = r.checkFilterNames(ctx, names)
	}
	if err != nil {
		return err
	}
	if outdated := counted.Value.Outdated; outdated > 0 && work.Version == "" {
		fmt.Fprintf(r.cmd.ErrOrStderr(), "Without --latest, %s will go on with an older version than the workflow has today.\n", plural(outdated, "run"))
	}
	noun := operations.NounOf(work.Action)
	switch {
	case work.DryRun:
		return answer(r, counted, func(op operations.Operation) {
			r.say("would %s %s", op.Action, plural(op.Total-op.Refused, noun))
			for _, line := range refusalsOf(op) {
				r.say("%s", line)
			}
		})
	case counted.Value.Total == 0 && !r.json:
		if len(work.Filter) > 0 {
			noun = "such " + noun
		}
		r.say("There are no %ss%s.", noun, map[string]string{operations.Retry: " that can be retried", operations.Cancel: " that can be canceled"}[work.Action])
		return nil
	}
	op, err := r.askForBulk(ctx, work)
	switch {
	case err != nil:
		return err
	case detach:
		return answer(r, op, r.sayProgress)
	}
	return r.follow(ctx, op)
}

func (r *remote) askForBulk(ctx context.Context, work api.BulkWork) (op client.Reply[operations.Operation], _ error) {
	body, err := json.Marshal(work)
	if err != nil {
		return op, err
	}
	return client.Do[operations.Operation](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("operations"), Body: body})
}

// refusalsOf says why an operation has left items as they were.
func refusalsOf(op operations.Operation) (lines []string) {
	for _, why := range op.Refusals {
		item := "run " + why.RunID
		if why.FailureID != "" {
			item = "failure " + why.FailureID
		}
		lines = append(lines, harmless(strings.TrimSpace(item)+": "+why.Reason))
	}
	if more := op.Refused - len(lines); more > 0 && len(lines) > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
