package cli

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

func definitionCommands() []*cobra.Command {
	return []*cobra.Command{
		applyCommand(), getCommand(), versionsCommand(), rollbackCommand(), deleteCommand(),
		pauseCommand("pause", "Pause rules or pools until they are resumed; a workflow stands for its pool"),
		pauseCommand("resume", "Resume paused rules or pools; a pool gets back the size that it had"),
		resizeCommand(), secretCommand(),
	}
}

func kindNames() (names []string) {
	for _, kind := range catalog.Kinds {
		names = append(names, kind.Name)
	}
	return names
}

// kindOfWord takes a kind's name in the singular or the plural, and in any letter case.
func kindOfWord(word string) (*catalog.Kind, error) {
	singular := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(word)), "s")
	for _, kind := range catalog.Kinds {
		if kind.Name == singular || kind.Route == client.Path(singular+"s") {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("there is no kind %q; the kinds are %s%s", word, strings.Join(kindNames(), ", "), diag.Suggest(singular, kindNames()))
}

// pathOf is the route of a definition, or one below it.
func pathOf(kind *catalog.Kind, steps ...string) string {
	return kind.Route + strings.TrimPrefix(client.Path(steps...), client.Path())
}

// nameIn is the name in a definition's view. A client and a grant have theirs under other keys.
func nameIn(view *value.Object) string { return textAt(view, view.Keys()[0]) }

// kindCommand makes a command whose arguments are a kind and names of that kind.
func (r *remote) kindCommand(cmd *cobra.Command, work func(ctx context.Context, kind *catalog.Kind, names []string) error) *cobra.Command {
	cmd.RunE = r.run(func(ctx context.Context, args []string) error {
		kind, err := kindOfWord(args[0])
		if err != nil {
			return err
		}
		return work(ctx, kind, args[1:])
	})
	cmd.ValidArgsFunction = r.complete(true, func(context.Context, []string) []string { return kindNames() }, func(ctx context.Context, args []string) (names []string) {
		if kind, err := kindOfWord(args[0]); err == nil {
			for item, err := range client.List[*value.Object](ctx, r.client, kind.Route, nil, 1000) {
				if err == nil {
					names = append(names, nameIn(item.Value))
				}
			}
		}
		return names
	})
	r.addFlags(cmd)
	return cmd
}

func (r *remote) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(r.cmd.ErrOrStderr(), "warning:", harmless(warning))
	}
}

// A savedDefinition is the part of a definition's view that the commands speak of.
type savedDefinition struct {
	Version  int64    `json:"version"`
	Slots    *int     `json:"slots"`
	Paused   bool     `json:"paused"`
	Project  string   `json:"project"`
	Queued   int      `json:"queued"`
	Warnings []string `json:"warnings"`
}

