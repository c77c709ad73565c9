package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// An event is one record for a topic. Those of one key stay in order.
type event struct{ topic, key, json string }

// A load makes up stories. Each is a few events, and the calls that the project must make for them.
type load struct {
	random *rand.Rand
	ledger *ledger

	story       int
	lastTurn    [turnKeys]call
	earlier     []event // a sample of those that have been sent, to send again
	piece       []event
	failedSagas int

	sent, duplicates int
}

const (
	turnKeys = 32
	sampled  = 10_000
)

func newLoad(seed uint64, l *ledger) *load {
	return &load{random: rand.New(rand.NewPCG(seed, 1)), ledger: l}
}

// next gives count events, of whole stories.
func (l *load) next(count int) []event {
	const longestStory = 3
	for l.piece = nil; len(l.piece) < count; {
		l.story++
		switch {
		case len(l.earlier) > 0 && l.random.IntN(7) == 0:
			l.piece, l.duplicates = append(l.piece, l.earlier[l.random.IntN(len(l.earlier))]), l.duplicates+1
		case count-len(l.piece) < longestStory:
			l.emit("events", "noise", 0)
		default:
			l.tell()
		}
	}
	for _, e := range l.piece {
		if len(l.earlier) < sampled {
			l.earlier = append(l.earlier, e)
		} else {
			l.earlier[l.random.IntN(sampled)] = e
		}
	}
	l.sent += count
	return l.piece
}

func (l *load) emit(topic, kind string, n int) { l.emitKeyed(topic, kind, strconv.Itoa(l.story), n) }

func (l *load) emitKeyed(topic, kind, key string, n int) {
	l.piece = append(l.piece, event{topic, key, fmt.Sprintf(`{"messageId":"%s-%d-%d","kind":%q,"story":%[2]d,"n":%[3]d,"key":%[5]q}`, topic, l.story, n, kind, key)})
}

// burst emits count events of the story, and returns the call that is about the last.
func (l *load) burst(kind string, count int) call {
	for n := range count {
		l.emit("events", kind, n)
	}
	return call{kind, l.story, count - 1}
}

// expect says that the story's steps must be called, one after the other.
func (l *load) expect(steps ...string) {
	var before call
	for _, step := range steps {
		this := call{step: step, story: l.story}
		l.ledger.expect(this, before)
		before = this
	}
}

func (l *load) tell() {
	switch choice := l.random.IntN(24); choice {
	case 0:
		l.emit("events", "calls", 0)
		l.expect("first", "second", "chain")
	case 1:
		l.emit("events", "waits", 0)
		l.emit("replies", "reply", 0)
		l.expect("ask", "thank")
	case 2:
		if l.emit("events", "saga", 0); cannotShip(l.story) {
			l.failedSagas++
			l.expect("reserve", "charge", "ship", "refund", "release")
		} else {
			l.expect("reserve", "charge", "ship")
		}
	case 3:
		l.emit("events", "parent", 0)
		l.expect("child", "parent")
	case 4, 5:
		key, turn := l.random.IntN(turnKeys), call{step: "turn", story: l.story}
		l.emitKeyed("events", "turns", fmt.Sprint("turns-", key), 0)
		l.ledger.expect(turn, l.lastTurn[key])
		l.lastTurn[key] = turn
	case 6:
		l.burst("window", 3)
		l.expect("window")
	case 7, 8, 9:
		l.ledger.expect(l.burst([]string{"debounce", "count", "absent"}[choice-7], 3), call{})
	case 10:
		l.emit("events", "join", 0)
		l.emit("replies", "join", 0)
		l.expect("join")
	case 11, 12, 13, 14:
		l.emit("events", "batch", 0)
		l.expect("batch")
	default:
		l.emit("events", "noise", 0)
	}
}

func cannotShip(story int) bool { return story%3 == 0 }
