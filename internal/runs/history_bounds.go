package runs

import (
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/flow"
)

// A parked run writes its history again at each wake, so every part of it has a bound.
const (
	logBytes     = 64 << 10  // of the printed text, with a line break after each line
	logLines     = 10_000    // since each line also has a time and a step
	printerBytes = 256 << 10 // of the steps that printed them
	failureBytes = 64 << 10  // of the failed attempts
	fatalBytes   = 16 << 10  // more, for the items that fail their fork
	messageBytes = 1 << 10   // of one attempt's error

	attemptsPerStep = 25 // the first, and the latest
	parkedItems     = 32 // the steps inside forks whose start is remembered while they are parked

	lineOutline, stepOutline, attemptOutline = 24, 64, 192 // about what JSON adds to each
)

// usage is how much of each bound a history has taken.
type usage struct{ text, lines, printers, failures, parked int }

func (u usage) total() int { return u.text + u.lines*lineOutline + u.printers + u.failures }

type printedLine struct {
	step    *stepHistory
	attempt int
	at      time.Time
	text    string
}

// hasRoomForItem reports whether to follow one more step inside a fork, which may have a million.
func (h *history) hasRoomForItem(event flow.Event) bool {
	switch {
	case event.Kind == flow.NodePrinted:
		return !h.linesDropped
	case event.Status == flow.StatusWaiting:
		return h.used.parked < parkedItems
	}
	fits := h.hasRoomForFailedItem(event)
	h.attemptsDropped = h.attemptsDropped || !fits
	return fits
}

// hasRoomForFailedItem keeps errors that were retried or covered from crowding out the one that ends the fork.
func (h *history) hasRoomForFailedItem(event flow.Event) bool {
	return h.used.failures < failureBytes || event.Status == flow.StatusFailed && h.used.failures < failureBytes+fatalBytes
}

// settle counts the parked steps inside forks, and forgets one that has ended with nothing to tell.
func (h *history) settle(step *stepHistory, wasParked bool) {
	if !step.inFork() {
		return
	}
	if wasParked {
		h.used.parked--
	}
	if step.Status == flow.StatusWaiting {
		h.used.parked++
	} else if len(step.lines) == 0 && len(step.Attempts) == 0 {
		delete(h.steps, step.Step)
		h.order = slices.DeleteFunc(h.order, func(other *stepHistory) bool { return other == step })
	}
}

// keepLine keeps the start of what a run prints. The line that passes the bound is cut, and is the last.
func (h *history) keepLine(step *stepHistory, at time.Time, text string) {
	room := logBytes - h.used.text - 1
	if h.linesDropped || h.used.lines == logLines || len(step.lines) == 0 && h.used.printers >= printerBytes || room < min(len(text), 1) {
		h.linesDropped = true
		return
	}
	if len(text) > room {
		text, h.linesDropped = strings.ToValidUTF8(text[:room], ""), true
	}
	h.addLine(printedLine{step, step.Ended + 1, at, strings.Clone(text)})
}

func (h *history) addLine(line printedLine) {
	if len(line.step.lines) == 0 {
		h.used.printers += len(line.step.Step) + stepOutline
	}
	h.lines, line.step.lines = append(h.lines, line), append(line.step.lines, line.text)
	h.used.text, h.used.lines = h.used.text+len(line.text)+1, h.used.lines+1
}

// keepAttempt lists an attempt. A node outside the forks always keeps its first and its last.
// Inside a fork, a step's attempts are listed from its first failure on.
func (h *history) keepAttempt(step *stepHistory, attempt StepAttempt, end flow.Event) {
	first := len(step.Attempts) == 0
	if step.inFork() && first && attempt.Error == nil {
		return
	}
	full := h.used.failures >= failureBytes
	switch {
	case len(step.Attempts) >= attemptsPerStep || full && len(step.Attempts) >= 2:
		h.used.failures -= step.sizeOf(step.Attempts[1])
		step.Attempts, h.attemptsDropped = slices.Delete(step.Attempts, 1, 2), true
	case first && step.inFork() && !h.hasRoomForFailedItem(end):
		h.attemptsDropped = true
		return
	}
	step.Attempts = append(step.Attempts, attempt)
	h.used.failures += step.sizeOf(attempt)
}

// sizeOf is zero for an attempt that did not fail. There is about one of those for each step.
func (s *stepHistory) sizeOf(attempt StepAttempt) int {
	if attempt.Error == nil {
		return 0
	}
	return len(s.Step) + len(attempt.Error.Message) + len(attempt.Error.Excerpt) + attemptOutline
}

// attemptBetween describes an attempt from its start until the change that ends it.
func attemptBetween(start time.Time, end nodeChange, status flow.Status) StepAttempt {
	attempt := StepAttempt{Status: status, StartedAt: shownTime(start), DurationMS: milliseconds(end.at.Sub(start))}
	if failure := failureOf(end.Event); failure != nil {
		attempt.Error = &flow.Error{Code: failure.Code, Message: shorten(failure.Message, messageBytes), Status: failure.Status, State: failure.State, Excerpt: failure.Excerpt}
	}
	return attempt
}

// hold keeps back an event of a replayed step, up to as many as the history could take.
func (r *replay) hold(change nodeChange) {
	switch {
	case r.bytes <= logBytes && len(r.held) < logLines:
		change.Text = strings.Clone(change.Text[:min(len(change.Text), logBytes)])
		r.held, r.bytes = append(r.held, change), r.bytes+len(change.Text)+1
	case change.Kind == flow.NodePrinted:
		r.lostLine = true
	default:
		r.lostAttempt = true
	}
}
