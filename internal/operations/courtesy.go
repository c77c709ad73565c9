package operations

import (
	"context"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

// A courtesy says how long bulk work rests after a turn. A run costs several times what its share of a turn does, so
// short rests would take half of a busy machine. Long ones would waste an idle one. So they grow with the runs that others finish.
type courtesy struct {
	since time.Time // the start of the present moment
	items int       // that have been dealt with in it
	// own and earlier are the job's runs of this moment and of the last.
	own, earlier []int64
}

// A rest lasts from shortestRest to longestRest times as long as its turn. The longest applies once others finish as many runs as the job has items.
const shortestRest, longestRest = 1, 20

func (c *courtesy) note(items int, runs []int64) {
	c.items, c.own = c.items+items, append(c.own, runs...)
}

// adjust sets the factor of a rest anew, once a moment has passed.
func (c *courtesy) adjust(ctx context.Context, s *store.Store, r *rest) error {
	if time.Since(c.since) < moment {
		return nil
	}
	own := slices.Concat(c.earlier, c.own)
	slices.Sort(own)
	ended, err := s.Read(ctx).NewestEndedSince(c.since, len(own)+c.items)
	others := len(slices.DeleteFunc(ended, func(seq int64) bool {
		_, isOwn := slices.BinarySearch(own, seq)
		return isOwn
	}))
	r.factor = shortestRest + (longestRest-shortestRest)*min(1, float64(others)/float64(max(c.items, 1)))
	*c = courtesy{since: time.Now(), earlier: c.own}
	return err
}
