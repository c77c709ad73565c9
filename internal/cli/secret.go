package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/value"
)

func secretCommand() *cobra.Command {
	r := new(remote)
	cmd := &cobra.Command{
		Use: "secret", Aliases: []string{"secrets"}, Short: "Set a secret", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say `pollen secret set NAME`; `pollen get secrets` lists them")
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use: "set NAME", Short: "Set a secret to what standard input has, less a last line break",
		Example: "  pollen secret set SHOP_TOKEN < token.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Contains(args[0], "=") {
				return errors.New("give only the secret's NAME; its value comes from standard input, so that it stays out of the shell's history")
			}
			return nil
		},
		RunE: r.run(r.setSecret),
	})
	r.addFlags(cmd)
	return cmd
}

func (r *remote) setSecret(ctx context.Context, args []string) error {
	secret, err := r.readSecret(ctx, args[0])
	switch {
	case err != nil:
		return err
	case secret == "":
		return errors.New("standard input is empty, so the secret was left as it is")
	case !utf8.ValidString(secret):
		return errors.New("a secret is UTF-8 text; encode other data first, as with base64")
	}
	reply, err := client.Do[savedDefinition](ctx, r.client, client.Request{
		Method: http.MethodPut, Path: client.Path("secrets", args[0]),
		Header: http.Header{"Content-Type": {"application/json"}}, Body: value.Marshal(value.ObjectOf("value", secret)),
	})
	if err != nil {
		return err
	}
	return answer(r, reply, func(savedDefinition) { r.say("Set the secret %s.", args[0]) })
}

// readSecret asks for one line on a terminal, which does not show it.
func (r *remote) readSecret(ctx context.Context, name string) (string, error) {
	file, ok := r.cmd.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		text, err := readInput(r.cmd, "-", limits.Default().DefinitionBytes)
		if line, ended := strings.CutSuffix(string(text), "\n"); ended {
			return strings.TrimSuffix(line, "\r"), err
		}
		return string(text), err
	}
	// In raw mode Ctrl-C is a key that ends the line, so the terminal is always restored.
	state, err := term.MakeRaw(int(file.Fd()))
	if err != nil {
		return "", err
	}
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{file, r.cmd.ErrOrStderr()}, "").ReadPassword(fmt.Sprintf("The value of %s: ", harmless(name)))
	if errors.Is(err, io.EOF) {
		err = errors.New("\ninterrupted, so the secret was left as it is")
	}
	return line, errors.Join(err, term.Restore(int(file.Fd()), state), ctx.Err())
}
