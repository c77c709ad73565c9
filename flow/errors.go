package flow

import (
	"errors"
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// A Code is the kind of a failure.
type Code string

// The codes.
const (
	CodeParams   Code = "params"   // the run was asked for wrongly, or a node's params are not in its scope
	CodeGuard    Code = "guard"    // the target or a called node was skipped
	CodeScript   Code = "script"   // a script, mapping or placeholder failed
	CodeTimeout  Code = "timeout"  // a node, the flow or the caller's context ran out of time
	CodeHTTP     Code = "http"     // a web call failed
	CodeSQL      Code = "sql"      // a query failed
	CodeNoMatch  Code = "no_match" // no guard of an any node held
	CodeLimit    Code = "limit"    // a limit was breached
	CodeCanceled Code = "canceled" // the caller's context ended, or the journal failed
	CodeInternal Code = "internal" // the host or Pollen itself failed, as by a panic
)

// An Error says why a run or a node failed.
type Error struct {
	Code    Code   `json:"code"`
	Node    string `json:"node,omitempty"` // for a failure inside a fork, the fork
	Message string `json:"message"`
	Status  int    `json:"status,omitzero"` // of the HTTP response, if one came
	State   string `json:"state,omitempty"` // the SQLSTATE of a query that failed
	// Excerpt is about the first 500 bytes of the HTTP response's body, with secrets masked. A server may
	// echo a secret in an encoding of its own, so show it only to those who may see the run's results.
	Excerpt string `json:"response_excerpt,omitempty"`
	// Rejected is set if the target was skipped by the guard of a node that depends on a rejected approval. It names that approval.
	Rejected string `json:"-"`
	// Recoverable is set if a later attempt may well succeed: for a web node's 5xx,
	// 408, 429, network error or timeout.
	Recoverable bool `json:"-"`
	// RetryAfter is the least pause before that attempt, if the server has asked for one.
	RetryAfter time.Duration `json:"-"`
	// Headers and Body are those of the HTTP response, with secrets masked.
	Headers *value.Object `json:"-"`
	Body    value.Value   `json:"-"`

	response  value.Value // the result of a node with format: response, should it not be retried
	cause     error
	class     class
	fromWeb   bool   // a web call was under way
	forks     int    // how many forks it has passed up through
	innermost string // the message as the first of them gave it
}

// A class says what the scheduler may do about a failure.
type class uint8

const (
	ordinary    class = iota // retry and on_error apply
	permanent                // only on_error applies
	interrupted              // a context ended; whoever ended it knows why
	aborted                  // the journal failed or something panicked, which ends the run
	parked                   // no failure, but there is no result yet
)

func (e *Error) Error() string {
	if e.Node == "" {
		return e.Message
	}
	return fmt.Sprintf("node %q: %s", e.Node, e.Message)
}

// Unwrap returns the cause, such as a [Journal]'s error or the end of the caller's context.
func (e *Error) Unwrap() error { return e.cause }

// orNil keeps a nil *Error from becoming an error that is not nil.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// ErrRefused is for the dialler of [Options.Client] to wrap when it refuses an
// address. Such a failure is neither retried nor recoverable.
var ErrRefused = errors.New("address refused")

var errParked = &Error{Message: "waiting for an event", class: parked}

// refusef is the failure of a run that was asked for wrongly.
func refusef(format string, args ...any) *Error {
	return &Error{Code: CodeParams, Message: fmt.Sprintf(format, args...)}
}

// permanentf is a failure that a retry would only repeat.
func permanentf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), class: permanent}
}

// failureOf gives err the code limit if it reports a breached limit, and else code.
func failureOf(code Code, err error, message string) *Error {
	if errors.Is(err, value.ErrLimit) {
		return &Error{Code: CodeLimit, Message: message, cause: err, class: permanent}
	}
	return &Error{Code: code, Message: message, cause: err}
}

func interruption() *Error {
	return &Error{Code: CodeCanceled, Message: "canceled", class: interrupted}
}

// graver picks the failure to report when parallel work gave two. The first real
// failure outranks the interruptions that it caused.
func graver(first, second *Error) *Error {
	if first == nil || second != nil && second.gravity() > first.gravity() {
		return second
	}
	// Another attempt repeats both calls, so it must wait for the later server.
	if second != nil && first.class == ordinary && second.class == ordinary && second.RetryAfter > first.RetryAfter {
		patient := *first
		patient.RetryAfter = second.RetryAfter
		return &patient
	}
	return first
}

func (e *Error) gravity() int {
	switch e.class {
	case parked:
		return 0
	case interrupted:
		return 1
	case aborted:
		return 3
	default:
		return 2
	}
}

// stopsWork reports whether work beside this outcome must be canceled. e may be nil.
func (e *Error) stopsWork() bool { return e != nil && e.class != parked }

// withoutResponse is the failure less what may be large.
func (e *Error) withoutResponse() *Error {
	if e.Body == nil && e.response == nil {
		return e
	}
	light := *e
	light.Body, light.response = nil, nil
	return &light
}
