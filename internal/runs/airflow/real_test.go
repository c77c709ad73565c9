package airflow_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

// These tests use the Airflow of scripts/services, whose DAGs are in integrations/airflow/tests/dags.
// They take turns, and find the DAG runs of earlier rounds still there.

// patiently allows for Airflow, which starts a Python process for each task.
func patiently(t *testing.T, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(4 * time.Minute); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitEnd(t *testing.T, c *servicetest.Client, id, status string) servicetest.Reply {
	t.Helper()
	patiently(t, "the run to end", func() bool { return c.Get("/v1/runs/"+id).At("finished_at") != nil })
	return c.AwaitRun(id, status)
}

// runsWith lists the ids of a DAG's latest runs whose conf has that mark.
func (a realAirflow) runsWith(dag, mark string) (ids []string) {
	page := a.Get(v2 + "/dags/" + dag + "/dagRuns?order_by=-id")
	for i := range page.At("dag_runs").([]value.Value) {
		if run := fmt.Sprint("dag_runs.", i); page.Text(run+".conf.mark") == mark {
			ids = append(ids, page.Text(run+".dag_run_id"))
		}
	}
	return ids
}

func (a realAirflow) pause(dag string, paused bool) {
	a.Expect(200, "PATCH", v2+"/dags/"+dag, fmt.Sprintf(`{"is_paused": %v}`, paused))
}

func proxyTo(t *testing.T, address string) *httputil.ReverseProxy {
	target, err := url.Parse(address)
	servicetest.Must(t, err)
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: &http.Transport{DisableKeepAlives: true}}
}

func TestRealAirflowAcceptsATriggerButItsAnswerIsLost(t *testing.T) {
	af, config := needAirflow(t)
	var triggers atomic.Int64
	var staleToken atomic.Bool
	forward := proxyTo(t, af.URL)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch trigger := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/dagRuns"); {
		case trigger && staleToken.CompareAndSwap(false, true):
			r.Header.Set("Authorization", "Bearer no-longer-good")
			forward.ServeHTTP(w, r)
		case trigger && triggers.Add(1) == 1:
			loseAnswer(w, r, forward)
		case triggers.Load() == 1 && strings.Contains(r.URL.Path, "/dagRuns/"):
			hangUp(w) // nor can Pollen find out, except by triggering again
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	config.Airflow.URL = proxy.URL
	s := servicetest.Start(t, config)
	s.Expect(201, "POST", "/v1/workflows", `{name: nightly, airflow: {dag: lost_answer}, retry_interval: 100ms}`)

	mark := rand.Text()
	id := s.Run("nightly", `{"mark": "`+mark+`", "order": 7615917337495251231}`)
	awaitEnd(t, s.Client, id, "succeeded")
	wantList(t, af.runsWith("lost_answer", mark), id)
	want(t, af.Get(v2+"/dags/lost_answer/dagRuns/"+id), "conf.order", "7615917337495251231")
	if triggers.Load() < 2 {
		t.Fatal("the trigger was not repeated")
	}
}

func TestRealAirflowRefuses(t *testing.T) {
	_, config := needAirflow(t)
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: nightly, airflow: {dag: lost_answer}}`)
	s.Post("/v1/workflows", `{name: unknown, airflow: {dag: no_such_dag}}`)
	wantFailure(t, s.Client, s.Run("unknown", `{}`), "Airflow has no DAG")
	wantFailure(t, s.Client, s.Run("nightly", `{"count": "many"}`), "param count")
}

func TestRealAirflowPausedDAGCancelAndRetry(t *testing.T) {
	af, config := needAirflow(t)
	af.pause("paused", true)
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: nightly, airflow: {dag: paused}}`)
	id := s.Run("nightly", `{}`)
	awaitField(t, s.Client, id, "airflow.warning", "is paused")

	s.Expect(200, "POST", "/v1/runs/"+id+"/cancel", "")
	awaitEnd(t, s.Client, id, "canceled")
	want(t, af.Get(v2+"/dags/paused/dagRuns/"+id), "state", "failed")

	s.Expect(200, "POST", "/v1/runs/"+id+"/retry", "")
	awaitField(t, s.Client, id, "airflow.warning", "is paused")
	af.pause("paused", false)
	want(t, awaitEnd(t, s.Client, id, "succeeded"), "nodes.only.status", "succeeded")
}

