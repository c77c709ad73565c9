package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func bulky(n int) string {
	return fmt.Sprintf(`{"messageId": "m%d", "n": %[1]d, "padding": %q}`, n, strings.Repeat("x", 10_000))
}

// A limit on the size of the process's files stands in for the full disk.
func TestAFullDiskLosesNothingThatWasAccepted(t *testing.T) {
	t.Parallel()
	p := servicetest.StartProcess(t, "--data", t.TempDir())
	addEchoRule(p.Client, "")
	limitFiles := func(bytes uint64) {
		servicetest.Must(t, unix.Prlimit(p.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limitFiles(2 << 20)

	var accepted []string
	for n := 0; ; n++ {
		reply, err := p.Try("POST", "/v1/topics/in/events", bulky(n))
		servicetest.Must(t, err)
		if reply.Status == http.StatusServiceUnavailable {
			break
		}
		if reply.Status != http.StatusAccepted || n == 1000 {
			t.Fatalf("event %d: %d %s", n, reply.Status, reply.Body)
		}
		accepted = append(accepted, fmt.Sprint(n))
	}
	p.Get("/v1/runs") // reading goes on

	limitFiles(unix.RLIM_INFINITY)
	p.Send("in", bulky(5000))
	p.Settle()
	wantColumn(t, p.List("/v1/runs?status=succeeded"), "result", append(accepted, "5000")...)
}

func TestTheStoreLevelsOffUnderSteadyLoad(t *testing.T) {
	t.Parallel()
	const retention, periods, perPeriod = 200 * time.Millisecond, 10, 40
	config := servicetest.Config(t)
	config.Limits.EventRetention, config.Limits.RunRetention = retention, retention
	size := func() int64 {
		info, err := os.Stat(filepath.Join(config.Data, "pollen.db"))
		servicetest.Must(t, err)
		return info.Size()
	}
	// Each period outlasts the retention however fast the machine is, and stopping empties the write-ahead log into the file.
	load := func(from, to int) int64 {
		s := servicetest.Start(t, config)
		if from == 0 {
			addEchoRule(s.Client, "window: {every: 1ms, key: n}")
		}
		for period := from; period < to; period++ {
			var events []string
			for n := range perPeriod {
				events = append(events, bulky(period*perPeriod+n))
			}
			s.Send("in", events...)
			s.Settle()
			servicetest.Eventually(t, "the runs to expire", func() bool { return len(s.List("/v1/runs")) == 0 })
		}
		s.Stop()
		return size()
	}
	early := load(0, 3)
	if late := load(3, periods); late > early*3/2 {
		t.Errorf("the store grew from %d bytes after 3 periods to %d after %d", early, late, periods)
	}
}
