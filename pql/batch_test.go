package pql

import (
	"fmt"
	"slices"
	"testing"
)

func TestABatchMatchesAsSingleEventsDo(t *testing.T) {
	g := newGenerator(3)
	index := indexOf(t, batchAbove, func(i int) string {
		if i < 200 {
			return g.rule()
		}
		return fmt.Sprintf([]string{`d = %d`, `e.startsWith("%d-")`}[i%2], i)
	})
	matches := 0
	for round := range 20 {
		events := [][]byte{[]byte(`{"a":`), nil, fmt.Appendf(nil, `{"d":[%d,1000],"e":"%d-x"}`, 200+2*round, 201+2*round)}
		for len(events) < BatchSize {
			events = append(events, []byte(g.event()))
		}
		g.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		batch := index.Batch(events)
		if len(batch.scanned) != BatchSize-2 {
			t.Fatalf("%d events were scanned ahead", len(batch.scanned))
		}
		for i, event := range append(events, events[0], []byte(g.event())) {
			switch {
			case i%5 == 4:
				continue // as a filter drops one
			case i == 10 && round%2 == 0:
				index.Add(-1, mustParse(t, g.rule())) // which the rest of the batch must meet
			}
			got, err := batch.MatchUnder(nil, nil, event, testNow)
			want, wantErr := index.Match(nil, event, testNow)
			if matches += len(got); !slices.Equal(got, want) || (err == nil) != (wantErr == nil) {
				t.Fatalf("%s: got %v, %v; want %v, %v", event, got, err, want, wantErr)
			}
		}
		batch.Release()
	}
	if matches < 1000 {
		t.Errorf("only %d matches", matches)
	}
}
