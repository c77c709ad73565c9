package runs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// keyed defines the workflow fake, with the parameter k and further keys.
func (w *world) keyed(keys string) { w.Helper(); w.workflow(fakeWorkflow(`params: {k: any}, ` + keys)) }

// keyedOrder has the first letter of its id for k.
func (w *world) keyedOrder(id string) Order {
	order := w.order("fake", id)
	order.Params.Set("k", id[:1])
	return order
}

func (w *world) startKeyed(ids ...string) {
	w.Helper()
	for _, id := range ids {
		w.did(w.Start(w.Context(), admin, w.keyedOrder(id)))
	}
	w.passLimits(0)
}

// startTogether starts the runs in one transaction, as a piece of events does.
func (w *world) startTogether(ids ...string) {
	w.Helper()
	runs := make([]*store.Run, len(ids))
	for i, id := range ids {
		var err error
		runs[i], err = w.keyedOrder(id).Run()
		w.must(err)
	}
	w.did(nil, w.Transact(w.Context(), func(tx *Tx) error {
		_, err := tx.Start(runs...)
		return err
	}))
}

// passLimits moves the clock on, and then does the duties of limits until they have nothing left to do.
func (w *world) passLimits(d time.Duration) {
	w.Helper()
	w.did(nil, w.countBegun(w.Context()))
	time.Sleep(d)
	for range 4 {
		w.did(nil, w.reviewLimits(w.Context()))
		w.did(nil, w.countBegun(w.Context()))
	}
}

func (w *world) audited(outcome string) (reasons []string) {
	w.Helper()
	records, err := w.store.Read(w.Context()).AuditTrail(store.AuditFilter{Owner: auth.Admin, Outcome: outcome}, store.Page{Limit: 100})
	w.must(err)
	for _, record := range slices.Backward(records) {
		reasons = append(reasons, record.RunID+":"+record.Reason)
	}
	return reasons
}

func numberedIDs(letter string, count int) (ids []string) {
	for n := range count {
		ids = append(ids, fmt.Sprint(letter, n))
	}
	return ids
}

func TestARunKeepsItsKeyUntilItEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: {key: k}`)
		w.startKeyed("a1", "a2", "a3", "a4", "b1", "b2")
		w.want("executing", w.executing(), "[a1 b1]")
		w.want("the view", ViewOf(w.run("a2")).Status, store.Queued)
		w.want("the reason", ViewOf(w.run("a2")).WaitsFor, `it waits for another run to end, since the key "a" is at its concurrency limit`)

		w.end("a1", passingFault)
		w.end("b1", parked)
		w.want("executing during a pause and a wait", w.executing(), "[]")
		w.pass(time.Minute)
		w.did(w.Cancel(w.Context(), admin, "a2"))
		w.want("executing once a held run is canceled", w.executing(), "[a1]")
		w.end("a1", finalFault)
		w.did(w.Cancel(w.Context(), admin, "b1"))
		w.want("executing", w.executing(), "[a3 b2]")

		// A run that is retried waits for its key, ahead of those that were created after it.
		w.did(w.Retry(w.Context(), admin, "a2", OwnVersion))
		w.did(w.Retry(w.Context(), admin, "a1", OwnVersion))
		w.wantStatuses("queued queued running queued", "a1", "a2", "a3", "a4")
		for _, id := range []string{"a3", "a1", "a2", "a4"} {
			w.want("executing", w.executing(), "["+id+" b2]")
			w.end(id, success)
		}
	})
}

func TestARunKeepsItsKeyWhileItIsUndone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(`{name: fake, params: {k: any}, concurrency: 1, nodes: {out: {http: {url: "http://shop.test"}, undo: back}, back: {http: {url: "http://shop.test"}}}}`)
		w.startKeyed("a", "b", "c")
		w.end("a", finalFault)
		w.want("executing", w.executing(), "[a]")
		w.end("a", finalFault)
		w.want("executing once the undo has failed", w.executing(), "[b]")

		w.did(nil, w.Transact(w.Context(), func(tx *Tx) error {
			return tx.Redrive(admin, &store.Failure{FailureDetail: store.FailureDetail{Kind: "undo", RunID: "a"}}, OwnVersion)
		}))
		w.want("executing after a redrive", w.executing(), "[b]")
		w.end("b", success)
		w.want("executing", w.executing(), "[a]")
	})
}

func TestSkip(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: {key: k, limit: 2, excess: skip}, slots: 1`)
		w.startTogether("a1", "a2", "a3", "b1")
		_, err := w.Start(w.Context(), admin, w.keyedOrder("a4"))
		w.want("the refusal", refusal.KindOf(err), refusal.Conflict)
		w.want("the audit trail", w.audited(Skipped), `[:the key "a" is at its concurrency limit]`)
		for _, id := range []string{"a3", "a4"} {
			_, err := w.Find(w.Context(), auth.Admin, id)
			w.want("finding "+id, refusal.KindOf(err), refusal.NotFound)
		}

		// A run that is started again, as after a lost answer, is not skipped for its own sake.
		again, err := w.keyedOrder("a1").Run()
		w.must(err)
		w.must(w.Transact(w.Context(), func(tx *Tx) error {
			free, err := tx.Start(again)
			w.want("a repeat", fmt.Sprint(free, again.Skipped), "[false]")
			return err
		}))

		w.end("a1", finalFault)
		w.startKeyed("a4")
		w.did(w.Retry(w.Context(), admin, "a1", OwnVersion))
		w.want("a retry is held, not skipped", w.run("a1").HeldBy.Key(), `"a"`)
	})
}

