package api

import (
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A Failure is work that went finally wrong.
type Failure struct {
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`
	Owner string    `json:"owner"`
	store.FailureDetail
	Event      *value.Object `json:"event,omitzero" required:"false"`
	Data       string        `json:"data,omitempty" doc:"A record that could not be decoded, if it is text"`
	DataBase64 []byte        `json:"data_base64,omitempty" doc:"That record's exact bytes"`
}

func (s *server) failureRoutes() []route {
	return []route{
		{"GET", "/v1/failures", auth.Read, s.listFailures, doc{summary: "List final failures", query: append([]string{"count"}, failureFilterKeys...), list: true, reply: Failure{}}},
		{"GET", "/v1/failures/groups", auth.Read, s.listFailureGroups, doc{
			summary: "Count final failures by their cause, the largest group first", query: failureFilterKeys, list: true, reply: FailureGroup{},
		}},
		{"GET", "/v1/failures/{id}", auth.Read, s.onFailure, doc{summary: "Show a failure", reply: Failure{}}},
		{"DELETE", "/v1/failures/{id}", auth.Trigger, s.onFailure, doc{summary: "Dismiss a failure", status: http.StatusNoContent}},
		{"POST", "/v1/failures/{id}/redrive", auth.Trigger, s.onFailure, doc{summary: "Try failed work again, and take it off the list", body: Resumption{}, reply: Failure{}}},
	}
}

func (s *server) onFailure(r *request) error {
	failure, err := s.Decider.Failure(r.Context(), r.who.Owner, r.PathValue("id"))
	if err != nil {
		return err
	}
	switch r.Method {
	case http.MethodDelete:
		if err = s.Decider.Dismiss(r.Context(), r.who, failure); err == nil {
			r.w.WriteHeader(http.StatusNoContent)
		}
		return err
	case http.MethodPost:
		if err := s.redrive(r, failure); err != nil {
			return err
		}
	}
	if !s.mayRead(r) {
		failure.Data, failure.Message, failure.Excerpt, failure.MessageID, failure.Node, failure.Rejected = nil, "", "", "", "", ""
	}
	return r.reply(http.StatusOK, failureView(failure))
}

func failureView(f *store.Failure) Failure {
	view := Failure{ID: strconv.FormatInt(f.Seq, 10), Time: f.Time, Owner: f.Owner, FailureDetail: f.FailureDetail}
	view.Resume = nil
	if f.Kind != store.RecordFailure {
		event, _ := value.ParseDepth(f.Data, len(f.Data)) // none, if no event started the run
		view.Event, _ = event.(*value.Object)
	} else if view.DataBase64 = f.Data; utf8.Valid(f.Data) {
		view.Data = string(f.Data)
	}
	return view
}
