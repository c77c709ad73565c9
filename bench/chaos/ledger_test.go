package main

import (
	"strings"
	"testing"
)

// A proof is worth only what its ledger would notice.
func TestTheLedgerNoticesEachKindOfWrong(t *testing.T) {
	first, second := call{step: "first", story: 1}, call{step: "second", story: 1}
	for want, calls := range map[string]func(*ledger){
		"came before":                 func(l *ledger) { l.arrive(first, "a"); l.arrive(second, "b") },
		"under the keys":              func(l *ledger) { l.arrive(first, "a"); l.answer(first); l.arrive(first, "b") },
		"should not have been called": func(l *ledger) { l.arrive(call{step: "first", story: 2}, "a") },
		"":                            func(l *ledger) { l.arrive(first, "a"); l.answer(first); l.arrive(second, "b"); l.arrive(first, "a") },
	} {
		l := &ledger{entries: map[call]*entry{}}
		l.expect(first, call{})
		l.expect(second, first)
		calls(l)
		if err := l.wrongs(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if l.owed() == 0 || !strings.Contains(l.missing(), "second: 1 from the story 1") {
			t.Errorf("%d are owed: %s", l.owed(), l.missing())
		}
	}
}
