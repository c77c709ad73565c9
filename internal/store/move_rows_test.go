package store

import (
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/pressly/goose/v3"
)

func TestAMoveOfRowsThatIsInterruptedGoesOnWhereItWas(t *testing.T) {
	const count = moveAtOnce + 100
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, folder := t.Context(), t.TempDir()
	db := sqlitePool(filepath.Join(folder, "pollen.db"), 1, new(atomic.Int64), "_journal_mode=WAL")
	files, err := fs.Sub(migrations, "migrations/sqlite")
	check(files, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithTableName("pollen_migration"))
	check(provider, err)
	check(provider.UpTo(ctx, 1))
	check(db.ExecContext(ctx, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO runs (owner, id, workflow, revision, pool, rule, created_at, queued_at, request, params, status, finished_at)
		SELECT 'admin', i, 'w', 1, 'p', '', 1, 1, x'7b7d', x'7b7d', iif(i % 2, 'queued', 'failed'), iif(i % 2, NULL, 2) FROM n`, count))
	check(db.ExecContext(ctx, `INSERT INTO failures (owner, time, detail) SELECT owner, 1, CAST('{"kind": "run", "workflow": "w"}' AS BLOB) FROM runs`))
	check(provider.UpTo(ctx, moveVersion))
	check(splitSome(ctx, db, 0))
	check(nil, db.Close())

	s, err := OpenSQLite(ctx, folder, slog.New(slog.DiscardHandler))
	check(s, err)
	defer s.Close()
	for _, status := range []Status{Queued, Failed} {
		if got, err := s.Read(ctx).CountRuns("admin", status, count); err != nil || got != count/2 {
			t.Errorf("%d runs are %s (%v), want %d", got, status, err, count/2)
		}
	}
	if failed, err := s.Read(ctx).Runs(RunFilter{Owner: "admin", Workflow: "w", Status: Failed}, Page{Limit: count}); err != nil || len(failed) != count/2 {
		t.Errorf("the workflow lists %d failed runs (%v), want %d", len(failed), err, count/2)
	}
	if got, err := s.Read(ctx).CountFailuresUpTo(FailureFilter{Owner: "admin", Workflow: "w"}, count); err != nil || got != count {
		t.Errorf("the workflow has %d failures (%v), want %d", got, err, count)
	}
	check(nil, s.Write(ctx, func(tx *Tx) error {
		next, err := tx.NextNumbers(1)
		if err == nil && next[0] != count+1 {
			t.Errorf("the next run would get the number %d", next[0])
		}
		return err
	}))
}
