package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/store"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// addVariedRuns stores runs over several blocks of seqs. Most end in the order of their seqs, and some far later.
func addVariedRuns(t *testing.T, s *store.Store, random *rand.Rand) (all []*store.Run) {
	for part := range 6 {
		runs := make([]*store.Run, 200)
		for i := range runs {
			n := part*len(runs) + i
			runs[i] = &store.Run{
				Owner: pick(random, "a", "a", "a", "b"), ID: fmt.Sprint("run-", n), Workflow: pick(random, "w1", "w1", "w2"), CreatedAt: minute(n),
				Request: store.Request{Cause: store.Cause{Rule: pick(random, "", "r1", "r1", "r2")}}, Params: fmt.Appendf(nil, `{"n":%d,"in":{"n":1}}`, n%7),
				RunState: store.RunState{Pool: "p", QueuedAt: minute(n), Status: pick(random, store.Succeeded, store.Succeeded, store.Failed, store.Canceled, store.Queued)},
			}
			if runs[i].Status.Finished() {
				runs[i].FinishedAt = minute(n + pick(random, 0, 0, 0, 0, 1, 900))
			}
		}
		must(t, s.Write(t.Context(), func(tx *store.Tx) error {
			_, err := tx.NextNumbers(pick(random, 1, 3000, 9000))
			if err == nil {
				_, err = tx.AddRuns(runs)
			}
			return err
		}))
		all = append(all, runs...)
	}
	return all
}

// selects is the plain meaning of a filter, for the runs of addVariedRuns.
func selects(f store.RunFilter, run *store.Run) bool {
	at := run.FinishedAt
	if at.IsZero() {
		at = run.QueuedAt
	}
	is := func(wanted, has string) bool { return wanted == "" || wanted == has }
	return run.Owner == f.Owner && is(f.Workflow, run.Workflow) && is(f.Rule, run.Request.Cause.Rule) && is(string(f.Status), string(run.Status)) &&
		is(f.Query, string(run.Params[5:6])) && !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

func TestEveryFilterSelectsWhatItSays(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		random := rand.New(rand.NewPCG(1, 2))
		all, read := addVariedRuns(t, s, random), s.Read(t.Context())
		for range 150 {
			f := store.RunFilter{
				Owner: pick(random, "a", "a", "b"), Workflow: pick(random, "", "", "w1", "w2"), Rule: pick(random, "", "", "r1", "r2"),
				Status: pick(random, "", "", store.Succeeded, store.Failed, store.Queued), Query: pick(random, "", "", "1", "5"),
				Since: pick(random, time.Time{}, minute(random.IntN(1500))), Until: pick(random, time.Time{}, minute(random.IntN(2200))),
			}
			var got, want []int64
			for _, run := range slices.Backward(all) {
				if selects(f, run) {
					want = append(want, run.Seq)
				}
			}
			for page := (store.Page{Limit: pick(random, 40, 500)}); ; page.Before = got[len(got)-1] {
				seqs, err := read.RunSeqs(f, page)
				must(t, err)
				if got = append(got, seqs...); len(seqs) < page.Limit {
					break
				}
			}
			count, err := read.CountRunsUpTo(f, 300)
			if !slices.Equal(got, want) || err != nil || int(count) != min(len(want), 300) {
				t.Fatalf("%+v selects %d runs and counts %d, want %d; %v", f, len(got), count, len(want), err)
			}
		}
	})
}

func TestPruningGoesByTheEndOfARun(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *store.Store) {
		all := addVariedRuns(t, s, rand.New(rand.NewPCG(3, 4)))
		must(t, s.Prune(t.Context(), time.Now(), store.Retention{Runs: minute(1000)}))
		kept := slices.DeleteFunc(all, func(run *store.Run) bool {
			return run.Owner != "a" || run.Status.Finished() && run.FinishedAt.Before(minute(1000))
		})
		if count, err := s.Read(t.Context()).CountRunsUpTo(store.RunFilter{Owner: "a"}, 0); err != nil || int(count) != len(kept) {
			t.Errorf("%d runs are left, want %d; %v", count, len(kept), err)
		}
	})
}

func TestAListFindsItsRunsByKeyWhileTheQueueSeemsEmpty(t *testing.T) {
	t.Parallel()
	s, db := withoutAutovacuum(t)
	addVariedRuns(t, s, rand.New(rand.NewPCG(5, 6)))
	execute(t, db, `VACUUM ANALYZE`)
	addQueued(t, db, 4000)
	for believed := range 2 {
		execute(t, db, `UPDATE pg_class SET reltuples = $1, relpages = 300 WHERE relname LIKE 'live\_%'`, believed)
		must(t, s.Write(t.Context(), func(tx *store.Tx) error {
			ctx, sqlTx := tx.SQL()
			const fetched = `SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint - $1 FROM pg_class WHERE relname LIKE 'live\_%'`
			var pages int
			must(t, sqlTx.QueryRowContext(ctx, fetched, 0).Scan(&pages))
			runs, err := tx.Runs(store.RunFilter{Owner: "a"}, store.Page{Limit: 100})
			if must(t, sqlTx.QueryRowContext(ctx, fetched, pages).Scan(&pages)); pages > 1000 || len(runs) != 100 {
				t.Errorf("with %d believed to be queued, a list of %d runs read %d pages of the queue", believed, len(runs), pages)
			}
			return err
		}))
	}
}
