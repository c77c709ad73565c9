package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// withheld stands in for an error's message, which may quote the URLs, bodies and scripts inside a workflow.
const withheld = "the details are shown only to a caller with a role and a grant to read"

// mayRead reports whether an answer may show the owner's data. A grant to trigger is not one to read, and a sender reads nothing.
func (s *server) mayRead(r *request) bool {
	return s.catalog.May(r.who.Reader(), auth.Read, auth.Tenant(r.who.Owner))
}

// isCallersMistake reports whether the caller's own parameters were refused before any node ran.
func isCallersMistake(failure *flow.Error) bool {
	return failure.Code == flow.CodeParams && failure.Node == ""
}

// bareOutcome is as much as a call would give: the target's result, or the code of the error.
func bareOutcome(outcome runs.Outcome) runs.Outcome {
	bare := runs.Outcome{Result: outcome.Result, Nodes: jsontext.Value("{}")}
	if outcome.Error != nil {
		bare.Error = &flow.Error{Code: outcome.Error.Code, Message: withheld}
	}
	return bare
}

// bareRun says where a run stands, which someone else may have started for any node.
func bareRun(run store.Run) *store.Run {
	run.Params, run.Event, run.Record, run.Request.Node, run.Request.Cause.MessageID = []byte("{}"), nil, nil, "", ""
	run.HeldBy = "" // its key comes from the parameters
	return &run
}

// bareRefusal keeps only the kind of a refusal, whose message may quote the owner's event.
func bareRefusal(err error) error {
	if kind := refusal.KindOf(err); kind != refusal.None {
		return kind.Errorf(withheld)
	}
	return err
}
