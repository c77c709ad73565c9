package store

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func TestAPayloadIsKeptForAsLongAsAnyRowRefersToIt(t *testing.T) {
	value := []byte(`"a value"`)
	drop := func(tx *Tx, _ []byte) error {
		dropErr := tx.DropGates(RuleID{})
		_, err := tx.TakeDropped(&Holding{DroppedTo: 1}, 1)
		return errors.Join(dropErr, err, tx.SaveHolding(new(Holding)))
	}
	for name, c := range map[string]struct {
		add, remove func(tx *Tx, text []byte) error
	}{
		"a run": {
			func(tx *Tx, text []byte) error {
				run := Run{RunState: RunState{Status: Succeeded, QueuedAt: tx.Now, FinishedAt: tx.Now}, CreatedAt: tx.Now, Params: text, Event: text}
				_, err := tx.AddRuns([]*Run{new(run), new(run)}) // the second is refused, and must not count
				return err
			},
			func(tx *Tx, _ []byte) error {
				_, err := tx.deleteRuns("ended_runs", "finished_at", `owner = $1`, "")
				return err
			},
		},
		"a failure": {
			func(tx *Tx, text []byte) error { return tx.AddFailures([]*Failure{{Data: text}}) },
			func(tx *Tx, _ []byte) error { return tx.DropFailures([]int64{1}) },
		},
		"a window": {
			func(tx *Tx, text []byte) error {
				return errors.Join(tx.SaveGates([]*Gate{{Due: tx.Now, Held: text}}), tx.SaveHolding(&Holding{Due: tx.Now}))
			},
			drop,
		},
		"a batch": {func(tx *Tx, text []byte) error { return tx.AddHeld([]*Held{{Time: tx.Now, Event: text}}) }, drop},
		"an event of the service": {
			func(tx *Tx, text []byte) error {
				return tx.AddSegments("own", []Segment{{End: 1, Time: tx.Now, Records: text}})
			},
			func(tx *Tx, _ []byte) error { _, err := tx.exec(`DELETE FROM log_segments`); return err },
		},
	} {
		s, payloads := openForTest(t, t.TempDir()), Payloads{}
		text := append(append([]byte(`{"a":`), payloads.Refer(value)...), '}')
		pruneAfter := func(change func(*Tx) error) ([]byte, error) {
			if err := errors.Join(s.Write(t.Context(), change), s.PrunePayloads(t.Context(), time.Now().AddDate(1, 0, 0), "own")); err != nil {
				t.Fatal(name, err)
			}
			return s.Read(t.Context()).Whole(text)
		}
		whole, err := pruneAfter(func(tx *Tx) error { return errors.Join(tx.AddPayloads(payloads, tx.Now), c.add(tx, text)) })
		if !bytes.Equal(whole, []byte(`{"a":"a value"}`)) || len(whole) != WholeSize(text) {
			t.Errorf("while %s has it, it reads as %s, %v", name, whole, err)
		}
		if _, err := pruneAfter(func(tx *Tx) error { return c.remove(tx, text) }); !errors.Is(err, ErrNoPayload) {
			t.Errorf("once %s has let go of it, reading it gives %v", name, err)
		}
	}
}
