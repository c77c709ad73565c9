package cli

import (
	"context"
	"math"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

func approvalsCommand() *cobra.Command {
	r := new(remote)
	limit := countFlag(20)
	cmd := &cobra.Command{
		Use: "approvals", Short: "List the approvals that runs are waiting for", Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) error {
			return tabulate(r, client.List[runs.Approval](ctx, r.client, client.Path("approvals"), nil, int(limit)+1), int(limit), "approvals",
				[]any{"ID", "ASKED", "WORKFLOW", "APPROVERS", "MESSAGE"},
				func(a runs.Approval) []any {
					return []any{a.ID, localTime(a.CreatedAt), a.Workflow, strings.Join(a.Approvers, ","), shortened(a.Message)}
				})
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().Var(&limit, "limit", "how many to list, newest first")
	return cmd
}

func answerCommand(verb string, approved bool) *cobra.Command {
	r := new(remote)
	var comment string
	said := map[bool]string{true: "yes", false: "no"}[approved]
	cmd := &cobra.Command{
		Use: verb + " ID...", Short: "Answer approvals with " + said,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: r.complete(true, r.column("approvals", "id")),
		RunE: r.run(func(ctx context.Context, ids []string) error {
			body := value.Marshal(value.ObjectOf("approved", approved, "comment", strings.ToValidUTF8(comment, "\uFFFD")))
			return forEach(ctx, ids, func(typed string) error {
				id, err := r.wholeApprovalID(ctx, typed)
				if err != nil {
					return err
				}
				given, err := client.Do[store.Answer](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("approvals", id), Body: body})
				if err != nil {
					return err
				}
				return answer(r, given, func(a store.Answer) { r.say("%s has answered %s with %s", a.By, id, said) })
			})
		}),
	}
	r.addFlags(cmd)
	cmd.Flags().StringVar(&comment, "comment", "", "the `TEXT` that the flow gets with the answer")
	return cmd
}

// shortestApprovalID keeps the start of an id from fitting another approval once the one that was meant has been answered.
const shortestApprovalID = 6

// wholeApprovalID finds the one open approval whose id starts with what was typed.
func (r *remote) wholeApprovalID(ctx context.Context, typed string) (string, error) {
	start := strings.ToLower(strings.TrimSpace(typed))
	if generatedID.MatchString(start) {
		return start, nil
	}
	if len(start) < shortestApprovalID {
		return "", notFound("give at least %d digits of an approval's id", shortestApprovalID)
	}
	var ids []string
	for open, err := range client.List[runs.Approval](ctx, r.client, client.Path("approvals"), nil, math.MaxInt) {
		if err != nil {
			return "", err
		}
		if strings.HasPrefix(open.Value.ID, start) {
			ids = append(ids, open.Value.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", notFound("no open approval has an id that starts so; pollen approvals lists them")
	case 1:
		return ids[0], nil
	}
	return "", notFound("several open approvals have an id that starts so; give more of it:\n  %s", strings.Join(ids, "\n  "))
}
