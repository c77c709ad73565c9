package store

import (
	"context"
	"database/sql"
	"log/slog"
	"strconv"
	"strings"
	"time"
)

// A store of format 1 may have too many runs and failures for one transaction. They are brought up to date
// a few at a time, between two migrations, so a start that is interrupted leaves the rest to the next.

const (
	moveVersion = 2 // the migration after which the rows are moved
	moveAtOnce  = 5000
)

// splitRuns moves the runs to today's three tables, and deletes them from the old one.
func splitRuns(ctx context.Context, db *sql.DB, log *slog.Logger) error {
	var left int64
	err := db.QueryRowContext(ctx, `SELECT count(*) FROM unsplit_runs`).Scan(&left)
	var logged time.Time
	for last := int64(0); err == nil && left > 0; left -= moveAtOnce {
		if time.Since(logged) > 2*time.Second {
			log.Info("upgrading the stored runs", "left", left)
			logged = time.Now()
		}
		last, err = splitSome(ctx, db, last)
	}
	return err
}

func splitSome(ctx context.Context, db *sql.DB, after int64) (last int64, err error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	err = tx.QueryRowContext(ctx, `SELECT max(seq) FROM (SELECT seq FROM unsplit_runs WHERE seq > $1 ORDER BY seq LIMIT $2) AS oldest`, after, moveAtOnce).Scan(&last)
	const some = ` FROM unsplit_runs WHERE seq > $1 AND seq <= $2`
	const ended = `seq, owner, status, epoch, retry_count, sequence, started_at, finished_at, record`
	copyTo := func(table, columns string) string {
		return `INSERT INTO ` + table + ` (` + columns + `) SELECT ` + columns + some
	}
	for _, statement := range []string{
		copyTo("runs", `seq, owner, id, workflow, revision, pool, rule, created_at, request, params, event`),
		copyTo("live_runs", `seq, owner, pool, status, holder, epoch, retry_count, interruptions, sequence, canceling, poked,
			queued_at, started_at, wake_at, deadline, record`) + ` AND finished_at IS NULL`,
		`INSERT INTO ended_runs (` + ended + `, failed_workflow, failed_rule) SELECT ` + ended + `,
			CASE WHEN status <> 'succeeded' THEN workflow END, CASE WHEN status <> 'succeeded' THEN rule END` + some + ` AND finished_at IS NOT NULL`,
		`DELETE` + some,
	} {
		if err == nil {
			_, err = tx.ExecContext(ctx, statement, after, last)
		}
	}
	if err != nil {
		return 0, err
	}
	return last, tx.Commit()
}

// groupFailures gives each stored failure its cause.
func groupFailures(ctx context.Context, db *sql.DB) error {
	read := Reader{ctx: ctx, db: db}
	for last := int64(0); ; {
		byCause := map[int64][]string{}
		err := read.query(`SELECT seq, detail FROM failures WHERE seq > $1 AND cause IS NULL ORDER BY seq LIMIT $2`, []any{last, moveAtOnce}, func(scan scanner) (bool, error) {
			var detail FailureDetail
			err := scan(&last, asJSON{&detail})
			cause := detail.Cause()
			byCause[cause] = append(byCause[cause], strconv.FormatInt(last, 10))
			return true, err
		})
		if len(byCause) == 0 || err != nil {
			return err
		}
		for cause, seqs := range byCause {
			if _, err := read.exec(`UPDATE failures SET cause = $1 WHERE seq IN (`+strings.Join(seqs, ",")+`)`, cause); err != nil {
				return err
			}
		}
	}
}
