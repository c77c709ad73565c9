package notify

import (
	"context"
	"errors"
	"testing"
)

func TestASilentServerGetsOneCallAtATime(t *testing.T) {
	s := silence{probed: map[string]bool{}}
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	answer := func() error { return nil }
	// during gives the fate of a second call, made while the first is under way.
	during := func(ctx context.Context, second string) (err error) {
		_ = s.call(ctx, "dead", func() error {
			err = s.call(t.Context(), second, answer)
			return ctx.Err()
		})
		return err
	}
	for i, step := range []struct {
		ctx    context.Context
		second string
		want   error
	}{
		{expired, "dead", nil},
		{expired, "dead", errSilent},
		{expired, "other", nil},
		{t.Context(), "dead", errSilent},
		{t.Context(), "dead", nil},
	} {
		if err := during(step.ctx, step.second); !errors.Is(err, step.want) {
			t.Errorf("step %d gave %v, want %v", i, err, step.want)
		}
	}
}
