package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/lang/sqltext"
	"github.com/pollen-flow/pollen/value"
)

// A Database runs the queries of sql nodes. Any number of goroutines use it at once.
type Database interface {
	// Dialect says how the statements that it is given must be written.
	Dialect() Dialect
	// Query gives a result for each statement. It stops the work when ctx ends.
	// The error is a [*QueryError], or wraps [value.ErrLimit] or [ErrRefused]. Users see it, so it must show no password.
	Query(ctx context.Context, query Query) ([]value.Value, error)
}

// A Dialect is one kind of database's way to write SQL.
type Dialect = sqltext.Dialect

// The dialects. A parameter is written $1 for PostgreSQL, and ? for the others.
const (
	Postgres = sqltext.Postgres
	MySQL    = sqltext.MySQL
	SQLite   = sqltext.SQLite
)

// A Query is the work of one attempt of a sql node.
type Query struct {
	Statements []Statement
	// Transaction is set if any failure, even that of a result which is refused, must undo all that the statements did.
	Transaction bool
	// Session is set if a statement may leave something behind, such as a setting, that no later query may find.
	Session bool
	// Limits bound the results together, by ValueBytes and Nesting.
	Limits Limits
}

// A Statement is one command, with the values of its parameters in their order.
type Statement struct {
	Text   string
	Params []value.Value
	Rows   Rows
	// JSON names the columns that JSON functions make, for a database that gives those as plain text.
	JSON []string
}

// Rows says what a statement's result is.
type Rows string

// The forms of a result.
const (
	AllRows Rows = "all"  // a list of maps
	OneRow  Rows = "one"  // a map, or null; a second row is an error
	NoRows  Rows = "none" // {affected}
)

// A QueryError says why a database did not give a result.
type QueryError struct {
	State   string // the SQLSTATE, which decides whether another attempt is made
	Message string
}

func (e *QueryError) Error() string { return e.Message }

// passingStates start the states of failures that a later attempt may well not meet: a connection that is lost or refused,
// a deadlock, a serialization failure, a lock that was not granted in time, and a server that is full, starting, stopping or read-only.
var passingStates = []string{"08", "25006", "40001", "40P01", "55P03", "53300", "57P01", "57P02", "57P03", "57P05"}

// circumstantialStates start those that come of the server's condition, such as a full disk or its own timeout, and not of the query.
var circumstantialStates = []string{"53", "55", "57", "58", "70", "XX"}

// failure is the one place that decides which failed queries are recoverable, and which a node's retry repeats.
func (e *QueryError) failure() *Error {
	starts := func(prefix string) bool { return strings.HasPrefix(e.State, prefix) }
	failure := &Error{Code: CodeSQL, State: e.State, Message: e.Message}
	if slices.ContainsFunc(passingStates, starts) {
		failure.Recoverable, failure.fromWeb = true, true
	} else if !slices.ContainsFunc(circumstantialStates, starts) {
		failure.class = permanent
	}
	return failure
}
