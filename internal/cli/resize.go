package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/value"
)

func resizeCommand() *cobra.Command {
	r := new(remote)
	return r.kindCommand(&cobra.Command{
		Use: "resize pool|workflow NAME SLOTS", Short: "Set how many runs of a pool may go at once; a workflow stands for its pool",
		Example: "  pollen resize workflow bake 4\n  pollen resize pool ovens 32", Args: cobra.ExactArgs(3),
	}, func(ctx context.Context, kind *catalog.Kind, args []string) error {
		if kind.Name != catalog.KindPool && kind.Name != catalog.KindWorkflow {
			return errors.New("only a pool or a workflow can be resized")
		}
		slots, err := strconv.ParseInt(strings.TrimSpace(args[1]), 10, 64)
		if err != nil || slots < 0 {
			return fmt.Errorf("SLOTS must be a whole number from 0 on, not %q", args[1])
		}
		changed, err := r.changePool(ctx, kind, args[0], func(pool string) client.Request {
			return client.Request{Method: http.MethodPatch, Path: client.Path("pools", pool), Body: value.Marshal(value.ObjectOf("slots", slots))}
		})
		if err != nil {
			return err
		}
		return answer(r, changed.reply, func(saved savedDefinition) {
			r.say("The pool %s has %s.%s", changed.name, plural(int(slots), "slot"), changed.others)
			if saved.Project != "" {
				saved.Warnings = append(saved.Warnings, fmt.Sprintf("the next apply of the project %q sets the size in its file again", saved.Project))
			}
			r.warn(saved.Warnings)
		})
	})
}

// A changedPool is the outcome of changePool.
type changedPool struct {
	name   string
	others string // a sentence for when a workflow's pool turned out to be shared
	reply  client.Reply[savedDefinition]
}

// changePool sends a request for a pool, or for the one in which a workflow runs.
func (r *remote) changePool(ctx context.Context, kind *catalog.Kind, name string, request func(pool string) client.Request) (changedPool, error) {
	var others string
	if kind.Name == catalog.KindWorkflow {
		workflow, err := client.Get[*value.Object](ctx, r.client, "workflows", name)
		if err != nil {
			return changedPool{}, err
		}
		if name = textAt(workflow.Value, "runs_in"); name == "" {
			return changedPool{}, errors.New("the workflow no longer compiles, so it has no pool")
		}
		if _, own := catalog.OwnerOfPool(name); !own {
			others = " It is shared, so that holds for all its workflows."
		}
	}
	reply, err := client.Do[savedDefinition](ctx, r.client, request(name))
	if _, own := catalog.OwnerOfPool(name); !own && others == "" && slices.Contains([]int{http.StatusNotFound, http.StatusForbidden}, client.Status(err)) {
		// People call a workflow's own pool by the workflow's name.
		if workflow, missing := client.Get[*value.Object](ctx, r.client, "workflows", name); missing == nil && strings.HasSuffix(textAt(workflow.Value, "runs_in"), "/"+name) {
			return r.changePool(ctx, kind, textAt(workflow.Value, "runs_in"), request)
		}
	}
	return changedPool{name, others, reply}, err
}
