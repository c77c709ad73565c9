package runs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/local"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/cluster/takeover"
	"github.com/pollen-flow/pollen/internal/notify"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var admin = auth.Caller{Actor: auth.Admin, Owner: auth.Admin}

// A world is a runner on a SQLite store, inside a synctest bubble. Its clock starts at midnight UTC on
// 2000-01-01. No duty runs unless a test calls it, and each helper returns once all goroutines are at rest.
type world struct {
	*testing.T
	*Runner
	folder string
	fake   *fakeExecutor
	web    *fakeWeb
}

// emptyStore is the file of a store that has been migrated, which takes longer than most tests do.
var emptyStore = sync.OnceValues(func() ([]byte, error) {
	folder, err := os.MkdirTemp("", "pollen-runs-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	s, err := store.OpenSQLite(context.Background(), folder, slog.New(slog.DiscardHandler))
	if err == nil {
		err = s.Close()
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(folder, "pollen.db"))
})

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	file, err := emptyStore()
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, folder: t.TempDir()}
		w.must(os.WriteFile(filepath.Join(w.folder, "pollen.db"), file, 0o600))
		s, err := store.OpenSQLite(t.Context(), w.folder, slog.New(slog.DiscardHandler))
		w.must(err)
		t.Cleanup(func() { w.must(s.Close()) })
		test(w.instanceOn(s))
	})
}

// instanceOn returns another instance on the store, with its own executors and metrics.
func (w *world) instanceOn(s *store.Store) *world {
	w = &world{T: w.T, folder: w.folder, fake: &fakeExecutor{working: map[string]*fakeAttempt{}}, web: new(fakeWeb)}
	log := slog.New(slog.DiscardHandler)
	c := Config{Limits: limits.Default(), Store: s, Outbox: local.New(s, log, local.Alone), Instance: takeover.New(s), Telemetry: telemetry.New(log, nil)}
	c.Bus, c.Queue, c.Executors = c.Outbox, jobs.New(s, c.Instance, log), []Executor{w.fake, Flows{}}
	c.Catalog = catalog.New(catalog.Config{
		Limits: c.Limits, Store: s, Outbox: c.Outbox, Bus: c.Bus, Vault: auth.NewVault("key"), Log: log,
		LookBack: func(*store.Tx, []*catalog.Wait) error { return nil }, // the topics have no earlier events
	})
	var err error
	outbound, err := auth.NewOutbound(nil, func(http.RoundTripper) http.RoundTripper { return w.web })
	w.must(err)
	c.Equip = func(owner string, options *flow.Options) {
		options.Client, options.Secret = outbound.For(owner), c.Catalog.Secrets(owner)
	}
	c.Notifier, err = notify.New(notify.Config{}, c.Catalog, outbound, c.Telemetry)
	w.must(err)
	w.Runner = New(c)
	c.Notifier.Work(c.Queue, w.FailNotice)
	w.must(c.Queue.Open())
	w.must(c.Catalog.Refresh(w.Context()))
	w.Cleanup(w.shutDown)
	return w
}

// shutDown stops the runner without waiting for its attempts to finish.
func (w *world) shutDown() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	w.Stop(ctx)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// did checks the outcome of a call to the runner, and waits for what the call set off.
func (w *world) did(_ *store.Run, err error) {
	w.Helper()
	w.must(err)
	synctest.Wait()
}

// want compares how got and want print.
func (w *world) want(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) define(kind, source string) {
	w.Helper()
	_, err := w.catalog.Put(w.Context(), admin, catalog.Draft{Kind: kind, Source: []byte(source)}, catalog.Replace)
	w.must(err)
}

func (w *world) workflow(source string) { w.Helper(); w.define(catalog.KindWorkflow, source) }

func (w *world) order(workflow, id string) Order {
	w.Helper()
	found, err := w.catalog.Workflow(auth.Admin, workflow)
	w.must(err)
	return Order{Workflow: found, ID: id, Params: value.NewObject(0), Retry: catalog.Retry{Max: -1}}
}

func (w *world) start(workflow string, ids ...string) {
	w.Helper()
	for _, id := range ids {
		w.did(w.Start(w.Context(), admin, w.order(workflow, id)))
	}
}

func (w *world) run(id string) *store.Run {
	w.Helper()
	run, err := w.Find(w.Context(), auth.Admin, id)
	w.must(err)
	return run
}

// wantStatuses takes the statuses of the runs, separated by spaces.
func (w *world) wantStatuses(want string, ids ...string) {
	w.Helper()
	var got []string
	for _, id := range ids {
		got = append(got, string(w.run(id).Status))
	}
	w.want(fmt.Sprint("the statuses of ", ids), strings.Join(got, " "), want)
}

// pass moves the clock on, and then does the timers' duties once.
func (w *world) pass(d time.Duration) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.must(w.wakeDue(w.Context()))
	w.did(nil, w.startScheduled(w.Context()))
}

// awaitWake checks that the run r sleeps until its WakeAt, moves the clock there, and returns how far that was.
func (w *world) awaitWake() time.Duration {
	w.Helper()
	const id = "r"
	before := w.run(id)
	pause := time.Until(before.WakeAt)
	w.pass(pause - time.Microsecond)
	w.want("the epoch just before the run is due", w.run(id).Epoch, before.Epoch)
	w.pass(time.Microsecond)
	w.want("the epoch once the run is due", w.run(id).Epoch, before.Epoch+1)
	return pause
}

// published lists the events of a built-in topic, each as the text of some of its fields. "@id" is its message id.
func (w *world) published(topic string, fields ...string) (events []string) {
	w.Helper()
	for records, err := range w.outbox.Scan(w.Context(), topic, time.Time{}) {
		w.must(err)
		for _, record := range records {
			event, err := ParseStored[*value.Object](record.Value)
			w.must(err)
			event.Set("@id", record.Header(bus.HeaderMessageID))
			var texts []string
			for _, name := range fields {
				field, _ := event.Get(name)
				texts = append(texts, value.Text(field))
			}
			events = append(events, strings.Join(texts, ":"))
		}
	}
	return events
}

// counted lists the series of a counter, each as its labels' values and its count.
func (w *world) counted(metric string) (series []string) {
	w.Helper()
	families, err := w.telemetry.Registry.Gather()
	w.must(err)
	for _, family := range families {
		if family.GetName() != metric {
			continue
		}
		for _, m := range family.GetMetric() {
			var text string
			for _, label := range m.GetLabel() {
				text += label.GetValue() + ":"
			}
			series = append(series, fmt.Sprint(text, m.GetCounter().GetValue()))
		}
	}
	return series
}

func (w *world) failures() (codes []string) {
	w.Helper()
	failures, err := w.store.Read(w.Context()).Failures(store.FailureFilter{Owner: auth.Admin}, store.Page{Limit: 100})
	w.must(err)
	for _, f := range failures {
		codes = append(codes, f.RunID+":"+f.Code)
	}
	return codes
}

// notices counts the webhooks that wait to be sent. The queue is never started, so none is.
func (w *world) notices() (count int) {
	w.Helper()
	w.sql(`SELECT count(*) FROM river_job WHERE kind = 'webhook'`, &count)
	return count
}

// sql runs a statement beside the store, and reads its one row if it is given somewhere to put that.
func (w *world) sql(statement string, into ...any) {
	w.Helper()
	db, err := sql.Open("sqlite", filepath.Join(w.folder, "pollen.db"))
	w.must(err)
	defer db.Close()
	if len(into) > 0 {
		err = db.QueryRow(statement).Scan(into...)
	} else {
		_, err = db.Exec(statement)
	}
	w.must(err)
}
