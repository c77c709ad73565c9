package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cli/client"
)

func accessCommands() []*cobra.Command {
	return []*cobra.Command{loginCommand(), logoutCommand(), whoamiCommand(), tokensCommand()}
}

func loginCommand() *cobra.Command {
	r := &remote{onlyLogin: true}
	var wanted string
	var noBrowser bool
	cmd := &cobra.Command{
		Use: "login", Short: "Sign in through your organization, for the other commands", Args: cobra.NoArgs,
		Long: `Sign in through your organization, in a browser on this machine. The sign-in is kept for
this --url, in a file that only you can read, until it expires or you run pollen logout.

If you are a member of several clients, --client chooses one. While you are signed in,
it switches without the browser.`,
		RunE: r.run(func(ctx context.Context, _ []string) error {
			earlier := r.client
			if wanted != "" && r.login != "" {
				if me, err := client.Get[api.Me](ctx, earlier, "me"); err == nil && isAmong(wanted, me.Value.Clients) {
					return r.actAs(ctx, access.ActingAs(r.login, wanted))
				}
			}
			welcome, err := r.signInByBrowser(ctx, !noBrowser)
			if err != nil {
				return err
			}
			if wanted != "" && !isAmong(wanted, welcome.Clients) {
				return errors.Join(fmt.Errorf("%s is not a member of %q, but of %s", welcome.By, wanted, listClients(welcome.Clients)), signOut(ctx, earlier.Bearing(welcome.Token)))
			}
			// Signing in again must not quietly move the next command to another client.
			if _, chosen, _ := strings.Cut(r.login, "."); isAmong(cmp.Or(wanted, chosen), welcome.Clients) {
				welcome.Token = access.ActingAs(welcome.Token, cmp.Or(wanted, chosen))
			}
			return errors.Join(signOut(ctx, earlier), r.actAs(ctx, welcome.Token))
		}),
	}
	r.addLoginFlags(cmd)
	cmd.Flags().StringVar(&wanted, "client", "", "the `CLIENT` to act as")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	return cmd
}

// actAs keeps a person's token for the commands that follow, and says who they then are.
func (r *remote) actAs(ctx context.Context, token string) error {
	if err := keepLogin(login{r.service, token}); err != nil {
		return err
	}
	for _, name := range tokenVariables {
		if os.Getenv(name) != "" {
			fmt.Fprintf(r.cmd.ErrOrStderr(), "%s is set, and the commands use that until you unset it.\n", name)
		}
	}
	r.client = r.client.Bearing(token)
	return r.sayWho(ctx)
}

func isAmong(id string, memberships []catalog.Membership) bool {
	return slices.ContainsFunc(memberships, func(m catalog.Membership) bool { return m.Client == id })
}

func listClients(memberships []catalog.Membership) string {
	var texts []string
	for _, m := range memberships {
		texts = append(texts, fmt.Sprintf("%s (%s)", m.Client, m.Role))
	}
	return strings.Join(texts, ", ")
}

func signOut(ctx context.Context, c *client.Client) error {
	_, err := client.Do[any](ctx, c, client.Request{Method: http.MethodDelete, Path: client.Path("sign-in")})
	return err
}

func logoutCommand() *cobra.Command {
	r := &remote{onlyLogin: true}
	cmd := &cobra.Command{
		Use: "logout", Short: "End the sign-in of pollen login", Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) error {
			if r.login == "" {
				r.say("You are not signed in to %s.", r.service)
				return nil
			}
			if err := forgetLogin(r.service); err != nil {
				return err
			}
			if err := signOut(ctx, r.client); err != nil {
				return fmt.Errorf("the sign-in is gone from this machine, but a copy of it would work until it expires: %w", err)
			}
			r.say("You have signed out of %s.", r.service)
			return nil
		}),
	}
	r.addLoginFlags(cmd)
	return cmd
}

func whoamiCommand() *cobra.Command {
	r := new(remote)
	cmd := &cobra.Command{
		Use: "whoami", Short: "Show whom the commands act as, and in which role", Args: cobra.NoArgs,
		RunE: r.run(func(ctx context.Context, _ []string) error { return r.sayWho(ctx) }),
	}
	r.addFlags(cmd)
	return cmd
}

func (r *remote) sayWho(ctx context.Context) error {
	reply, err := client.Get[api.Me](ctx, r.client, "me")
	if err != nil {
		return err
	}
	table := r.grid()
	err = answer(r, reply, func(me api.Me) {
		table.field("service", r.service)
		table.field("client", me.Client)
		table.field("name", me.By)
		table.field("role", string(me.Role))
		if !me.ExpiresAt.IsZero() {
			table.field("until", localTime(me.ExpiresAt))
		}
		if len(me.Clients) > 1 {
			table.field("clients", listClients(me.Clients)+"; switch with pollen login --client")
		}
	})
	return errors.Join(err, table.Flush())
}
