package servicetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// Run ids, times and durations differ from one reader to the next.
	varying = regexp.MustCompile(`[0-9a-f]{20,32}|\d{4}-\d\d-\d\d[ T][\d:.]+Z?|\b[\d.]+m?s\b`)
	// These only look, so they can be repeated until the service has caught up.
	onlyLooks = regexp.MustCompile(`^pollen (runs|why|failures)\b`)
	// A function or a variable, which later commands may use.
	definition = regexp.MustCompile(`^\w+(\(\) |=)`)
)

// A Block is a fenced block of a page of the manual.
type Block struct{ Language, Text string }

// Blocks gives the fenced blocks of a page, in order.
func Blocks(page string) []Block {
	var blocks []Block
	for _, match := range fencedBlock.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, Block{match[1], match[2]})
	}
	return blocks
}

// A Reader follows a page of the manual in a folder of their own. Their pollen is the test's
// binary, so the package's TestMain must be able to act as that command, as [Main] does.
type Reader struct {
	// Commands counts the commands that they have entered.
	Commands int

	t           *testing.T
	folder      string
	env         []string
	definitions string
}

// NewReader skips the test if one of the other programs that the page uses is missing.
func NewReader(t *testing.T, programs ...string) *Reader {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("POLLEN_TEST_SERVICES") == "" {
			t.Skip("this test needs " + program)
		}
	}
	self, err := os.Executable()
	Must(t, err)
	bin := t.TempDir()
	Must(t, os.Symlink(self, filepath.Join(bin, "pollen")))
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "POLLEN_") })
	env = append(env, beCommand+"=1", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	// Until the reader has started a service, no command may find another.
	return &Reader{t: t, folder: t.TempDir(), env: append(env, "POLLEN_ADDR=127.0.0.1:0", "POLLEN_URL=http://")}
}

// Follow saves a yaml block under the name in its first line, and makes the edit of a diff block. It enters each
// command of a console block and holds it to the output below it, in which … stands for any part of a line.
func (r *Reader) Follow(block Block) {
	r.t.Helper()
	switch block.Language {
	case "diff":
		r.edit(block.Text)
	case "yaml":
		name, _, _ := strings.Cut(strings.TrimPrefix(block.Text, "# "), "\n")
		path := filepath.Join(r.folder, name)
		Must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(r.t, os.WriteFile(path, []byte(block.Text), 0o600))
	case "console":
		for _, step := range strings.Split("\n"+strings.ReplaceAll(block.Text, "\\\n", ""), "\n$ ")[1:] {
			line, output, _ := strings.Cut(step, "\n")
			r.Enter(line, output)
		}
	default:
		r.t.Fatalf("nothing checks this block:\n%s", block.Text)
	}
}

// Enter runs one command, which must print want. `pollen serve` is left running until the test ends.
func (r *Reader) Enter(line, want string) {
	r.t.Helper()
	r.Commands++
	switch {
	case strings.HasPrefix(line, "cd "):
		r.folder = filepath.Join(r.folder, line[len("cd "):])
	case strings.HasPrefix(line, "pollen serve"):
		r.env = append(r.env, "POLLEN_URL="+startProcess(r.t, r.command("exec "+line)).URL)
	case definition.MatchString(line):
		r.definitions += line + "\n"
	default:
		r.expect(line, want)
	}
}

func (r *Reader) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", strings.ReplaceAll(r.definitions+line, "http://127.0.0.1:8080", "${POLLEN_URL}"))
	cmd.Dir, cmd.Env = r.folder, r.env
	return cmd
}

func (r *Reader) expect(line, want string) {
	r.t.Helper()
	wanted := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(comparableOutput(want)), "…", ".*") + "$")
	for end := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got, err := r.command(line).CombinedOutput()
		if err == nil && wanted.MatchString(comparableOutput(string(got))) {
			return
		}
		if !onlyLooks.MatchString(line) || time.Now().After(end) {
			r.t.Fatalf("$ %s\n%s(%v), but the page has:\n%s", line, got, err, want)
		}
	}
}

// comparableOutput drops what varies, and with it the widths of columns.
func comparableOutput(output string) string {
	var lines []string
	for line := range strings.Lines(varying.ReplaceAllString(output, "_")) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// edit takes a file's name, a line to take out of it and the line to put there.
func (r *Reader) edit(diff string) {
	lines := strings.Split(diff, "\n")
	path := filepath.Join(r.folder, strings.TrimPrefix(lines[0], "--- "))
	text, err := os.ReadFile(path)
	Must(r.t, err)
	before, after, found := strings.Cut(string(text), lines[1][1:]+"\n")
	if !found {
		r.t.Fatalf("%s has no line %q", path, lines[1][1:])
	}
	Must(r.t, os.WriteFile(path, []byte(before+lines[2][1:]+"\n"+after), 0o600))
}
