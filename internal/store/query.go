package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Reader runs queries.
type Reader struct {
	ctx      context.Context
	database database
	db       querier
}

type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// exec returns the number of rows changed.
func (r Reader) exec(query string, args ...any) (int64, error) {
	result, err := r.db.ExecContext(r.ctx, query, encode(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// A scanner reads the row at hand, and a visitor reports whether it wants another.
type (
	scanner func(dest ...any) error
	visitor func(scanner) (more bool, err error)
)

func (r Reader) query(query string, args []any, visit visitor) error {
	if conn, inTx := r.db.(*guardedConn); inTx {
		return r.database.queryIn(r, conn, query, args, visit)
	}
	return r.plainQuery(query, args, visit)
}

// plainQuery goes through database/sql.
func (r Reader) plainQuery(query string, args []any, visit visitor) error {
	result, err := r.db.QueryContext(r.ctx, query, encode(args)...)
	if err != nil {
		return err
	}
	defer result.Close()
	for more := true; more && err == nil && result.Next(); {
		more, err = visit(result.Scan)
	}
	return cmp.Or(err, result.Close(), result.Err())
}

// row scans the first row into dest, and reports whether there was one.
func (r Reader) row(query string, args []any, dest ...any) (found bool, err error) {
	err = r.query(query, args, func(scan scanner) (bool, error) {
		found = true
		return false, scan(decode(dest)...)
	})
	return found && err == nil, err
}

// rows scans each row into the fields of a new T.
func rows[T any](r Reader, fields func(*T) []any, query string, args ...any) ([]*T, error) {
	return rowsUntil(r, fields, nil, query, args...)
}

// pageOf is rows for a list whose items may be large. It ends with the one that fills the page.
func pageOf[T any, P interface {
	*T
	Sized
}](r Reader, page Page, fields func(*T) []any, query string, args ...any) ([]*T, error) {
	var bytes int
	return rowsUntil(r, fields, func(item *T) bool {
		bytes += P(item).Size()
		return page.Bytes > 0 && bytes >= page.Bytes
	}, query, args...)
}

func rowsUntil[T any](r Reader, fields func(*T) []any, isLast func(*T) bool, query string, args ...any) ([]*T, error) {
	var all []*T
	err := r.query(query, args, func(scan scanner) (bool, error) {
		item := new(T)
		err := scan(decode(fields(item))...)
		complete(item)
		all = append(all, item)
		return isLast == nil || !isLast(item), err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// column returns the only column of each row.
func column[T any](r Reader, query string, args ...any) ([]T, error) {
	found, err := rows(r, func(v *T) []any { return []any{v} }, query, args...)
	values := make([]T, len(found))
	for i, v := range found {
		values[i] = *v
	}
	return values, err
}

// first is rows for a query that gives at most one. It returns nil for none.
func first[T any](r Reader, fields func(*T) []any, query string, args ...any) (*T, error) {
	item := new(T)
	if found, err := r.row(query, args, fields(item)...); !found {
		return nil, err
	}
	complete(item)
	return item, nil
}

// complete lets an item that has been scanned work out its other fields.
func complete(item any) {
	if incomplete, ok := item.(interface{ scanned() }); ok {
		incomplete.scanned()
	}
}

// A call is one use of a statement: its arguments and, if it returns a row, where that goes.
type call struct{ args, dest []any }

// A statement is a call with its text.
type statement struct {
	query string
	call
}

// each runs query once for each item, in one round trip. It reports for each
// whether a row was changed or returned.
func each[T any](tx *Tx, items []T, query string, use func(T) call) ([]bool, error) {
	if len(items) == 0 {
		return nil, nil
	}
	statements := make([]statement, len(items))
	for i, item := range items {
		statements[i] = statement{query, use(item)}
	}
	counts, err := tx.database.pipeline(tx, statements)
	hits := make([]bool, len(counts))
	for i, count := range counts {
		hits[i] = count > 0
	}
	return hits, err
}

// execEach is each for a statement whose effect need not be known.
// On PostgreSQL it is sent along with a later statement, which then also returns its error.
func execEach[T any](tx *Tx, items []T, query string, args func(T) []any) error {
	for _, item := range items {
		if err := tx.later(query, args(item)...); err != nil {
			return err
		}
	}
	return nil
}

// deleteAmong deletes the rows that have one of the numbers in a column.
func (tx *Tx) deleteAmong(table, column string, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	among, list := tx.database.among("$1", numbers)
	return tx.later(`DELETE FROM `+table+` WHERE `+column+among, list)
}

// A Page selects part of a list that runs from newest to oldest.
type Page struct {
	Before int64 // the Seq of the last item already seen, or 0
	Limit  int
	Bytes  int // if set, a list of [Sized] items ends once they add up to this
}

// Sized is an item that holds users' data, and says how many bytes of it.
type Sized interface{ Size() int }

// conditions builds a WHERE clause.
type conditions struct {
	terms []string
	args  []any
}

// add appends a term in which ? stands for arg.
func (c *conditions) add(term string, arg any) {
	c.args = append(c.args, arg)
	c.terms = append(c.terms, strings.Replace(term, "?", "$"+strconv.Itoa(len(c.args)), 1))
}

// filter adds `column = text` unless text is empty. Only the first filter that is
// given may use its index: SQLite keeps no statistics here and could pick a worse one.
// partial is the condition of that column's index, if it has one.
func (c *conditions) filter(column, text, partial string, indexed *bool) {
	switch {
	case text == "":
	case *indexed:
		c.add(column+" || '' = ?", text)
	default:
		c.add(column+" = ?"+partial, text)
		*indexed = true
	}
}

// joined is the clause without its WHERE.
func (c *conditions) joined() string { return strings.Join(c.terms, " AND ") }

// newestFirst ends a query that is ordered by seq, which is an expression.
func (c *conditions) newestFirst(seq string, page Page) string {
	if page.Before > 0 {
		c.add(seq+" < ?", page.Before)
	}
	c.args = append(c.args, page.Limit)
	return " WHERE " + c.joined() + " ORDER BY " + seq + " DESC LIMIT $" + strconv.Itoa(len(c.args))
}

// encode turns arguments into what is stored, in place.
func encode(args []any) []any {
	for i, arg := range args {
		switch arg := arg.(type) {
		case time.Time:
			if args[i] = nil; !arg.IsZero() {
				args[i] = arg.UnixMicro()
			}
		case Key:
			args[i] = arg[:]
		case Status:
			args[i] = string(arg)
		case int:
			args[i] = int64(arg)
		case []byte:
			if arg == nil {
				args[i] = nil
			}
		case asJSON:
			args[i], _ = json.Marshal(arg.of, jsonOptions) // our own structs always encode
		}
	}
	return args
}

// decode is the reverse of encode, for scan targets.
func decode(dest []any) []any {
	for i, d := range dest {
		switch d := d.(type) {
		case *time.Time:
			dest[i] = (*storedTime)(d)
		case *Key:
			dest[i] = (*storedKey)(d)
		case *Status:
			dest[i] = (*string)(d)
		}
	}
	return dest
}

type storedTime time.Time

func (t *storedTime) Scan(src any) error {
	*t = storedTime{}
	if micros, ok := src.(int64); ok {
		*t = storedTime(time.UnixMicro(micros).UTC())
	}
	return nil
}

type storedKey Key

func (k *storedKey) Scan(src any) error {
	stored, _ := src.([]byte)
	if copy(k[:], stored) != len(k) {
		return fmt.Errorf("a stored key has %d bytes", len(stored))
	}
	return nil
}

// asText scans bytes, or NULL, into a string.
type asText struct{ of *string }

func (t asText) Scan(src any) error {
	stored, _ := src.([]byte)
	*t.of = string(stored)
	return nil
}

// asJSON stores a struct as JSON, and scans it back through a pointer.
type asJSON struct{ of any }

var jsonOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func (j asJSON) Scan(src any) error {
	if stored, _ := src.([]byte); len(stored) > 0 {
		return json.Unmarshal(stored, j.of, jsonOptions)
	}
	return nil
}