func TestAScheduleSkipsItsTickWhileTheLastRunGoesOn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(fakeWorkflow(`schedule: "* * * * *", concurrency: {excess: skip}`))
		w.pass(time.Minute)
		w.pass(time.Minute)
		w.want("the audit trail", w.audited(Skipped), "[:the workflow is at its concurrency limit]")
		w.end(w.executing()[0], success)
		w.pass(time.Minute)
		w.want("starts", len(w.fake.started), 2)
	})
}

func TestReplace(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: {key: k, excess: replace}`)
		w.fake.deaf = true
		w.startKeyed("a1", "b1", "a2", "a3")
		w.wantStatuses("running canceled queued running", "a1", "a2", "a3", "b1")
		w.want("which are asked to stop", fmt.Sprint(w.run("a1").Canceling, w.run("b1").Canceling), "true false")
		w.end("a1", finalFault)
		w.wantStatuses("canceled running", "a1", "a3")
		w.want("the audit trail", w.audited("canceled")[1], `a2:a newer run replaces it, since the key "a" is at its concurrency limit`)

		w.end("b1", parked)
		w.startTogether("b2", "b3", "c1", "c2")
		w.wantStatuses("canceled canceled running canceled running", "b1", "b2", "b3", "c1", "c2")
		w.want("the starts", w.fake.started[:3], "[a1 b1 a3]")
		w.want("how many started", len(w.fake.started), 5)
	})
}

func TestReplaceKeepsAsManyAsTheLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: {limit: 2, excess: replace}`)
		w.startKeyed("a", "b", "c")
		w.wantStatuses("canceled running running", "a", "b", "c")
	})
}

func TestAnEditAppliesToTheRunsThatWait(t *testing.T) {
	inWorld(t, func(w *world) {
		edit := func(keys string) {
			w.keyed(keys)
			w.passLimits(0)
		}
		edit(`concurrency: {key: k}`)
		w.startKeyed("a1", "a2", "a3", "a4", "a5", "b1", "b2")
		edit(`concurrency: {key: k, limit: 2}`)
		w.want("executing", w.executing(), "[a1 a2 b1 b2]")
		edit(`concurrency: {key: k}`)
		w.end("a1", success)
		w.want("executing", w.executing(), "[a2 b1 b2]")

		// The runs of a deleted workflow keep the limit that they were created with.
		w.must(w.catalog.Delete(w.Context(), admin, catalog.KindWorkflow, "fake", catalog.Precondition{}))
		w.passLimits(time.Minute)
		w.end("a2", success)
		w.want("executing", w.executing(), "[a3 b1 b2]")
		edit(`throttle: {limit: 1, every: 1h}`)
		w.want("executing", w.executing(), "[a3 a4 a5 b1 b2]")

		w.startKeyed("c", "d", "e")
		w.wantStatuses("running queued queued", "c", "d", "e")
		edit(`throttle: {limit: 1, every: 1m}`)
		w.passLimits(time.Minute)
		w.wantStatuses("running queued", "d", "e")
		edit(`slots: 16`)
		w.wantStatuses("running", "e")
	})
}

