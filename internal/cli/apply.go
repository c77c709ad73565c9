package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/catalog/project"
	"github.com/pollen-flow/pollen/internal/cli/client"
)

type applier struct {
	remote
	limits        limits.Limits
	deployment    catalog.Deployment
	project, vars string
	dryRun, check bool
	// failed asks for status 1: the input was sound, but the service differs or has changed meanwhile.
	failed bool
}

func applyCommand() *cobra.Command {
	a := &applier{limits: limits.Default()}
	cmd := &cobra.Command{
		Use:   "apply DIR|FILE...",
		Short: "Put topics, pools, connections, workflows and rules on a service, all or nothing",
		Long: `Put a project, or single definitions, on a running service, and show a diff of each change.

Everything is saved in one transaction, or nothing is. The service remembers which project each
definition came from. If the project no longer has one, nothing is saved without --prune or --keep.`,
		Example: "  pollen apply . --dry-run\n  pollen apply . --vars production.yaml --prune\n  pollen apply rules/chocolate-donuts.yaml",
		Args: func(cmd *cobra.Command, args []string) error {
			if a.vars != "" {
				return nil
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			err := a.run(a.apply)(cmd, paths)
			if a.failed {
				return workFailed{err}
			}
			return err
		},
	}
	a.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&a.dryRun, "dry-run", false, "show the changes, but make none")
	flags.BoolVar(&a.check, "check", false, "the same, and exit with 1 if anything differs")
	flags.StringVar(&a.vars, "vars", "", "also set the vars in this `FILE`: a YAML or JSON map, or lines of NAME=value")
	flags.StringVar(&a.project, "project", "", "the project's `NAME`; by default its folder's")
	flags.BoolVar(&a.deployment.Prune, "prune", false, "delete the definitions that the project no longer has")
	flags.BoolVar(&a.deployment.Keep, "keep", false, "leave them as they are")
	flags.BoolVar(&a.deployment.Adopt, "adopt", false, "take over the definitions that belong to other projects")
	flags.Var((*sizeFlag)(&a.limits.DefinitionBytes), "definition-limit", "the largest definition, as the service has it")
	flags.Var((*sizeFlag)(&a.limits.RuleBytes), "rule-limit", "the longest PQL text, as the service has it")
	cmd.MarkFlagsMutuallyExclusive("prune", "keep")
	return cmd
}

func (a *applier) apply(ctx context.Context, paths []string) error {
	if err := a.read(ctx, paths); err != nil {
		return err
	}
	steps, err := a.send(ctx, "deployments", "plan")
	if err != nil {
		return err
	}
	var obstacles []string
	a.deployment.ETags = map[string]string{}
	for _, step := range steps {
		a.deployment.ETags[step.Kind+"/"+step.Name] = step.ETag
		if step.Obstacle != "" {
			obstacles = append(obstacles, strings.TrimPrefix(step.File+": "+step.Obstacle, ": "))
		}
	}
	differs := slices.ContainsFunc(steps, (*catalog.Step).Differs)
	saves := !a.dryRun && !a.check && len(obstacles) == 0
	if saves {
		if steps, err = a.save(ctx, steps, differs); err != nil {
			return err
		}
	}
	if err := a.report(steps, saves); err != nil {
		return err
	}
	if a.failed = a.check && differs; len(obstacles) > 0 {
		return errors.New(strings.Join(obstacles, "\n"))
	}
	return nil
}

