package flow

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// A hostJournal is the service's. It knows what becomes of a run between its attempts.
type hostJournal interface {
	// WillRetry reports whether the run would get another attempt, if this one failed recoverably now.
	WillRetry() bool
	// Life counts the times that the run has been taken up again after it had finished.
	Life() int
	// Held ends when the host stops. Unlike the run's context, it outlasts a cancellation.
	Held() context.Context
	// Decided reports whether every event that came on a topic before a time has been offered to the waits.
	Decided(topic string, before time.Time) bool
	// Abandon forgets what a step and those inside it have parked on. With children, it also cancels the runs that they wait for.
	Abandon(step string, children bool) error
	// AwaitApproval is [Journal.Await] for an approval. It gives the answer and its time.
	AwaitApproval(Approval) (value.Value, time.Time, error)
}

// host is nil outside a run of the service.
func (c *cell) host() hostJournal {
	if j := c.scope.run.journal; j != nil {
		return j.host
	}
	return nil
}

// checkHost refuses a plan with a node that this run could not carry out, before any other has acted.
func (r *run) checkHost(p *plan) *Error {
	for _, n := range p.hosted {
		if need := n.kind.lacks(r); need != "" && r.opts.Mocks[n.name] == nil {
			return &Error{Code: CodeParams, Node: n.name, Message: fmt.Sprintf("%s node needs %s", withArticle(string(n.kind.name)), need)}
		}
	}
	return nil
}

func withArticle(word string) string {
	if word[0] == 'a' {
		return "an " + word
	}
	return "a " + word
}

const needsDurableRun = "a durable run: start the flow as a run of the service"

// hostFailure is the outcome of a node whose host has answered with err.
func (c *cell) hostFailure(ctx context.Context, err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		// It is another run's failure, or a refusal. The host has made the retries that could help by themselves.
		own := &Error{Code: failure.Code, Message: failure.Message, Status: failure.Status, State: failure.State, Headers: failure.Headers, Body: failure.Body, Excerpt: failure.Excerpt}
		switch failure.Code {
		case CodeParams, CodeGuard, CodeNoMatch, CodeLimit, CodeCanceled:
			own.class = permanent
		}
		return own
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrParked):
		return errParked
	case ctx.Err() != nil:
		return interruption()
	}
	return &Error{Code: CodeInternal, Message: err.Error(), cause: err, class: aborted}
}

// willRetry reports whether a recoverable failure of the node leads to another attempt of the run.
// Once the answer is no, it stays so for the node's other items, although each that ends renews the run's retries.
func (c *cell) willRetry() bool {
	host := c.host()
	if host == nil {
		return false
	}
	j := c.scope.run.journal
	if _, spent := j.spent.Load(c.node); !spent && host.WillRetry() {
		return true
	}
	j.spent.Store(c.node, nil)
	return false
}

// yieldsToRun reports whether on_error must wait for the run's retries. It does not if the author has said how long to try,
// on the node or on a caller whose own on_error would then take the failure.
func (c *cell) yieldsToRun(failure *Error) bool {
	for k := c; k != nil; k = k.caller {
		if k.node.ownPatience && k.node.onError != nil {
			return false
		}
	}
	return failure.Recoverable && c.willRetry()
}

// try names the present attempt of the node. It changes whenever a retry of the node, of a caller or by a user asks for the work anew.
func (c *cell) try() string {
	text := "0"
	if host := c.host(); host != nil {
		text = strconv.Itoa(host.Life())
	}
	for k := c; k != nil; k = k.caller {
		if k.node.retry.Max > 0 {
			text += "." + strconv.Itoa(int(k.attempts))
		}
	}
	return text
}

// abandon lets go of what those of some nodes in the cell's scope that have not succeeded were waiting for.
func (c *cell) abandon(nodes []*node) *Error {
	host, s := c.host(), c.scope
	for _, n := range nodes {
		if host == nil || !n.acts || n != c.node && s.stateOf(n) == succeeded {
			continue
		}
		if err := host.Abandon(s.stepOf(n), n.starts); err != nil {
			return s.run.journal.failure(err)
		}
	}
	return nil
}