func TestRealAirflowBindsTasksToThePool(t *testing.T) {
	af, config := needAirflow(t)
	s := servicetest.Start(t, config)
	pool := "ovens-" + rand.Text()
	s.Post("/v1/pools", `{name: `+pool+`, slots: 1}`)
	s.Post("/v1/workflows", `{name: nightly, airflow: {dag: pooled}, pool: `+pool+`}`)
	has := func(path, field, text string) bool {
		reply, err := af.Try("GET", v2+path, "")
		return err == nil && reply.Text(field) == text
	}
	patiently(t, "the binding", func() bool {
		reply, _ := af.Try("GET", v2+"/variables/pollen_pools", "")
		return strings.Contains(reply.Text("value"), "pooled="+pool)
	})
	af.Expect(200, "PATCH", v2+"/pools/"+pool, `{"pool": "`+pool+`", "slots": 1, "include_deferred": true}`)
	s.Put("/v1/pools/"+pool, `{slots: 2}`)
	patiently(t, "the pool to grow", func() bool { return has("/pools/"+pool, "slots", "2") })
	want(t, af.Get(v2+"/pools/"+pool), "include_deferred", "true", "description", "Managed by Pollen")

	file := af.Get(v2 + "/dags/pooled").Text("file_token")
	var asked time.Time
	patiently(t, "the DAG to be parsed again", func() bool {
		if time.Since(asked) > 15*time.Second { // a parse that was under way swallows the request
			_, _ = af.Try("PUT", v2+"/parseDagFile/"+file, "")
			asked = time.Now()
		}
		return has("/dags/pooled/tasks/plain", "pool", pool)
	})
	id := s.Run("nightly", `{}`)
	want(t, awaitEnd(t, s.Client, id, "succeeded"), "nodes.mapped[1].status", "succeeded")
	want(t, af.Get(v2+"/dags/pooled/dagRuns/"+id+"/taskInstances/mapped/1"), "pool", pool)
	want(t, af.Get(v2+"/dags/pooled/tasks/choosy"), "pool", "its_own")
}

