package cli

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/spec/diag"
)

// checkFilterNames is for filters that have selected nothing, and refuses a workflow, rule or code that does not exist.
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
	// Notices and topics have further codes, so only a near miss is refused.
	if code := strings.ToLower(filters["code"]); !slices.Contains(runCodes, code) {
		if i := slices.IndexFunc(runCodes, func(known string) bool { return diag.IsSlip(code, known) }); i >= 0 {
			return fmt.Errorf("there is no error code %q%s", code, diag.Suggest(code, runCodes[i:i+1]))
		}
	}
	return nil
}

var runCodes = []string{
	string(flow.CodeParams), string(flow.CodeGuard), string(flow.CodeScript), string(flow.CodeTimeout), string(flow.CodeHTTP),
	string(flow.CodeSQL), string(flow.CodeNoMatch), string(flow.CodeLimit), string(flow.CodeCanceled), string(flow.CodeInternal),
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
