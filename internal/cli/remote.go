package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

// A remote is what the commands for a running service share.
type remote struct {
	url, data, owner string
	authorities      string
	json             bool

	onlyLogin bool // the command works on the sign-in of `pollen login`, and needs no token

	cmd     *cobra.Command
	service string // see [serviceURL]
	login   string // the token of `pollen login`, if that is the one in use
	client  *client.Client
}

// tokenVariables are where the environment may have a token, in the order in which they count.
var tokenVariables = []string{"POLLEN_TOKEN", "POLLEN_ADMIN_TOKEN"}

// addFlags gives cmd and its subcommands the flags that find the service.
func (r *remote) addFlags(cmd *cobra.Command) {
	r.addLoginFlags(cmd)
	flags := cmd.PersistentFlags()
	flags.BoolVar(&r.json, "json", false, "print JSON, one object on each line")
	flags.StringVar(&r.data, "data", server.DefaultConfig().Data, "the service's data `FOLDER`, for its admin token if neither POLLEN_TOKEN nor POLLEN_ADMIN_TOKEN is set")
	flags.StringVar(&r.owner, "as", "", "act for this `CLIENT`, with its grant")
}

// addLoginFlags gives cmd those that it takes to reach the service without a token.
func (r *remote) addLoginFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&r.url, "url", "http://127.0.0.1:8080", "the service's `URL`")
	flags.StringVar(&r.authorities, "tls-ca", "", "trust the PEM certificates in this `FILE` for an https URL, not the system's")
}

// run connects, and gives work's error its exit status.
func (r *remote) run(work func(context.Context, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd)
		defer stop()
		err := r.connect(cmd)
		if err == nil {
			err = work(ctx, args)
		}
		if err == nil {
			return nil
		}
		message := harmlessLines(err.Error())
		switch status := client.Status(err); {
		case ctx.Err() != nil:
			return workFailed{errors.New(strings.Replace(message, context.Canceled.Error(), "interrupted", 1))}
		case errors.Is(err, client.ErrWantsTLS):
			return workFailed{errors.New(message + "\nGive its https:// address with --url or POLLEN_URL")}
		case errors.As(err, new(x509.UnknownAuthorityError)):
			return workFailed{errors.New(message + "\nName its certificate, or that of its issuer, with --tls-ca")}
		case errors.Is(err, client.ErrUnreachable):
			return workFailed{errors.New(message + "\nStart it with `pollen serve`, or give its address with --url")}
		case status == http.StatusUnauthorized && r.login != "" && !r.onlyLogin:
			return errors.New(message + "\nRun `pollen login --url " + r.service + "`")
		case status == http.StatusUnauthorized && strings.Contains(message, access.ErrUnknown.Error()):
			return errors.New("the service does not know this token; set POLLEN_TOKEN, or name the service's data folder with --data")
		case errors.As(err, new(workFailed)) || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
			return workFailed{errors.New(message)}
		}
		return errors.New(message)
	}
}

func (r *remote) connect(cmd *cobra.Command) error {
	address := strings.TrimSpace(r.url)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || base.RawQuery+base.Fragment != "" {
		return errors.New("--url must be an address such as http://127.0.0.1:8080 or https://pollen.shop.example")
	}
	r.service = serviceURL(base)
	token, err := r.findToken(base.Hostname(), cmd.Flags().Changed("data"))
	if err != nil {
		return err
	}
	r.cmd, r.client = cmd, client.New(base, token, r.owner)
	if r.authorities == "" {
		return nil
	}
	text, err := os.ReadFile(r.authorities)
	pool := x509.NewCertPool()
	if err != nil || !pool.AppendCertsFromPEM(textfile.Decode(text)) {
		return fmt.Errorf("--tls-ca: %w", cmp.Or(err, fmt.Errorf("%s has no PEM certificate", r.authorities)))
	}
	r.client.Trust(pool)
	return nil
}

// findToken takes the environment's token, or else the sign-in for this service, or else the admin's from the data folder.
// Naming that folder passes over the sign-in. Only then is this machine's admin token sent to another.
func (r *remote) findToken(host string, namedData bool) (token string, err error) {
	for _, name := range tokenVariables {
		if token = strings.TrimSpace(os.Getenv(name)); token != "" && !r.onlyLogin {
			return token, nil
		}
	}
	if !namedData {
		if r.login, err = keptLogin(r.service); r.login != "" || err != nil || r.onlyLogin {
			return r.login, err
		}
		if !identity.IsLoopback(host) {
			return "", fmt.Errorf("set POLLEN_TOKEN to your token for %s, or sign in with pollen login", host)
		}
	}
	path := filepath.Join(r.data, server.TokenFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no token: set POLLEN_TOKEN, sign in with pollen login, or name the service's data folder with --data (%s does not exist)", path)
	}
	return strings.TrimSpace(string(textfile.Decode(text))), err
}

// A source lists the words that the shell may offer for an argument.
type source func(ctx context.Context, args []string) []string

// complete offers each argument the words of its source. The last source serves the rest if more is set.
func (r *remote) complete(more bool, sources ...source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		position := len(args)
		if more {
			position = min(position, len(sources)-1)
		}
		if position >= len(sources) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if flagsFromEnvironment(cmd.Flags()) != nil || r.connect(cmd) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		for _, word := range sources[position](ctx, args) {
			if strings.HasPrefix(word, typed) && harmless(word) == word {
				words = append(words, word)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// column is a source of one field of a collection's newest items.
func (r *remote) column(collection, field string) source {
	return func(ctx context.Context, _ []string) (words []string) {
		for item, err := range client.List[*value.Object](ctx, r.client, client.Path(collection), nil, 1000) {
			if err == nil {
				words = append(words, textAt(item.Value, field))
			}
		}
		return words
	}
}

func textAt(object *value.Object, key string) string {
	v, _ := object.Get(key)
	text, _ := v.(string)
	return text
}
