package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// A terminal runs pollen for a user with a home of their own, and opens each address that it prints as a browser would.
type terminal struct {
	t         *testing.T
	home, url string
	opened    int
}

func (term *terminal) expect(status int, pattern string, args ...string) {
	t := term.t
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "pollen", args...) // testscript has put it on the path
	cmd.Dir, cmd.Env = term.home, []string{"HOME=" + term.home, "POLLEN_URL=" + term.url, "GORACE=atexit_sleep_ms=0"}
	var output, diagnostics bytes.Buffer
	cmd.Stdout = &output
	stderr, err := cmd.StderrPipe()
	servicetest.Must(t, err)
	servicetest.Must(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		diagnostics.WriteString(lines.Text() + "\n")
		if address, err := url.Parse(strings.TrimSpace(lines.Text())); err == nil && address.Scheme == "http" {
			term.opened++
			_, port, _ := strings.Cut(address.Query().Get("state"), "-")
			term.visit("http://127.0.0.1:"+port+"/pollen-login?state=other&code=other", http.StatusNotFound)
			term.visit(address.String(), http.StatusOK)
		}
	}
	_ = cmd.Wait() // the status says how it went
	if said := diagnostics.String() + output.String(); cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).MatchString(said) {
		t.Fatalf("pollen %q ended with %d:\n%s\nwant %d and %s", args, cmd.ProcessState.ExitCode(), said, status, pattern)
	}
}

func (term *terminal) visit(address string, status int) {
	response, err := http.Get(address)
	servicetest.Must(term.t, err)
	defer response.Body.Close()
	if response.StatusCode != status {
		term.t.Fatalf("%s answered %s", response.Request.URL, response.Status)
	}
}

// kept returns the token in the one file that pollen has written.
func (term *terminal) kept() string {
	t := term.t
	var kept login
	servicetest.Must(t, filepath.Walk(term.home, func(path string, info os.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		if info.Mode().Perm() != 0o600 || kept.Token != "" {
			t.Errorf("%s has the mode %v, or is one file too many", path, info.Mode())
		}
		text, err := os.ReadFile(path)
		servicetest.Must(t, err)
		return json.Unmarshal(text, &kept)
	}))
	return kept.Token
}

func TestLoginSwitchAndLogout(t *testing.T) {
	t.Parallel()
	config, issuer := servicetest.Config(t), servicetest.NewIssuer(t)
	issuer.Register(&config)
	s := servicetest.Start(t, config)
	s.Post("/v1/clients", `{id: billing, members: {ann@shop.example: viewer}}`)
	s.Post("/v1/clients", `{id: shop, members: {ann@shop.example: owner}}`)
	term := &terminal{t: t, home: t.TempDir(), url: s.URL}

	issuer.ExpectAddress("bob@shop.example")
	term.expect(2, "bob@shop.example is a member of no client", "login", "--no-browser")
	issuer.ExpectAddress("ann@shop.example")
	term.expect(2, `not a member of "shoe", but of billing \(viewer\), shop`, "login", "--no-browser", "--client", "shoe")
	term.expect(2, "sign in with pollen login", "whoami")
	term.expect(0, `client +billing\nname +ann@shop.example\nrole +viewer(?s:.*)shop \(owner\)`, "login", "--no-browser")
	term.expect(0, `client +shop`, "login", "--no-browser", "--client", "shop")
	if term.opened != 3 {
		t.Errorf("the browser was needed %d times, so also to switch", term.opened)
	}
	term.expect(0, `client +shop`, "whoami", "--url", s.URL+"/")
	term.expect(2, "there is no token", "whoami", "--url", s.URL+"/other")

	earlier := s.Bearing(term.kept())
	term.expect(0, `client +shop`, "login", "--no-browser")
	earlier.Expect(401, "GET", "/v1/me", "")

	s.Put("/v1/clients/shop", `{}`)
	term.expect(2, "not a member of \"shop\"\nRun `pollen login", "runs")
	asBilling := s.Bearing(strings.TrimSuffix(term.kept(), "shop") + "billing")
	asBilling.Get("/v1/me")
	term.expect(0, "signed out", "logout")
	asBilling.Expect(401, "GET", "/v1/me", "")
	if term.kept() != "" {
		t.Error("the file is still there")
	}
	term.expect(0, "not signed in", "logout")
}
