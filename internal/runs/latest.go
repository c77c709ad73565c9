package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A run that is retried on the latest version is moved there: it gets the request that a new run of that version would,
// and keeps its id, its cause and its journal. flow/edition.go says which of the journal's entries still count.

// A Version is the one of its workflow on which a run is to be resumed.
type Version struct {
	from, to *catalog.Workflow // from is nil if it can no longer be loaded
	seen     store.RunState    // the run, when it was checked
	moved    *store.Run        // as it would be created on this version
}

// OwnVersion leaves a run on the version that it has.
var OwnVersion Version

// Latest returns today's version of a run's workflow, unless the run cannot go on with that.
// It comes before the run's transaction, since it may have to compile the run's own version.
func (r *Runner) Latest(ctx context.Context, owner, id string) (Version, error) {
	run, err := find(r.store.Read(ctx), owner, id)
	if err != nil {
		return OwnVersion, err
	}
	return r.latestFor(ctx, run)
}

// latestFor asks the store, since the workflow may have been mended through another instance a moment ago.
func (r *Runner) latestFor(ctx context.Context, run *store.Run) (Version, error) {
	if err := r.catalog.Refresh(ctx); err != nil {
		return OwnVersion, err
	}
	return r.latestKnown(ctx, run)
}

// latestKnown goes by the definitions that this instance has.
func (r *Runner) latestKnown(ctx context.Context, run *store.Run) (v Version, err error) {
	v.seen = run.RunState
	if v.to, err = r.latestWorkflow(run); err != nil {
		return OwnVersion, err
	}
	if v.from, err = r.catalog.WorkflowOf(ctx, run); refusal.KindOf(err) == refusal.None && err != nil {
		return OwnVersion, err
	}
	v.moved, err = r.movedRun(r.store.Read(ctx), run, v)
	return v, err
}

func (r *Runner) latestWorkflow(run *store.Run) (*catalog.Workflow, error) {
	workflow, err := r.catalog.Workflow(run.Owner, run.Workflow)
	if refusal.KindOf(err) == refusal.NotFound {
		return nil, refusal.Conflict.Errorf("the run's workflow %q has been deleted", run.Workflow)
	}
	return workflow, err
}

// moveRun moves a locked run that is about to be resumed.
func (tx *Tx) moveRun(run *store.Run, state *store.RunState, v Version) (err error) {
	if v.to == nil {
		return nil
	}
	if state.Life != v.seen.Life || state.Status != v.seen.Status || !state.Status.Finished() && state.Epoch != v.seen.Epoch {
		return refusal.Conflict.Errorf("the run has just made another attempt; look at it, and ask again")
	}
	request := v.moved.Request
	if run.Revision != v.to.Revision {
		if err := tx.leaveVersion(run, state, v); err != nil {
			return err
		}
	}
	request.FirstVersion = cmp.Or(run.Request.FirstVersion, run.Request.Version)
	run.Revision, run.Request, run.Pool, state.Pool = v.to.Revision, request, v.moved.Pool, v.moved.Pool
	if !state.Status.Finished() && !state.Undo.Underway() { // one that has finished listens anew anyway
		err = tx.listenForCancels(run, tx.Now)
	}
	return errors.Join(err, tx.MoveRun(run))
}

