package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
)

// generatedID is the form of the run ids that Pollen makes.
var generatedID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// wholeRunID finds the one run whose id starts with what was typed. A start that no run has is
// returned as it is, so that the request which needs the run refuses it in its own words.
func (r *remote) wholeRunID(ctx context.Context, typed string) (string, error) {
	start := strings.TrimSuffix(strings.TrimSpace(typed), "…")
	if start == "" || generatedID.MatchString(start) {
		return start, nil
	}
	reply, err := client.Do[api.RunIDs](ctx, r.client, client.Request{Method: http.MethodGet, Path: client.Path("run-ids"), Query: url.Values{"start": {start}}})
	switch ids := reply.Value.IDs; {
	case client.Status(err) == http.StatusForbidden: // a caller may be allowed to control runs that it may not read
		return start, nil
	case err != nil:
		return "", err
	case len(ids) == 0 || slices.Contains(ids, start):
		return start, nil
	case len(ids) > 1:
		return "", notFound("several runs have an id that starts with %q; give more of it:\n  %s", start, strings.Join(ids, "\n  "))
	case cutsNumber(ids[0], len(start)):
		return "", notFound("there is no run %q; did you mean %s?", start, ids[0])
	default:
		return ids[0], nil
	}
}

// notFound is an error like the service's 404, after which [forEach] goes on with the other ids.
func notFound(format string, args ...any) error {
	return &client.Error{Problem: api.Problem{Status: http.StatusNotFound, Detail: fmt.Sprintf(format, args...)}}
}

// cutsNumber reports whether a start of a chosen id ends inside a number. order-1 is another order than order-12, not a short form of it.
func cutsNumber(id string, length int) bool {
	return !generatedID.MatchString(id) && strings.Trim(id[length-1:length+1], "0123456789") == ""
}

// forEachRun is forEach for runs, whose ids may be shortened.
func (r *remote) forEachRun(ctx context.Context, typed []string, act func(id string) error) error {
	return forEach(ctx, typed, func(start string) error {
		id, err := r.wholeRunID(ctx, start)
		if err != nil {
			return err
		}
		return act(id)
	})
}

// shortRunID is the start of a generated id that tables print. The runs of one message share the
// first 12 digits, and 8 more tell them apart even if a thousand rules have matched it.
func shortRunID(id string) string {
	if generatedID.MatchString(id) {
		return id[:20]
	}
	return id
}
