package runs

import (
	"cmp"
	"time"

	"github.com/pollen-flow/pollen/flow"
)

// attemptInterrupted is the status of an attempt that was under way when the service stopped or died.
const attemptInterrupted flow.Status = "interrupted"

// A stepHistory is what has become of one step, over all of the run's attempts.
type stepHistory struct {
	Step      string        `json:"step"`
	Node      string        `json:"node,omitempty"` // unless it is inside a fork
	Status    flow.Status   `json:"status"`
	Ended     int           `json:"ended,omitzero"` // counts its attempts, whether they are listed or not
	Attempts  []StepAttempt `json:"attempts,omitempty"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	EndedAt   time.Time     `json:"ended_at,omitzero"` // or, if it has not ended, when it was last seen
	Since     time.Time     `json:"since,omitzero"`    // the start of the attempt in progress, which a park does not end
	Earlier   int           `json:"earlier,omitzero"`  // how many of its lines are from before its last fresh start
	// Handled is set if it failed or was canceled under a caller that then succeeded, as by on_error.
	Handled bool `json:"handled,omitzero"`
	// Covered is set if it failed, and its own on_error gave it a result.
	Covered bool `json:"covered,omitzero"`

	lines   []string
	repeats map[string]int // the lines that a woken step will print again, and how often
	replay  *replay
}

// A replay holds back the events of a step that is computed again although it had come to its end.
// They are news only if it now ends in another way.
type replay struct {
	held                  []nodeChange
	bytes                 int
	lostLine, lostAttempt bool
}

func (s *stepHistory) inFork() bool { return s.Node == "" }

// begun counts the attempts, with the one in progress.
func (s *stepHistory) begun() int {
	if s.Since.IsZero() {
		return s.Ended
	}
	return s.Ended + 1
}

// observe takes in an event, and reports whether that has changed what a snapshot would keep of lines and failures.
// Unless always is set, the history follows a step only once it has printed, failed or parked.
func (h *history) observe(event flow.Event, always bool) bool {
	notable := always || event.Kind == flow.NodePrinted || failureOf(event) != nil || event.Status == flow.StatusWaiting
	if !notable && !h.inUse.Load() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if event.Status == flow.StatusSucceeded {
		h.markHandled(event.Step)
	}
	step := h.steps[event.Step]
	if step == nil {
		if !notable || event.InFork && !h.hasRoomForItem(event) {
			return false
		}
		step = &stepHistory{Step: event.Step}
		if !event.InFork {
			step.Node = event.Node
		}
		if h.add(step); event.Kind != flow.NodeStarted && event.Line == 0 {
			h.start(step, event)
		}
	}
	before := h.used
	h.apply(step, nodeChange{event, time.Now()})
	return h.used != before
}

func (h *history) markHandled(caller string) {
	for step := range h.unhandled[caller] {
		step.Handled = step.Status == flow.StatusFailed || step.Status == flow.StatusCanceled
	}
	delete(h.unhandled, caller)
}

func (h *history) noteCallers(step *stepHistory, callers []string) {
	for _, caller := range callers {
		if h.unhandled[caller] == nil {
			h.unhandled[caller] = map[*stepHistory]bool{}
		}
		h.unhandled[caller][step] = true
	}
}

func failureOf(event flow.Event) *flow.Error { return cmp.Or(event.Error, event.Replaced) }

func (h *history) add(step *stepHistory) {
	if h.steps == nil {
		h.steps, h.byNode = map[string]*stepHistory{}, map[string]*stepHistory{}
		h.unhandled = map[string]map[*stepHistory]bool{}
		h.inUse.Store(true)
	}
	if h.steps[step.Step], h.order = step, append(h.order, step); !step.inFork() {
		h.byNode[step.Node] = step
	}
}

func (h *history) apply(step *stepHistory, change nodeChange) {
	switch {
	case change.Kind == flow.NodeStarted:
		h.start(step, change.Event)
	case change.Line > 0 && change.Line <= len(step.lines): // it has been printed before
	case step.replay != nil && change.Kind == flow.NodeEnded:
		h.endReplay(step, change)
	case step.replay != nil:
		step.replay.hold(change)
	case change.Kind == flow.NodePrinted && step.repeats[change.Text] > 0:
		step.repeats[change.Text]--
	case change.Kind == flow.NodePrinted:
		h.keepLine(step, change.at, change.Text)
	case change.Kind == flow.NodeRetrying:
		step.Since = cmp.Or(step.Since, change.AttemptStarted)
		h.endAttempt(step, change, flow.StatusFailed)
	case change.Kind == flow.NodeEnded:
		h.end(step, change)
	}
}

// start tells a fresh start of a step from its replay and from its wake.
func (h *history) start(step *stepHistory, event flow.Event) {
	switch {
	case step.Status == flow.StatusSucceeded || step.Status == flow.StatusSkipped || step.Handled:
		step.replay = new(replay)
	case step.Status == flow.StatusWaiting:
		step.repeats = map[string]int{}
		for _, line := range step.lines[step.Earlier:] {
			step.repeats[line]++
		}
	case !event.Recalled:
		if !step.Since.IsZero() {
			h.endAttempt(step, nodeChange{at: step.EndedAt}, attemptInterrupted)
		}
		step.startAfresh(event.Started)
	}
}

func (s *stepHistory) startAfresh(at time.Time) {
	if s.Ended == 0 && len(s.Attempts) == 0 {
		s.StartedAt = at
	}
	s.Status, s.Since, s.Earlier, s.Handled = NodeRunning, at, len(s.lines), false
}

func (h *history) end(step *stepHistory, change nodeChange) {
	parked, status := step.Status == flow.StatusWaiting, change.Status
	if failureOf(change.Event) != nil {
		status = flow.StatusFailed
	}
	step.Since = cmp.Or(step.Since, change.AttemptStarted)
	switch {
	case change.Status == flow.StatusWaiting:
	case change.Recalled && step.Since.IsZero():
		// The attempt that recorded the result came after the last snapshot before a crash.
		step.Ended, change.at, h.attemptsDropped = step.Ended+1, step.EndedAt, true
	case change.Recalled && !parked:
		change.at = step.EndedAt // it succeeded just before a crash
		h.endAttempt(step, change, status)
	case !step.Since.IsZero() && (parked || change.Attempt > 0):
		h.endAttempt(step, change, status)
	case status == flow.StatusFailed:
		// It failed outside any attempt, as in its guard or in the pause before a retry.
		h.keepAttempt(step, attemptBetween(later(change.Started, step.EndedAt), change, status), change.Event)
		fallthrough
	default:
		step.Since = never
	}
	step.Status, step.EndedAt, step.repeats = change.Status, change.at, nil
	step.Covered = change.Replaced != nil && change.Status == flow.StatusSucceeded
	if h.settle(step, parked); h.steps[step.Step] != nil {
		h.noteCallers(step, change.Callers)
	}
}

// abandon ends the attempt of a parked node that the run has gone on without, such as the loser of a race.
func (h *history) abandon(step *stepHistory, now time.Time) {
	if !step.Since.IsZero() {
		h.endAttempt(step, nodeChange{at: now}, flow.StatusCanceled)
	}
	step.Status = flow.StatusCanceled
}

func (h *history) endAttempt(step *stepHistory, change nodeChange, status flow.Status) {
	attempt := attemptBetween(step.Since, change, status)
	step.Ended = max(step.Ended+1, change.Attempt) // the journal may know of retries that no snapshot had
	step.Since, step.EndedAt, attempt.Attempt = never, change.at, step.Ended
	h.keepAttempt(step, attempt, change.Event)
}

func (h *history) endReplay(step *stepHistory, change nodeChange) {
	replay := step.replay
	if step.replay = nil; change.Status == step.Status || change.Status == flow.StatusCanceled {
		return
	}
	step.startAfresh(change.Started)
	for _, held := range append(replay.held, change) {
		h.apply(step, held)
	}
	h.linesDropped, h.attemptsDropped = h.linesDropped || replay.lostLine, h.attemptsDropped || replay.lostAttempt
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