// read checks the files, and fills in the deployment.
func (a *applier) read(ctx context.Context, paths []string) error {
	me, err := client.Get[api.Me](ctx, a.client, "me")
	if err != nil {
		return err
	}
	uploads, err := project.Uploads(paths, me.Value.Client, a.limits)
	if err != nil {
		return err
	}
	scopes := map[string]catalog.Scope{} // of the folders among the paths
	for _, path := range paths {
		if scope, isFolder := project.ScopeOf(path); isFolder {
			scope.Project = cmp.Or(a.project, scope.Project)
			scopes[path], a.deployment.Whole = scope, append(a.deployment.Whole, scope)
		}
	}
	for _, upload := range uploads {
		sent, err := upload.ToSend()
		if err != nil {
			return err
		}
		sent.Project = cmp.Or(a.project, scopes[upload.Path].Project)
		a.deployment.Definitions = append(a.deployment.Definitions, sent)
	}
	if a.vars == "" {
		return nil
	}
	text, err := readInput(a.cmd, a.vars, a.limits.DefinitionBytes)
	if err != nil {
		return err
	}
	vars, err := project.Vars(a.vars, text, a.limits)
	a.deployment.Definitions = append(a.deployment.Definitions, vars...)
	return err
}

func (a *applier) send(ctx context.Context, route ...string) ([]*catalog.Step, error) {
	body, err := json.Marshal(&a.deployment)
	if err != nil {
		return nil, err
	}
	reply, err := client.Do[api.Steps](ctx, a.client, client.Request{
		Method: http.MethodPost, Path: client.Path(route...), Header: http.Header{"Content-Type": {"application/json"}}, Body: body,
	})
	return reply.Value.Steps, err
}

// save carries out what was planned. If nothing differs, the service may still have to learn which project has the definitions.
func (a *applier) save(ctx context.Context, planned []*catalog.Step, differs bool) ([]*catalog.Step, error) {
	if !differs && !slices.ContainsFunc(planned, func(step *catalog.Step) bool { return step.Joins != "" }) {
		return planned, nil
	}
	saved, err := a.send(ctx, "deployments")
	switch status := client.Status(err); {
	case status == http.StatusForbidden && !differs:
		return planned, nil
	case status == http.StatusPreconditionFailed:
		a.failed = true
		return nil, fmt.Errorf("%w\nNothing was saved. Apply again to see what differs now", err)
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		return nil, fmt.Errorf("%w\nNothing was saved", err)
	}
	return saved, err
}

func (a *applier) report(steps []*catalog.Step, saved bool) error {
	counts := map[string]int{}
	for _, step := range steps {
		counts[step.Action]++
		line, err := json.Marshal(step)
		if err == nil {
			err = answer(&a.remote, client.Reply[*catalog.Step]{Value: step, JSON: line}, a.describe)
		}
		if err != nil {
			return err
		}
	}
	counts[catalog.ActionUpdate] += counts[catalog.ActionReset]
	var parts []string
	for _, words := range [][3]string{
		{catalog.ActionCreate, "created", "to create"}, {catalog.ActionUpdate, "updated", "to update"}, {catalog.ActionDelete, "deleted", "to delete"},
		{catalog.ActionKeep, "kept", "to keep"}, {catalog.ActionMissing, "", "missing"}, {catalog.ActionNone, "unchanged", "unchanged"},
	} {
		action, word := words[0], words[2]
		if saved {
			word = words[1]
		}
		if counts[action] > 0 || action == catalog.ActionCreate || action == catalog.ActionUpdate || action == catalog.ActionNone {
			parts = append(parts, fmt.Sprint(counts[action], " ", word))
		}
	}
	if summary := strings.Join(parts, ", "); saved && !a.json {
		a.say("%s", summary)
	} else if !a.json {
		a.say("%s; nothing was saved", summary)
	}
	return nil
}

func (a *applier) describe(step *catalog.Step) {
	switch line := step.Action + " " + step.Kind + " " + step.Name; {
	case step.Action == catalog.ActionNone:
	case step.File == "":
		a.say("%s", line)
	case step.RenamedFrom != "":
		a.say("%s (%s), which goes on where the rule %s stops", line, step.File, step.RenamedFrom)
	default:
		a.say("%s (%s)", line, step.File)
	}
	// What is new is its file, which would only bury the changes.
	if step.Action == catalog.ActionUpdate && step.Diff != "" {
		fmt.Fprintln(a.cmd.OutOrStdout(), harmlessLines(step.Diff))
	}
	a.warn(step.Warnings)
}