func deleteCommand() *cobra.Command {
	r := new(remote)
	return r.kindCommand(&cobra.Command{
		Use: "delete KIND NAME...", Short: "Delete definitions", Example: "  pollen delete rule chocolate-donuts", Args: cobra.MinimumNArgs(2),
	}, func(ctx context.Context, kind *catalog.Kind, names []string) error {
		for _, name := range names {
			var before client.Reply[savedDefinition]
			if kind.Name == catalog.KindRule {
				before, _ = client.Get[savedDefinition](ctx, r.client, "rules", name) // a grant to delete need not be one to read
			}
			if _, err := client.Do[struct{}](ctx, r.client, client.Request{Method: http.MethodDelete, Path: pathOf(kind, name)}); err != nil {
				return err
			}
			line := value.Marshal(value.ObjectOf("kind", kind.Name, "name", name, "deleted", true))
			if err := answer(r, client.Reply[string]{Value: name, JSON: line}, func(string) {
				if _, own := catalog.OwnerOfPool(name); own {
					r.say("The pool %s has the size that its workflow gives it.", name)
				} else {
					r.say("Deleted the %s %s.", kind.Name, name)
				}
				if queued := before.Value.Queued; queued > 0 {
					r.warn([]string{fmt.Sprintf("that dropped the %s in its queue; pollen rollback and then pollen backfill can make up for it", plural(queued, "event"))})
				}
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func versionsCommand() *cobra.Command {
	r := new(remote)
	return r.kindCommand(&cobra.Command{
		Use: "versions KIND NAME", Short: "List a definition's versions, with who saved each", Args: cobra.ExactArgs(2),
	}, func(ctx context.Context, kind *catalog.Kind, names []string) error {
		versions := client.List[api.Version](ctx, r.client, pathOf(kind, names[0], "versions"), nil, math.MaxInt)
		return tabulate(r, versions, math.MaxInt, "versions", []any{"VERSION", "SAVED", "CHANGE", "CLIENT", "BY", "NOTE"}, func(v api.Version) []any {
			return []any{v.Version, localTime(v.SavedAt), v.Change, v.Actor, v.By, v.Note}
		})
	})
}

func rollbackCommand() *cobra.Command {
	r, to := new(remote), int64(0)
	cmd := &cobra.Command{
		Use: "rollback KIND NAME", Short: "Save an earlier version of a definition anew, also of a deleted one",
		Example: "  pollen rollback rule chocolate-donuts\n  pollen rollback workflow bake --to 3", Args: cobra.ExactArgs(2),
	}
	cmd.Flags().Int64Var(&to, "to", 0, "the `VERSION` to go back to; by default the one before the latest edit or deletion")
	return r.kindCommand(cmd, func(ctx context.Context, kind *catalog.Kind, names []string) error {
		request := client.Request{Method: http.MethodPost, Path: pathOf(kind, names[0], "rollback")}
		if cmd.Flags().Changed("to") {
			request.Body = value.Marshal(value.ObjectOf("version", to))
		}
		reply, err := client.Do[savedDefinition](ctx, r.client, request)
		if err != nil {
			return err
		}
		return answer(r, reply, func(saved savedDefinition) {
			if saved.Version > 0 {
				r.say("Rolled back the %s %s, which is now at version %d.", kind.Name, names[0], saved.Version)
			} else {
				r.say("Rolled back the %s %s.", kind.Name, names[0])
			}
			if kind.Name == catalog.KindWorkflow {
				r.say("Runs that have begun stay on their version. To move the failed ones to this: pollen redrive --workflow %s --latest", names[0])
			}
			if saved.Paused {
				saved.Warnings = append(saved.Warnings, "it stays paused until it is resumed")
			}
			r.warn(saved.Warnings)
		})
	})
}

// pauseCommand makes pause or resume, which is also the last step of the route.
func pauseCommand(verb, short string) *cobra.Command {
	r := new(remote)
	return r.kindCommand(&cobra.Command{
		Use: verb + " rule|pool|workflow NAME...", Short: short, Args: cobra.MinimumNArgs(2),
		Example: fmt.Sprintf("  pollen %s rule chocolate-donuts\n  pollen %[1]s workflow bake", verb),
	}, func(ctx context.Context, kind *catalog.Kind, names []string) (err error) {
		if !slices.Contains([]string{catalog.KindRule, catalog.KindPool, catalog.KindWorkflow}, kind.Name) {
			return fmt.Errorf("only a rule, a pool or a workflow can be %sd", verb)
		}
		for i := 0; i < len(names) && err == nil; i++ {
			err = r.setPaused(ctx, verb, kind, names[i])
		}
		return err
	})
}

func (r *remote) setPaused(ctx context.Context, verb string, kind *catalog.Kind, name string) error {
	changed, err := changedPool{name: name}, error(nil)
	if kind.Name == catalog.KindRule {
		changed.reply, err = client.Do[savedDefinition](ctx, r.client, client.Request{Method: http.MethodPost, Path: pathOf(kind, name, verb)})
	} else {
		changed, err = r.changePool(ctx, kind, name, func(pool string) client.Request {
			return client.Request{Method: http.MethodPost, Path: client.Path("pools", pool, verb)}
		})
		kind = catalog.KindNamed(catalog.KindPool)
	}
	if err != nil {
		return err
	}
	return answer(r, changed.reply, func(saved savedDefinition) {
		if verb == "resume" && saved.Slots != nil {
			r.say("The pool %s is resumed, with %s.%s", changed.name, plural(*saved.Slots, "slot"), changed.others)
		} else {
			r.say("The %s %s is %sd.%s", kind.Name, changed.name, verb, changed.others)
		}
	})
}

func yamlOf(v value.Value) string { return string(document.Of(v).YAML()) }
