package runs

import (
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
)

// earlierResultBytes bounds each result that an attempt holds on to, in case it does not reach that node again.
const earlierResultBytes = 1 << 10

// A storedHistory stands in a record beside the [Outcome]. It has only what the outcome's nodes do not tell,
// so a run that prints nothing and retries nothing has none.
type storedHistory struct {
	Steps           []*stepHistory `json:"steps,omitempty"`
	Lines           []storedLine   `json:"lines,omitempty"`
	LinesDropped    bool           `json:"lines_dropped,omitzero"`
	AttemptsDropped bool           `json:"attempts_dropped,omitzero"`
}

// A storedLine is short, since there may be thousands.
type storedLine struct {
	Step    int    `json:"s,omitzero"` // its place in Steps
	Retries int    `json:"r,omitzero"` // the attempts before its own
	Micros  int64  `json:"d,omitzero"` // since the line before it, or else since 1970
	Text    string `json:"t"`
}

// write returns nil if the nodes tell all that there is.
func (h *history) write(nodes flow.NodeRecords) []byte {
	if len(h.order) == 0 && !h.attemptsDropped && !h.linesDropped {
		return nil
	}
	told := map[*stepHistory]bool{}
	for _, node := range nodes {
		if step := h.byNode[node.Name]; step != nil {
			told[step] = step.isToldBy(node)
		}
	}
	stored, places := storedHistory{LinesDropped: h.linesDropped, AttemptsDropped: h.attemptsDropped}, map[*stepHistory]int{}
	for _, step := range h.order {
		if !told[step] {
			places[step], stored.Steps = len(stored.Steps), append(stored.Steps, step.trimmed())
		}
	}
	if len(stored.Steps) == 0 && !h.attemptsDropped && !h.linesDropped {
		return nil
	}
	var last int64
	for _, line := range h.lines {
		stored.Lines = append(stored.Lines, storedLine{places[line.step], line.attempt - 1, line.at.UnixMicro() - last, line.text})
		last = line.at.UnixMicro()
	}
	text, _ := json.Marshal(stored, jsontext.AllowInvalidUTF8(true)) // nothing else in it can be refused
	return text
}

// isToldBy reports whether the node's entry in the record tells all of the step, so that [NodeView.step] would give it back.
func (s *stepHistory) isToldBy(node flow.NodeRecord) bool {
	plain := len(s.Attempts) == 0 || len(s.Attempts) == 1 && s.Attempts[0].Status == s.Status && s.Attempts[0].Error == nil
	return plain && s.begun() <= 1 && len(s.lines) == 0 && !s.Handled && node.Status == s.Status && s.Step == url.PathEscape(s.Node)
}

// trimmed leaves out the times that nothing would show.
func (s *stepHistory) trimmed() *stepHistory {
	if !s.inFork() || !s.Since.IsZero() {
		return s
	}
	trimmed := *s
	trimmed.StartedAt, trimmed.EndedAt = never, never
	return &trimmed
}

// read fills an empty history from a stored record.
func (h *history) read(record []byte) {
	var parts struct {
		Nodes   jsontext.Value `json:"nodes"`
		History storedHistory  `json:"history"`
	}
	_ = json.Unmarshal(record, &parts) // written by encodeWithin
	stored := parts.History
	h.linesDropped, h.attemptsDropped = stored.LinesDropped, stored.AttemptsDropped
	for _, step := range stored.Steps {
		h.add(step)
		for _, attempt := range step.Attempts {
			h.used.failures += step.sizeOf(attempt)
		}
		if step.inFork() && step.Status == flow.StatusWaiting {
			h.used.parked++
		}
	}
	var micros int64
	for _, line := range stored.Lines {
		micros += line.Micros
		h.addLine(printedLine{stored.Steps[line.Step], line.Retries + 1, time.UnixMicro(micros), line.Text})
	}
	h.readNodes(parts.Nodes)
}

func (h *history) readNodes(nodes jsontext.Value) {
	for _, node := range NodesOf(nodes) {
		if node.StartedAt.IsZero() && node.Attempts == 0 && node.Status != flow.StatusSucceeded {
			continue // its turn never came
		}
		if h.byNode[node.Name] == nil {
			h.add(node.step())
		}
		if len(node.Result) > earlierResultBytes {
			node.Result = nil
		}
		h.earlier = append(h.earlier, earlierNode{node.Name, node.Status, node.Result})
	}
}

// step is the history of a node with at most one attempt, which did not fail.
func (n NodeView) step() *stepHistory {
	step := &stepHistory{Step: url.PathEscape(n.Name), Node: n.Name, Status: n.Status, Ended: n.Attempts, StartedAt: n.StartedAt, EndedAt: n.StartedAt.Add(n.took())}
	switch {
	case n.Attempts != 1 || n.StartedAt.IsZero():
	case n.Status == NodeRunning || n.Status == flow.StatusWaiting:
		step.Ended, step.Since = 0, n.StartedAt
	default:
		step.Attempts = []StepAttempt{{Attempt: 1, Status: n.Status, StartedAt: n.StartedAt, DurationMS: milliseconds(n.took())}}
	}
	return step
}
