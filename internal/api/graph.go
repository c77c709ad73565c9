package api

import (
	"net/http"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/catalog"
)

// A Shape is one version of a workflow, for drawing. An Airflow DAG has no nodes here.
type Shape struct {
	Version int64  `json:"version"`
	Target  string `json:"target,omitempty" doc:"The node whose result a run gives, if there is a default or the run names one"`
	flow.Graph
}

func (s *server) graphRoutes() []route {
	return []route{
		{"GET", "/v1/workflows/{name}/graph", auth.Read, s.workflowGraph, doc{summary: "Show a workflow's nodes and edges", query: versionQuery, reply: Shape{}}},
		{"GET", "/v1/runs/{id}/graph", auth.Read, s.runGraph, doc{summary: "The same, for the version that a run is on", reply: Shape{}}},
	}
}

func (s *server) workflowGraph(r *request) error {
	workflow, err := s.findWorkflowVersion(r)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, shapeOf(workflow, ""))
}

func (s *server) runGraph(r *request) error {
	run, err := s.findRun(r.Context(), r.who, r.PathValue("id"))
	if err != nil {
		return err
	}
	workflow, err := s.catalog.WorkflowOf(r.Context(), run)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, shapeOf(workflow, run.Request.Node))
}

func shapeOf(workflow *catalog.Workflow, node string) Shape {
	shape := Shape{Version: workflow.Version}
	if workflow.Flow != nil {
		shape.Graph = workflow.Flow.Graph()
		shape.Target, _ = workflow.Flow.Target(node) // a flow need not have a default
	}
	return shape
}
