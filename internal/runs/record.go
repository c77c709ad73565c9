package runs

import (
	"math"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

// An Outcome is the stored record of an attempt.
type Outcome struct {
	Result  jsontext.Value `json:"result"`
	Error   *flow.Error    `json:"error"`
	Nodes   jsontext.Value `json:"nodes" doc:"By name: status, attempts, result, started_at, duration_ms, and after a failure error, covered and failed_items"`
	Undone  []string       `json:"undone,omitempty" doc:"The nodes whose undo has run"`
	Airflow *DAGView       `json:"airflow,omitempty" doc:"For an Airflow workflow"`
}

// OutcomeOf reads a run's stored record.
func OutcomeOf(record []byte) Outcome {
	outcome := Outcome{Result: jsontext.Value("null"), Nodes: jsontext.Value("{}")}
	if record != nil {
		_ = json.Unmarshal(record, &outcome) // written by EncodeRecord
	}
	return outcome
}

// An unkeptResult stands for the result of a node that succeeded in an earlier attempt, and was too large to hold on to.
type unkeptResult struct{}

// EncodeRecord writes an [Outcome]. The nodes' results share one result limit; those
// that do not fit are left out and flagged, so that no record outgrows its row.
func (r *Runner) EncodeRecord(record *flow.Record) []byte {
	return r.encodeWithin(record, r.limits.ResultBytes, nil)
}

// recordSize is about how many bytes encodeWithin gives.
func recordSize(record *flow.Record, nodeBytes int) int {
	const outline = 128 // of the record, and of each node
	bytes := (1+len(record.Nodes))*outline + value.Size(record.Result, math.MaxInt)
	for _, node := range record.Nodes {
		if size := value.Size(node.Result, nodeBytes); size <= nodeBytes {
			bytes, nodeBytes = bytes+size, nodeBytes-size
		}
	}
	return bytes
}

// encodeWithin adds the run's stored history, unless that is nil.
func (r *Runner) encodeWithin(record *flow.Record, nodeBytes int, history []byte) []byte {
	limits := r.limits
	text := value.Append(append(bufferFor(recordSize(record, nodeBytes)+len(history)), `{"result":`...), record.Result)
	text = value.Append(append(text, `,"error":`...), storedError(record.Error))
	if len(record.Undone) > 0 {
		undone, _ := json.Marshal(record.Undone) // names from a loaded flow
		text = append(append(text, `,"undone":`...), undone...)
	}
	text = append(text, `,"nodes":{`...)
	budget := len(text) + nodeBytes
	for i, node := range record.Nodes {
		view := value.NewObject(5)
		view.Set("status", string(node.Status))
		if node.Attempts > 0 {
			view.Set("attempts", int64(node.Attempts))
		}
		_, unkept := node.Result.(unkeptResult)
		if node.Status == flow.StatusSucceeded && !unkept && value.Check(node.Result, limits.Nesting, budget-len(text)) == nil {
			view.Set("result", node.Result)
		} else if node.Status == flow.StatusSucceeded {
			view.Set("omitted", []value.Value{"result"})
			if list, isList := node.Result.([]value.Value); isList {
				view.Set("length", int64(len(list))) // by which a fork's items are counted
			}
		}
		if node.Recalled {
			view.Set("recalled", true)
		}
		if !node.StartedAt.IsZero() {
			view.Set("started_at", shownTime(node.StartedAt).Format(time.RFC3339Nano))
			view.Set("duration_ms", milliseconds(node.Duration))
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = value.Append(append(value.Append(text, node.Name), ':'), view)
	}
	if text = append(text, '}'); history != nil {
		text = append(append(text, `,"history":`...), history...)
	}
	return append(text, '}')
}

// storedError adds the response's excerpt, which stays out of events since those reach mail and webhooks.
func storedError(failure *flow.Error) value.Value {
	v := ErrorValue(failure)
	if fields, ok := v.(*value.Object); ok && failure.Excerpt != "" {
		fields.Set("response_excerpt", failure.Excerpt)
	}
	return v
}

func shownTime(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// milliseconds is never negative, although two instances' clocks may differ.
func milliseconds(d time.Duration) float64 { return float64(max(d, 0).Microseconds()) / 1000 }
