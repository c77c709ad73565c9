package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/internal/store"
)

var must = servicetest.Must

func openStore(t testing.TB, config server.Config) *store.Store {
	open, where := store.OpenSQLite, config.Data
	if config.Database != "" {
		open, where = store.OpenPostgres, config.Database
	}
	s, err := open(t.Context(), where, config.Log)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func onEachStore(t *testing.T, test func(*testing.T, *store.Store)) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) { test(t, openStore(t, config)) })
}

// together writes from several goroutines at once.
func together(t *testing.T, s *store.Store, writers int, change func(writer int, tx *store.Tx) error) {
	errs := make([]error, writers)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() { errs[i] = s.Write(t.Context(), func(tx *store.Tx) error { return change(i, tx) }) })
	}
	group.Wait()
	must(t, errors.Join(errs...))
}

func newRun(id string) *store.Run {
	now := time.Now()
	return &store.Run{RunState: store.RunState{Pool: "p", Status: store.Queued, QueuedAt: now}, CreatedAt: now, Owner: "admin", ID: id, Workflow: "w", Params: []byte("{}")}
}

func TestOnlyOneWriterFindsAKeyFresh(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		keys := []store.Key{store.KeyOf("a", "bc"), store.KeyOf("ab", "c"), store.KeyOf("abc")}
		var found atomic.Int64
		together(t, s, 12, func(writer int, tx *store.Tx) error {
			rotated := slices.Concat(keys[writer%3:], keys[:writer%3])
			fresh, err := tx.MarkSeen(rotated, tx.Now.Add(time.Hour))
			for _, key := range keys {
				if fresh[key] {
					tx.AfterCommit(func() { found.Add(1) })
				}
			}
			return err
		})
		if found.Load() != 3 {
			t.Errorf("3 keys were found fresh %d times", found.Load())
		}
	})
}

func TestAdmissionIsInOrderAndWithinTheSlots(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		together(t, s, 12, func(writer int, tx *store.Tx) error {
			_, err := tx.AddRuns([]*store.Run{newRun(fmt.Sprint(writer))})
			return err
		})
		together(t, s, 12, func(_ int, tx *store.Tx) error {
			if err := tx.Lock(store.KeyOf("p")); err != nil {
				return err
			}
			free, _, roomErr := tx.Room("p", 5)
			_, err := tx.Admit("p", free, "me")
			return errors.Join(roomErr, err)
		})
		runs, err := s.Read(t.Context()).Runs(store.RunFilter{Owner: "admin"}, store.Page{Limit: 100})
		must(t, err)
		var got []store.Status
		for _, run := range slices.Backward(runs) {
			got = append(got, run.Status)
		}
		if want := slices.Concat(slices.Repeat([]store.Status{store.Running}, 5), slices.Repeat([]store.Status{store.Queued}, 7)); !slices.Equal(got, want) {
			t.Errorf("oldest first, the runs are %v", got)
		}
	})
}

func TestAFailedChangeLeavesNothingAndHarmsNoOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		var group sync.WaitGroup
		var committed atomic.Int64
		for n := range 30 {
			group.Go(func() {
				err := s.Write(t.Context(), func(tx *store.Tx) error {
					tx.AfterCommit(func() { committed.Add(1) })
					_, err := tx.AddRuns([]*store.Run{newRun(fmt.Sprint(n))})
					switch n % 3 {
					case 1:
						return errors.New("refused")
					case 2:
						panic("a bug")
					}
					return err
				})
				run, readErr := s.Read(t.Context()).Run("admin", fmt.Sprint(n))
				if good := n%3 == 0; readErr != nil || good != (err == nil) || good != (run != nil) {
					t.Errorf("change %d: %v, %v, stored: %t", n, err, readErr, run != nil)
				}
			})
		}
		if group.Wait(); committed.Load() != 10 {
			t.Errorf("10 commits were announced %d times", committed.Load())
		}
	})
}

