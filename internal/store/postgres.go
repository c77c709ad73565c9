package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/pollen-flow/pollen/internal/base/duty"
)

const (
	// With the heartbeat's and the one on which River listens, these fit PgBouncer's default pool of 20.
	workConnections = 18
	// A transaction may take as long as this many statements that each use all of their time.
	transactionLimit = 3
)

type postgresDatabase struct {
	log    *slog.Logger
	work   *connectionPool
	pulse  *connectionPool // for heartbeats, which must not queue behind work
	listen *connectionPool // gives River the connection on which it hears of new jobs

	open   context.Context // ends at close
	stop   context.CancelFunc
	upkeep sync.WaitGroup

	beating sync.Mutex // keeps pulse to one working connection

	mu      sync.Mutex
	dropped time.Time // when dropConnections last logged
}

// OpenPostgres opens or creates the store in the database that address names.
// Any number of instances may share it.
func OpenPostgres(ctx context.Context, address string, log *slog.Logger) (*Store, error) {
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	settings := takeSettings(config.ConnConfig.RuntimeParams)
	limit, err := settings.resolve(ctx, config.ConnConfig)
	if err == nil {
		err = migratePostgres(ctx, *config.ConnConfig, settings, log)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the PostgreSQL store: %w", err)
	}
	d := &postgresDatabase{log: log}
	if d.work, err = newConnectionPool(config, settings, workConnections, limit, d.dropConnections); err != nil {
		return nil, err
	}
	// The second place is for the successor of a connection that is still being closed.
	if d.pulse, err = newConnectionPool(config, settings, 2, promptly, d.dropConnections); err != nil {
		return nil, errors.Join(err, d.work.close())
	}
	if d.listen, err = newConnectionPool(config, settings, 1, limit, d.dropConnections); err != nil {
		return nil, errors.Join(err, d.work.close(), d.pulse.close())
	}
	d.open, d.stop = context.WithCancel(context.Background())
	d.upkeep.Go(func() { duty.Every(d.open, log, "renew the planner's statistics", statisticsPoll, nil, d.analyzeGrown) })
	return &Store{database: d, reads: d.work.db}, nil
}

// migratePostgres migrates while no other instance does. That may take any time, so it has connections of its own, without deadlines.
func migratePostgres(ctx context.Context, config pgx.ConnConfig, settings sessionSettings, log *slog.Logger) error {
	config.ValidateConnect = settings.withTimeout(0).prepare
	db := stdlib.OpenDB(config)
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	key := KeyOf("migrate").number()
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, key); err != nil {
		return err
	}
	err = migrate(ctx, db, riverdatabasesql.New(db), goose.DialectPostgres, "postgres", log)
	_, unlockErr := conn.ExecContext(ctx, `SELECT pg_advisory_unlock($1)`, key)
	return errors.Join(err, unlockErr)
}

// IsUnreachable reports whether err says that the database server is down or
// starting, so that waiting may help.
func IsUnreachable(err error) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code == "57P03" // cannot_connect_now
	}
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok
}

// dropConnections replaces them all. When one is silent or read-only, as after a failover, the
// others are too, and finding that out one by one would fail a request each time.
func (d *postgresDatabase) dropConnections(cause error) {
	d.work.pool.Reset()
	d.pulse.pool.Reset()
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.dropped) > time.Minute {
		d.dropped = time.Now()
		d.log.Error("dropping the connections to PostgreSQL", "error", cause)
	}
}

func (d *postgresDatabase) ready(ctx context.Context) error {
	var readOnly bool
	if _, err := (Reader{ctx, d, d.work.db}).row(`SELECT current_setting('transaction_read_only')::boolean`, nil, &readOnly); !readOnly {
		return err
	}
	d.dropConnections(ErrReadOnly)
	return ErrReadOnly
}

func (d *postgresDatabase) write(caller context.Context, change func(*Tx) error) error {
	// A caller that leaves would break a connection that is in use.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), transactionLimit*d.work.limit)
	defer cancel()
	for {
		committed, err := transact(ctx, d.work.db, d, change)
		if doubt, ok := errors.AsType[*doubtfulCommit](err); ok {
			err = d.inquire(caller, doubt)
		}
		if err == nil {
			committed.run(d.log)
		}
		if answer, ok := errors.AsType[*pgconn.PgError](err); !ok || answer.Code != "40P01" { // deadlock_detected
			return err
		}
	}
}

func (*postgresDatabase) shared() bool { return true }

// revision asks every time, since any instance may have changed the catalog.
func (*postgresDatabase) revision(r Reader) (int64, error) { return r.Revision() }

func (*postgresDatabase) catalogChanged(*Tx) {}

func (*postgresDatabase) lock(tx *Tx, keys []Key) error {
	if len(keys) == 0 {
		return nil
	}
	numbers := make([]int64, len(keys))
	for i, key := range keys {
		numbers[i] = key.number()
	}
	slices.Sort(numbers) // one order for all, so that no two wait for each other
	return tx.later(`SELECT pg_advisory_xact_lock(key) FROM unnest($1::bigint[]) AS key`, slices.Compact(numbers))
}

func (*postgresDatabase) nextNumbers(tx *Tx, count int) ([]int64, error) {
	return column[int64](tx.Reader, `SELECT nextval('numbers') FROM generate_series(1, $1::bigint)`, count)
}

// heartbeat goes by the database's clock, so the instances' clocks need not agree. It
// also ends the transactions of instances that are silent: one that froze in the middle
// of a statement is not idle, and would hold its locks for ever.
func (d *postgresDatabase) heartbeat(ctx context.Context, instance string, patience time.Duration) ([]*Peer, error) {
	d.beating.Lock()
	defer d.beating.Unlock()
	peers, err := rows(Reader{ctx, d, d.pulse.db}, func(p *Peer) []any { return []any{&p.ID, &p.Silence, &p.Connected} }, `
		WITH beat AS (INSERT INTO instances VALUES ($1, now(), current_setting('application_name')) ON CONFLICT (id) DO UPDATE SET seen_at = now()),
		     gone AS (DELETE FROM instances WHERE id <> $1 AND seen_at < now() - interval '1 hour')
		SELECT id, (extract(epoch FROM now() - seen_at) * 1e9)::bigint, EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = sessions)
		FROM instances WHERE id <> $1 AND seen_at > now() - make_interval(secs => $2)`,
		instance, patience.Seconds())
	if err != nil {
		return nil, err
	}
	// After an outage all seem silent for a moment, but their transactions are young.
	_, err = d.pulse.db.ExecContext(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN instances ON application_name = sessions
		WHERE datname = current_database() AND usename = current_user AND id <> $2
		AND seen_at < now() - make_interval(secs => $1) AND xact_start < now() - make_interval(secs => $1 / 2)`,
		patience.Seconds(), instance)
	return peers, err
}

func (d *postgresDatabase) jobDriver() riverdriver.Driver[*sql.Tx] {
	return riverdatabasesql.NewWithPgxListener(d.work.db, d.listen.pool)
}

func (d *postgresDatabase) close() error {
	d.stop()
	d.upkeep.Wait()
	return errors.Join(d.work.close(), d.pulse.close(), d.listen.close())
}
