package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestTheReadmesFirstRuleWorksAsTyped(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("POLLEN_TEST_SERVICES") == "" {
		t.Skip("this test needs curl")
	}
	readme, err := os.ReadFile("../../README.md")
	servicetest.Must(t, err)
	block := regexp.MustCompile("(?s)```sh\n(api\\(\\).*?\n)(.*?)sleep 1\n(.*?)```").FindStringSubmatch(string(readme))

	folder := t.TempDir()
	config := servicetest.Config(t)
	config.Data, config.AdminToken = filepath.Join(folder, ".pollen"), ""
	s := servicetest.Start(t, config)
	shell := func(lines string) []string {
		cmd := exec.Command("bash", "-e", "-c", strings.Replace(block[1], "http://127.0.0.1:8080", s.URL, 1)+lines)
		cmd.Dir = folder
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return strings.Split(strings.TrimSpace(string(output)), "\n")
	}
	shell(block[2])
	token, err := os.ReadFile(filepath.Join(config.Data, server.TokenFile))
	servicetest.Must(t, err)
	s.With("Authorization", "Bearer "+strings.TrimSpace(string(token))).Settle() // in place of the sleep

	lines := shell(block[3])
	if len(lines) != 3 {
		t.Fatalf("the commands printed %q", lines)
	}
	wantFields(t, servicetest.ReplyOf([]byte(lines[0])), "items.0.result", "3", "items.1", "null")
	wantFields(t, servicetest.ReplyOf([]byte(lines[1])), "items.1.outcome", "triggered", "items.0.outcome", "duplicate")
	wantFields(t, servicetest.ReplyOf([]byte(lines[2])), "", "2")
}