// The runs fill statements of every size, and two are too large to share one.
func TestAmongManyRunsOnlyThoseWithATakenIDAreRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		var runs []*store.Run
		var want, free []bool
		for n := range 150 {
			run := newRun(fmt.Sprint(n))
			if n == 20 || n == 21 {
				run.Params = []byte(`{"text": "` + strings.Repeat("x", 600_000) + `"}`)
			}
			if n%2 == 0 {
				run.Status, run.FinishedAt, run.Record = store.Succeeded, run.CreatedAt, []byte(run.ID)
			}
			runs, want = append(runs, run), append(want, n != 7 && n != 149)
		}
		runs, want = append(runs, newRun("100")), append(want, false)
		together(t, s, 1, func(_ int, tx *store.Tx) (err error) {
			if _, err = tx.AddRuns([]*store.Run{newRun("7"), newRun("149")}); err == nil {
				free, err = tx.AddRuns(runs)
			}
			return err
		})
		if !slices.Equal(free, want) {
			t.Fatalf("the free ids are %v", free)
		}
		for i, run := range runs {
			stored, err := s.Read(t.Context()).Run("admin", run.ID)
			must(t, err)
			if same := stored.Seq == run.Seq && stored.Status == run.Status && string(stored.Record) == string(run.Record); same != want[i] {
				t.Errorf("the run %s is stored as %+v", run.ID, stored.RunState)
			}
		}
	})
}

func TestUsersBytesAreKeptAsTheyCame(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		const id, event = "nul\x00 and \xff", `{"z":7615917337495251231,"a":"\u0000"}`
		run := newRun("r")
		run.Event = []byte(event)
		together(t, s, 1, func(_ int, tx *store.Tx) error {
			_, err := tx.AddRuns([]*store.Run{run})
			return errors.Join(err, tx.Audit(&store.AuditRecord{Owner: "admin", Kind: "match", Outcome: "triggered", MessageID: id}))
		})
		stored, err := s.Read(t.Context()).Run("admin", "r")
		must(t, err)
		trail, err := s.Read(t.Context()).AuditTrail(store.AuditFilter{Owner: "admin", MessageID: id}, store.Page{Limit: 5})
		must(t, err)
		if string(stored.Event) != event || len(trail) != 1 || trail[0].MessageID != id {
			t.Errorf("got %s and %+v", stored.Event, trail)
		}
	})
}

func TestPruningSparesLiveRunsAndUndecidedEvents(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		together(t, s, 1, func(_ int, tx *store.Tx) error {
			_, addErr := tx.AddRuns([]*store.Run{newRun("live"), newRun("done")})
			done, err := tx.Run("admin", "done")
			if err != nil {
				return err
			}
			done.Status, done.FinishedAt = store.Succeeded, tx.Now
			reserveErr := tx.ReserveOffsets(&store.Reservation{Log: "in", Count: 2})
			segments := []store.Segment{{First: 0, End: 1, Time: tx.Now, Records: []byte("a")}, {First: 1, End: 2, Time: tx.Now, Records: []byte("b")}}
			_, consumeErr := tx.Consume("in", 0, 1)
			return errors.Join(addErr, reserveErr, consumeErr, tx.SaveRuns(&done.RunState), tx.AddSegments("in", segments))
		})
		future := time.Now().Add(time.Hour)
		must(t, s.Prune(t.Context(), future, store.Retention{Runs: future, Events: func(string) time.Time { return future }}))

		runs, err := s.Read(t.Context()).Runs(store.RunFilter{Owner: "admin"}, store.Page{Limit: 5})
		must(t, err)
		segments, err := s.Read(t.Context()).Segments("in", 0, 10, 100)
		must(t, err)
		if len(runs) != 1 || runs[0].ID != "live" || len(segments) != 1 || segments[0].First != 1 {
			t.Errorf("%d runs and %d segments are left", len(runs), len(segments))
		}
	})
}

// A run's end holds its pool and then appends to pollen.lifecycle, while a decision on
// that topic claims its records and then wants the pool.
func TestDecidingATopicDoesNotHoldUpAppendsToIt(t *testing.T) {
	t.Parallel()
	s, err := store.OpenPostgres(t.Context(), servicetest.Postgres(t), servicetest.Log(t))
	must(t, err)
	defer s.Close()
	must(t, s.Write(t.Context(), appendOne))
	must(t, s.Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Consume("in", 0, 1)
		// Were this to wait for the claim, PostgreSQL would end the idle transaction around it.
		return errors.Join(err, s.Write(t.Context(), appendOne))
	}))
	if head, err := s.Read(t.Context()).Head("in"); err != nil || head.Head != 2 || head.Consumed != 1 {
		t.Fatalf("got %+v, %v", head, err)
	}
}
