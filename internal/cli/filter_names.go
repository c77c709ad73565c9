package cli

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/spec/diag"
)

// checkFilterNames is for filters that have selected nothing, and refuses a workflow or a rule that does not exist.
// It cannot come first, since runs and failures outlast their definitions. A caller who may not read those learns nothing.
func (r *remote) checkFilterNames(ctx context.Context, filters map[string]string) error {
	for _, kind := range []string{"workflow", "rule"} {
		name := filters[kind]
		if name == "" {
			continue
		}
		if _, err := client.Get[any](ctx, r.client, kind+"s", name); client.Status(err) == http.StatusNotFound {
			return fmt.Errorf("there is no %s %q%s", kind, name, diag.Suggest(name, r.column(kind+"s", "name")(ctx, nil)))
		}
	}
	return nil
}

// orUnknownName ends a list that is empty with the error of [remote.checkFilterNames], if there is one.
func orUnknownName[T any](ctx context.Context, r *remote, filters map[string]string, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		empty := true
		for item, err := range items {
			if empty = false; !yield(item, err) {
				return
			}
		}
		if empty {
			if err := r.checkFilterNames(ctx, filters); err != nil {
				yield(*new(T), err)
			}
		}
	}
}
