// Package database runs the queries of sql nodes on PostgreSQL, MySQL and SQLite.
//
// A [DB] lends each query a session (session.go) of one of the three drivers, whose files start with its name.
// The session writes the rows as JSON (results.go), which is parsed once the session is back in the pool.
package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// A Source says how to reach one database.
type Source struct {
	Driver  string // postgres, mysql or sqlite
	Address string // a URL or a connection string; for sqlite, a file's path
	// Secrets are the parts of Address that no error may show.
	Secrets []string
	// Dial, if set, makes every network connection. The source is then not the admin's, so it may not read this machine's files or environment.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

const (
	defaultSessions = 10
	idleTime        = 5 * time.Minute
	lifetime        = time.Hour
	connectTimeout  = 30 * time.Second
	// stopTimeout bounds the wait for a server to hear that a query or a session is over.
	stopTimeout = 3 * time.Second
)

// A DB is a pool of connections. It implements flow.Database.
type DB struct {
	dialect flow.Dialect
	pool    *sql.DB
	secrets []string

	mu       sync.Mutex
	inFlight int
	closing  bool
}

// Open checks a source, and connects only once a query needs it. Its error shows nothing of the address.
func Open(source Source) (*DB, error) {
	db := &DB{dialect: flow.Dialect(source.Driver)}
	read, known := map[flow.Dialect]func(Source) (*server, error){flow.Postgres: postgresServer, flow.MySQL: mysqlServer, flow.SQLite: sqliteServer}[db.dialect]
	if !known {
		return nil, fmt.Errorf("there is no database driver %q", source.Driver)
	}
	server, err := read(source)
	if err != nil {
		return nil, err
	}
	db.secrets, db.pool = spellings(append([]string{server.password}, source.Secrets...)), sql.OpenDB(server)
	db.pool.SetMaxOpenConns(server.sessions)
	db.pool.SetMaxIdleConns(server.sessions)
	db.pool.SetConnMaxIdleTime(idleTime)
	db.pool.SetConnMaxLifetime(lifetime)
	return db, nil
}

// Close lets the queries in flight finish, and then frees the connections. It does not wait.
func (db *DB) Close() {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closing = true; db.inFlight == 0 {
		go db.pool.Close()
	}
}

// enter counts a query as in flight, even while it waits for a session, unless it is too late.
func (db *DB) enter() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closing && db.inFlight == 0 {
		return false
	}
	db.inFlight++
	return true
}

func (db *DB) leave() {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.inFlight--; db.closing && db.inFlight == 0 {
		go db.pool.Close()
	}
}

// Dialect implements [flow.Database].
func (db *DB) Dialect() flow.Dialect { return db.dialect }

// Query implements [flow.Database]. The results are charged to the share of memory that ctx carries.
func (db *DB) Query(ctx context.Context, query flow.Query) (values []value.Value, err error) {
	out := newResults(memory.In(ctx), query.Limits)
	defer out.close()
	// The wait for memory comes last, since a session that was held meanwhile could be the one that the memory's holder needs.
	if err = db.execute(ctx, query, out); err == nil {
		values, err = out.parse(ctx)
	}
	if err != nil {
		return nil, db.explain(ctx, err)
	}
	return values, nil
}

func (db *DB) execute(ctx context.Context, query flow.Query, out *results) (err error) {
	if !db.enter() {
		return stateError(stateNoConnection, "the connection has just been changed or removed")
	}
	defer db.leave()
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The error of Raw only tells the pool to drop the session, as a panic does too.
	_ = conn.Raw(func(lent any) error {
		s := lent.(*pooled)
		if err = s.execute(ctx, query, out); isReadOnly(err) {
			// After a failover these sessions lead to what is now a replica, while new ones find the primary.
			db.dropIdleSessions()
			return driver.ErrBadConn
		}
		if query.Session || !s.reusable() {
			return driver.ErrBadConn
		}
		return nil
	})
	return err
}

func isReadOnly(err error) bool {
	if err == nil {
		return false
	}
	state, _ := classify(err)
	return state == stateReadOnly
}

func (db *DB) dropIdleSessions() {
	db.pool.SetMaxIdleConns(0)
	db.pool.SetMaxIdleConns(db.pool.Stats().MaxOpenConnections)
}
