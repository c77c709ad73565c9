package api

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

// Steps are what a deployment does, or would do.
type Steps struct {
	Steps []*catalog.Step `json:"steps"`
}

func (s *server) deploymentRoutes() []route {
	return []route{
		{"POST", "/v1/deployments/plan", auth.Read, s.planDeployment, doc{summary: "Compare definitions with those of the service", body: catalog.Deployment{}, reply: Steps{}}},
		{"POST", "/v1/deployments", auth.Manage, s.deploy, doc{summary: "Save definitions together, or none of them", body: catalog.Deployment{}, reply: Steps{}}},
	}
}

func (s *server) readDeployment(r *request) (*catalog.Deployment, error) {
	body, err := r.read(s.Limits.BatchBytes, "batch", definitionCost)
	if err != nil {
		return nil, err
	}
	deployment := new(catalog.Deployment)
	if err := json.Unmarshal(textfile.Decode(body), deployment, json.RejectUnknownMembers(true)); err != nil {
		return nil, refusal.Invalid.Errorf("the body is not a deployment: %v", err)
	}
	return deployment, nil
}

func (s *server) planDeployment(r *request) error {
	deployment, err := s.readDeployment(r)
	if err != nil {
		return err
	}
	steps, err := s.catalog.PlanDeployment(r.Context(), r.who, deployment)
	if err != nil {
		return err
	}
	return s.replySteps(r, steps)
}

func (s *server) deploy(r *request) error {
	deployment, err := s.readDeployment(r)
	if err != nil {
		return err
	}
	steps, err := s.catalog.Deploy(r.Context(), r.who, deployment)
	if err != nil {
		return err
	}
	var saved []*catalog.Entry
	for _, step := range steps {
		if step.Entry != nil {
			saved = append(saved, step.Entry)
			for _, warning := range s.warnings(r.Context(), step.Entry) {
				step.Warnings = append(step.Warnings, value.Text(warning))
			}
		}
	}
	if err := s.readmit(r.Context(), saved...); err != nil {
		return err
	}
	return s.replySteps(r, steps)
}

func (s *server) replySteps(r *request, steps []*catalog.Step) error {
	if !s.mayRead(r) {
		for _, step := range steps {
			step.Diff = ""
		}
	}
	return r.reply(http.StatusOK, Steps{steps})
}
