package api

import (
	"net/http"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A Backfill asks for the runs of a past period. It has one of Workflow and Rule.
type Backfill struct {
	Workflow string `json:"workflow,omitempty" doc:"Gets a run for each tick of its schedule that has none"`
	Rule     string `json:"rule,omitempty" doc:"Is offered its topic's events"`
	Since    string `json:"since" doc:"A duration such as 24h, or a time"`
	Until    string `json:"until,omitempty" doc:"Likewise. By default, and at the latest, now"`
	Force    bool   `json:"force,omitzero" required:"false" doc:"Goes back further than Pollen remembers what was done, at the risk of doing it again"`
	DryRun   bool   `json:"dry_run,omitzero" required:"false" doc:"Only counts a workflow's ticks, and answers 200"`
}

func (s *server) operationRoutes() []route {
	const one = "/v1/operations/{id}"
	return []route{
		{"POST", "/v1/backfills", auth.Trigger, s.backfill, doc{
			summary: "Run a schedule's past ticks, or offer past events to a rule", body: Backfill{}, status: http.StatusAccepted, also: http.StatusOK, reply: operations.Operation{},
		}},
		{"POST", "/v1/operations", auth.Trigger, s.actInBulk, doc{
			summary: "Act on all failures or runs that a filter selects", body: BulkWork{}, status: http.StatusAccepted, also: http.StatusOK, reply: operations.Operation{},
		}},
		{"GET", "/v1/operations", auth.Read, s.listOperations, doc{summary: "List operations", list: true, reply: operations.Operation{}}},
		{"GET", one, auth.Read, s.showOperation, doc{summary: "Show an operation", reply: operations.Operation{}}},
		{"DELETE", one, auth.Trigger, s.cancelOperation, doc{summary: "Stop an operation", status: http.StatusNoContent}},
	}
}

func (s *server) backfill(r *request) error {
	task, dryRun, err := s.readBackfill(r)
	if err != nil {
		return err
	}
	return s.operate(r, &operations.Request{Task: task}, dryRun)
}

// operate begins an operation, or only counts its items.
func (s *server) operate(r *request, asked *operations.Request, dryRun bool) error {
	begin, status := s.Operator.Begin, http.StatusAccepted
	if dryRun {
		begin, status = s.Operator.Count, http.StatusOK
	}
	asked.Key = r.Header.Get("Idempotency-Key")
	op, err := begin(r.Context(), r.who, asked)
	if err != nil {
		return s.ifMayRead(r, err)
	}
	view := operations.ViewOf(op)
	if !s.mayRead(r) {
		view.WaitsFor = ""
		for i := range view.Refusals {
			view.Refusals[i].Reason = withheld
		}
	}
	if !dryRun {
		r.w.Header().Set("Location", "/v1/operations/"+view.ID)
	}
	return r.reply(status, view)
}

// digestOf stands for what a request has asked. It takes times as they were written, since 24h is another moment at a repeat.
func digestOf(asked ...value.Value) []byte {
	digest := store.KeyOf(string(value.Marshal(asked)))
	return digest[:]
}

func (s *server) readBackfill(r *request) (task store.Task, dryRun bool, err error) {
	var since, until value.Value
	err = s.readBody(r, "workflow or rule, since, until, force and dry_run", map[string]any{
		"workflow": &task.Workflow, "rule": &task.Rule, "since": &since, "until": &until, "force": &task.Force, "dry_run": &dryRun,
	})
	switch {
	case err != nil:
		return task, false, err
	case (task.Workflow == "") == (task.Rule == ""):
		return task, false, refusal.Invalid.Errorf("a backfill needs either workflow, for the ticks of its schedule, or rule, for its topic's events")
	case task.Rule != "":
		task.Kind = operations.Events
	default:
		task.Kind = operations.Ticks
	}
	task.Digest = digestOf(task.Workflow, task.Rule, since, until, task.Force)
	task.Since, task.Until, err = readPeriod(since, until, time.Now().Truncate(time.Microsecond))
	return task, dryRun, err
}

// readPeriod cuts a period off at the present, since what comes later is left to the schedule or the rule itself.
func readPeriod(since, until value.Value, now time.Time) (from, to time.Time, err error) {
	if since == nil {
		return from, to, refusal.Invalid.Errorf("a backfill needs since: a duration such as 24h, or a time")
	}
	if from, err = parseTime("since", value.Text(since), now); err != nil {
		return from, to, err
	}
	if to = now; until != nil {
		if to, err = parseTime("until", value.Text(until), now); err != nil {
			return from, to, err
		}
	}
	switch {
	case from.After(now):
		err = inTheFuture(from)
	case from.After(to):
		err = refusal.Invalid.Errorf("since is %s, which is after until, %s", from.UTC().Format(time.RFC3339), to.UTC().Format(time.RFC3339))
	case to.After(now):
		to = now
	}
	return from.UTC(), to.UTC(), err
}

func (s *server) listOperations(r *request) error {
	return replyList(r, func(page store.Page) ([]*store.Operation, error) {
		return s.store.Read(r.Context()).Operations(r.who.Owner, page)
	}, func(op *store.Operation) (int64, operations.Operation) { return op.Seq, operations.ViewOf(op) })
}

func (s *server) showOperation(r *request) error {
	op, err := s.Operator.Find(r.Context(), r.who.Owner, r.PathValue("id"))
	if err != nil {
		return err
	}
	view := operations.ViewOf(op)
	if view.Runs, err = s.store.Read(r.Context()).TallyOf(op); err != nil {
		return err
	}
	return r.reply(http.StatusOK, view)
}

func (s *server) cancelOperation(r *request) error {
	err := s.Operator.Cancel(r.Context(), r.who, r.PathValue("id"))
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
