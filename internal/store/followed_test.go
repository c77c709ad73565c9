package store

import (
	"slices"
	"testing"
)

func TestAnOperationFollowsOnlyItsFirstRuns(t *testing.T) {
	var followed Followed
	var all []WorkItem
	for seq := range int64(mostFollowed + 200) {
		all = append(all, WorkItem{Seq: 5000 - seq, Life: int(seq % 3)})
	}
	for batch := range slices.Chunk(all, 70) {
		followed.Add(batch, false)
	}
	if got := unpack(followed.Runs); !slices.Equal(got, all[:mostFollowed]) || followed.Count != mostFollowed {
		t.Errorf("it follows %d runs, and counts %d", len(got), followed.Count)
	}
}
