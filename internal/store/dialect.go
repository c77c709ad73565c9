package store

import "context"

// A dialect has the SQL that the two databases spell differently, or need in different shapes to run it well.
// sqlite_dialect.go and postgres_dialect.go implement it.
type dialect interface {
	// forUpdate is the clause that locks selected rows until commit.
	forUpdate(skipLocked bool) string
	// headOf selects the first rows of a query on a queue, by walking the index whose order the query
	// names, whatever the statistics say. limit is a parameter, such as $2, and lock is "" or from forUpdate.
	headOf(query, limit, lock string) string
	// rowOf follows a JOIN, and looks up the row of a table that has a seq, whatever the statistics say.
	rowOf(table, alias, seq string) string
	// oneOf follows a column, and tests it against the rows of a query that must run only once, as one that skips locked rows must.
	oneOf(query string) string
	// rowAddress is what oneOf can test to find a row of a table with this key, which may have several columns.
	rowAddress(key string) string
	// mostRowsAtOnce bounds the rows of one INSERT.
	mostRowsAtOnce() int
	// among is the test, and its argument, that a column is in a list: a []int64, []string or []Key. param is such as $2.
	among(param string, list any) (test string, arg any)
	// contains is the test that a column has the bytes of a parameter.
	contains(column, param string) string

	// claimed runs an UPDATE of live_runs, and reads the runs that it has changed as [Reader.UnfinishedRuns] does.
	claimed(tx *Tx, update string, args []any) ([]*Run, error)
	// addSteps is [Store.AddSteps].
	addSteps(ctx context.Context, s *Store, steps []Step) ([]*Claim, error)
	// newestOfCauses is the query for the seqs of a page of the failures that meet some conditions and belong to one of the groups.
	newestOfCauses(r Reader, where conditions, groups []*FailureGroup, page Page) (string, []any)
	// ownDeletions prune the tables that only this database has. Each deletes up to $1 rows.
	ownDeletions() []string
}
