package runs

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// What attempts write is encoded just before it is committed, and concurrent writes share a commit.
// A commitBudget bounds the bytes between those two moments, and with them the size of a commit.
type commitBudget struct {
	medium, large *semaphore.Weighted
}

const (
	// Writes up to this size are not counted, since a commit takes at most commitSize of them.
	smallWrite = 8 << 10
	// Medium writes share commitBytes. Larger ones go one at a time, so they hold up the others for one commit at most.
	mediumWrite, commitBytes = 4 << 20, 8 << 20
)

func newCommitBudget() commitBudget {
	return commitBudget{semaphore.NewWeighted(commitBytes), semaphore.NewWeighted(1)}
}

// enter waits until a write of about that size may be encoded. Call leave once it is committed.
// It has no context: what a run has done is worth writing even if the run has been canceled since.
func (b commitBudget) enter(bytes int) (leave func()) {
	share, weight := b.medium, int64(bytes)
	if bytes <= smallWrite {
		return func() {}
	} else if bytes > mediumWrite {
		share, weight = b.large, 1
	}
	_ = share.Acquire(context.Background(), weight)
	return func() { share.Release(weight) }
}
