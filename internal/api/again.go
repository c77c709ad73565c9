package api

import (
	"context"
	"net/http"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A Resumption is the optional body of a retry or a redrive.
type Resumption struct {
	Version string `json:"version,omitempty" enum:"latest" doc:"Resumes the run on today's version of its workflow, in place of its own"`
}

// A Rerun asks for a new run that repeats another.
type Rerun struct {
	ID     string         `json:"id,omitempty" doc:"Of the new run. Makes the request safe to repeat: a second one gets 409"`
	Params map[string]any `json:"params,omitempty" doc:"Override the run's own. A null leaves one out"`
}

// versionFor reads a [Resumption]. It is the run's own version if runID is empty, as for a failure that is no run's.
func (s *server) versionFor(r *request, runID string) (runs.Version, error) {
	var asked value.Value
	if err := s.readBody(r, "only version", map[string]any{"version": &asked}); err != nil {
		return runs.OwnVersion, err
	}
	if latest, err := asksForLatest(asked); !latest || runID == "" {
		return runs.OwnVersion, err
	}
	if err := s.holdRun(r, runID); err != nil {
		return runs.OwnVersion, err
	}
	version, err := s.Runner.Latest(r.Context(), r.who.Owner, runID)
	return version, s.ifMayRead(r, err)
}

// asksForLatest reports whether a run is to go on with the latest version.
func asksForLatest(asked value.Value) (latest bool, _ error) {
	if asked != nil && asked != "latest" {
		return false, refusal.Invalid.Errorf(`version can only be "latest"; leave it out for the run's own`)
	}
	return asked != nil, nil
}

// ifMayRead withholds a refusal that may quote the owner's workflow or data.
func (s *server) ifMayRead(r *request, err error) error {
	if s.mayRead(r) {
		return err
	}
	return bareRefusal(err)
}

func (s *server) retryRun(r *request) error {
	version, err := s.versionFor(r, r.PathValue("id"))
	if err != nil {
		return err
	}
	return s.onRun(func(ctx context.Context, who auth.Caller, id string) (*store.Run, error) {
		return s.Runner.Retry(ctx, who, id, version)
	})(r)
}

func (s *server) redrive(r *request, failure *store.Failure) error {
	var runID string
	if failure.IsOfRun() {
		runID = failure.RunID
	}
	version, err := s.versionFor(r, runID)
	if err != nil {
		return err
	}
	return s.ifMayRead(r, s.Decider.Redrive(r.Context(), r.who, failure, version))
}

func (s *server) rerun(r *request) error {
	var id string
	var params *value.Object
	if err := s.readBody(r, "id and params, which holds the parameters", map[string]any{"id": &id, "params": &params}); err != nil {
		return err
	}
	// Otherwise it could have the parameters that it may not read sent to an address of its own.
	if params.Len() > 0 && !s.mayRead(r) {
		return refusal.Forbidden.Errorf("to change the parameters of a rerun also takes a grant to read")
	}
	if err := s.holdRun(r, r.PathValue("id")); err != nil {
		return err
	}
	order, err := s.Runner.Repeat(r.Context(), r.who.Owner, r.PathValue("id"), params)
	if err != nil {
		return s.ifMayRead(r, err)
	}
	order.ID = id
	run, err := s.start(r, order)
	if err != nil {
		return s.ifMayRead(r, err)
	}
	if !s.mayRead(r) {
		run = bareRun(*run)
	}
	return r.reply(http.StatusCreated, runs.ViewOf(run))
}
