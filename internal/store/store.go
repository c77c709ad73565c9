// Package store is all of Pollen's SQL. The same statements run on SQLite and PostgreSQL.
package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"embed"
	"encoding/binary"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations
var migrations embed.FS

// A Store is an open database.
type Store struct {
	database database
	reads    *sql.DB
}

// database is what differs between SQLite and PostgreSQL. No other code asks which of the two it has.
type database interface {
	dialect
	shared() bool
	write(ctx context.Context, change func(*Tx) error) error
	lock(tx *Tx, keys []Key) error
	// pipeline runs statements in one round trip, and gives the number of rows that each changed or returned.
	pipeline(tx *Tx, statements []statement) ([]int64, error)
	later(tx *Tx, query string, args []any) error
	// queryIn is [Reader.query] inside a transaction.
	queryIn(r Reader, conn *guardedConn, query string, args []any, visit visitor) error
	// revision is [Store.Revision], and catalogChanged is called by each transaction that raises it.
	revision(r Reader) (int64, error)
	catalogChanged(tx *Tx)
	nextNumbers(tx *Tx, count int) ([]int64, error)
	heartbeat(ctx context.Context, instance string, patience time.Duration) ([]*Peer, error)
	ready(ctx context.Context) error
	jobDriver() riverdriver.Driver[*sql.Tx]
	close() error
}

// Close releases the database.
func (s *Store) Close() error { return s.database.close() }

// Read returns a view of what is committed. Its queries end with ctx.
func (s *Store) Read(ctx context.Context) Reader { return Reader{ctx, s.database, s.reads} }

// Write runs change in a transaction, and returns once that is on disk. change may
// be called more than once, so its effects outside the store belong in [Tx.AfterCommit].
// It must not call Write itself. After any error but [ErrUnknownOutcome], nothing is stored.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.database.write(ctx, change)
}

// Ready returns an error unless the database answers and takes writes.
func (s *Store) Ready(ctx context.Context) error { return s.database.ready(ctx) }

// JobDriver is River's view of this database.
func (s *Store) JobDriver() riverdriver.Driver[*sql.Tx] { return s.database.jobDriver() }

// Shared reports whether other instances may use the store, and transactions overlap.
func (s *Store) Shared() bool { return s.database.shared() }

// A Peer is another instance.
type Peer struct {
	ID        string
	Silence   time.Duration // since its last heartbeat
	Connected bool          // it has a session, as a frozen instance does and a killed one does not
}

// Heartbeat notes that instance is alive, and lists the others that were within patience.
func (s *Store) Heartbeat(ctx context.Context, instance string, patience time.Duration) ([]*Peer, error) {
	return s.database.heartbeat(ctx, instance, patience)
}

func migrate(ctx context.Context, db *sql.DB, jobs riverdriver.Driver[*sql.Tx], dialect goose.Dialect, folder string, log *slog.Logger) error {
	files, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName("pollen_migration"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("the store has format %d and this pollen knows only up to %d; upgrade pollen", stored, known)
	}
	if stored <= moveVersion {
		if _, err := provider.UpTo(ctx, moveVersion); err != nil {
			return err
		}
		if err := splitRuns(ctx, db, log); err != nil {
			return err
		}
		if err := groupFailures(ctx, db); err != nil {
			return err
		}
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	river, err := rivermigrate.New(jobs, nil)
	if err != nil {
		return err
	}
	_, err = river.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// A Key stands for a tuple of texts of any length.
type Key [16]byte

// KeyOf hashes parts so that no two tuples share a key. Keys are stored, so the
// method is part of the format.
func KeyOf(parts ...string) Key {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return Key(sum[:16])
}

// MessageKeyOf is [KeyOf] for a tuple that ends in a message id. Ids that differ only in their last two
// bytes, as counters and offsets do, get keys that start alike, so a batch of them changes few pages of an index.
func MessageKeyOf(parts ...string) Key {
	key, last := KeyOf(parts...), parts[len(parts)-1]
	stem := KeyOf(append(parts[:len(parts)-1:len(parts)-1], last[:max(0, len(last)-2)])...)
	copy(key[:2], stem[:])
	return key
}

func (k Key) number() int64 { return int64(binary.BigEndian.Uint64(k[:])) }
