package store

import (
	"math"
	"time"
)

// A Park is a step of a run that cannot go on until its key is resolved or its time has come.
// Whoever resolves it clears Key, sets Result, and makes DueAt [AtOnce].
type Park struct {
	Run int64
	Item
	Step Key
	Key  []byte // a [Key], or nil
	// The key may be resolved by what happened between Since and Deadline. A zero Deadline is none.
	Since, Deadline time.Time
	DueAt           time.Time // when the step is computed again, or zero for not before it is resolved
	// Result is the earliest arrival in its time, unless that is large. Its Key and ExpiresAt are not set.
	Result Arrival
	// These say which step waits for what. They are read back only to be shown.
	Name, Reason, Subject string
	// Passed counts the arrivals in its time that the step has seen and may not take. It is not stored.
	Passed int
}

// AtOnce is the DueAt of a park that has nothing more to wait for.
var AtOnce = time.UnixMicro(1).UTC()

// An Item is one item of a fork. The zero Item is all that lies outside the forks.
type Item struct{ Fork, Index int64 }

// ItemOf takes the name of a fork, or "" for none.
func ItemOf(fork string, index int) Item {
	if fork == "" {
		return Item{}
	}
	return Item{KeyOf(fork).number()&math.MaxInt64 | 1, int64(index)}
}

// OfCancels is the item of the parks on whose keys a run is canceled.
var OfCancels = Item{Fork: -1}

const (
	parkColumns = `run, fork, item, step, key, since, deadline, due_at`
	selectParks = `SELECT ` + parkColumns + `, result, COALESCE(message, step), time, COALESCE(position, 0) FROM parks`
)

func (p *Park) fields() []any {
	return []any{&p.Run, &p.Fork, &p.Index, &p.Step, &p.Key, &p.Since, &p.Deadline, &p.DueAt,
		&p.Result.Event, &p.Result.Message, &p.Result.Time, &p.Result.Position}
}

// LockParkKeys makes those who park on a key and those who resolve it take turns.
// Each then writes its side and looks for the other, so neither can miss it.
func (tx *Tx) LockParkKeys(keys ...Key) error {
	// Keys share 256 locks, since PostgreSQL has room for only a few thousand.
	locks := make([]Key, len(keys))
	for i, key := range keys {
		locks[i] = KeyOf("park", string(key[:1]))
	}
	return tx.Lock(locks...)
}

// ChangeParks deletes some parks of locked runs, and then adds others.
func (tx *Tx) ChangeParks(gone, added []*Park) error {
	err := execEach(tx, gone, `DELETE FROM parks WHERE run = $1 AND fork = $2 AND item = $3 AND step = $4`,
		func(p *Park) []any { return []any{p.Run, p.Fork, p.Index, p.Step} })
	if err != nil {
		return err
	}
	return execEach(tx, added, `INSERT INTO parks (`+parkColumns+`, name, reason, subject) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING`,
		func(p *Park) []any {
			return []any{p.Run, p.Fork, p.Index, p.Step, p.Key, p.Since, p.Deadline, p.DueAt, p.Name, p.Reason, []byte(p.Subject)}
		})
}

// DropParks deletes every park of the runs.
func (tx *Tx) DropParks(runs []int64) error {
	return tx.deleteAmong("parks", "run", runs)
}

// DropParksOfSteps deletes a run's parks, but for those of [OfCancels].
func (tx *Tx) DropParksOfSteps(run int64) error {
	return tx.later(`DELETE FROM parks WHERE run = $1 AND fork >= 0`, run)
}

// DropFork deletes a run's parks in one fork.
func (tx *Tx) DropFork(run, fork int64) error {
	return tx.later(`DELETE FROM parks WHERE run = $1 AND fork = $2`, run, fork)
}

// Parks lists those of a run in one fork. The fork 0 is all that lies outside the forks.
func (r Reader) Parks(run, fork int64) ([]*Park, error) {
	return rows(r, (*Park).fields, selectParks+` WHERE run = $1 AND fork = $2`, run, fork)
}

// AllParks lists all of a run's.
func (r Reader) AllParks(run int64) ([]*Park, error) {
	return rows(r, (*Park).fields, selectParks+` WHERE run = $1`, run)
}

// ParksInForks reports whether any item of a run's forks is parked.
func (r Reader) ParksInForks(run int64) (found bool, err error) {
	_, err = r.row(`SELECT EXISTS (SELECT 1 FROM parks WHERE run = $1 AND fork > 0)`, []any{run}, &found)
	return found, err
}

// DueParks lists every park of those items of a fork that have one which is due by a time. It reports whether other items are parked.
func (r Reader) DueParks(run, fork int64, by time.Time) (due []*Park, others bool, err error) {
	dueItems := r.database.oneOf(`SELECT item FROM parks WHERE run + 0 = $1 AND due_at <= $3 AND fork = $2`)
	due, err = rows(r, (*Park).fields, selectParks+` WHERE run = $1 AND fork = $2 AND item`+dueItems+` ORDER BY item`, run, fork, by)
	if err == nil {
		// Only the run's holder adds or deletes its parks, so any further one is another item's.
		others, err = r.row(`SELECT 1 FROM parks WHERE run = $1 AND fork = $2 ORDER BY item, step LIMIT 1 OFFSET $3`, []any{run, fork, len(due)}, new(int64))
	}
	return due, others, err
}

// NextDue is the first time after another at which a park of a run is due, or zero.
func (r Reader) NextDue(run int64, after time.Time) (next time.Time, err error) {
	_, err = r.row(`SELECT min(due_at) FROM parks WHERE run + 0 = $1 AND due_at > $2`, []any{run, after}, &next)
	return next, err
}

// RunsParkedOn lists, oldest first, the runs after a given one that have a step parked on key, once for each of up to limit steps.
func (r Reader) RunsParkedOn(key Key, after int64, limit int) ([]int64, error) {
	return column[int64](r, `SELECT run FROM parks WHERE key = $1 AND run + 0 > $2 ORDER BY run + 0 LIMIT $3`, key, after, limit)
}

// ParksOn is [Reader.RunsParkedOn], with the parks themselves.
func (r Reader) ParksOn(key Key, after int64, limit int) ([]*Park, error) {
	return rows(r, (*Park).fields, selectParks+` WHERE key = $1 AND run + 0 > $2 ORDER BY run + 0 LIMIT $3`, key, after, limit)
}
