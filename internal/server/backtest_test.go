package server_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// onEachTopic runs test on every kind of topic, with the name of one that is its own.
func onEachTopic(t *testing.T, test func(t *testing.T, config server.Config, topic string)) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) { test(t, config, "in") })
	t.Run("on", func(t *testing.T) {
		// One partition, since only within one do events keep their order.
		servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) { test(t, kafkaConfig(t, k), k.CreateTopic("in", 1)) })
	})
}

// backtest takes the rule as JSON, and may be given further keys after it.
func backtest(c *servicetest.Client, rule string) servicetest.Reply {
	return c.Expect(200, "POST", "/v1/backtests", `{"rule": `+rule+`}`)
}

func TestABacktestComparesADraftWithTheLiveRule(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, in string) {
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: `+in+`, filter: n != 8}`)
		s.Post("/v1/workflows", `{name: echo, params: {n: int}, nodes: {out: {body: n}}}`)
		s.Post("/v1/rules", `{name: r, topic: `+in+`, match: n < 2 or n = 5, run: echo}`)
		s.Send(in, append(numbered(0, 9), `{"messageId": "m6", "n": 6}`, `{"messageId": "half", "n": 6.5}`)...)
		s.Await("/v1/runs?status=succeeded", 3)
		s.Settle()
		before := len(s.List("/v1/audit"))

		for _, draft := range []string{
			`{"name": "r", "topic": "` + in + `", "match": "n >= 5", "run": "echo"}, "since": "1h"`,
			`"\ufefftopic: ` + in + `\r\nmatch: n >= 5\r\nrun: echo\r\nenabled: false\r\n", "name": "r", "since": "2020-01-01"`,
		} {
			wantFields(t, backtest(s.Client, draft), "topic", in, "events", "11", "filtered", "1",
				"draft.matched", "5", "draft.triggered", "3", "draft.duplicate", "1", "draft.failed", "1", "draft.first_failure.message_id", "half",
				"live.matched", "3", "live.triggered", "3",
				"newly_fired", `{"count":2,"message_ids":["m6","m7"]}`, "stopped", `{"count":2,"message_ids":["m0","m1"]}`)
		}
		wantFields(t, backtest(s.Client, `"r"`), "draft.triggered", "3", "live.triggered", "3", "newly_fired.count", "0", "stopped.count", "0")
		wantFields(t, backtest(s.Client, `"{topic: `+in+`, match: n < 4, run: echo, window: {every: 1h, fire: both}}"`),
			"live", "null", "draft.triggered", "1", "draft.windowed", "3", "draft.held", "1")
		wantFields(t, backtest(s.Client, `"r", "since": "0s"`), "events", "0", "newly_fired.message_ids", "[]")

		s.Await("/v1/audit", before)
		s.Await("/v1/runs", 3)
		s.Await("/v1/failures", 0)
	})
}

func TestExplainAndBacktestReadEveryPartitionOfAnotherProgramsTopic(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		in := k.CreateTopic("in", 3)
		k.Produce(in, 3, numbered(0, 3)...)
		time.Sleep(2 * time.Millisecond) // Kafka's times are in milliseconds
		s := startEchoing(t, kafkaConfig(t, k), in)
		time.Sleep(2 * time.Millisecond)
		k.Produce(in, 3, append(numbered(3, 9), `{"cut": `, "\xff\xfe", `{"n": "no id"}`)...)
		k.ProduceRecords(&kgo.Record{Topic: in}, &kgo.Record{Topic: in, Partition: 1, Value: []byte(numbered(3, 4)[0])})

		for _, failure := range s.Await("/v1/failures", 2) {
			wantFields(t, wantWhy(t, s.Client, "all", failure.Text("message_id"), "undecodable", "decode", "could not be decoded"), "event", "null")
		}
		for _, decision := range s.Await("/v1/audit?outcome=triggered", 7) {
			wantFields(t, wantWhy(t, s.Client, "all", decision.Text("message_id"), "triggered", "", "fired"), "run_id", decision.Text("run_id"))
		}
		s.Await("/v1/audit?outcome=duplicate", 1)
		wantFields(t, wantWhy(t, s.Client, "all", "m3", "triggered", "", "a later copy"), "deliveries", "2")
		wantWhy(t, s.Client, "all", "m1", "no_rule", "rule", "did not exist")
		wantFields(t, backtest(s.Client, `"all"`), "events", "13", "undecodable", "2", "draft.triggered", "10", "draft.duplicate", "1")
	})
}

// A backtest parses only the fields that it needs, so each way to reach one is tried.
func TestABacktestSeesEveryFieldThatARuleReaches(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/topics", `{name: in, id: order.ref}`)
	s.Post("/v1/workflows", `{name: echo, params: {n: int}, nodes: {out: {body: n}}}`)
	const fields = `"n": "first", "\u006e" : 1 , "odd key": 2, "größe": 3, "now": 4, "a_1": {"b": ["}\\\""], "c": 5}, "event": 6`
	s.Send("in", ` {"order": {"ref": 1}, `+fields+`}`, `{"order": {"ref": 1}, `+fields+`}`,
		`{"messageId": "m", `+fields+`}`, `{"messageId": "m", `+fields+`}`,
		`{"specversion": "1.0", "source": "s", "id": "i", `+fields+`}`, `{"specversion": "1.0", "source": "s", "id": "i", `+fields+`}`)
	for _, params := range []string{`{}`, `{"n": "$1.now"}`, `{"n": "XEVENT.now.sum()"}`, `{"n": "1+a_1.c"}`, `{"n": "event"}`, `{"n": "größe"}`, `{"n": "$1.get(\"odd key\")"}`} {
		tried := backtest(s.Client, `{"topic": "in", "match": "true", "run": {"workflow": "echo", "params": `+params+`}}`)
		wantFields(t, tried, "draft.triggered", "3", "draft.duplicate", "3")
	}
}

func TestABacktestRefusesBadInput(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	addEchoRule(s.Client, "")
	refused := func(status int, body string, texts ...string) {
		s.Expect(status, "POST", "/v1/backtests", body, texts...)
	}
	refused(422, `{}`, "needs the key")
	refused(422, `{"rule": "all", "snice": "1h"}`, `did you mean \"since\"`)
	refused(422, `{"rule": "all", "since": "yesterday"}`, "a duration such as")
	refused(422, `{"rule": "all", "since": 2026}`, "a duration such as")
	refused(422, `{"rule": "all", "since": "2999-01-01 09:00:00"}`, "in the future")
	refused(422, `{"rule": "topic: in\nmatch: n >\nrun: echo"}`, `"line":2`)
	refused(422, `{"rule": "{topic: in, match: n > 1, run: ehco}"}`, `did you mean \"echo\"`)
	refused(404, `{"rule": "al"}`, `did you mean \"all\"`)
	refused(404, `{"rule": "{topic: new, match: n > 1, run: echo}"}`, "no topic")
	s.Expect(404, "GET", "/v1/topics/new", "")
}

