package runs

import (
	"bytes"
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// A record is written when an attempt ends, and a run may then wait for days or be canceled without another.
// So its nodes are brought up to date whenever they are shown, which costs the run itself nothing.

// A NodeView is a member of [Outcome.Nodes], as users see it.
type NodeView struct {
	Name       string         `json:"-"`
	Status     flow.Status    `json:"status"`
	Attempts   int            `json:"attempts,omitzero"`
	Result     jsontext.Value `json:"result,omitzero"`
	Omitted    []string       `json:"omitted,omitzero"`
	Length     *int           `json:"length,omitzero"` // of a list that is omitted
	Recalled   bool           `json:"recalled,omitzero"`
	StartedAt  time.Time      `json:"started_at,omitzero"`
	DurationMS *float64       `json:"duration_ms,omitzero"`
	// Error is that of its latest attempt. Covered is set if on_error then gave the node a result.
	Error   *flow.Error `json:"error,omitzero"`
	Covered bool        `json:"covered,omitzero"`
	// FailedItems counts the items of a fork, or the turns of a loop, that have a step with an Error.
	FailedItems int `json:"failed_items,omitzero"`
}

// took is zero if the node's turn never came.
func (n NodeView) took() time.Duration {
	if n.DurationMS == nil {
		return 0
	}
	return time.Duration(math.Round(*n.DurationMS*1000)) * time.Microsecond
}

// NodesOf reads [Outcome.Nodes], in their order.
func NodesOf(nodes jsontext.Value) (views []NodeView) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(nodes))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		var view NodeView
		if json.UnmarshalDecode(decoder, &view.Name) != nil || json.UnmarshalDecode(decoder, &view) != nil {
			break
		}
		views = append(views, view)
	}
	return views
}

// shownNodes is [nodesNow] as JSON.
func shownNodes(run *store.Run, stored jsontext.Value) jsontext.Value {
	if run.Record == nil || run.Status == store.Succeeded && !bytes.Contains(run.Record, []byte(`"history":`)) {
		return stored // which is true of nearly every run in a list
	}
	var h history
	h.read(run.Record)
	text := append(bufferFor(len(stored)), '{')
	for i, node := range nodesNow(run, stored, &h) {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, node.Name) // it has just been read as JSON
		member, _ := json.Marshal(node)                 // likewise
		text = append(append(text, ':'), member...)
	}
	return append(text, '}')
}

// nodesNow says where each node of a run's record stands at this moment.
func nodesNow(run *store.Run, stored jsontext.Value, h *history) []NodeView {
	nodes, failedItems := NodesOf(stored), h.failedItems()
	for i := range nodes {
		node := &nodes[i]
		step := h.byNode[node.Name]
		if step == nil {
			step = new(stepHistory)
		}
		node.Error, node.FailedItems = step.latestError(), len(failedItems[step.Step])
		node.Covered = step.Covered && node.Status == flow.StatusSucceeded
		var until time.Time
		if node.Status, until = statusNow(run, step.Step, node.Status); !until.IsZero() && !node.StartedAt.IsZero() {
			node.DurationMS = new(milliseconds(until.Sub(node.StartedAt)))
		}
	}
	return nodes
}

// statusNow is what has become of a step that had a status when the run's record was written. If the step has
// gone on since then, it also says until when.
func statusNow(run *store.Run, step string, recorded flow.Status) (_ flow.Status, until time.Time) {
	switch {
	case recorded != NodeRunning && recorded != flow.StatusWaiting && recorded != flow.Status(store.Retrying):
		return recorded, never
	case run.Status.Finished():
		return flow.StatusCanceled, run.FinishedAt
	case run.Undo.Underway() && !flow.IsUndo(step):
		return flow.StatusCanceled, never
	case recorded == NodeRunning && run.Status != store.Running:
		return attemptInterrupted, never
	}
	return recorded, time.Now()
}

// latestError is that of the step's latest attempt, or nil if that has not failed or has not ended.
func (s *stepHistory) latestError() *flow.Error {
	mended := (s.Status == flow.StatusSucceeded || s.Status == flow.StatusSkipped) && !s.Covered
	if len(s.Attempts) == 0 || !s.Since.IsZero() || mended {
		return nil
	}
	return s.Attempts[len(s.Attempts)-1].Error
}
