package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/catalog/project"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/value"
)

type applier struct {
	remote
	limits limits.Limits
	dryRun bool
}

// A change is what apply does to one definition, and a line of its JSON.
type change struct {
	Kind     string   `json:"kind"`
	Name     string   `json:"name"`
	File     string   `json:"file"`
	Action   string   `json:"action"` // create, update or none
	Applied  bool     `json:"applied"`
	Diff     string   `json:"diff,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	body []byte
}

func definitionCommands() []*cobra.Command { return []*cobra.Command{applyCommand()} }

func applyCommand() *cobra.Command {
	a := &applier{limits: limits.Default()}
	cmd := &cobra.Command{
		Use:   "apply DIR|FILE...",
		Short: "Put topics, pools, connections, workflows and rules on a service, and show what changes",
		Long: `Put a project, or single definitions, on a running service, and show a diff of each change.

All the files are checked first. They are then saved one at a time: topics, pools, connections,
workflows with their files, and rules. What the service has beyond them is left as it is.`,
		Example: "  pollen apply . --dry-run\n  pollen apply rules/chocolate-donuts.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE:    a.run(a.apply),
	}
	a.addFlags(cmd)
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show the changes, but make none")
	cmd.Flags().Var((*sizeFlag)(&a.limits.DefinitionBytes), "definition-limit", "the largest definition, as the service has it")
	cmd.Flags().Var((*sizeFlag)(&a.limits.RuleBytes), "rule-limit", "the longest PQL text, as the service has it")
	return cmd
}

func (a *applier) apply(ctx context.Context, paths []string) error {
	changes, err := a.plan(ctx, paths)
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, c := range changes {
		if c.Action != "none" && !a.dryRun {
			if err := a.save(ctx, c); err != nil {
				return fmt.Errorf("%w\nStopped at the %s %q, with %s saved", inFile(err, c.Name, c.File), c.Kind, c.Name, plural(counts["create"]+counts["update"], "change"))
			}
		}
		counts[c.Action]++
		line, err := json.Marshal(c)
		if err == nil {
			err = answer(&a.remote, client.Reply[*change]{Value: c, JSON: line}, a.describe)
		}
		if err != nil {
			return err
		}
	}
	if summary := "%d created, %d updated, %d unchanged"; !a.json {
		if a.dryRun {
			summary = "%d to create, %d to update, %d unchanged; nothing was saved"
		}
		a.say(summary, counts["create"], counts["update"], counts["none"])
	}
	return nil
}

// plan finds out all that it can before anything is saved, since saving is not one transaction.
func (a *applier) plan(ctx context.Context, paths []string) (changes []*change, err error) {
	me, err := client.Get[api.Me](ctx, a.client, "me")
	if err != nil {
		return nil, err
	}
	uploads, err := project.Uploads(paths, me.Value.Client, a.limits)
	if err != nil {
		return nil, err
	}
	workflows := map[string]bool{}
	for _, upload := range uploads {
		if upload.Kind == catalog.KindWorkflow {
			workflows[upload.Name.Name] = true
		}
	}
	progress := a.meter()
	defer progress.clear()
	for i, upload := range uploads {
		progress.show("compared %d of %d definitions", i, len(uploads))
		live, err := client.Get[*value.Object](ctx, a.client, upload.Kind+"s", upload.Name.Name)
		if err != nil && client.Status(err) != http.StatusNotFound {
			return nil, fmt.Errorf("%s: %w", upload.Label, err)
		}
		c, err := compare(upload, live.Value)
		if err == nil && c.Action != "none" {
			err = a.checkWorkflowOf(ctx, upload, workflows)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", upload.Label, err)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// checkWorkflowOf makes sure that a rule's own workflow is among the known ones, or on the service.
func (a *applier) checkWorkflowOf(ctx context.Context, upload project.Upload, known map[string]bool) error {
	rule, ok := upload.Spec.(*catalog.Rule)
	if !ok || rule.Run == nil || rule.Run.Owner != rule.Owner || known[rule.Run.Workflow] {
		return nil
	}
	_, err := client.Get[struct{}](ctx, a.client, "workflows", rule.Run.Workflow)
	known[rule.Run.Workflow] = err == nil
	return err
}

func (a *applier) save(ctx context.Context, c *change) error {
	saved, err := client.Do[struct {
		Warnings []string `json:"warnings"`
	}](ctx, a.client, client.Request{
		Method: http.MethodPut, Path: client.Path(c.Kind+"s", c.Name), Header: http.Header{"Content-Type": {"application/yaml"}}, Body: c.body,
	})
	c.Applied, c.Warnings = err == nil, saved.Value.Warnings
	return err
}

func (a *applier) describe(c *change) {
	if c.Action == "none" {
		return
	}
	a.say("%s %s %s (%s)", c.Action, c.Kind, c.Name, c.File)
	// What is new is its file, which would only bury the changes.
	if c.Action == "update" {
		fmt.Fprintln(a.cmd.OutOrStdout(), harmlessLines(c.Diff))
	}
	for _, warning := range c.Warnings {
		fmt.Fprintln(a.cmd.ErrOrStderr(), "warning:", harmless(warning))
	}
}
