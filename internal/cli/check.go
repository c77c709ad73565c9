package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/catalog/project"
	"github.com/pollen-flow/pollen/internal/cli/cases"
)

func checkCommand() *cobra.Command {
	l := limits.Default()
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Check flows, rules or a project folder, offline",
		Long: `Check flows, rules or a project folder, offline.

In a project, rules are also checked against the workflows that they name. The status
is 2 if anything is broken. Warnings do not change it.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			var broken []error
			for _, path := range paths {
				if project.IsTestFile(filepath.ToSlash(path)) { // as a shell's *.yaml includes them
					list, err := cases.Load(path, cases.Config{Limits: l})
					if broken = append(broken, err); err == nil {
						fmt.Fprintf(cmd.OutOrStdout(), "%s: ok, %s\n", path, plural(len(list), "case"))
					}
					continue
				}
				report, err := check(cmd, l, path)
				for _, warning := range report.Warnings {
					warning.Message = "warning: " + warning.Message
					fmt.Fprintln(cmd.ErrOrStderr(), warning)
				}
				if err = cmp.Or(err, report.Problems.Err()); err != nil {
					broken = append(broken, err)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: ok, %s\n", path, countKinds(report.Entries))
					showRemarks(cmd, report.Entries)
				}
			}
			return errors.Join(broken...)
		},
	}
	addLimitFlags(cmd.Flags(), &l)
	return cmd
}

func check(cmd *cobra.Command, l limits.Limits, path string) (catalog.Report, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return project.CheckFolder(path, l)
	}
	source, err := readInput(cmd, path, l.DefinitionBytes)
	if err != nil {
		return catalog.Report{}, err
	}
	return project.CheckFile(path, source, l), nil
}

func showRemarks(cmd *cobra.Command, entries []*catalog.Entry) {
	const mostUnindexed = 10 // generated rules repeat one cause
	unindexed := 0
	for _, entry := range entries {
		if workflow, ok := entry.Spec.(*catalog.Workflow); ok && workflow.Schedule != nil {
			fmt.Fprintf(cmd.OutOrStdout(), "  %s runs next at %s\n", entry.Name.Name, strings.Join(workflow.Schedule.Upcoming(time.Now()), ", "))
		}
		if rule, ok := entry.Spec.(*catalog.Rule); ok {
			if why := rule.Unindexed(); why != "" {
				if unindexed++; unindexed <= mostUnindexed {
					fmt.Fprintf(cmd.OutOrStdout(), "  %s: %s\n", entry.Name.Name, why)
				}
			}
		}
	}
	if unindexed > mostUnindexed {
		fmt.Fprintf(cmd.OutOrStdout(), "  In all, %d rules cannot be indexed; check a rule's file to see why.\n", unindexed)
	}
}

// countKinds is such as "2 workflows, 1 rule".
func countKinds(entries []*catalog.Entry) string {
	var kinds []string
	counts := map[string]int{}
	for _, entry := range entries {
		if counts[entry.Kind]++; counts[entry.Kind] == 1 {
			kinds = append(kinds, entry.Kind)
		}
	}
	for i, kind := range kinds {
		kinds[i] = plural(counts[kind], kind)
	}
	return strings.Join(kinds, ", ")
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
