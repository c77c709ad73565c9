package cli

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/cli/client"
)

func tokensCommand() *cobra.Command {
	r := new(remote)
	cmd := &cobra.Command{
		Use: "tokens", Short: "List, create and revoke your client's tokens", Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) error {
			return tabulate(r, client.List[api.Token](ctx, r.client, client.Path("tokens"), nil, math.MaxInt), math.MaxInt, "tokens",
				[]any{"NAME", "ROLE", "LAST USED", "EXPIRES", "CREATED BY"},
				func(t api.Token) []any {
					expires := timeOrNever(t.ExpiresAt)
					if t.Expired {
						expires = "expired"
					}
					return []any{t.Name, t.Role, timeOrNever(t.LastUsedAt), expires, t.CreatedBy}
				})
		}),
	}
	r.addFlags(cmd)
	cmd.AddCommand(createTokenCommand(r), revokeTokenCommand(r))
	return cmd
}

func timeOrNever(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return localTime(t)
}

func createTokenCommand(r *remote) *cobra.Command {
	var order api.TokenOrder
	cmd := &cobra.Command{
		Use: "create NAME --role ROLE", Short: "Create a token, and print it once", Args: cobra.ExactArgs(1),
		Long: `Create a token, and print it once. Only the token goes to standard output.

  viewer    reads
  sender    only sends events and calls flows
  operator  does both, and starts, cancels, retries, redrives, pauses and approves
  author    also changes definitions and secrets
  owner     also manages tokens and grants`,
		RunE: r.run(func(ctx context.Context, args []string) error {
			order.Name = args[0]
			body, err := json.Marshal(order)
			if err != nil {
				return err
			}
			made, err := client.Do[api.Token](ctx, r.client, client.Request{Method: http.MethodPost, Path: client.Path("tokens"), Body: body})
			if err != nil {
				return err
			}
			return answer(r, made, func(t api.Token) {
				r.say("%s", t.Token)
				fmt.Fprintf(r.cmd.ErrOrStderr(), "That is the token %q, with the role %s. It is not shown again.\n", t.Name, t.Role)
			})
		}),
	}
	cmd.Flags().StringVar(&order.Role, "role", "", "its `ROLE`: viewer, sender, operator, author or owner")
	cmd.Flags().StringVar(&order.ExpiresIn, "expires-in", "", "end it after this `DURATION`, such as 12h or 90d")
	_ = cmd.MarkFlagRequired("role") // the flag exists
	return cmd
}

func revokeTokenCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME...", Short: "Revoke tokens, on every instance",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: r.complete(true, r.column("tokens", "name")),
		RunE: r.run(func(ctx context.Context, names []string) error {
			return forEach(ctx, names, func(name string) error {
				_, err := client.Do[any](ctx, r.client, client.Request{Method: http.MethodDelete, Path: client.Path("tokens", name)})
				if err == nil && !r.json {
					r.say("revoked the token %s", name)
				}
				return err
			})
		}),
	}
}
