package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestFollowingLosesAndRepeatsNothingOverAnOutage(t *testing.T) {
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/topics", `{name: in}`)
	t.Setenv("POLLEN_TOKEN", servicetest.AdminToken)
	service, err := url.Parse(s.URL)
	servicetest.Must(t, err)
	var away atomic.Bool
	refused := make(chan struct{}, 100)
	network := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if away.Load() {
			refused <- struct{}{}
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(service).ServeHTTP(w, r)
	}))
	defer network.Close()

	event := func(n int) string { return fmt.Sprintf(`{"messageId":"same","n":%d}`, n) }
	s.Send("in", event(0), event(1), event(2))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, into := io.Pipe()
	cmd := eventsCommand()
	cmd.SetArgs([]string{"in", "--limit", "2", "--follow", "--url", network.URL})
	cmd.SetOut(into)
	cmd.SetErr(io.Discard)
	go func() { into.CloseWithError(cmd.ExecuteContext(ctx)) }()
	lines := bufio.NewScanner(output)
	expect := func(numbers ...int) {
		t.Helper()
		for _, n := range numbers {
			if lines.Scan(); lines.Text() != event(n) {
				t.Fatalf("got %q, want the event %d; %v", lines.Text(), n, lines.Err())
			}
		}
	}
	expect(1, 2)
	s.Send("in", event(3))
	expect(3)
	away.Store(true)
	<-refused
	s.Send("in", event(4), event(5))
	away.Store(false)
	expect(4, 5)
	if stop(); lines.Scan() || lines.Err() != nil {
		t.Errorf("it ended with %q, %v", lines.Text(), lines.Err())
	}
}
