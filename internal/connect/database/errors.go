package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// The SQLSTATEs that this package gives, where a database has none or only a general one.
const (
	stateNoConnection   = "08001"
	stateLostConnection = "08006"
	stateSeveralRows    = "21000"
	stateBadValue       = "22000"
	stateReadOnly       = "25006"
	stateNotAuthorized  = "28000"
	stateSyntax         = "42000"
	stateRepeatedColumn = "42701"
	stateLocked         = "55P03"
	stateSystem         = "58000"
	stateGeneral        = "HY000"
)

func stateError(state, format string, args ...any) error {
	return &flow.QueryError{State: state, Message: fmt.Sprintf(format, args...)}
}

func tooManyParams(count, most int) error {
	return stateError("54023", "the statement has %d parameters, and can have at most %d; send the rows in several, or as JSON", count, most)
}

// inStatement says which of several statements has failed.
type inStatement struct {
	index int
	error
}

func (e inStatement) Unwrap() error { return e.error }

// A dialError says that no connection was made.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// explain turns any error into one of those that [flow.Database] promises. It has no cause that could show a secret.
func (db *DB) explain(ctx context.Context, err error) error {
	place := ""
	if in, ok := errors.AsType[inStatement](err); ok {
		place = fmt.Sprintf("statement %d: ", in.index+1)
	}
	switch {
	case errors.Is(err, value.ErrLimit):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, flow.ErrRefused):
		_, why, _ := strings.Cut(firstLine(err.Error(), flow.ErrRefused.Error()), flow.ErrRefused.Error())
		return fmt.Errorf("%w%s", flow.ErrRefused, db.hide(why))
	}
	state, message := classify(err)
	return &flow.QueryError{State: state, Message: db.hide(place + message)}
}

// firstLine is the first line of text that has part. pgx writes one for each way in which it has tried to connect.
func firstLine(text, part string) string {
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			return strings.TrimSpace(line)
		}
	}
	return text
}

func classify(err error) (state, message string) {
	if own, ok := errors.AsType[*flow.QueryError](err); ok {
		return own.State, own.Message
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		parts := slices.DeleteFunc([]string{refusal.Message, refusal.Detail, refusal.Hint}, func(part string) bool { return part == "" })
		return refusal.Code, strings.Join(parts, "; ")
	}
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return mysqlState(refusal), refusal.Message
	}
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteState(refusal), refusal.Error()
	}
	message = strings.Join(strings.Fields(err.Error()), " ")
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isUnconnected := errors.AsType[*pgconn.ConnectError](err)
	_, isUndialed := errors.AsType[dialError](err)
	switch {
	case isUntrusted, errors.Is(err, mysql.ErrNoTLS), errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrCleartextPassword), errors.Is(err, mysql.ErrOldPassword):
		return stateNotAuthorized, message
	case errors.Is(err, memory.ErrSpool):
		return stateSystem, message
	case errors.Is(err, mysql.ErrPktTooLarge):
		return stateBadValue, message
	case isUnconnected, isUndialed:
		return stateNoConnection, message
	}
	return stateLostConnection, "the connection failed: " + message
}

// spellings lists the ways in which an error may quote some secrets, longest first.
func spellings(secrets []string) (all []string) {
	for _, secret := range secrets {
		unescaped, _ := url.PathUnescape(secret) // one that is not escaped has no such spelling
		all = append(all, secret, strings.TrimSpace(secret), unescaped, url.QueryEscape(secret), url.PathEscape(secret))
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.DeleteFunc(slices.Compact(all), func(spelling string) bool { return spelling == "" })
}

func (db *DB) hide(text string) string {
	for _, secret := range db.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
