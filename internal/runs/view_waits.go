package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// What a step waits for if it has parked on a key. The others are of [flow.Pause].
const (
	forEvent    = "event"
	forApproval = "approval"
	forChild    = "child"
)

// One run may have a million parked items, so only some are listed and counted.
const listedWaits, countedWaits = 20, 10_000

// A Wait is one thing that a run is waiting for.
type Wait struct {
	For   string    `json:"for" enum:"event,approval,child,sleep,retry,server,turn,backlog,pool,concurrency,throttle"`
	Text  string    `json:"text" doc:"The same in words, without the time"`
	Step  string    `json:"step,omitempty" doc:"Left out if the whole run waits"`
	Node  string    `json:"node,omitempty" doc:"That the step computes"`
	Until time.Time `json:"until,omitzero" required:"false" doc:"When it goes on or, for an event, an approval or a child, times out"`

	Topic      string    `json:"topic,omitempty"`
	Match      string    `json:"match,omitempty"`
	Key        string    `json:"key,omitempty" doc:"The expression on the event, or the run's key of the concurrency or the throttle"`
	Equals     string    `json:"equals,omitempty" doc:"The JSON of the value that the event's key must have, cut at 256 bytes"`
	Approval   *Approval `json:"approval,omitempty"`
	Child      *ChildRef `json:"child,omitempty"`
	Connection string    `json:"connection,omitempty"`
	Pool       string    `json:"pool,omitempty"`
	Slots      *int      `json:"slots,omitempty" doc:"Of the pool, which is paused if it has none"`
}

// A ChildRef names a run that a call node has started.
type ChildRef struct {
	ID       string `json:"id"`
	Owner    string `json:"owner"`
	Workflow string `json:"workflow"`
}

// Describe is [ViewOf] with what the run is waiting for, and the version that it could move to.
func (r *Runner) Describe(ctx context.Context, run *store.Run) (View, error) {
	view := ViewOf(run)
	if latest := r.catalog.Get(catalog.KindWorkflow, run.Owner, run.Workflow); latest != nil {
		view.LatestVersion = latest.Version
	}
	var err error
	if view.CanceledBy, err = r.canceler(ctx, run); run.Status.Finished() || err != nil {
		return view, err
	}
	read := r.store.Read(ctx)
	parks, err := read.OpenParks(run.Seq, dueAfter(run), listedWaits)
	if err != nil {
		return view, err
	}
	if len(parks) == listedWaits {
		count, err := read.CountOpenParks(run.Seq, dueAfter(run), listedWaits+countedWaits)
		if view.MoreWaits = max(count-listedWaits, 0); err != nil {
			return view, err
		}
	}
	ofSteps, err := r.waitsOf(ctx, run, parks)
	view.Waits = append(r.ownWait(run), ofSteps...)
	return view, err
}

// dueAfter tells the parks that still hold from those that are over. A run that waits has not yet seen any time pass.
func dueAfter(run *store.Run) time.Time {
	if run.Status == store.Waiting {
		return store.AtOnce
	}
	return time.Now()
}

// ownWait is what holds up the run as a whole, if anything does.
func (r *Runner) ownWait(run *store.Run) []Wait {
	switch limit := run.HeldBy; {
	case run.Status == store.Retrying:
		return []Wait{{For: string(flow.PauseRetry), Until: run.WakeAt, Text: fmt.Sprintf("retry %d of %d", run.RetryCount, run.Request.MaxRetryCount)}}
	case run.Status != store.Queued:
		return nil
	case limit.IsThrottle():
		return []Wait{{For: "throttle", Key: limit.Key(), Text: strings.TrimPrefix(WaitsFor(run), "it waits for ")}}
	case limit != "":
		return []Wait{{For: "concurrency", Key: limit.Key(), Text: strings.TrimPrefix(WaitsFor(run), "it waits for ")}}
	}
	slots := r.catalog.Slots(run.Pool)
	size := fmt.Sprintf("which has %d", slots)
	if slots == 0 {
		size = "which is paused"
	}
	return []Wait{{For: "pool", Pool: run.Pool, Slots: &slots, Text: fmt.Sprintf("a slot in the pool %s, %s", run.Pool, size)}}
}

// waitsOf describes each of some parks of a run.
func (r *Runner) waitsOf(ctx context.Context, run *store.Run, parks []*store.Park) (waits []Wait, err error) {
	var events []flow.Wait
	if slices.ContainsFunc(parks, func(p *store.Park) bool { return p.Reason == forEvent }) {
		// A version that can no longer be loaded leaves the wait without its topic.
		if workflow, unloadable := r.catalog.WorkflowOf(ctx, run); unloadable == nil {
			events = workflow.Flow.Waits()
		}
	}
	read := r.store.Read(ctx)
	for _, park := range parks {
		step, _, _ := strings.Cut(park.Name, "#")
		wait := Wait{For: park.Reason, Step: step, Node: flow.NodeOf(step), Until: cmp.Or(park.Deadline, park.DueAt)}
		switch park.Reason {
		case forEvent:
			wait.describeEvent(events, park.Subject)
		case forApproval:
			err = wait.describeApproval(read, run, park)
		case forChild:
			wait.Until, err = park.Deadline, wait.describeChild(read, run)
		case string(flow.PauseTurn):
			wait.Connection, wait.Text = park.Subject, "its turn on the connection "+park.Subject
		default:
			wait.Text = pauseTexts[flow.Pause(park.Reason)]
		}
		if err != nil {
			return nil, err
		}
		waits = append(waits, wait)
	}
	return waits, nil
}

var pauseTexts = map[flow.Pause]string{
	flow.PauseSleep:   "the end of its sleep",
	flow.PauseRetry:   "its next attempt",
	flow.PauseServer:  "the end of a pause that the server has asked for",
	flow.PauseBacklog: "the events that came in time to be decided",
}

func (w *Wait) describeEvent(all []flow.Wait, equals string) {
	w.Text = "an event"
	i := slices.IndexFunc(all, func(event flow.Wait) bool { return event.Node == w.Node })
	if i < 0 {
		return
	}
	w.Topic, w.Match, w.Key, w.Equals = all[i].Topic, all[i].Match, all[i].Key, equals
	if w.Text += " on " + w.Topic; w.Match != "" {
		w.Text += " that matches " + w.Match
	}
	if w.Key != "" {
		w.Text += fmt.Sprintf(", whose %s is %s", w.Key, w.Equals)
	}
}

func (w *Wait) describeApproval(read store.Reader, run *store.Run, park *store.Park) error {
	id := IDOf(store.Key(park.Key))
	w.Text = "an answer to the approval " + id
	asked, err := read.Approval(run.Owner, id, time.Now())
	if asked != nil {
		w.Approval, w.Text = new(ApprovalOf(asked)), w.Text+": "+asked.Message
	}
	return err
}

func (w *Wait) describeChild(read store.Reader, run *store.Run) error {
	w.Text = "a child run"
	child, err := read.ChildOf(run.Seq, w.Step)
	if child == nil {
		return err
	}
	live, err := read.UnfinishedRuns([]int64{child.Child})
	if len(live) > 0 {
		w.Child, w.Text = &ChildRef{child.ID, live[0].Owner, live[0].Workflow}, fmt.Sprintf("the run %s of %s", child.ID, live[0].Workflow)
	}
	return err
}
