package store

// ownedRows are the tables that hold a client's data beside its runs and its current definitions.
// key names a row, and where selects those of the client $1.
var ownedRows = []struct{ table, key, where string }{
	{"schedules", "owner, workflow", "owner = $1"},
	{"gates", "owner, rule, key", "owner = $1"},
	{"paces", "owner, connection", "owner = $1"},
	{"held_events", "seq", "owner = $1"},
	{"holdings", "owner, rule", "owner = $1"},
	{"starts", "throttle, time, total", "throttle > $1 || '/' AND throttle < $1 || '0'"},
	{"reviews", "due_at, name", "name > $1 || '/' AND name < $1 || '0'"},
	{"worklists", "operation, kind, pool, last", "owner = $1"},
	{"operations", "seq", "owner = $1"},
	{"token_uses", "owner, name", "owner = $1"},
	{"failures", "seq", "owner = $1"},
	{"audit", "seq", "owner = $1"},
	{"activity", "period, owner, start, measure, topic", "owner = $1"},
	// A deletion stays, since an instance that is behind must still learn of it. It holds only a name.
	{"definitions", "revision", "superseded_at IS NOT NULL AND (owner = $1 OR kind = 'client' AND name = $1)"},
}

// HoldDefinition reports whether the version made at revision is current, and keeps it so until commit.
func (tx *Tx) HoldDefinition(revision int64) (bool, error) {
	return tx.row(`SELECT 1 FROM definitions WHERE revision = $1 AND superseded_at IS NULL`+tx.database.forUpdate(false), []any{revision}, new(int64))
}

// PurgeSome deletes a bounded number of a client's rows, and reports whether there were any.
// It leaves the client's current definitions, and the runs that are running.
func (tx *Tx) PurgeSome(client string) (found bool, err error) {
	deleted, err := tx.deleteRuns("live_runs", "NULL", `owner = $1 AND status IN ('queued', 'held', 'waiting', 'retrying')`, client)
	if deleted == 0 && err == nil {
		deleted, err = tx.deleteRuns("ended_runs", "finished_at", `seq IN (SELECT seq FROM runs WHERE owner = $1 ORDER BY seq LIMIT $2)`, client)
	}
	for i := 0; i < len(ownedRows) && deleted == 0 && err == nil; i++ {
		owned := ownedRows[i]
		deleted, err = tx.exec(`DELETE FROM `+owned.table+` WHERE (`+owned.key+`) IN (
			SELECT `+owned.key+` FROM `+owned.table+` WHERE `+owned.where+` LIMIT $2)`, client, pruneRows)
	}
	if deleted == 0 && err == nil {
		// The next client with the id counts its versions from 1, and learns nothing from the deletions.
		deleted, err = tx.exec(`UPDATE definitions SET version = 0, saved = NULL, carried = NULL WHERE revision IN (
			SELECT revision FROM definitions WHERE deleted AND version > 0 AND (owner = $1 OR kind = 'client' AND name = $1) LIMIT $2)`, client, pruneRows)
	}
	return deleted > 0, err
}

// RunsToStop lists the ids of some of a client's running runs that have not been asked to stop.
func (r Reader) RunsToStop(client string, limit int) ([]string, error) {
	return column[string](r, `SELECT id FROM runs WHERE seq IN (SELECT seq FROM live_runs WHERE owner = $1 AND status = 'running' AND NOT canceling LIMIT $2)`, client, limit)
}

// HasRuns reports whether a client has any run.
func (r Reader) HasRuns(client string) (bool, error) {
	return r.row(`SELECT 1 FROM runs WHERE owner = $1 LIMIT 1`, []any{client}, new(int64))
}
