package servicetest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"
)

const beCommand = "POLLEN_TEST_BE_THE_COMMAND"

// Main is the TestMain of a package that calls [StartProcess]. command is cli.Main.
func Main(m *testing.M, command func() int) {
	if os.Getenv(beCommand) != "" {
		os.Exit(command())
	}
	os.Exit(Run(m))
}

// A Process is `pollen serve` in a process of its own. Its Client is the admin.
type Process struct {
	*Client
	*os.Process
	// Wait returns once it has ended, with its exit status.
	Wait func() int
}

var listening = regexp.MustCompile(`msg=listening url=(\S+)`)

// StartProcess runs `pollen serve` with args on a loopback port, and returns once it listens.
func StartProcess(t testing.TB, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	cmd := exec.Command(self, append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)
	cmd.Env = append(os.Environ(), beCommand+"=1", "POLLEN_ADMIN_TOKEN="+AdminToken, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return startProcess(t, cmd)
}

func startProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	Must(t, err)
	Must(t, cmd.Start())

	address, logged := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(logged)
		lines := bufio.NewScanner(stderr)
		for lines.Buffer(nil, 1<<20); lines.Scan(); {
			if match := listening.FindStringSubmatch(lines.Text()); match != nil {
				address <- match[1]
			}
			fmt.Fprintf(t.Output(), "[%d] %s\n", cmd.Process.Pid, lines.Text())
		}
	}()
	p := &Process{Process: cmd.Process, Wait: sync.OnceValue(func() int {
		<-logged
		_ = cmd.Wait() // the status says how it went
		return cmd.ProcessState.ExitCode()
	})}
	t.Cleanup(p.Crash)
	select {
	case url := <-address:
		p.Client = NewClient(t, url)
	case <-logged:
		t.Fatalf("pollen serve ended with status %d", p.Wait())
	case <-time.After(patience):
		t.Fatal("pollen serve did not start")
	}
	return p
}

// Crash is kill -9.
func (p *Process) Crash() {
	_ = p.Kill() // it may have ended already
	p.Wait()
}
