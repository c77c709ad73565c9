package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A Claim is a run or a job that an instance has taken.
type Claim struct {
	ID, Epoch int64
	Holder    string
	Pool      string // of a run
}

// RunClaims lists the runs that have a holder, oldest first.
func (s *Store) RunClaims(ctx context.Context) ([]Claim, error) {
	return s.Read(ctx).claims(`holder <> $1`, "")
}

// RunsHeldBy lists the runs of one holder, oldest first.
func (r Reader) RunsHeldBy(holder string) ([]Claim, error) { return r.claims(`holder = $1`, holder) }

func (r Reader) claims(condition, holder string) ([]Claim, error) {
	found, err := rows(r, func(c *Claim) []any { return []any{&c.ID, &c.Epoch, &c.Holder, &c.Pool} },
		`SELECT seq, epoch, holder, pool FROM live_runs WHERE status = 'running' AND `+condition, holder)
	claims := make([]Claim, len(found))
	for i, claim := range found {
		claims[i] = *claim
	}
	slices.SortFunc(claims, func(a, b Claim) int { return cmp.Compare(a.ID, b.ID) })
	return claims, err
}

// These use BETWEEN because, given pool = $1, PostgreSQL would drop pool from the order and might walk all runs by seq.
const (
	queuedInPool  = `SELECT seq FROM live_runs WHERE status = 'queued' AND pool BETWEEN $1 AND $1 ORDER BY pool, seq`
	runningInPool = `SELECT 1 FROM live_runs WHERE status = 'running' AND pool BETWEEN $1 AND $1 AND NOT ahead ORDER BY pool`
)

// Room counts the free slots of a pool of that size, or gives -1 if it has shrunk below what is running.
// It reports whether a run that nobody has claimed waits for a slot.
func (r Reader) Room(pool string, slots int) (free int, queued bool, err error) {
	_, err = r.row(`SELECT $2 - count(*), EXISTS (`+r.database.headOf(queuedInPool, "1", "")+`) FROM (`+r.database.headOf(runningInPool, "$3", "")+`) AS running`,
		[]any{pool, slots, slots + 1}, &free, &queued)
	return free, queued, err
}

// Admit gives holder up to count of a pool's oldest queued runs, as running. The caller has the slots for them. See [Run.HasData].
func (tx *Tx) Admit(pool string, count int, holder string) ([]*Run, error) {
	return tx.claim(pool, count, holder, false, tx.Now)
}

// ClaimAhead is Admit for runs that stay queued until their holder has a slot for them. See [RunState.Ahead].
func (tx *Tx) ClaimAhead(pool string, count int, holder string) ([]*Run, error) {
	return tx.claim(pool, count, holder, true, time.Time{})
}

func (tx *Tx) claim(pool string, count int, holder string, ahead bool, start time.Time) ([]*Run, error) {
	if count <= 0 {
		return nil, nil
	}
	update := `UPDATE live_runs SET status = 'running', holder = $3, ahead = $4, epoch = epoch + 1, started_at = COALESCE(started_at, $5)
		WHERE seq` + tx.database.oneOf(tx.database.headOf(queuedInPool, "$2", tx.database.forUpdate(true)))
	return tx.database.claimed(tx, update, []any{pool, count, holder, ahead, start})
}

// TakeRuns gives holder those of the claims on running runs that still stand. It counts an interruption
// for each that blameless did not hold, up to countTo. See [Run.HasData].
func (tx *Tx) TakeRuns(claims []Claim, holder, blameless string, countTo int) ([]*Run, error) {
	hits, err := each(tx, claims, `UPDATE live_runs SET holder = $3, epoch = epoch + 1,
		interruptions = interruptions + CASE WHEN holder = $4 OR interruptions >= $5 THEN 0 ELSE 1 END
		WHERE seq = $1 AND epoch = $2 AND status = 'running' AND NOT ahead`, func(c Claim) call {
		return call{args: []any{c.ID, c.Epoch, holder, blameless, countTo}}
	})
	if err != nil {
		return nil, err
	}
	var taken []int64
	for i, hit := range hits {
		if hit {
			taken = append(taken, claims[i].ID)
		}
	}
	return tx.UnfinishedRuns(taken)
}

// SetInterruptions changes the count of a run whose claim of that epoch still stands.
func (tx *Tx) SetInterruptions(seq, epoch int64, count int) error {
	_, err := tx.exec(`UPDATE live_runs SET interruptions = $3 WHERE seq = $1 AND epoch = $2 AND status = 'running'`, seq, epoch, count)
	return err
}

// PassRuns gives all of one holder's runs to another.
func (tx *Tx) PassRuns(from, to string) error {
	_, err := tx.exec(`UPDATE live_runs SET holder = $2, epoch = epoch + 1 WHERE status = 'running' AND holder = $1`, from, to)
	return err
}
