package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// AwaitApproval gives the answer and its time, or parks the step. The approval opens when that park is stored.
func (a *Attempt) AwaitApproval(asked flow.Approval) (value.Value, time.Time, error) {
	run := a.Run
	key := store.KeyOf("approval", run.Owner, run.ID, strconv.FormatInt(run.Seq, 10), asked.Step)
	park := a.parkOn(asked.Step, forApproval, key, asked.Timeout)
	overdue := isOverdue(park)
	answer, err := a.take(search{park: park}, []store.Key{key})
	switch {
	case err != nil:
		return nil, never, err
	case answer != nil:
		v, err := ParseStored[value.Value](answer.Event)
		return v, answer.Time, err
	case overdue:
		return nil, never, a.expireApproval(park)
	}
	approval := &store.Approval{Run: run.Seq, Key: key, ApprovalDetail: store.ApprovalDetail{
		ID: IDOf(key), Owner: run.Owner, Workflow: run.Workflow, RunID: run.ID, Node: asked.Node, Message: clip(asked.Message),
		Approvers: asked.Approvers, ExpiresAt: park.Deadline.UTC().Truncate(time.Microsecond),
	}}
	if len(approval.Approvers) == 0 {
		approval.Approvers = []string{run.Owner}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.parks.want(park); a.parks.asks == nil {
		a.parks.asks = map[store.Key]*store.Approval{}
	}
	a.parks.asks[park.Step] = approval
	return nil, never, flow.ErrParked
}

// expireApproval takes the key's lock, since an answer that was given in time may still be on its way to the disk.
func (a *Attempt) expireApproval(park *store.Park) error {
	answered := false
	err := a.persist(func() error {
		return a.runner.Transact(a.ctx, func(tx *Tx) error {
			if err := tx.lockKeys([]store.Key{store.Key(park.Key)}); err != nil {
				return err
			}
			count, err := tx.CountArrivals(park)
			answered = count > 0
			return errors.Join(err, tx.CloseApproval(IDOf(store.Key(park.Key))))
		})
	})
	if err != nil || !answered {
		return cmp.Or(err, flow.ErrWaitExpired)
	}
	park.DueAt = time.Now()
	a.park(park)
	return flow.ErrParked
}

// openApprovals stores those of an ending's new parks, and has the ending announce them.
func (tx *Tx) openApprovals(e *ending) error {
	e.asked = nil
	for _, park := range e.added {
		approval := e.asks[park.Step]
		if approval == nil {
			continue
		}
		approval.CreatedAt = tx.Now
		if opened, err := tx.OpenApproval(approval); err != nil {
			return err
		} else if opened {
			e.asked = append(e.asked, approval)
		}
	}
	return nil
}

func (tx *Tx) announceApproval(m *moved, a *store.Approval) error {
	id := eventID(m.Run, "approval."+a.ID[:16]+"."+strconv.FormatInt(m.epoch, 10))
	fields := value.ObjectOf("id", a.ID, "message", a.Message, "approvers", textValues(a.Approvers))
	event := tx.announce(m, "approval.requested", id, a.Node, nil, nil, value.ObjectOf("approval", fields))
	if m.Workflow == nil || !m.Workflow.Notify.MailApproval || tx.runner.replay {
		return nil
	}
	event, err := tx.Whole(event)
	tx.jobs = append(tx.jobs, tx.runner.notifier.ApprovalJobs(m.Workflow.Notify, m.Run, a.Approvers, id, event)...)
	return err
}

// An Approval is what an approval node has asked, as one client sees it.
type Approval struct {
	store.ApprovalDetail
	Open      bool           `json:"open" doc:"Its run waits for an answer"`
	MayAnswer bool           `json:"may_answer" doc:"The caller is among the approvers, in a role that may approve"`
	Params    jsontext.Value `json:"params,omitzero" required:"false" doc:"The run's, if the caller owns it and they have at most 4 KiB"`
}

// ApprovalOf shows an approval to the client that it was read for.
func ApprovalOf(a *store.Approval) Approval {
	return Approval{ApprovalDetail: a.ApprovalDetail, Open: a.Open, MayAnswer: a.MayAnswer}
}

// longestComment leaves the answer small enough to travel with its park.
const longestComment = 4096

// FindApproval returns one that a client may see, whether or not it is still open.
func (r *Runner) FindApproval(ctx context.Context, reader, id string) (*store.Approval, error) {
	return findApproval(r.store.Read(ctx), reader, id, time.Now())
}

func findApproval(read store.Reader, reader, id string, now time.Time) (approval *store.Approval, err error) {
	if validID.MatchString(id) {
		approval, err = read.Approval(reader, id, now)
	}
	if approval == nil && err == nil {
		err = refusal.NotFound.Errorf("there is no approval %q", id)
	}
	return approval, err
}

// Answer closes an approval that was found for the caller, and wakes its run.
func (r *Runner) Answer(ctx context.Context, who auth.Caller, seen *store.Approval, approved bool, comment string) (answer store.Answer, err error) {
	if len(comment) > longestComment {
		return answer, refusal.Invalid.Errorf("a comment may have %d bytes", longestComment)
	}
	if !seen.MayAnswer {
		return answer, refusal.Forbidden.Errorf("only %s may answer this approval", strings.Join(slices.Compact(seen.Approvers), " or "))
	}
	err = r.Transact(ctx, func(tx *Tx) error {
		if err := tx.lockKeys([]store.Key{seen.Key}); err != nil {
			return err
		}
		approval, err := findApproval(tx.Reader, who.Owner, seen.ID, tx.Tick())
		if err != nil {
			return err
		} else if !approval.Open {
			return whyClosed(approval, tx.Now)
		}
		answer = store.Answer{Approved: approved, Comment: comment, By: string(who.Actor), Person: who.By, At: tx.Now}
		approval.Answer = &answer
		acting := who
		acting.Owner = approval.Owner
		record := acting.Did("run", verdictOf(answer), "")
		record.Workflow, record.RunID, record.Reason = approval.Workflow, approval.RunID, comment
		tx.Note(record)
		event := value.Marshal(value.ObjectOf("approved", approved, "comment", comment, "by", answer.By, "person", answer.Person, "at", answer.At.Format(time.RFC3339Nano)))
		arrival := store.Arrival{Key: approval.Key, Message: approval.Key, Time: tx.Now, ExpiresAt: tx.Now.Add(r.limits.RunRetention), Event: event}
		return errors.Join(tx.Deliver([]store.Arrival{arrival}), tx.AnswerApproval(approval))
	})
	return answer, err
}

func verdictOf(answer store.Answer) string {
	if answer.Approved {
		return "approved"
	}
	return "rejected"
}

// whyClosed refuses an answer that has come too late.
func whyClosed(approval *store.Approval, now time.Time) error {
	switch first := approval.Answer; {
	case first != nil:
		return refusal.Conflict.Errorf("it has already been %s by %s, for %s", verdictOf(*first), first.Person, first.By)
	case !approval.ExpiresAt.IsZero() && !now.Before(approval.ExpiresAt):
		return refusal.Conflict.Errorf("the time to answer it has run out")
	}
	return refusal.Conflict.Errorf("its run no longer waits for an answer")
}
