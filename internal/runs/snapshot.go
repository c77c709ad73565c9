package runs

import (
	"time"

	"github.com/pollen-flow/pollen/flow"
)

// An attempt that lasts stores how far it has come, for those who look at the run, at most this often.
const snapshotEvery = time.Second

// interimBytes bounds the results in the record of a run that has not finished. Its row is written again at each
// change, along with those of hundreds of other runs. The final record has the larger results.
const interimBytes = 256 << 10

// NodeRunning is the status of a node that has begun and not ended. No final record has it.
const NodeRunning flow.Status = "running"

// A nodeChange is an event of a node, and when it came.
type nodeChange struct {
	flow.Event
	at time.Time
}

// noteChange must follow noteEvent: a later attempt takes a node that a record shows as done for announced.
func (a *Attempt) noteChange(event flow.Event) {
	a.mu.Lock()
	a.changes = append(a.changes, nodeChange{event, time.Now()})
	a.mu.Unlock()
	a.planSnapshot()
}

func (a *Attempt) planSnapshot() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.snapshot == nil {
		a.snapshot = a.after(snapshotEvery, a.saveSnapshot)
	}
}

func (a *Attempt) saveSnapshot() {
	a.flushing.Lock()
	defer a.flushing.Unlock()
	a.mu.Lock()
	changes := a.changes
	a.snapshot = nil
	a.mu.Unlock()
	if len(changes) > 0 && a.ctx.Err() == nil {
		a.report(a.shown(&flow.Record{Nodes: nodesAfter(changes)}))
	}
}

func (a *Attempt) forgetChanges() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.snapshot != nil {
		a.snapshot.Stop()
	}
	a.changes, a.snapshot = nil, nil
}

// nodesAfter lists the nodes that have begun, in that order.
func nodesAfter(changes []nodeChange) (nodes flow.NodeRecords) {
	places := map[string]int{}
	for _, change := range changes {
		if _, begun := places[change.Node]; !begun {
			places[change.Node] = len(nodes)
			nodes = append(nodes, flow.NodeRecord{Name: change.Node, Status: NodeRunning, StartedAt: change.at, Duration: time.Since(change.at)})
		}
		node := &nodes[places[change.Node]]
		if node.Attempts = change.Attempt; change.Kind == flow.NodeEnded {
			node.Status, node.Result, node.Recalled, node.Duration = change.Status, change.Result, change.Recalled, change.at.Sub(node.StartedAt)
		}
	}
	return nodes
}
