package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// TestClientScripts runs testdata/client/*.txtar, each beside a service of its own at
// $POLLEN_URL, with its data in .pollen. $ELSEWHERE is a server that is not Pollen.
//
//	await REGEXP pollen …   repeats a command until its output matches
//	capture NAME REGEXP     sets a variable to the first group in the latest output
//	post PATH BODY          sends a request as the admin, and prints the answer
func TestClientScripts(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/dead/") {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, "/login", http.StatusFound)
	}))
	t.Cleanup(elsewhere.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/client",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("ELSEWHERE", elsewhere.URL)
			return serveBeside(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus, "await": awaitOutput, "capture": captureOutput, "post": postAsAdmin},
	})
}

func serveBeside(env *testscript.Env) error {
	config := server.DefaultConfig()
	config.Data, config.Drain, config.Log = filepath.Join(env.WorkDir, config.Data), 100*time.Millisecond, slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- server.Serve(ctx, config, listener) }()
	env.Defer(func() {
		cancel()
		if err := <-done; err != nil {
			env.T().Fatal(err)
		}
	})
	env.Setenv("POLLEN_URL", "http://"+listener.Addr().String())
	ready, err := http.Get(env.Getenv("POLLEN_URL") + "/readyz")
	if err != nil {
		return err
	}
	return ready.Body.Close()
}

func awaitOutput(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	for end := time.Now().Add(time.Minute); ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			ts.Fatalf("gave up waiting for %s", args[0])
		}
	}
}

func captureOutput(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func postAsAdmin(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequest(http.MethodPost, ts.Getenv("POLLEN_URL")+args[0], strings.NewReader(args[1]))
	ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(ts.ReadFile(".pollen/admin.token")))
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	if ts.Check(err); response.StatusCode >= 300 {
		ts.Fatalf("%s", response.Status)
	}
}

func TestTheStoredTokenStaysOnItsMachine(t *testing.T) {
	for _, name := range tokenVariables {
		t.Setenv(name, "")
	}
	r := remote{data: t.TempDir()}
	servicetest.Must(t, os.WriteFile(filepath.Join(r.data, server.TokenFile), []byte("\ufeffsecret\r\n"), 0o600))
	for _, c := range []struct {
		host  string
		asked bool
		want  string
	}{{"127.0.0.1", false, "secret"}, {"::1", false, "secret"}, {"LocalHost", false, "secret"}, {"shop.example", true, "secret"}, {"shop.example", false, ""}} {
		if token, err := r.findToken(c.host, c.asked); token != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, token, err)
		}
	}
}

func TestAMeterIsQuietAtFirstAndLeavesATerminalClean(t *testing.T) {
	for terminal, want := range map[bool]string{true: "2\r\x1b[K", false: "2\n"} {
		var out strings.Builder
		m := meter{out: &out, terminal: terminal, next: time.Now().Add(time.Hour)}
		m.show("1")
		m.next = time.Time{}
		m.show("2")
		if m.clear(); out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
