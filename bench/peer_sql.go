package main

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver that Pollen uses
)

// bareSQLRate is the floor for any durable queue: 100 runs at a time are inserted,
// claimed and finished, with one synced statement for each of those steps.
func bareSQLRate(database string, count int) (_ rate, err error) {
	driver, callers := "pgx", 2
	if database == "" {
		driver, callers, database = "sqlite", 1, "file:"+filepath.Join(scratchFolder(), "bare.db")+"?_journal_mode=WAL&_synchronous=FULL"
	}
	db, err := sql.Open(driver, database)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Exec(`CREATE TABLE runs (seq BIGINT PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL, result BIGINT)`); err != nil {
		return 0, err
	}
	r, err := rateOf(count, callers, 100, func(first, end int) error {
		var rows []string
		for n := first; n < end; n++ {
			rows = append(rows, fmt.Sprintf("(%d, 'm%[1]d', 'queued')", n))
		}
		_, inserted := db.Exec(`INSERT INTO runs (seq, id, status) VALUES ` + strings.Join(rows, ", ") + ` ON CONFLICT DO NOTHING`)
		_, claimed := db.Exec(`UPDATE runs SET status = 'running' WHERE seq >= $1 AND seq < $2`, first, end)
		_, finished := db.Exec(`UPDATE runs SET status = 'succeeded', result = (seq + 20) * (seq + 20) WHERE seq >= $1 AND seq < $2`, first, end)
		return errors.Join(inserted, claimed, finished)
	}, nil)
	if err != nil {
		return 0, err
	}
	var right int
	if err = db.QueryRow(`SELECT count(*) FROM runs WHERE result = (seq + 20) * (seq + 20)`).Scan(&right); err == nil && right != count {
		err = fmt.Errorf("bare SQL finished %d of %d runs", right, count)
	}
	return r, err
}
