package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/pkg/browser"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/cli/client"
)

// signInByBrowser sends the user to the provider, and waits on a loopback port for their browser to come back.
func (r *remote) signInByBrowser(ctx context.Context, openBrowser bool) (*access.Welcome, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	begun, err := signInStep[api.SignInTicket](ctx, r.client, "start", api.SignInStart{URL: r.service, Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()})
	if err != nil {
		return nil, err
	}
	// The system would open a file or start a program for any other kind of address.
	if address, err := url.Parse(begun.URL); err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the service gave no web address to sign in at")
	}
	fmt.Fprintf(r.cmd.ErrOrStderr(), "Sign in at this address, in a browser on this machine:\n\n  %s\n\n", harmless(begun.URL))
	if openBrowser {
		browser.Stdout, browser.Stderr = nil, nil
		go func() { _ = browser.OpenURL(begun.URL) }() // the user has the address
	}
	back, err := awaitBrowser(ctx, listener, begun.State)
	if err != nil {
		return nil, err
	}
	if back.Has("error") {
		return nil, fmt.Errorf("the provider did not sign you in: %s", cmp.Or(back.Get("error_description"), back.Get("error")))
	}
	return signInStep[access.Welcome](ctx, r.client, "finish", api.SignInFinish{Ticket: begun.Ticket, State: begun.State, Code: back.Get("code")})
}

func signInStep[T any](ctx context.Context, c *client.Client, step string, request any) (*T, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := client.Do[T](ctx, c, client.Request{Method: http.MethodPost, Path: client.Path("sign-in", step), Body: body})
	return &reply.Value, err
}

// awaitBrowser returns the query of the first request with this sign-in's state. Any page could send others.
func awaitBrowser(ctx context.Context, listener net.Listener, state string) (url.Values, error) {
	arrived := make(chan url.Values, 1)
	web := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != api.LoginPath || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that pollen login is waiting for.", http.StatusNotFound)
			return
		}
		fmt.Fprintln(w, "You can close this tab. pollen login goes on in your terminal.")
		select {
		case arrived <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = web.Serve(listener) }() // it ends with the shutdown
	defer func() {
		// The browser gets its answer, but a spare connection of its own keeps nobody waiting.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = web.Shutdown(brief)
	}()
	select {
	case back := <-arrived:
		return back, nil
	case <-time.After(access.AttemptTime):
		return nil, errors.New("no browser came back in time; run pollen login again")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
