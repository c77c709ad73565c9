package runs

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

func TestCancelAndRetryFromEachStatus(t *testing.T) {
	const refused = "; only one that failed, was canceled or is retrying can be retried"
	// The answer to a cancel and to a retry: the run's new status, or the refusal.
	for from, answers := range map[store.Status][2]string{
		store.Queued:    {"canceled", "the run is queued" + refused},
		store.Running:   {"canceled", "the run is running" + refused},
		store.Waiting:   {"canceled", "the run is waiting" + refused},
		store.Retrying:  {"canceled", "running"},
		store.Succeeded: {"the run has already succeeded", "the run is succeeded" + refused},
		store.Failed:    {"the run has already failed", "running"},
		store.Canceled:  {"canceled", "running"},
	} {
		t.Run(string(from), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.define("pool", `{name: p, slots: `+map[bool]string{true: "0", false: "2"}[from == store.Queued]+`}`)
				w.workflow(fakeWorkflow(`pool: p`))
				endings := map[store.Status]*flow.Record{store.Waiting: parked, store.Retrying: passingFault, store.Succeeded: success, store.Failed: finalFault}
				for i, id := range []string{"cancel", "retry"} {
					if w.start("fake", id); endings[from] != nil {
						w.end(id, endings[from])
					} else if from == store.Canceled {
						w.did(w.Cancel(w.Context(), admin, id))
					}
					w.wantStatuses(string(from), id)
					act := w.Cancel
					if id == "retry" {
						act = func(ctx context.Context, who auth.Caller, id string) (*store.Run, error) {
							return w.Retry(ctx, who, id, OwnVersion)
						}
					}
					if run, err := act(w.Context(), admin, id); err != nil {
						w.want(id, err, answers[i])
						w.wantStatuses(string(from), id)
					} else {
						w.want(id, run.Status, answers[i])
					}
				}
			})
		})
	}
}

func TestACanceledRunKeepsItsSlotUntilItsWorkStops(t *testing.T) {
	for want, record := range map[string]*flow.Record{"canceled": passingFault, "succeeded": success} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.fake.deaf = true
				w.define("pool", `{name: one, slots: 1}`)
				w.workflow(fakeWorkflow(`pool: one`))
				w.start("fake", "r", "next")
				asked := time.Now()
				w.did(w.Cancel(w.Context(), admin, "r"))
				w.wantBetween("the wait for the run to stop", time.Since(asked), cancelPatience, cancelPatience+time.Second)
				w.wantStatuses("running queued", "r", "next")
				w.want("canceling, and what the executor was told", []any{w.run("r").Canceling, w.fake.canceled}, fmt.Sprintf("[true [%d]]", w.run("r").Seq))
				w.end("r", record)
				w.wantStatuses(want+" running", "r", "next")
				w.want("canceling, and errors", []any{w.run("r").Canceling, w.published(bus.Errors)}, "[false []]")
			})
		})
	}
}

func TestACancelThatComesTooLateSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fake.deaf = true
		w.workflow(fakeWorkflow(""))
		w.start("fake", "r")
		answer := make(chan error)
		go func() {
			_, err := w.Cancel(w.Context(), admin, "r")
			answer <- err
		}()
		time.Sleep(time.Second)
		w.end("r", success)
		w.want("the answer", <-answer, "the run succeeded before it could be stopped")
		trail, err := w.store.Read(w.Context()).AuditTrail(store.AuditFilter{Owner: admin.Owner, Kind: "run"}, store.Page{Limit: 2})
		w.must(err)
		w.want("the last records", []string{trail[1].Outcome, trail[0].Outcome}, "[canceled not_canceled]")
	})
}

func TestACancelReachesTheInstanceThatHoldsTheRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(fakeWorkflow(""))
		w.start("fake", "r")
		w.did(w.instanceOn(w.store).Cancel(w.Context(), admin, "r"))
		w.wantStatuses("running", "r")
		w.did(nil, w.stopCanceled(w.Context()))
		w.wantStatuses("canceled", "r")
	})
}

func TestRetryRenewsOnlyTheRetriesOfAFinishedRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workflow(fakeWorkflow(`max_retry_count: 1, retry_interval: 1h`))
		w.start("fake", "r")
		w.end("r", passingFault)
		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		w.want("retries used", w.run("r").RetryCount, 1)
		w.end("r", passingFault)
		w.want("failures", w.failures(), "[r:http]")

		w.did(w.Retry(w.Context(), admin, "r", OwnVersion))
		run := w.run("r")
		w.want("retries used, not finished, and failures", []any{run.RetryCount, run.FinishedAt.IsZero(), w.failures()}, "[0 true []]")
		w.end("r", success)
		w.want("lifecycle events", w.published(bus.Lifecycle, "sequence", "@id"), "[1:r.2.failed.2 2:r.2.succeeded.3]")
	})
}

func TestLateWordOfACancellationDoesNotStopTheUndo(t *testing.T) {
	inWorld(t, func(w *world) {
		refunded := make(chan struct{})
		w.web.handle("/ship", hang)
		w.web.handle("/refund", func(http.ResponseWriter, *http.Request) { <-refunded })
		w.workflow(`{name: f, nodes: {
			charge: {http: {url: "http://web.test/charge", verb: post}, undo: refund},
			ship: {http: {url: "http://web.test/ship"}, depends: [charge]},
			refund: {http: {url: "http://web.test/refund", verb: post}}}}`)
		w.start("f", "r")
		shipping := w.run("r")
		w.did(w.Cancel(w.Context(), admin, "r"))
		w.stop(shipping.Seq, shipping.Epoch) // as a poll does that read the store just after the cancellation
		close(refunded)
		w.did(nil, nil)
		w.wantStatuses("canceled", "r")
		w.want("what was undone, and the failures", []any{OutcomeOf(w.run("r").Record).Undone, w.failures()}, "[[charge] []]")
	})
}
