package api

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// start answers a durable route with the run that the request stands for, which an earlier request may have started.
func (s *served) start(v *visit, workflow *catalog.Workflow, in routing.Input) (*routing.Answer, error) {
	key := v.Header.Get("Idempotency-Key")
	id, asker, err := v.route.Ask(v.caller.id, s.Proxies.AddressOf(v.Request), key, in)
	if err != nil {
		return nil, err
	}
	var first *store.Asker
	if key != "" {
		if first, err = s.store.Read(v.Context()).AskerOf(v.owner, id); err != nil {
			return nil, err
		}
	}
	if first == nil {
		if first, err = s.startOnce(v, runs.Order{Workflow: workflow, ID: id, Node: v.route.Node, Params: in.Params, Asker: asker, Event: value.Marshal(in.Request)}); err != nil {
			return nil, err
		}
	}
	if first.Input != asker.Input || first.Caller != asker.Caller {
		return nil, refusal.Invalid.Errorf("this Idempotency-Key has been used for a request with other parameters")
	}
	memory.In(v.Context()).Close() // the run needs the room
	return s.outcome(v, id, first, v.route.Wait)
}

// startOnce returns the order's asker, or that of a request with the same key which has come first.
func (s *served) startOnce(v *visit, order runs.Order) (*store.Asker, error) {
	if err := s.Decider.CheckRoom(v.Context(), v.owner); refusal.KindOf(err) != refusal.None {
		return nil, withCause(refusal.KindOf(err).Errorf("there is no room for more work now; send the request again later"), err)
	} else if err != nil {
		return nil, err
	}
	order.Cause, order.Trace = store.Cause{Type: "route", Route: v.route.Pattern}, telemetry.TraceOf(v.Header)
	who := v.caller.holder
	who.Actor, who.Owner, who.Referrer = cmp.Or(who.Actor, auth.As(v.owner)), v.owner, "route:"+v.route.Pattern
	_, err := s.Runner.Start(v.Context(), who, order)
	switch kind := refusal.KindOf(err); {
	case err == nil:
		return order.Asker, nil
	case kind == refusal.None:
		return nil, err
	case kind != refusal.Conflict:
		return nil, withCause(kind.Errorf("a run cannot be started with these parameters"), err)
	}
	if first, unread := s.store.Read(v.Context()).AskerOf(v.owner, order.ID); first != nil || unread != nil {
		return first, unread
	}
	return nil, withCause(refusal.Conflict.Errorf("such a request is under way already"), err)
}

var errNoSuchRun = refusal.NotFound.Errorf("you have no such run")

// poll answers the address that [served.outcome] has given out.
func (s *served) poll(v *visit, handle string) (*routing.Answer, error) {
	id, ticket, _ := strings.Cut(handle, ".")
	if !routing.IsRunID(id) {
		return nil, errNoSuchRun
	}
	asker, err := s.store.Read(v.Context()).AskerOf(v.owner, id)
	if err != nil {
		return nil, err
	}
	if asker == nil || asker.Route != v.route.ID || asker.Caller != routing.CallerDigest(v.caller.id) || subtle.ConstantTimeCompare([]byte(ticket), []byte(asker.Ticket)) != 1 {
		return nil, errNoSuchRun
	}
	return s.outcome(v, id, asker, 0)
}

// outcome answers with what a run has come to within patience, or else with where to ask again.
func (s *served) outcome(v *visit, id string, asker *store.Asker, patience time.Duration) (*routing.Answer, error) {
	v.runID = id
	if ended, err := s.Runner.AwaitEnd(v.Context(), v.owner, id, patience); err != nil {
		return nil, err
	} else if !ended {
		return v.pending(asker), nil
	}
	v.who.Owner = v.owner
	if err := s.holdRun(&v.request, id); err != nil {
		return nil, err
	}
	run, err := s.Runner.Find(v.Context(), v.owner, id)
	switch {
	case err != nil:
		return nil, err
	case !run.Status.Finished(): // its owner has just retried it
		return v.pending(asker), nil
	case run.Status == store.Canceled:
		return nil, runs.ViewOf(run).Error
	}
	// The first answer stays what it was, whatever the workflow has become.
	if workflow, err := s.catalog.WorkflowOf(v.Context(), run); err == nil && workflow.Served != nil {
		if i := slices.IndexFunc(workflow.Served.Routes, func(r *routing.Route) bool { return r.ID == v.route.ID && r.Durable }); i >= 0 {
			v.route = workflow.Served.Routes[i]
		}
	} else if err != nil && refusal.KindOf(err) == refusal.None {
		return nil, err
	}
	ended := runs.OutcomeOf(run.Record)
	if ended.Error != nil {
		return nil, ended.Error
	}
	params, errParams := runs.ParseStored[*value.Object](run.Params)
	request, errRequest := runs.ParseStored[*value.Object](run.Event)
	result, errResult := runs.ParseStored[value.Value](ended.Result)
	if err := errors.Join(errParams, errRequest, errResult); err != nil {
		return nil, err
	}
	ctx, cancel := v.route.Limit(v.Context())
	defer cancel()
	return s.answerWith(ctx, v, v.route, routing.Input{Params: params, Request: request}, result)
}

func (v *visit) pending(asker *store.Asker) *routing.Answer {
	address := v.base + routing.RunsPath + v.route.ID + "/" + v.runID
	if asker.Ticket != "" {
		address += "." + asker.Ticket
	}
	return &routing.Answer{
		Status: http.StatusAccepted, ContentType: "application/json", Header: http.Header{"Location": {address}, "Retry-After": {"1"}},
		Body: append(value.Marshal(value.ObjectOf("status", "pending", "url", address)), '\n'),
	}
}
