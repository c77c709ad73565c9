package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A FailureBatch is failures of one kind that bulk work offers to one transaction, which may take only the first few.
type FailureBatch struct {
	Who  auth.Caller
	Kind string
	Seqs []int64
	// Bytes bounds the data that is read, and MostRuns the failures that are redriven.
	Bytes, MostRuns int
	// Latest takes runs to the latest version of their workflows.
	Latest bool
	// Finish is called in the transaction, with a verdict on each failure that it has taken.
	Finish func(*runs.Tx, []runs.Verdict) error
}

var errUnlisted = refusal.NotFound.Errorf("the failure has been redriven or dismissed since it was selected")

// A mending is one failure of a batch, with the work of redriving it or the reason why it is refused.
type mending struct {
	failure *store.Failure // nil if it is gone
	work    func(*transaction) error
	refusal error
}

// mendingsOf reads the first of a batch's failures.
func (d *Decider) mendingsOf(ctx context.Context, b FailureBatch, withData bool) ([]mending, error) {
	kind := ""
	if withData {
		kind = b.Kind
	}
	failures, err := d.store.Read(ctx).FirstFailures(b.Who.Owner, kind, b.Seqs, b.Bytes)
	all := make([]mending, len(failures))
	for i, failure := range failures {
		if all[i].failure = failure; failure == nil {
			all[i].refusal = errUnlisted
		}
	}
	return all, err
}

// DismissBatch is [Decider.Dismiss] for a batch.
func (d *Decider) DismissBatch(ctx context.Context, b FailureBatch) error {
	all, err := d.mendingsOf(ctx, b, false)
	if err != nil {
		return err
	}
	return d.resolveAll(ctx, b, all, dismissed, nil)
}

// RedriveBatch is [Decider.Redrive] for a batch. It must be an attempt of [runs.InTurn].
func (d *Decider) RedriveBatch(ctx context.Context, b FailureBatch) error {
	if (&store.FailureDetail{Kind: b.Kind}).IsOfRun() {
		return d.redriveRuns(ctx, b)
	}
	all, err := d.mendingsOf(ctx, b, true)
	if err == nil {
		err = d.catalog.Refresh(ctx)
	}
	taken := 0
	for left, spent := b.MostRuns, 0; err == nil && taken < len(all) && left > 0 && spent < pieceWork; taken++ {
		m, cost := &all[taken], 0
		if m.failure != nil {
			m.work, cost, m.refusal = d.workOf(ctx, b.Who, m.failure, runs.OwnVersion)
		}
		if m.refusal != nil && refusal.KindOf(m.refusal) == refusal.None {
			err = m.refusal
		} else if m.refusal == nil && (b.Kind == store.MatchFailure || b.Kind == store.RecordFailure) { // the others start no run
			left--
		}
		spent += cost
	}
	if err != nil {
		return err
	}
	return d.resolveAll(ctx, b, all[:taken], redriven, nil)
}

// redriveRuns takes up the runs of a batch together.
func (d *Decider) redriveRuns(ctx context.Context, b FailureBatch) error {
	all, err := d.mendingsOf(ctx, b, false)
	if err != nil {
		return err
	}
	seqs := make([]int64, len(all))
	for i, m := range all {
		if m.failure != nil {
			seqs[i] = m.failure.Run
		}
	}
	prepare, resume := d.runner.PrepareRetry, (*runs.Tx).RetryAll
	if b.Kind == store.UndoFailure {
		prepare, resume = d.runner.PrepareUndo, (*runs.Tx).UndoAllAgain
	}
	chosen, err := d.runner.Choose(ctx, seqs, b.Bytes, b.MostRuns, func(i int, c *runs.Chosen) error {
		// A failure that is gone has no run, and is not checked.
		return cmp.Or(runs.CheckRedrive(all[i].failure, b.Latest), prepare(ctx, c, b.Latest))
	})
	if err != nil {
		return err
	}
	return d.resolveAll(ctx, b, all[:len(chosen)], redriven, func(tx *runs.Tx, verdicts []runs.Verdict) ([]runs.Verdict, error) {
		listed := slices.Clone(chosen)
		for i, verdict := range verdicts {
			if verdict.Refusal != nil {
				listed[i] = &runs.Chosen{Run: chosen[i].Run, Refusal: verdict.Refusal}
			}
		}
		return resume(tx, b.Who, listed)
	})
}

// errRefusedLate undoes a transaction in which a failure's work was refused after it had begun to write.
var errRefusedLate = errors.New("a failure of the batch was refused")

// resolveAll takes failures off the list in one transaction. together, if set, acts on those that are not refused yet, and may refuse more.
func (d *Decider) resolveAll(ctx context.Context, b FailureBatch, all []mending, outcome string, together func(*runs.Tx, []runs.Verdict) ([]runs.Verdict, error)) error {
	for {
		err := d.transact(ctx, func(t *transaction) error {
			if err := t.lockCatalogIf(mayChangeCatalog(b.Kind, outcome)); err != nil {
				return err
			}
			verdicts, err := t.lockMendings(b, all)
			if err == nil && together != nil {
				verdicts, err = together(t.tx, verdicts)
			}
			if err == nil {
				err = t.takeAllOff(b, all, verdicts, outcome)
			}
			if err != nil {
				return err
			}
			return b.Finish(t.tx, verdicts)
		})
		if !errors.Is(err, errRefusedLate) {
			return err
		}
	}
}

// lockMendings returns the refusals so far, with those of the failures that are no longer listed.
func (t *transaction) lockMendings(b FailureBatch, all []mending) ([]runs.Verdict, error) {
	listed, err := t.tx.LockFailures(b.Seqs[:len(all)])
	verdicts := make([]runs.Verdict, len(all))
	for i, m := range all {
		if verdicts[i].Refusal = m.refusal; m.failure != nil {
			verdicts[i].RunID = m.failure.RunID
		}
		if _, isListed := slices.BinarySearch(listed, b.Seqs[i]); !isListed {
			verdicts[i].Refusal = errUnlisted
		}
	}
	return verdicts, err
}

func (t *transaction) takeAllOff(b FailureBatch, all []mending, verdicts []runs.Verdict, outcome string) error {
	var resolved []int64
	var firstRuns []*store.Run // only one of each failure's, since the runs of one record cannot wait for each other
	for i := range all {
		if verdicts[i].Refusal != nil {
			continue
		}
		m, before := &all[i], len(t.runs)
		if err := t.takeOff(b.Who, m.failure, outcome, m.work); refusal.KindOf(err) != refusal.None {
			m.refusal = err
			return errRefusedLate
		} else if err != nil {
			return err
		}
		if resolved = append(resolved, m.failure.Seq); len(t.runs) > before {
			firstRuns = append(firstRuns, t.runs[before])
		}
	}
	return errors.Join(t.tx.DropFailures(resolved), t.tx.GiveWay(firstRuns))
}
