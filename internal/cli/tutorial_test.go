package cli

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// Run ids, times and durations differ from one reader to the next.
	varying = regexp.MustCompile(`[0-9a-f]{20,32}|\d{4}-\d\d-\d\d[ T][\d:.]+Z?|\b[\d.]+m?s\b`)
	// These only look, so they can be repeated until the service has caught up.
	onlyLooks = regexp.MustCompile(`^pollen (runs|why|failures)\b`)
)

// A reader follows the tutorial in a folder of their own.
type reader struct {
	*testing.T
	folder string
	env    []string
}

// TestTheTutorialWorksAsWritten runs each command of the console blocks, holds it to the
// output below it, makes the edits of the diff blocks, and saves the yaml blocks under the names in their first lines.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("POLLEN_TEST_SERVICES") == "" {
		t.Skip("this test needs curl")
	}
	page, err := os.ReadFile("../../docs/tutorial.md")
	servicetest.Must(t, err)
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "POLLEN_") })
	// Until the tutorial has started its service, no command may find another.
	r := &reader{t, t.TempDir(), append(env, "POLLEN_ADDR=127.0.0.1:0", "POLLEN_URL=http://", "GORACE=atexit_sleep_ms=0")}
	commands := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		switch block[1] {
		case "diff":
			r.edit(block[2])
		case "yaml":
			name, _, _ := strings.Cut(strings.TrimPrefix(block[2], "# "), "\n")
			servicetest.Must(t, os.WriteFile(filepath.Join(r.folder, name), []byte(block[2]), 0o600))
		case "console":
			for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				r.enter(command, output)
				commands++
			}
		default:
			t.Fatalf("nothing checks this block:\n%s", block[0])
		}
	}
	if commands < 10 {
		t.Fatalf("found only %d commands", commands)
	}
}

func (r *reader) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "exec "+strings.ReplaceAll(line, "http://127.0.0.1:8080", "${POLLEN_URL}"))
	cmd.Dir, cmd.Env = r.folder, r.env
	return cmd
}

func (r *reader) enter(line, want string) {
	if folder, ok := strings.CutPrefix(line, "cd "); ok {
		r.folder = filepath.Join(r.folder, folder)
		return
	}
	if strings.HasPrefix(line, "pollen serve") {
		r.serve(line)
		return
	}
	words := func(text string) []string { return strings.Fields(varying.ReplaceAllString(text, "…")) }
	for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got, err := r.command(line).CombinedOutput()
		if err == nil && slices.Equal(words(string(got)), words(want)) {
			return
		}
		if !onlyLooks.MatchString(line) || time.Now().After(end) {
			r.Fatalf("$ %s\n%s(%v), but the tutorial has:\n%s", line, got, err, want)
		}
	}
}

func (r *reader) serve(line string) {
	cmd := r.command(line)
	log, err := cmd.StderrPipe()
	servicetest.Must(r, err)
	servicetest.Must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, rest, ok := strings.Cut(lines.Text(), "msg=listening url="); ok {
			r.env = append(r.env, "POLLEN_URL="+strings.Fields(rest)[0])
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	r.Fatal("the service did not start")
}

// edit takes a file's name, a line to take out of it and the line to put there.
func (r *reader) edit(diff string) {
	lines := strings.Split(diff, "\n")
	path := filepath.Join(r.folder, strings.TrimPrefix(lines[0], "--- "))
	text, err := os.ReadFile(path)
	servicetest.Must(r, err)
	before, after, found := strings.Cut(string(text), lines[1][1:]+"\n")
	if !found {
		r.Fatalf("%s has no line %q", path, lines[1][1:])
	}
	servicetest.Must(r, os.WriteFile(path, []byte(before+lines[2][1:]+"\n"+after), 0o600))
}
