package flow

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// Longer pauses than these park a durable run. A parked node is retried only once the nodes beside it have
// ended too, so the pauses that the flow's author has chosen get more room than those that a server asks for.
const (
	longestAskedPause = time.Second
	longestOwnPause   = 10 * time.Second
)

// A series is the attempts of one node under its retry policy. In a durable run it may span
// several attempts of the run: each pause that parks is an entry in the journal, and so is the
// end of a series that had one, after which a retry of the run starts the count anew.
type series struct {
	cell    *cell
	retries int
	resumed int       // how many of those were made before the run last parked
	started time.Time // only if it can park
	entries int       // in the journal, of this series and earlier ones
	open    bool      // the last of them is a pause
}

// resumeSeries takes up the series where the run parked, if it did, and waits out the rest of that pause.
func (c *cell) resumeSeries(ctx context.Context) (series, *Error) {
	s := series{cell: c}
	if !c.canPark() && c.scope.run.virtual == nil {
		return s, nil
	}
	var last value.Value
	for ; ; s.entries++ {
		entry, ok, failure := c.recall(ctx, pauseKey+strconv.Itoa(s.entries))
		if failure != nil {
			return s, failure
		} else if !ok {
			break
		}
		last = entry
	}
	fields, open := last.([]value.Value)
	if s.started, s.open = time.Now(), open; !open {
		return s, nil
	}
	retries, started, until, asked := fields[0].(int64), fields[1].(int64), time.UnixMicro(fields[2].(int64)), fields[3].(bool)
	s.retries, s.resumed, s.started, c.attempts = int(retries), int(retries), time.UnixMicro(started), int32(retries)
	if left := time.Until(until); left > longestAskedPause {
		return s, s.park(until, asked)
	} else if !sleep(ctx, left) {
		return s, interruption()
	}
	return s, nil
}

// pause returns nil when it is time for the next attempt.
func (s *series) pause(ctx context.Context, failure *Error) *Error {
	c, asked := s.cell, failure.RetryAfter
	pause := max(c.node.retry.pause(s.retries), asked)
	parks := c.canPark() && (asked > longestAskedPause || pause > longestOwnPause)
	left := time.Duration(math.MaxInt64)
	if asked > 0 || parks {
		left = s.timeLeft(ctx, parks)
	}
	if asked > 0 && pause >= left {
		hopeless := *failure
		hopeless.Message += fmt.Sprintf("; the server's Retry-After puts the next attempt %v away, past the timeout", pause.Round(time.Millisecond))
		return s.giveUp(&hopeless)
	}
	s.retries++
	failure = failure.withoutResponse()
	c.retried(failure)
	if c.node.kind.Outbound {
		c.memory.Close()
	}
	switch {
	case c.mock() != nil:
	case parks && pause < left:
		until := time.Now().Add(pause)
		entry := []value.Value{int64(s.retries), s.started.UnixMicro(), until.UnixMicro(), asked > 0}
		return cmp.Or(s.record(entry), s.park(until, asked > 0))
	case !sleep(ctx, pause):
		return failure
	}
	return nil
}

// timeLeft is how long the timeouts allow the node to pause.
func (s *series) timeLeft(ctx context.Context, parks bool) time.Duration {
	left := memory.TimeLeft(ctx)
	if parks && s.cell.scope.run.timeout() == 0 {
		left = math.MaxInt64 // the default limit is on one attempt of the run, and parking ends that
	}
	// A node's context starts anew when the run resumes, but its timeout includes the time parked.
	if timeout := s.cell.shortestTimeout(); timeout > 0 && (parks || s.open) {
		left = min(left, timeout-time.Since(s.started))
	}
	return left
}

// keepCount records the retries so far when an attempt parks, as for its turn. Otherwise the count would start anew, for ever.
func (s *series) keepCount() *Error {
	if s.retries == s.resumed || !s.cell.canPark() && s.cell.scope.run.virtual == nil {
		return nil
	}
	return s.record([]value.Value{int64(s.retries), s.started.UnixMicro(), time.Now().UnixMicro(), false})
}

func (s *series) giveUp(failure *Error) *Error {
	if s.open && failure.class <= permanent {
		return cmp.Or(s.record(nil), failure)
	}
	return failure
}

func (s *series) record(v value.Value) *Error {
	s.entries, s.open = s.entries+1, v != nil
	return s.cell.scope.run.journal.recordAside(Entry{s.cell.step() + pauseKey + strconv.Itoa(s.entries-1), v})
}

func (s *series) park(until time.Time, asked bool) *Error {
	if !asked {
		return s.cell.parkUntil(until, PauseRetry)
	}
	outcome := s.cell.parkUntil(until, PauseServer)
	outcome.RetryAfter = time.Until(until)
	return outcome
}

// A server is a host as one node calls it. When an item of a fork parks, its worker takes the next
// item, which would go on calling a server that has just asked for a pause. So that item parks too.
type server struct {
	node *node
	host string
}

func (j *journal) rest(s server, pause time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.resting == nil {
		j.resting = map[server]time.Time{}
	}
	if until := time.Now().Add(pause); until.After(j.resting[s]) {
		j.resting[s] = until
	}
}

// restsUntil is the end of the server's pause, or zero if it is not resting. j may be nil.
func (j *journal) restsUntil(s server) time.Time {
	if j == nil {
		return time.Time{}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if until, ok := j.resting[s]; ok && time.Now().Before(until) {
		return until
	}
	return time.Time{}
}

// shortestTimeout is that of the node and the nodes that called it, or 0.
func (c *cell) shortestTimeout() (shortest time.Duration) {
	for ; c != nil; c = c.caller {
		if timeout := c.node.timeout; timeout > 0 && (shortest == 0 || timeout < shortest) {
			shortest = timeout
		}
		if c.caller == c.scope.fork && c.scope.index == ofUndo {
			break // an undo is not bound by the node that it undoes
		}
	}
	return shortest
}
