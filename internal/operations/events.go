package operations

import (
	"context"
	"errors"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// Events is the kind of operation that offers a topic's past events to a rule.
const Events = "events"

var eventsKind = kind{action: "backfill", plan: planEvents, work: offerEvents, abandon: func(ctx context.Context, j *job) error {
	return j.Decider.AbandonPast(ctx, pastOf(j.op))
}}

func planEvents(_ context.Context, o *Operator, who auth.Caller, task *Request) (progress store.Progress, err error) {
	// Its counts tell of the owner's events, and the rule may run a node that is not exposed.
	if !o.Catalog.May(who.Actor, auth.Read, auth.Tenant(who.Owner)) {
		return progress, refusal.Forbidden.Errorf("to backfill a rule also takes a grant to read")
	}
	if _, err := o.Catalog.Find(catalog.KindRule, who.Owner, task.Rule); err != nil {
		if o.Catalog.Get(catalog.KindWorkflow, who.Owner, task.Rule) != nil {
			err = refusal.NotFound.Errorf("%q is a workflow, and no rule; to run its schedule's past ticks, give it as workflow, or with --workflow", task.Rule)
		}
		return progress, err
	}
	rule, _, err := o.offeredTo(who, task.Rule)
	if err == nil && !task.Force {
		task.Since, err = o.Decider.CheckPast(rule, task.Since, task.Until)
	}
	return progress, err
}

// offeredTo returns a rule and the slots of its workflow's pool. It refuses a rule that would use up its events without acting on them.
func (o *Operator) offeredTo(who auth.Caller, name string) (_ *catalog.Rule, slots int, _ error) {
	rule := o.Catalog.Rule(who.Owner, name)
	if rule == nil || !rule.Enabled {
		return nil, 0, ruleOff(name)
	}
	for _, topic := range rule.Topics() {
		if !o.Catalog.MayListen(rule.Owner, topic) {
			return nil, 0, refusal.Forbidden.Errorf("%s may no longer read the topic %q", rule.Owner, topic)
		}
	}
	if rule.Run == nil {
		if !who.Can(auth.ToAuthor) || !o.Catalog.May(who.Actor, auth.Manage, auth.Tenant(rule.Owner)) {
			return nil, 0, refusal.Forbidden.Errorf("the rule %q changes workflows, which %s may not do", name, runs.NameOf(who))
		}
		return rule, catalog.DefaultSlots, nil
	}
	if !o.Catalog.May(auth.As(rule.Owner), auth.Trigger, auth.Tenant(rule.Run.Owner)) {
		return nil, 0, refusal.Forbidden.Errorf("%s has no grant to trigger the workflows of %s", rule.Owner, rule.Run.Owner)
	}
	workflow, _ := o.Catalog.Workflow(rule.Run.Owner, rule.Run.Workflow)
	if workflow == nil {
		return nil, 0, refusal.Conflict.Errorf("the rule's workflow %q is gone, or no longer compiles", rule.Run.Workflow)
	}
	return rule, o.Catalog.Slots(workflow.Pool), nil
}

func ruleOff(name string) error {
	return refusal.Conflict.Errorf("the rule %q is gone or disabled, or no longer compiles", name)
}

func pastOf(op *store.Operation) decide.Past {
	return decide.Past{Owner: op.Owner, Rule: op.Task.Rule, Lane: idOf(op), Since: op.Task.Since, Until: op.Task.Until}
}

// awaitEarlier lets one backfill of a rule go at a time, or they would share out events that its gate must see together.
func (j *job) awaitEarlier(ctx context.Context) error {
	for {
		earlier, err := j.Store.Read(ctx).UnfulfilledBefore(j.op, 5*mostRunning)
		earlier = slices.DeleteFunc(earlier, func(op *store.Operation) bool { return op.Task.Rule != j.op.Task.Rule })
		if len(earlier) == 0 || earlier[0].Status != store.OperationRunning {
			for i := 0; i < len(earlier) && err == nil; i++ {
				err = j.Decider.AbandonPast(ctx, pastOf(earlier[i])) // its own job may not have got to that yet
			}
			return err
		}
		if !duty.Sleep(ctx, watchEvery, nil) {
			return ctx.Err()
		}
	}
}

// offerEvents reads the period from its start each time. The times in a Kafka partition need not rise, so no
// later time is a safe place to go on from. The rule's memory of message ids passes over what is done.
func offerEvents(ctx context.Context, j *job) error {
	if err := j.awaitEarlier(ctx); err != nil {
		return err
	}
	err := j.Decider.OfferPast(ctx, pastOf(j.op), &eventPacer{job: j, pace: j.newPace()})
	if errors.Is(err, decide.ErrRuleOff) {
		return ruleOff(j.op.Task.Rule)
	}
	return err
}

// An eventPacer is the [decide.Pacer] of a job.
type eventPacer struct {
	*job
	pace *pace
	met  int // the matches that this job has come across, including those that earlier ones have dealt with
}

func (p *eventPacer) Turn(ctx context.Context) (int, error) {
	return p.pace.turn(ctx, func() (slots int, err error) {
		if err = p.checkCaller(); err == nil {
			_, slots, err = p.offeredTo(p.caller(), p.op.Task.Rule)
		}
		return slots, err
	})
}

func (p *eventPacer) Count(tx *runs.Tx, piece decide.PastTally) error {
	p.pace.follow(tx)
	progress, met := p.op.Progress, p.met+piece.Matches
	tx.AfterCommit(func() { p.met = met })
	// An event that a gate has held was counted as done, and may be refused in a later piece.
	refused := min(piece.Refused, progress.Done+piece.Offered)
	progress.Done, progress.Refused = progress.Done+piece.Offered-refused, progress.Refused+refused
	progress.Skipped = max(progress.Skipped, met-progress.Done-progress.Refused)
	if piece.Reached.After(progress.Reached) {
		progress.Reached = piece.Reached.UTC()
	}
	return p.save(tx, progress)
}
