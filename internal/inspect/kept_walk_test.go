package inspect

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
)

// stretchOf serves records a few at a time, as a bus does.
func stretchOf(label string, records []bus.Record, end int64) bus.Stretch {
	return bus.Stretch{Label: label, End: end, Read: func(_ context.Context, first, end int64) (some []bus.Record, _ int64, _ error) {
		for _, record := range records {
			if record.Offset >= first && record.Offset < end {
				if some = append(some, record); len(some) == 5 {
					return some, record.Offset + 1, nil
				}
			}
		}
		return some, end, nil
	}}
}

func TestAWalkGivesEachRecordOnceWhateverTheGapsAndSizes(t *testing.T) {
	t.Parallel()
	large := make([]byte, walkBytes/3)
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		partitions, ends := make([][]bus.Record, 3), make([]int64, 3)
		const count = 120
		for n := range count {
			p := random.IntN(len(partitions))
			record := bus.Record{Key: strconv.Itoa(n), Offset: ends[p], Time: time.Unix(int64(n), 0), Value: large[:[]int{1, 1, 1, len(large) / 4, len(large)}[random.IntN(5)]]}
			partitions[p], ends[p] = append(partitions[p], record), ends[p]+[]int64{1, 1, 1, 1, 50, 1 << 40}[random.IntN(6)]
		}
		for _, oldestFirst := range []bool{true, false} {
			var got []int
			for cursor, more := "", true; more; {
				var stretches []bus.Stretch
				for p := range partitions {
					stretches = append(stretches, stretchOf(strconv.Itoa(p), partitions[p], ends[p]))
				}
				w := newWalk(stretches, oldestFirst)
				if from, err := parseBookmark(cursor); err == nil {
					w.resume(from)
				}
				for i := 0; i < 17 && more; i++ {
					lane, record, _ := w.peek(t.Context(), nil)
					if more = record != nil; more && len(record.Value) > 0 {
						n, _ := strconv.Atoi(record.Key)
						got = append(got, n)
					}
					if more {
						w.take(lane)
					}
				}
				cursor = w.bookmark(time.Time{}).String()
			}
			if !oldestFirst {
				slices.Reverse(got)
			}
			if len(got) != count || !slices.IsSorted(got) || len(slices.Compact(got)) != count {
				t.Fatalf("seed %d, oldest first %v: got %v", seed, oldestFirst, got)
			}
		}
	}
}