func TestABacktestFollowsALiveRuleThatIsOffOrElsewhere(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	addEchoRule(s.Client, "enabled: false")
	s.Post("/v1/topics", `{name: other}`)
	s.Send("in", numbered(0, 150)...)
	s.Send("other", numbered(0, 2)...)
	wantFields(t, backtest(s.Client, `"all"`), "live.matched", "0", "newly_fired.count", "150", "newly_fired.message_ids.99", "m99", "newly_fired.message_ids.100", "null")
	s.Put("/v1/rules/all", `{topic: in, match: "true", run: echo}`)
	wantFields(t, backtest(s.Client, `"{name: all, topic: other, match: n >= 0, run: echo}"`), "newly_fired.count", "2", "stopped.count", "150",
		"events", "2", "topics", `["other"]`, "live.topics", `["in"]`, "live.matched", "150")
}

func TestABacktestLeavesOpenWhatAGateStillHolds(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	addEchoRule(s.Client, "")
	s.Send("in", numbered(0, 3)...)
	const last, plain = `{name: all, topic: in, match: n >= 0, run: echo, window: {every: 1h, fire: last}}`, `{name: all, topic: in, match: n >= 0, run: echo, enabled: false}`
	wantFields(t, backtest(s.Client, `"`+last+`"`), "stopped.message_ids", `["m0","m1"]`, "undecided", `{"count":1,"message_ids":["m2"]}`, "draft.held", "1")
	s.Put("/v1/rules/all", last)
	wantFields(t, backtest(s.Client, `"`+plain+`"`), "newly_fired.message_ids", `["m0","m1"]`, "undecided.message_ids", `["m2"]`, "live.held", "1",
		"draft.state", "disabled", "draft.triggered", "3", "live.state", "enabled")
}

func TestABacktestReportsProgressAndEndsWithItsRequest(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	addEchoRule(s.Client, "enabled: false")
	s.Send("in", numbered(0, 1100)...)
	s.Settle()
	streamed := s.With("Accept", "application/x-ndjson").Expect(200, "POST", "/v1/backtests", `{"rule": "all"}`)
	lines := strings.Split(strings.TrimSpace(streamed.Body), "\n")
	wantFields(t, servicetest.ReplyOf([]byte(lines[0])), "progress.events", "500")
	wantFields(t, servicetest.ReplyOf([]byte(lines[len(lines)-1])), "events", "1100", "draft.triggered", "1100")

	// With this transform the last hundred events take over eight minutes.
	s.Put("/v1/topics/in", `{engine: js, transform: "while (event.n >= 1000) {}; event"}`)
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 4 {
		request, err := http.NewRequestWithContext(ctx, "POST", s.URL+"/v1/backtests", strings.NewReader(`{"rule": "all"}`))
		servicetest.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+servicetest.AdminToken)
		callers.Go(func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				t.Errorf("a backtest ended by itself, with %s", response.Status)
				response.Body.Close()
			}
		})
	}
	awaitRunning := func(count string) {
		servicetest.Eventually(t, count+" backtests", func() bool {
			return strings.Contains(s.Get("/metrics").Body, "\npollen_backtests_running "+count+"\n")
		})
	}
	awaitRunning("4")
	s.Expect(429, "POST", "/v1/backtests", `{"rule": "all"}`, "limit")
	s.Send("in", `{"n": 1}`)
	s.Settle()
	cancel()
	callers.Wait()
	awaitRunning("0")
}