func TestRealAirflowClearsATask(t *testing.T) {
	_, config := needAirflow(t)
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: nightly, airflow: {dag: mended}}`)
	first := s.Run("nightly", `{}`)
	want(t, awaitEnd(t, s.Client, first, "failed"), "error.node", "bake", "nodes.glaze.status", "canceled")
	again := s.Post("/v1/workflows/nightly/runs", `{"node": "bake", "params": {"dag_run_id": "`+first+`"}}`).Text("id")
	want(t, awaitEnd(t, s.Client, again, "succeeded"), "nodes.mix.attempts", "1", "nodes.bake.attempts", "2", "nodes.glaze.status", "succeeded")
}

// relayPlugin passes the plugin's posts on to s, as a client of its own.
func relayPlugin(t *testing.T, s *servicetest.Service) {
	token := s.Post("/v1/clients", `{id: airflow, dags: "*"}`).Text("token")
	listener, err := net.Listen("tcp", servicetest.Need(t, "POLLEN_TEST_AIRFLOW_EVENTS"))
	servicetest.Must(t, err)
	forward := proxyTo(t, s.URL)
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer the-token-of-the-plugin" {
			r.Header.Set("Authorization", "Bearer "+token)
		}
		forward.ServeHTTP(w, r)
	})}
	go web.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { web.Close() })
}

func TestRealPluginAndPollingAgreeOnMessageIDs(t *testing.T) {
	af, polling := needAirflow(t)
	id := "by-hand-" + rand.Text()
	// One service hears only from the plugin, and the other only polls.
	hearing, polled := servicetest.Start(t, servicetest.Config(t)), servicetest.Start(t, polling)
	relayPlugin(t, hearing)
	var events string
	for _, s := range []*servicetest.Service{hearing, polled} {
		s.Post("/v1/workflows", `{name: nightly, airflow: {dag: reported}}`)
		events = listen(s.Client, "events", "pollen.lifecycle", `run_id = "`+id+`"`)
	}
	af.Expect(200, "POST", v2+"/dags/reported/dagRuns", `{"dag_run_id": "`+id+`", "logical_date": null, "conf": {"shop": "north"}}`)
	patiently(t, "the plugin's events", func() bool { return len(hearing.List(events)) >= 3 })

	reported := hearing.Await(events, 3)
	wantList(t, told(reported), "node.retrying bake", "node.succeeded bake", "run.succeeded null")
	want(t, reported[0], "params.event.error.message", "ValueError: the oven is cold", "params.event.params.shop", "north")
	ids := func(runs []servicetest.Reply) []string {
		return slices.Sorted(slices.Values(servicetest.Column(runs, "message_id")))
	}
	wantList(t, ids(polled.Await(events, 2)), ids(reported[1:])...)
}

func TestKafkaTriggersADAGOnceWhoseSuccessTriggersAnother(t *testing.T) {
	af, config := needAirflow(t)
	kafka, mail := servicetest.RealKafka(t), servicetest.NewMailServer(t)
	config.Database, config.Kafka = servicetest.Postgres(t), kafka.Config
	config.Mail.Server, config.Mail.From = mail.Address, "pollen@shop.example"
	s := servicetest.Start(t, config)
	relayPlugin(t, s)
	topic := kafka.CreateTopic("orders", 2)
	s.Post("/v1/topics", `{name: `+topic+`, readers: [ann], start: earliest}`)
	ann := addClient(s, "ann", "upstream, downstream")
	ann.Post("/v1/workflows", `{name: load, airflow: {dag: upstream}, params: {mark: string}}`)
	ann.Post("/v1/workflows", `{name: report, airflow: {dag: downstream}, notify: {email: success}}`)
	ann.Post("/v1/rules", `{name: on-order, topic: `+topic+`, match: 'type = "closed"', run: load}`)
	ann.Post("/v1/rules", `{name: after-load, topic: pollen.lifecycle, match: 'type = "run.succeeded" AND workflow = "load"',
		run: {workflow: report, params: {mark: params.mark}}}`)

	mark := rand.Text()
	for _, partition := range []string{"0", "1"} {
		kcat := exec.CommandContext(t.Context(), "kcat", "-P", "-b", kafka.Config.Brokers[0], "-t", topic, "-p", partition, "-H", "messageId="+mark)
		kcat.Stdin = strings.NewReader(`{"type": "closed", "mark": "` + mark + `"}` + "\n")
		if output, err := kcat.CombinedOutput(); err != nil {
			t.Fatalf("kcat: %v: %s", err, output)
		}
	}
	patiently(t, "the second DAG to succeed", func() bool { return len(ann.List("/v1/runs?workflow=report&status=succeeded")) > 0 })
	ann.Await("/v1/audit?rule=on-order&outcome=duplicate", 1)
	runs := ann.Await("/v1/runs", 2)
	wantList(t, af.runsWith("upstream", mark), runs[0].Text("id"))
	wantList(t, af.runsWith("downstream", mark), runs[1].Text("id"))
	if mails := mail.Await(1); len(mails) != 1 || mails[0].To != "ann@shop.example" || mails[0].Subject != "[pollen] report succeeded" {
		t.Fatalf("got %+v", mails)
	}
}

func TestRealAirflowRunsAChildOnceAndIsCanceledWithItsParent(t *testing.T) {
	af, config := needAirflow(t)
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: load, airflow: {dag: lost_answer}}`)
	s.Post("/v1/workflows", `{name: parent, params: {mark: string}, nodes: {
		nap: {sleep: 50ms},
		load: {call: {workflow: load, params: {mark: "#{mark}"}}},
		after: {body: "'loaded'", depends: [load, nap]}}}`)
	mark := rand.Text()
	id := s.Run("parent", `{"mark": "`+mark+`"}`)
	child := s.Await("/v1/runs?parent="+id, 1)[0].Text("id")
	s.Stop()

	s = servicetest.Start(t, config)
	want(t, awaitEnd(t, s.Client, id, "succeeded"), "result", "loaded")
	want(t, s.Get("/v1/runs/"+child), "airflow.state", "success")
	wantList(t, af.runsWith("lost_answer", mark), child)
	s.Expect(422, "POST", "/v1/workflows/parent/call", `{"mark": "m"}`, "only a durable run can wait")

	// Airflow keeps a run for a later date queued, so this child is sure to be unfinished.
	s.Post("/v1/workflows", `{name: early, nodes: {load: {call: {workflow: load, params: {logical_date: "2099-01-01T00:00:00Z"}}}}}`)
	id = s.Run("early", `{}`)
	child = s.Await("/v1/runs?parent="+id, 1)[0].Text("id")
	awaitField(t, s.Client, child, "airflow.state", "queued")
	s.Expect(200, "POST", "/v1/runs/"+id+"/cancel", "")
	awaitEnd(t, s.Client, child, "canceled")
	want(t, af.Get(v2+"/dags/lost_answer/dagRuns/"+child), "state", "failed")
}
