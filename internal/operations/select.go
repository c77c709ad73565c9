package operations

import (
	"context"
	"slices"
	"strconv"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// Bulk work selects its items while it is asked for, and stores them. So what comes to match later is left alone,
// whether that is a run which fails again, a rerun, or a live run.

// selectFailures puts each failure on the worklist of its kind and its pool.
func selectFailures(ctx context.Context, o *Operator, asked *Request) (store.Progress, error) {
	var ofRuns []int64
	progress, err := visitFailures(o.Store.Read(ctx), asked, func(seq int64, failure *store.FailureDetail) {
		list := store.Worklist{Kind: failure.Kind}
		if asked.Kind == Redrive {
			list.Pool = o.poolOfFailure(asked.Failures.Owner, failure)
		}
		if asked.selection.Add(list, store.WorkItem{Seq: seq}); asked.Kind == Redrive && failure.IsOfRun() {
			ofRuns = append(ofRuns, seq)
		}
	})
	if err != nil {
		return progress, err
	}
	for some := range slices.Chunk(ofRuns, selectedAtOnce) {
		versions, err := o.Store.Read(ctx).VersionsOfFailures(some)
		if err != nil {
			return progress, err
		}
		for _, version := range versions {
			if o.isOutdated(asked.Failures.Owner, version.Workflow, version.Revision) {
				progress.Outdated += version.Runs
			}
		}
	}
	return progress, nil
}

func (o *Operator) isOutdated(owner, workflow string, revision int64) bool {
	latest := o.Catalog.Get(catalog.KindWorkflow, owner, workflow)
	return latest != nil && latest.Revision > revision
}

// visitFailures goes through those that a request selects, newest first.
func visitFailures(read store.Reader, asked *Request, add func(int64, *store.FailureDetail)) (_ store.Progress, err error) {
	if asked.IDs == nil {
		err = read.VisitFailures(asked.Failures, func(seq int64, group *store.FailureGroup) { add(seq, &group.FailureDetail) })
		return store.Progress{Total: asked.selection.Count}, err
	}
	var seqs []int64
	for _, id := range asked.IDs {
		if seq, invalid := strconv.ParseInt(id, 10, 64); invalid == nil && strconv.FormatInt(seq, 10) == id {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	slices.Reverse(seqs)
	found := map[string]bool{}
	for len(seqs) > 0 && err == nil {
		var failures []*store.Failure
		failures, err = read.FirstFailures(asked.Failures.Owner, "", seqs, batchBytes)
		for _, failure := range failures {
			if seqs = seqs[1:]; failure != nil {
				add(failure.Seq, &failure.FailureDetail)
				found[strconv.FormatInt(failure.Seq, 10)] = true
			}
		}
	}
	return refuseMissing(store.Progress{}, asked.IDs, found, func(id string) store.Refusal {
		return store.Refusal{FailureID: id, Reason: "there is no such failure; it may have been redriven or dismissed"}
	}), err
}

// refuseMissing is the progress of an operation that was given ids, at its start.
func refuseMissing(progress store.Progress, ids []string, found map[string]bool, missing func(id string) store.Refusal) store.Progress {
	progress.Total = len(ids)
	for _, id := range ids {
		if !found[id] {
			refuse(&progress, missing(id))
		}
	}
	return progress
}

// poolOfFailure is where a redrive will queue a run, or "" if it will queue none or that is not known.
func (o *Operator) poolOfFailure(owner string, failure *store.FailureDetail) string {
	if rule := o.Catalog.Rule(owner, failure.Rule); failure.Kind == "match" && rule != nil && rule.Run != nil {
		return o.poolOf(rule.Run.Owner, rule.Run.Workflow)
	} else if failure.IsOfRun() {
		return o.poolOf(owner, failure.Workflow)
	}
	return ""
}

func (o *Operator) poolOf(owner, name string) string {
	if workflow, _ := o.Catalog.Workflow(owner, name); workflow != nil {
		return workflow.Pool
	}
	return ""
}

// selectedAtOnce bounds the runs that are in memory before they are packed.
const selectedAtOnce = 5000

// selectRuns puts each run on the worklist of its pool, or for a cancellation on that of its stage.
// A filter passes over the runs that the action does not apply to. One that is named by its id is refused.
func selectRuns(ctx context.Context, o *Operator, asked *Request) (progress store.Progress, _ error) {
	add := func(run *store.RunOutline) {
		list := store.Worklist{Kind: cancelStage(run)}
		if asked.Kind != Cancel {
			list = store.Worklist{Pool: o.poolOf(asked.Runs.Owner, run.Workflow)}
		}
		if asked.Kind == Retry && o.isOutdated(asked.Runs.Owner, run.Workflow, run.Revision) {
			progress.Outdated++
		} else if asked.Kind == Rerun && run.Status == store.Succeeded {
			progress.Succeeded++
		}
		asked.selection.Add(list, run.WorkItem)
	}
	read := o.Store.Read(ctx)
	if asked.IDs != nil {
		outlines, err := read.RunOutlinesByID(asked.Runs.Owner, asked.IDs)
		found := map[string]bool{}
		for _, run := range outlines {
			found[run.ID] = true
			if why := checkApplies(asked.Kind, run); why != nil {
				refuse(&progress, store.Refusal{RunID: run.ID, Reason: why.Error()})
			} else {
				add(run)
			}
		}
		return refuseMissing(progress, asked.IDs, found, func(id string) store.Refusal { return store.Refusal{RunID: id, Reason: "there is no such run"} }), err
	}
	for page := (store.Page{Limit: selectedAtOnce}); ; {
		seqs, err := read.RunSeqs(asked.Runs, page)
		if err != nil {
			return progress, err
		}
		outlines, err := read.RunOutlines(asked.Runs, seqs)
		if err != nil {
			return progress, err
		}
		for _, run := range outlines {
			// To cancel a run again is no mistake, but it does nothing, so a filter does not count it.
			if checkApplies(asked.Kind, run) == nil && (asked.Kind != Cancel || run.Status != store.Canceled) {
				add(run)
			}
		}
		if progress.Total = asked.selection.Count; len(seqs) < page.Limit {
			return progress, checkRepeats(asked, progress)
		}
		page.Before = seqs[len(seqs)-1]
	}
}

// checkApplies refuses a run that is in no state for an action.
func checkApplies(action string, run *store.RunOutline) error {
	switch {
	case action == Retry:
		return runs.CheckRetry(run)
	case action == Cancel && (run.Status == store.Succeeded || run.Status == store.Failed):
		return refusal.Conflict.Errorf("the run has already %s", run.Status)
	}
	return nil
}

// checkRepeats refuses a rerun whose filter has taken in succeeded runs without saying so, since those would make their calls a second time.
func checkRepeats(asked *Request, progress store.Progress) error {
	if progress.Succeeded == 0 || asked.All || asked.Runs.Status != "" {
		return nil
	}
	return refusal.Conflict.Errorf("%d of the %d selected runs have succeeded, and a rerun makes their calls again; "+
		"filter by status, such as failed, or say that you mean them with --all (all: true)", progress.Succeeded, progress.Total)
}

// cancelStage orders a cancellation so that the end of one run does not start another that is yet to be canceled.
// Runs that a limit holds go first, then those in their pool's queue or at rest, and last those that have a slot.
func cancelStage(run *store.RunOutline) string {
	switch {
	case run.IsHeld:
		return "1 held"
	case run.HasHolder:
		return "3 running"
	}
	return "2 idle"
}