func TestRemovingALimitReleasesAQueueOfAnyLength(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: 1, slots: 0`)
		w.startTogether(numberedIDs("a", releasesAtOnce+2)...)
		w.keyed(`slots: 0`)
		w.passLimits(0)
		pools, err := w.store.Read(w.Context()).BusyPools()
		w.must(err)
		w.want("queued and held", fmt.Sprint(pools[0].Queued, pools[0].Held), fmt.Sprint(releasesAtOnce+2, 0))
	})
}

func TestARetryMeetsTheLimitsThatWereAddedSince(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`slots: 16`)
		ids := []string{"a1", "a2", "b1", "c1"}
		w.startKeyed(ids...)
		for _, id := range ids {
			w.end(id, finalFault)
		}
		w.keyed(`concurrency: {key: k}, throttle: {limit: 2, every: 1m}`)
		for _, id := range ids {
			w.did(w.Retry(w.Context(), admin, id, OwnVersion))
		}
		w.want("executing", w.executing(), "[a1 b1]")
		w.passLimits(time.Minute)
		w.want("executing", w.executing(), "[a1 b1 c1]")
	})
}

func TestAThrottleSlides(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`throttle: {limit: 2, every: 1m, key: k}`)
		w.startKeyed("a1")
		w.passLimits(40 * time.Second)
		w.startKeyed("a2", "a3", "a4", "a5", "b1")
		w.want("the reason", WaitsFor(w.run("a3")), `it waits for its throttle, which allows the key "a" no more starts for now`)
		w.passLimits(20*time.Second - time.Microsecond)
		w.want("the starts", w.fake.started, "[a1 a2 b1]")
		w.passLimits(time.Microsecond)
		w.want("the starts", w.fake.started, "[a1 a2 b1 a3]")

		// A further attempt is no start.
		w.end("a3", passingFault)
		w.pass(39 * time.Second)
		w.passLimits(0)
		w.want("the starts", w.fake.started[4:], "[a3]")
		w.passLimits(time.Second)
		w.want("the starts", w.fake.started[4:], "[a3 a4]")
	})
}

func TestAThrottleCountsRealStartsOnly(t *testing.T) {
	inWorld(t, func(w *world) {
		const throttle = `throttle: {limit: 2, every: 1m}, `
		w.keyed(throttle + `slots: 0`)
		w.startKeyed("a", "b", "c", "d", "e", "f")
		w.passLimits(time.Hour)
		w.did(w.Cancel(w.Context(), admin, "a"))
		w.keyed(throttle + `slots: 9`)
		w.did(nil, w.Readmit(w.Context(), "admin/fake"))
		w.want("executing after a pause", w.executing(), "[b c]")

		// The instance dies before it has counted those two. They count from when they are resumed.
		w.shutDown()
		time.Sleep(time.Hour)
		next := w.instanceOn(w.store)
		next.passLimits(0)
		next.want("executing after an outage", next.executing(), "[]")
		claims, err := w.store.RunClaims(w.Context())
		w.must(err)
		next.did(nil, next.takeOver(w.Context(), claims))
		next.passLimits(time.Minute - time.Microsecond)
		next.want("executing", next.executing(), "[b c]")
		next.passLimits(time.Microsecond)
		next.want("executing", next.executing(), "[b c d e]")
	})
}

func TestInstantRunsMeetTheirLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.keyed(`concurrency: {key: k}, throttle: {limit: 4, every: 1m}`)
		w.startKeyed("a1")
		w.fake.instant = true
		w.startTogether("a2", "a3", "b1", "b2")
		w.wantStatuses("queued queued succeeded succeeded", "a2", "a3", "b1", "b2")
		w.end("a1", success)
		w.wantStatuses("succeeded queued", "a2", "a3")
		w.passLimits(time.Minute)
		w.wantStatuses("succeeded", "a3")
	})
}

func TestKeys(t *testing.T) {
	inWorld(t, func(w *world) {
		long := strings.Repeat("é", 3000)
		for _, c := range []struct{ key, params, want string }{
			{`k`, `{"k": 1.0}`, `"1"`},
			{`k`, `{"k": "1"}`, `"1"`},
			{`k`, `{"k": ""}`, `""`},
			{`k`, `{"k": "a/\u0000"}`, `"a/\u0000"`},
			{`k.id`, `{"k": {"id": false}}`, `"false"`},
			{`[k, region]`, `{"k": 7}`, `["7","eu"]`},
			{`k`, `{"k": "` + long + `"}`, `"` + long[:78] + "…"},
			{`k`, `{"k": null}`, "the concurrency key k: it is missing or null"},
			{`k.id`, `{"k": {"ID": 1}}`, "the concurrency key k.id: there is no field id; did you mean ID?"},
			{`[k.id, region]`, `{"k": {}}`, "the concurrency key [k.id, region]: it is missing or null"},
			{`k`, `{"k": [1]}`, "the concurrency key k: it must be text, a number or a bool, but is a list"},
			{`[k, region]`, `{"k": {}}`, "the concurrency key [k, region]: it must be text, a number or a bool, but is a map"},
		} {
			w.workflow(fakeWorkflow(`params: {k: any, region: {default: eu}}, concurrency: {key: ` + c.key + `}`))
			order := w.order("fake", "r")
			order.Params, _ = ParseStored[*value.Object]([]byte(c.params))
			var got string
			if run, err := order.Run(); err != nil {
				got = err.Error()
			} else {
				got = run.Request.Limits.Lane.Key()
			}
			if !strings.Contains(got, c.want) || len(got) > 200 {
				w.Errorf("the key %s of %.50s: got %s, want %s", c.key, c.params, got, c.want)
			}
		}
	})
}
