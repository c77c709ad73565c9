package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// A Step is a recorded value, such as the result of a node with an effect, which a resumed run reads in place of computing it again.
type Step struct {
	Run, Epoch int64
	Key        Key
	Value      []byte
}

const insertStep = `INSERT INTO steps VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`

// AddSteps records those of the steps whose run is still held at their epoch, and returns the claims on the runs.
// The first value of a key stands, so it is safe to call again after any error.
func (s *Store) AddSteps(ctx context.Context, steps []Step) (held []*Claim, err error) {
	return s.database.addSteps(ctx, s, steps)
}

// claimsOfSteps is the query, and its argument, for the present claims on the runs of some steps.
func claimsOfSteps(d dialect, steps []Step) (string, any) {
	seqs := make([]int64, len(steps))
	for i, step := range steps {
		seqs[i] = step.Run
	}
	among, list := d.among("$1", seqs)
	return `SELECT seq, epoch FROM live_runs WHERE seq` + among + ` AND status || '' = 'running'`, list
}

func (c *Claim) epochFields() []any { return []any{&c.ID, &c.Epoch} }

// AddStep records a step of a locked run, and reports whether it is new.
func (tx *Tx) AddStep(s Step) (bool, error) {
	added, err := tx.exec(insertStep, s.Run, s.Key, s.Value)
	return added > 0, err
}

// EnsureStep is [Tx.AddStep] without the answer, so it costs no round trip of its own.
func (tx *Tx) EnsureStep(s Step) error { return tx.later(insertStep, s.Run, s.Key, s.Value) }

// A ListedStep has its value only if that is small.
type ListedStep struct {
	Key   Key
	Size  int
	Value []byte
}

const selectSteps = `SELECT key, length(value), CASE WHEN length(value) <= $2 THEN value END FROM steps WHERE run = $1`

func (s *ListedStep) fields() []any { return []any{&s.Key, &s.Size, &s.Value} }

// Steps lists what a run has recorded, with the values of at most that many bytes.
func (r Reader) Steps(run int64, valueBytes int) ([]*ListedStep, error) {
	return rows(r, (*ListedStep).fields, selectSteps, run, valueBytes)
}

// Step is one of [Reader.Steps], or nil.
func (r Reader) Step(run int64, valueBytes int, key Key) (*ListedStep, error) {
	return first(r, (*ListedStep).fields, selectSteps+` AND key = $3`, run, valueBytes, key)
}

// StepsAmong is [Reader.Steps] for some keys, by key.
func (r Reader) StepsAmong(run int64, valueBytes int, keys []Key) (map[Key]*ListedStep, error) {
	const atOnce = 50
	found := map[Key]*ListedStep{}
	for some := range slices.Chunk(keys, atOnce) {
		args, places := []any{run, valueBytes}, make([]string, atOnce)
		for i := range places { // a key is repeated to fill the list, so that there is one statement to prepare
			args = append(args, some[i%len(some)])
			places[i] = "$" + strconv.Itoa(len(args))
		}
		steps, err := rows(r, (*ListedStep).fields, selectSteps+` AND key IN (`+strings.Join(places, ", ")+`)`, args...)
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			found[step.Key] = step
		}
	}
	return found, nil
}

// StepValue returns what a run has recorded under key, or nil.
func (r Reader) StepValue(run int64, key Key) (value []byte, err error) {
	_, err = r.row(`SELECT value FROM steps WHERE run = $1 AND key = $2`, []any{run, key}, &value)
	return value, err
}

// DropSteps forgets what runs have recorded.
func (tx *Tx) DropSteps(runs []int64) error {
	return tx.deleteAmong("steps", "run", runs)
}
