package jobs

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachOfRiversErrorsIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := slog.New(&riverLog{Handler: slog.NewTextHandler(&text, nil), stopped: new(atomic.Bool)})
		for range 150 {
			log.Error("fetching")
			log.Error("listening")
			log.Warn("routine")
			time.Sleep(time.Second)
		}
		for message, want := range map[string]int{"fetching": 3, "listening": 3, "routine": 0} {
			if got := strings.Count(text.String(), message); got != want {
				t.Errorf("%s was logged %d times in 150 s, want %d", message, got, want)
			}
		}
	})
}
