package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"

	"github.com/pollen-flow/pollen/internal/base/batch"
)

// OpenSQLite opens or creates the store in folder, which one process may use at a time.
func OpenSQLite(ctx context.Context, folder string, log *slog.Logger) (_ *Store, err error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(filepath.Join(folder, "pollen.db"))
	if err != nil {
		return nil, err
	}
	d := &sqliteDatabase{log: log, owner: flock.New(filepath.Join(folder, "pollen.lock"))}
	// A process that was just killed may hold the lock a moment longer.
	lockCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := d.owner.TryLockContext(lockCtx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another pollen is using %s; stop it, or choose another folder with --data", folder)
	} else if err != nil {
		return nil, err
	}

	d.writes = sqlitePool(path, 1, &d.written, "_txlock=immediate&_journal_mode=WAL&_synchronous=FULL"+
		"&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(33554432)&_pragma=cache_size(-8192)&_pragma=temp_store(MEMORY)")
	d.reads = sqlitePool(path, 4, new(atomic.Int64), "_query_only=true")
	d.group = batch.NewGroup(256, d.commit)
	s := &Store{database: d, reads: d.reads}
	if err := migrate(ctx, d.writes, d.jobDriver(), goose.DialectSQLite3, "sqlite", log); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), s.Close())
	}
	return s, nil
}

func sqlitePool(path string, size int, written *atomic.Int64, options string) *sql.DB {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options + "&_busy_timeout=10000"}
	connector, _ := sqlite.NewConnector(address.String()) // the options are constant and valid
	db := sql.OpenDB(cachingConnector{connector, written})
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// sqliteDatabase has one writer, so it needs no locks, and changes that wait for
// their turn share a commit.
type sqliteDatabase struct {
	owner         *flock.Flock
	reads, writes *sql.DB
	written       atomic.Int64 // statements on writes that may have changed a row
	changes       atomic.Int64 // to the catalog
	known         atomic.Pointer[knownRevision]
	group         *batch.Group[*pendingChange]
	log           *slog.Logger
}

// A knownRevision is the catalog's after some number of changes.
type knownRevision struct{ changes, revision int64 }

// revision reads the store only after a change, since no other process can make one.
func (d *sqliteDatabase) revision(r Reader) (int64, error) {
	changes := d.changes.Load()
	if known := d.known.Load(); known != nil && known.changes == changes {
		return known.revision, nil
	}
	revision, err := r.Revision()
	if err == nil {
		d.known.Store(&knownRevision{changes, revision})
	}
	return revision, err
}

func (d *sqliteDatabase) catalogChanged(tx *Tx) { tx.AfterCommit(func() { d.changes.Add(1) }) }

func (*sqliteDatabase) shared() bool { return false }

func (*sqliteDatabase) queryIn(r Reader, _ *guardedConn, query string, args []any, visit visitor) error {
	return r.plainQuery(query, args, visit)
}

func (*sqliteDatabase) lock(*Tx, []Key) error { return nil }

func (*sqliteDatabase) pipeline(tx *Tx, statements []statement) (counts []int64, err error) {
	counts = make([]int64, len(statements))
	for i, s := range statements {
		var found bool
		if s.dest == nil {
			counts[i], err = tx.exec(s.query, s.args...)
		} else if found, err = tx.row(s.query, s.args, s.dest...); found {
			counts[i] = 1
		}
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

func (*sqliteDatabase) later(tx *Tx, query string, args []any) error {
	_, err := tx.exec(query, args...)
	return err
}

func (*sqliteDatabase) nextNumbers(tx *Tx, count int) ([]int64, error) {
	var last int64
	_, err := tx.row(`UPDATE numbers SET last = last + $1 RETURNING last`, []any{count}, &last)
	numbers := make([]int64, count)
	for i := range numbers {
		numbers[i] = last - int64(count-1-i)
	}
	return numbers, err
}

// heartbeat needs no record: the folder's lock proves that every other instance is gone.
func (*sqliteDatabase) heartbeat(context.Context, string, time.Duration) ([]*Peer, error) {
	return nil, nil
}

func (d *sqliteDatabase) ready(ctx context.Context) error {
	_, err := Reader{ctx, d, d.reads}.Revision()
	return err
}

func (d *sqliteDatabase) jobDriver() riverdriver.Driver[*sql.Tx] { return riversqlite.New(d.writes) }

func (d *sqliteDatabase) close() error {
	return errors.Join(d.reads.Close(), d.writes.Close(), d.owner.Unlock())
}
