package store_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/internal/store"
)

// withoutAutovacuum opens a store whose runs only the test and the store itself analyze.
func withoutAutovacuum(t *testing.T) (*store.Store, *sql.DB) {
	address := servicetest.Postgres(t)
	s, db := openPostgres(t, address), servicetest.Connect(t, address)
	execute(t, db, `ALTER TABLE live_runs SET (autovacuum_enabled = off)`)
	return s, db
}

func execute(t *testing.T, db *sql.DB, statement string, args ...any) {
	t.Helper()
	_, err := db.Exec(statement, args...)
	must(t, err)
}

// addQueued adds runs that fill about a page for every twenty.
func addQueued(t *testing.T, db *sql.DB, count int) {
	execute(t, db, `INSERT INTO live_runs (seq, owner, pool, status, queued_at, record)
		SELECT nextval('numbers'), 'admin', 'p', 'queued', 1, repeat('x', 250)::bytea FROM generate_series(1, $1)`, count)
}

// pagesRead counts how often a change reads a page of the table of unfinished runs.
func pagesRead(t *testing.T, s *store.Store, change func(*store.Tx) error) (pages int) {
	t.Helper()
	must(t, s.Write(t.Context(), func(tx *store.Tx) error {
		ctx, sqlTx := tx.SQL()
		const fetched = `SELECT pg_stat_get_xact_blocks_fetched('live_runs'::regclass) - $1`
		must(t, sqlTx.QueryRowContext(ctx, fetched, 0).Scan(&pages))
		must(t, change(tx))
		return sqlTx.QueryRowContext(ctx, fetched, pages).Scan(&pages)
	}))
	return pages
}

func TestAPlanForAnEmptyTableDoesNotOutliveItsGrowth(t *testing.T) {
	t.Parallel()
	s, db := withoutAutovacuum(t)
	addQueued(t, db, 1)
	execute(t, db, `VACUUM ANALYZE live_runs`)
	lockOne := func(tx *store.Tx) error {
		_, err := tx.LockRuns(1)
		return err
	}
	// PostgreSQL keeps a statement's plan from its sixth use on.
	for range 30 {
		pagesRead(t, s, lockOne)
	}
	addQueued(t, db, 4000)
	servicetest.Eventually(t, "every connection to use the index", func() (all bool) {
		for range 10 {
			if pagesRead(t, s, lockOne) > 10 {
				return false
			}
		}
		return true
	})
}

// A queue that has been emptied and vacuumed keeps its pages, so it can fill again without the growth that renews its statistics.
func TestARunIsFoundByItsKeyWhileTheStatisticsSayThatNoneIsUnfinished(t *testing.T) {
	t.Parallel()
	s, db := withoutAutovacuum(t)
	addQueued(t, db, 4000)
	execute(t, db, `INSERT INTO runs (seq, owner, id, workflow, revision, pool, rule, created_at, request, params)
		SELECT seq, owner, 'r' || seq, 'w', 1, pool, '', 1, '{}', '{}' FROM live_runs`)
	execute(t, db, `INSERT INTO children VALUES (1, 'call', 3990, '0', TRUE)`)
	execute(t, db, `DELETE FROM live_runs WHERE seq < 4000`)
	execute(t, db, `VACUUM ANALYZE live_runs, runs`)
	execute(t, db, `INSERT INTO live_runs (seq, owner, pool, status, queued_at, record)
		SELECT seq, owner, pool, 'queued', 1, repeat('x', 250)::bytea FROM runs WHERE seq < 4000`)

	seqs := []int64{3990, 3991, 3992}
	for name, read := range map[string]func(store.Reader) (any, error){
		"RunsBySeq":      func(r store.Reader) (any, error) { return r.RunsBySeq(seqs) },
		"UnfinishedRuns": func(r store.Reader) (any, error) { return r.UnfinishedRuns(seqs) },
		"LiveStates":     func(r store.Reader) (any, error) { return r.LiveStates(seqs) },
		"FirstRuns":      func(r store.Reader) (any, error) { return r.FirstRuns(seqs, 1<<20) },
		"Run":            func(r store.Reader) (any, error) { return r.Run("admin", "r3990") },
		"RunSize":        func(r store.Reader) (any, error) { return r.RunSize("admin", "r3990") },
		"RunData":        func(r store.Reader) (any, error) { return r.RunData(3990) },
		"ChildOf":        func(r store.Reader) (any, error) { return r.ChildOf(1, "call") },
		"TiedChildren":   func(r store.Reader) (any, error) { return r.TiedChildren(1, "", 0, 10) },
	} {
		// PostgreSQL keeps a statement's plan from its sixth use on.
		pages := pagesRead(t, s, func(tx *store.Tx) (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				_, err = read(tx.Reader)
			}
			return err
		})
		if pages > 100 {
			t.Errorf("ten calls of %s read %d pages", name, pages)
		}
	}
}

func TestPruningReadsTheAuditTrailOnceWhileTheStatisticsSayThatItIsEmpty(t *testing.T) {
	t.Parallel()
	s, db := withoutAutovacuum(t)
	const add = `INSERT INTO audit (seq, owner, time, kind, outcome, rule, message_hash, message_id, detail)
		SELECT nextval('numbers'), 'admin', 2, 'match', 'triggered', 'r', 0, '', '{}' FROM generate_series(1, $1)`
	execute(t, db, `ALTER TABLE audit SET (autovacuum_enabled = off)`)
	execute(t, db, add, 4000)
	execute(t, db, `DELETE FROM audit WHERE seq < (SELECT max(seq) FROM audit)`)
	execute(t, db, `VACUUM ANALYZE audit`)
	execute(t, db, add, 3000)
	must(t, s.Prune(t.Context(), time.Now(), store.Retention{Runs: time.UnixMicro(1)}))
	must(t, s.Close())
	// A session reports its counts as it ends.
	servicetest.Eventually(t, "the store's sessions to end", func() (ended bool) {
		must(t, db.QueryRow(`SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'`).Scan(&ended))
		return ended
	})
	var read int
	must(t, db.QueryRow(`SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'audit'`).Scan(&read))
	if read < 1000 || read > 30_000 {
		t.Errorf("%d rows were read", read)
	}
}
