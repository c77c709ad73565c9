package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// A boundedConn is a borrowed connection whose statements each have a watchdog.
// It saves round trips by holding back the statements whose answers nobody waits for.
type boundedConn struct {
	*stdlib.Conn
	pool    *connectionPool
	pending *pgx.Batch // goes before the next statement; nil for none
	sending *watchdog  // of the batch that is under way
}

func (c *boundedConn) pgx() *pgx.Conn { return c.Conn.Conn() }

func (c *boundedConn) watch(ctx context.Context) *watchdog { return c.pool.watch(ctx, c.pool.limit) }

// queue holds a statement back.
func (c *boundedConn) queue(query string, args ...any) *pgx.QueuedQuery {
	if c.pending == nil {
		c.pending = new(pgx.Batch)
	}
	queued := c.pending.Queue(query, args...)
	queued.Exec(func(pgconn.CommandTag) error {
		c.sending.heard()
		return nil
	})
	return queued
}

func (c *boundedConn) takePending() (batch *pgx.Batch) {
	if batch, c.pending = c.pending, nil; batch == nil {
		return new(pgx.Batch)
	}
	return batch
}

func (c *boundedConn) send(ctx context.Context, batch *pgx.Batch) error {
	c.sending = c.watch(ctx)
	return c.sending.end(c.pgx().SendBatch(c.sending.ctx, batch).Close())
}

func (c *boundedConn) flush(ctx context.Context) error {
	if c.pending == nil {
		return nil
	}
	return c.send(ctx, c.takePending())
}

func (c *boundedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	w := c.watch(ctx)
	result, err := c.Conn.ExecContext(w.ctx, query, args)
	return result, w.end(err)
}

func (c *boundedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := c.flush(ctx); err != nil {
		return nil, err
	}
	w := c.watch(ctx)
	result, err := c.Conn.QueryContext(w.ctx, query, args)
	if err != nil {
		return nil, w.end(err)
	}
	return &boundedRows{result, w}, nil
}

func (c *boundedConn) BeginTx(_ context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options != (driver.TxOptions{}) {
		return nil, errors.New("the store's transactions take no options")
	}
	c.queue("BEGIN")
	return receiptedTx{c}, nil
}

type boundedRows struct {
	driver.Rows
	watchdog *watchdog
}

func (r *boundedRows) Next(dest []driver.Value) error {
	err := r.Rows.Next(dest)
	if err != nil && r.watchdog.ctx.Err() != nil {
		return r.watchdog.end(err)
	}
	return err
}

func (r *boundedRows) Close() error { return r.watchdog.end(r.Rows.Close()) }

func (*postgresDatabase) later(tx *Tx, query string, args []any) error {
	return tx.conn.Raw(func(conn any) error {
		conn.(*boundedConn).queue(query, encode(args)...)
		return nil
	})
}

func (*postgresDatabase) pipeline(tx *Tx, statements []statement) ([]int64, error) {
	counts := make([]int64, len(statements))
	return counts, tx.conn.Raw(func(conn any) error {
		c := conn.(*boundedConn)
		for i, s := range statements {
			c.queue(s.query, encode(s.args)...).Query(func(result pgx.Rows) (err error) {
				c.sending.heard()
				if s.dest != nil && result.Next() {
					err = result.Scan(decode(s.dest)...)
				}
				result.Close()
				counts[i] = result.CommandTag().RowsAffected()
				return cmp.Or(err, result.Err())
			})
		}
		return c.flush(tx.ctx)
	})
}

// queryIn sends a transaction's query in one round trip with the statements that were held back.
func (*postgresDatabase) queryIn(r Reader, in *guardedConn, query string, args []any, visit visitor) error {
	return in.Raw(func(conn any) error {
		c := conn.(*boundedConn)
		c.queue(query, encode(args)...).Query(func(result pgx.Rows) (err error) {
			for more := true; more && err == nil && result.Next(); {
				more, err = visit(result.Scan)
			}
			result.Close()
			return cmp.Or(err, result.Err())
		})
		return c.flush(r.ctx)
	})
}
