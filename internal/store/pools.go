package store

import "time"

// PoolUsage is what a pool is doing.
type PoolUsage struct {
	Pool            string
	Running, Queued int64
	Held            int64 // by their limits, and so not among the queued
	OldestQueuedAt  time.Time
	// Turn changes whenever a run takes or leaves a slot, announces a node, or leaves the head of the queue.
	Turn int64
}

// BusyPools lists the pools that have running, queued or held runs.
func (r Reader) BusyPools() ([]*PoolUsage, error) {
	return rows(r, func(u *PoolUsage) []any {
		return []any{&u.Pool, &u.Running, &u.Queued, &u.Held, &u.OldestQueuedAt, &u.Turn}
	}, `
		SELECT pool, max(running), CAST(sum(queued) AS BIGINT), max(held), min(oldest), CAST(sum(turn) AS BIGINT) FROM (
			SELECT pool, count(*) FILTER (WHERE NOT ahead) AS running, count(*) FILTER (WHERE ahead) AS queued, 0 AS held,
				min(queued_at) FILTER (WHERE ahead) AS oldest, sum(seq + epoch + sequence) AS turn FROM live_runs WHERE status = 'running' GROUP BY pool
			UNION ALL
			SELECT pool, 0, count(*), 0, min(queued_at), min(seq) FROM live_runs WHERE status = 'queued' GROUP BY pool
			UNION ALL
			SELECT pool, 0, 0, count(*), NULL, 0 FROM live_runs WHERE status = 'held' GROUP BY pool
		) AS by_status GROUP BY pool ORDER BY pool`)
}

// OldestWait is the longest that a queued run has waited for a slot.
func (u PoolUsage) OldestWait() time.Duration {
	if u.Queued == 0 {
		return 0
	}
	return time.Since(u.OldestQueuedAt)
}

// CountBacklog counts, up to limit, an owner's runs that need nothing but time and a slot.
func (r Reader) CountBacklog(owner string, limit int) (count int64, err error) {
	_, err = r.row(`SELECT count(*) FROM (SELECT 1 FROM live_runs WHERE owner = $1 AND status IN ('queued', 'held', 'running', 'retrying') LIMIT $2) AS counted`,
		[]any{owner, limit}, &count)
	return count, err
}

// QueuedByOwner counts the queued runs of a pool.
func (r Reader) QueuedByOwner(pool string) ([]*Amount, error) {
	return rows(r, func(a *Amount) []any { return []any{&a.Owner, &a.Value} },
		`SELECT owner, count(*) FROM (
			SELECT owner FROM live_runs WHERE status = 'queued' AND pool = $1 UNION ALL
			SELECT owner FROM live_runs WHERE status = 'running' AND pool = $1 AND ahead) AS queued GROUP BY owner`, pool)
}