// Real time passes between the batches, so windows open and close as they happen to.
// Whatever they did, the backtest must find the same from the events' times.
func TestABacktestOfAnUnchangedRuleIsWhatTheServiceDecided(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, in string) {
		random := rand.New(rand.NewPCG(7, 7))
		pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: `+in+`, filter: n != 3}`)
		s.Post("/v1/pools", `{name: shut, slots: 0}`)
		s.Post("/v1/workflows", `{name: echo, pool: shut, params: {n: int}, nodes: {out: {body: n}}}`)
		const rules, batches = 16, 25
		// Kafka may show a record after a window has closed that its time belongs in. So there, windows that hold stay open.
		staysOpen := func(i int) bool { return len(config.Kafka.Brokers) > 0 && (i%4 == 1 || i%4 == 2) }
		for i := range rules {
			every := pick("3ms", "10ms", "40ms")
			if staysOpen(i) {
				every = "1h"
			}
			window := fmt.Sprintf("{every: %s, key: %s, fire: %s}", every, pick("null", "shop"), []string{"first", "last", "both", ""}[i%4])
			if i%4 == 3 {
				window = "null"
			}
			s.Post("/v1/rules", fmt.Sprintf(`{name: r%d, topic: %s, match: %s, run: echo, window: %s}`, i, in, pick("n >= 0", "n > 4", "shop = 1 or n < 2"), window))
		}
		for range batches {
			events := make([]string, 1+random.IntN(6))
			for i := range events {
				events[i] = fmt.Sprintf(`{"messageId": "m%d", "shop": %d, "n": %d%s}`, random.IntN(150), random.IntN(3), random.IntN(10), pick("", "", "", "", ".5"))
			}
			s.Send(in, events...)
			time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
		}
		for i := range rules {
			name := fmt.Sprint("r", i)
			var tried servicetest.Reply
			servicetest.Eventually(t, "the windows to close", func() bool {
				tried = backtest(s.Client, `"`+name+`"`)
				return staysOpen(i) || tried.Text("draft.held") == "0"
			})
			var counts map[string]int
			var fired []string
			servicetest.Eventually(t, "as many decisions as in "+tried.Body, func() bool {
				counts, fired = finalOutcomes(s.List("/v1/audit?rule=" + name))
				return fmt.Sprint(counts["matched"], counts["windowed"]) == tried.Text("draft.matched")+" "+tried.Text("draft.windowed")
			})
			for _, outcome := range []string{"triggered", "duplicate", "failed"} {
				wantFields(t, tried, "draft."+outcome, fmt.Sprint(counts[outcome]))
			}
			wantFields(t, tried, "live", tried.Text("draft"), "newly_fired.count", "0", "stopped.count", "0")

			never := backtest(s.Client, `"{name: `+name+`, topic: `+in+`, match: n < 0, run: echo}"`)
			ids := strings.FieldsFunc(never.Text("stopped.message_ids"), func(r rune) bool { return strings.ContainsRune(`[",]`, r) })
			if slices.Sort(ids); !slices.Equal(ids, fired) || counts["matched"] == 0 {
				t.Fatalf("%s fired on %v, but its backtest on %v", name, fired, ids)
			}
		}
	})
}

// finalOutcomes counts an event that a window held, and then let go, by how it ended.
func finalOutcomes(audit []servicetest.Reply) (counts map[string]int, fired []string) {
	counts = map[string]int{}
	windowed := map[string]bool{}
	for _, record := range audit {
		id, outcome := record.Text("message_id"), record.Text("outcome")
		if counts[outcome]++; windowed[id] && outcome != "duplicate" {
			counts["windowed"]--
		} else {
			counts["matched"]++
		}
		if windowed[id] = windowed[id] || outcome == "windowed"; outcome == "triggered" {
			fired = append(fired, id)
		}
	}
	slices.Sort(fired)
	return counts, fired
}

func TestABacktestReadsFieldsInBackticks(t *testing.T) {
	t.Parallel()
	s := startEchoing(t, servicetest.Config(t), "in")
	s.Send("in", `{"shop-id": 1}`, `{"shop-id": 2}`, `{"shop-id": 2}`)
	wantFields(t, backtest(s.Client, `{"name": "r", "topic": "in", "match": "true", "run": "echo", "window": {"every": "1h", "key": "`+"`shop-id`"+`"}}`),
		"draft.triggered", "2", "draft.windowed", "1")
}
