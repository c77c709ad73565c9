package operations

import (
	"context"
	"slices"
	"strconv"

	"github.com/pollen-flow/pollen/internal/store"
)

// Bulk work selects its items while it is asked for, and stores them. So what comes to match later is left alone,
// whether that is a run which fails again, a rerun, or a live run.

// selectFailures puts each failure on the worklist of its kind and its pool.
func selectFailures(ctx context.Context, o *Operator, asked *Request) (progress store.Progress, err error) {
	add := func(seq int64, failure *store.FailureDetail) {
		list := store.Worklist{Kind: failure.Kind}
		if asked.Kind == Redrive {
			list.Pool = o.poolOfFailure(asked.Failures.Owner, failure)
		}
		asked.selection.Add(list, store.WorkItem{Seq: seq})
	}
	read := o.Store.Read(ctx)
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
	return refuseMissing(asked.IDs, found, func(id string) store.Refusal {
		return store.Refusal{FailureID: id, Reason: "there is no such failure; it may have been redriven or dismissed"}
	}), err
}

// refuseMissing is the progress of an operation that was given ids, at its start.
func refuseMissing(ids []string, found map[string]bool, missing func(id string) store.Refusal) store.Progress {
	progress := store.Progress{Total: len(ids)}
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
func selectRuns(ctx context.Context, o *Operator, asked *Request) (store.Progress, error) {
	add := func(run *store.RunOutline) {
		list := store.Worklist{Kind: cancelStage(run)}
		if asked.Kind != Cancel {
			list = store.Worklist{Pool: o.poolOf(asked.Runs.Owner, run.Workflow)}
		}
		asked.selection.Add(list, run.WorkItem)
	}
	read := o.Store.Read(ctx)
	if asked.IDs != nil {
		outlines, err := read.RunOutlinesByID(asked.Runs.Owner, asked.IDs)
		found := map[string]bool{}
		for _, run := range outlines {
			add(run)
			found[run.ID] = true
		}
		return refuseMissing(asked.IDs, found, func(id string) store.Refusal { return store.Refusal{RunID: id, Reason: "there is no such run"} }), err
	}
	for page := (store.Page{Limit: selectedAtOnce}); ; {
		seqs, err := read.RunSeqs(asked.Runs, page)
		if err != nil {
			return store.Progress{}, err
		}
		outlines, err := read.RunOutlines(asked.Runs, seqs)
		for _, run := range outlines {
			add(run)
		}
		if len(seqs) < page.Limit || err != nil {
			return store.Progress{Total: asked.selection.Count}, err
		}
		page.Before = seqs[len(seqs)-1]
	}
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