func (r *Runner) movedRun(read store.Reader, run *store.Run, v Version) (*store.Run, error) {
	request, to := &run.Request, v.to
	refuse := func(why any, advice string) (*store.Run, error) {
		return nil, refusal.Conflict.Errorf("the run cannot go on with version %d of %q: %v%s", to.Version, run.Workflow, why, advice)
	}
	const startAnew, otherParams = "; a rerun starts it anew", "; mend the workflow, or rerun the run with other parameters"
	if wasDAG := v.wasDAG(run); wasDAG && to.DAG == nil {
		return refuse("that is a flow, and the run is of an Airflow DAG", startAnew)
	} else if !wasDAG && to.DAG != nil {
		return refuse("that is an Airflow DAG, and the run is of a flow", startAnew)
	}
	params, err := ParseStored[*value.Object](run.Params)
	if err != nil {
		return nil, err
	}
	if _, err := to.Target(request.Node); err != nil {
		return refuse(err, "")
	}
	if err := to.CheckParams(request.Node, params); err != nil {
		return refuse(err, otherParams)
	}
	order := Order{
		Workflow: to, ID: run.ID, Node: request.Node, Params: params, Retry: catalog.UnsetRetry, Cause: request.Cause,
		RuleVersion: request.RuleVersion, Root: request.Root, Position: request.Position, Parent: request.Parent, Asker: request.Asker, Trace: traceOf(run),
	}
	if rule := r.catalog.Rule(request.Cause.Client, request.Cause.Rule); rule != nil {
		order.Retry = rule.Retry
	}
	moved, err := order.Run()
	if err != nil {
		return refuse(err, otherParams)
	}
	if v.from == nil || v.from.Flow == nil || !request.Undoes {
		return moved, nil
	}
	var unread error
	lost := v.from.Flow.CheckMove(to.Flow, request.Node, func(key string) bool {
		step, err := read.Step(run.Seq, 0, store.KeyOf(key))
		unread = cmp.Or(unread, err)
		return step != nil
	})
	if lost != nil && unread == nil {
		return refuse(lost, "")
	}
	return moved, unread
}

func (v Version) wasDAG(run *store.Run) bool {
	if v.from != nil {
		return v.from.DAG != nil
	}
	return OutcomeOf(run.Record).Airflow != nil
}

// leaveVersion lets go of what only the run's present version has asked for. The steps that still wait on the other park again.
func (tx *Tx) leaveVersion(run *store.Run, state *store.RunState, v Version) error {
	var unheard []*store.Park
	for _, cancel := range run.Request.Cancels {
		if !slices.ContainsFunc(v.moved.Request.Cancels, func(other store.Cancel) bool { return other.Key == cancel.Key }) {
			unheard = append(unheard, &store.Park{Run: run.Seq, Item: store.OfCancels, Step: cancel.Key})
		}
	}
	if err := errors.Join(tx.ChangeParks(unheard, nil), tx.DropParksOfSteps(run.Seq), tx.CloseApprovalsOf(run.Seq)); err != nil {
		return err
	}
	if v.to.DAG != nil {
		return tx.MoveDAGRun(run.Seq, v.to.DAG.ID)
	}
	if state.Epoch == 0 {
		return nil // it has no journal yet
	}
	var first *flow.Flow
	if v.from != nil {
		first = v.from.Flow
	}
	basis := first.Basis()
	return tx.EnsureStep(store.Step{Run: run.Seq, Key: store.KeyOf(basis.Key), Value: value.Marshal(basis.Value)})
}

// noteOn adds to the audit record of the run's retry.
func (v Version) noteOn(record *store.AuditRecord) *store.AuditRecord {
	if v.to != nil {
		record.Version, record.Reason = v.to.Version, fmt.Sprintf("on the latest version, which is %d", v.to.Version)
	}
	return record
}

// versionForChild is for a run that takes up a child which has ended badly. One that has been moved takes its child to
// the latest version too. But if its node now asks for another workflow, node or parameters, it needs a new child.
func (a *Attempt) versionForChild(asked flow.Child, child *store.Child) (v Version, replace bool, err error) {
	if a.Run.Request.FirstVersion == 0 || !child.State.Status.Finished() {
		return OwnVersion, false, nil
	}
	var refused error
	err = a.persist(func() error {
		found, err := a.runner.store.Read(a.ctx).RunsBySeq([]int64{child.Child})
		if len(found) == 0 || err != nil {
			return err
		}
		run := found[0]
		params, _ := ParseStored[*value.Object](run.Params) // damaged ones are not those that are asked for
		replace = run.Owner != cmp.Or(asked.Owner, a.Run.Owner) || run.Workflow != asked.Workflow || run.Request.Node != asked.Node || !value.Equal(params, asked.Params)
		if replace {
			return nil
		}
		if v, err = a.runner.latestFor(a.ctx, run); refusal.KindOf(err) != refusal.None {
			refused, err = err, nil
		}
		return err
	})
	if refused != nil {
		return OwnVersion, false, a.runner.childFailure(a.Run.Owner, asked, "the run "+child.ID+" of ", &flow.Error{Code: flow.CodeParams, Message: refused.Error()})
	}
	return v, replace, err
}
