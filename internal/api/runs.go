package api

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// An Order asks for a durable run.
type Order struct {
	ID     string         `json:"id,omitempty" doc:"Makes the request safe to repeat: a second one gets 409"`
	Node   string         `json:"node,omitempty"`
	Params map[string]any `json:"params,omitempty"`
}

func (s *server) runRoutes() []route {
	const call = "/v1/workflows/{name}/call"
	return []route{
		{"POST", call, auth.Trigger, s.call, doc{summary: "Run a flow in memory, and get its bare result", query: []string{"node"}, anyQuery: true, body: map[string]any{}, reply: new(any)}},
		{"GET", call, auth.Trigger, s.call, doc{summary: "The same, with the parameters in the query", query: []string{"node"}, anyQuery: true, reply: new(any)}},
		{"POST", "/v1/workflows/{name}/runs", auth.Trigger, s.startRun, doc{summary: "Start a durable run", body: Order{}, status: http.StatusCreated, reply: runs.View{}}},
		{"GET", "/v1/runs", auth.Read, s.listRuns, doc{summary: "List runs", query: append([]string{"count"}, runFilterKeys...), list: true, reply: runs.View{}}},
		{"GET", "/v1/run-ids", auth.Read, s.listRunIDs, doc{summary: "List the first few ids of runs that have a start", query: []string{"start"}, reply: RunIDs{}}},
		{"GET", "/v1/runs/{id}", auth.Read, s.showRun, doc{summary: "Show a run", reply: runs.View{}}},
		{"POST", "/v1/runs/{id}/cancel", auth.Trigger, s.onRun(s.Runner.Cancel), doc{summary: "Cancel a run", reply: runs.View{}}},
		{"POST", "/v1/runs/{id}/retry", auth.Trigger, s.retryRun, doc{summary: "Resume a run that failed or was canceled", body: Resumption{}, reply: runs.View{}}},
		{"POST", "/v1/runs/{id}/rerun", auth.Trigger, s.rerun, doc{
			summary: "Start a new run with the same parameters, on the latest version", body: Rerun{}, status: http.StatusCreated, reply: runs.View{},
		}},
	}
}

func (s *server) call(r *request) error {
	workflow, err := s.catalog.WorkflowFor(r.who.Reader(), r.who.Owner, r.PathValue("name"))
	if err != nil {
		return err
	}
	if workflow.Flow == nil {
		return refusal.Invalid.Errorf("an Airflow DAG cannot be called; start a run with POST /v1/workflows/%s/runs", url.PathEscape(workflow.Name.Name))
	}
	var node string
	var params *value.Object
	if r.Method == http.MethodPost {
		if params, err = s.object(r); err != nil {
			return err
		}
	}
	if r.URL.RawQuery != "" {
		if node, params, err = queryParams(r, workflow, params); err != nil {
			return err
		}
	}
	if err := s.catalog.CheckExposed(r.who.Reader(), workflow, node); err != nil {
		return err
	}
	result, err := s.Runner.Call(r.Context(), s.Decider, runs.Asked{Workflow: workflow, Node: node, Params: params, Trace: telemetry.TraceOf(r.Header)})
	if err != nil {
		return err
	}
	r.send(http.StatusOK, "application/json", value.Append(make([]byte, 0, 128), result))
	return nil
}

// queryParams adds the query's parameters to those of the body, each converted to its declared type.
func queryParams(r *request, workflow *catalog.Workflow, body *value.Object) (node string, params *value.Object, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return "", nil, refusal.Invalid.Errorf("the query cannot be read: %v", err)
	}
	params = body.Clone()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if _, twice := params.Get(name); len(query[name]) > 1 || twice && name != "node" {
			return "", nil, refusal.Invalid.Errorf("%q is given twice; write a list as JSON, as in %s=[1,2]", name, name)
		}
		if name == "node" {
			node = query.Get(name)
			continue
		}
		v, err := workflow.Flow.ParseParam(name, query.Get(name))
		if err != nil {
			return "", nil, err
		}
		params.Set(name, v)
	}
	return node, params, nil
}

func (s *server) startRun(r *request) error {
	workflow, err := s.catalog.WorkflowFor(r.who.Actor, r.who.Owner, r.PathValue("name"))
	if err != nil {
		return err
	}
	order := runs.Order{Workflow: workflow, Params: value.NewObject(0)}
	if err := s.readBody(r, "id, node and params, which holds the parameters", map[string]any{"id": &order.ID, "node": &order.Node, "params": &order.Params}); err != nil {
		return err
	}
	run, err := s.start(r, order)
	if err != nil {
		return err
	}
	view := runs.ViewOf(run)
	if !s.mayRead(r) {
		view.Outcome = bareOutcome(view.Outcome)
	}
	return r.reply(http.StatusCreated, view)
}

// start starts a run on demand, and gives the answer its Location.
func (s *server) start(r *request, order runs.Order) (*store.Run, error) {
	if err := s.catalog.CheckExposed(r.who.Actor, order.Workflow, order.Node); err != nil {
		return nil, err
	}
	if err := s.Decider.CheckRoom(r.Context(), order.Workflow.Owner); err != nil {
		return nil, err
	}
	order.Trace = telemetry.TraceOf(r.Header)
	run, err := s.Runner.Start(r.Context(), r.who, order)
	if err == nil {
		r.w.Header().Set("Location", "/v1/runs/"+run.ID)
	}
	return run, err
}

func (s *server) findRun(ctx context.Context, who auth.Caller, id string) (*store.Run, error) {
	return s.Runner.Find(ctx, who.Owner, id)
}

func (s *server) onRun(act func(context.Context, auth.Caller, string) (*store.Run, error)) func(*request) error {
	return func(r *request) error {
		if err := s.holdRun(r, r.PathValue("id")); err != nil {
			return err
		}
		run, err := act(r.Context(), r.who, r.PathValue("id"))
		if err != nil {
			return err
		}
		if !s.mayRead(r) {
			run = bareRun(*run)
		}
		return r.reply(http.StatusOK, runs.ViewOf(run))
	}
}
