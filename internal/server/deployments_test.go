package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// shop is the whole of a project of that name, to be pruned. Each definition is KIND/NAME and then its text.
func shop(definitions ...string) catalog.Deployment {
	d := catalog.Deployment{Whole: []catalog.Scope{{Project: "shop"}}, Prune: true}
	for pair := range slices.Chunk(definitions, 2) {
		kind, name, _ := strings.Cut(pair[0], "/")
		d.Definitions = append(d.Definitions, catalog.Upload{Kind: kind, Name: name, Text: pair[1], Project: "shop"})
	}
	return d
}

func deploy(c *servicetest.Client, status int, d catalog.Deployment, texts ...string) servicetest.Reply {
	body, _ := json.Marshal(d) // plain fields
	return c.Expect(status, "POST", "/v1/deployments", string(body), texts...)
}

const unnamedEcho = `{params: {n: {type: any, default: 0}}, nodes: {out: {body: n}}}`

func TestADeploymentSavesAllOrNothing(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		const serves = `{routes: {GET /a: out}, nodes: {out: {body: "1"}}}`
		deploy(s.Client, 422, shop("var/A", `value: a`, "workflow/a", serves, "rule/r", `{topic: in, match: "true", run: b}`), `no workflow \"b\"`)
		deploy(s.Client, 422, shop("client/a", `{}`))
		wantColumn(t, slices.Concat(s.List("/v1/vars"), s.List("/v1/workflows")), "name")

		d := shop("var/A", `value: a`, "workflow/a", serves)
		deploy(s.Client, 200, d)
		d = shop("var/A", `value: b`, "workflow/renamed", serves)
		d.ETags = map[string]string{"var/A": s.Get("/v1/vars/A").Text("etag"), "workflow/a": s.Get("/v1/workflows/a").Text("etag")}
		edited := s.Expect(200, "PATCH", "/v1/workflows/a", `{slots: 2}`)
		wantFields(t, edited, "project", "shop")
		deploy(s.Client, 412, d, `the workflow \"a\" has been changed`)
		wantFields(t, s.Get("/v1/vars/A"), "value", "a")

		d.ETags["workflow/a"] = edited.Text("etag")
		deploy(s.Client, 200, d)
		wantColumn(t, s.List("/v1/workflows"), "name", "renamed")
		s.Expect(200, "GET", "/api/a", "", "1")
	})
}

func TestARenamedRuleKeepsItsUndecidedEventsAndItsGate(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, topic string) {
		s := servicetest.Start(t, config)
		named := func(bill, batch, workflow string) catalog.Deployment {
			return shop("workflow/"+workflow, unnamedEcho,
				"rule/"+bill, `{topic: `+topic+`, match: n < 100, run: `+workflow+`}`,
				"rule/"+batch, `{topic: `+topic+`, match: n >= 100, batch: {size: 2, every: 1h}, run: {workflow: `+workflow+`, params: {n: $events}}}`)
		}
		deploy(s.Client, 200, named("a", "pairs", "old"))
		s.Send(topic, append(numbered(0, 2), numbered(100, 101)...)...)
		s.Await("/v1/audit?outcome=windowed", 1)
		release := block(s.Client, topic)
		s.Send(topic, blockers(10)...)
		s.Send(topic, numbered(1, 4)...)
		deploy(s.Client, 200, named("b", "twos", "old"), `"renamed_from":"a"`)
		s.Send(topic, numbered(3, 6)...)
		deploy(s.Client, 200, named("c", "twos", "new"), `"renamed_from":"b"`)
		// A new rule with the first name shares nothing with the one that had it.
		s.Post("/v1/rules", `{name: a, topic: `+topic+`, match: n = 0, run: {workflow: new, params: {n: "-1"}}}`)
		s.Send(topic, append(numbered(0, 8), numbered(100, 102)...)...)

		s.Stop() // so that the versions come from the store
		s = servicetest.Start(t, config)
		release(s.Client)
		s.Await("/v1/runs?status=succeeded", 10)
		s.Settle()
		got := slices.Sorted(slices.Values(servicetest.Column(s.List("/v1/runs"), "result")))
		if want := []string{"-1", "0", "1", "2", "3", "4", "5", "6", "7", `[{"messageId":"m100","n":100},{"messageId":"m101","n":101}]`}; !slices.Equal(got, want) {
			t.Errorf("the runs gave %v, want %v", got, want)
		}
	})
}

func TestARuleThatIsRenamedUnderLoadBillsEachOrderOnce(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, topic string) {
		instances := []*servicetest.Service{servicetest.Start(t, config)}
		if config.Database != "" {
			instances = append(instances, servicetest.Start(t, config))
		}
		s, sender := instances[0], instances[len(instances)-1]
		rename := func(number int) {
			deploy(s.Client, 200, shop("workflow/echo", unnamedEcho, fmt.Sprint("rule/bill", number%3), `{topic: `+topic+`, match: "true", run: echo}`))
		}
		rename(0)
		sender.Get("/v1/topics/" + topic)
		const orders, batch = 600, 10
		sent := make(chan int)
		var sending sync.WaitGroup
		sending.Go(func() {
			defer close(sent)
			for first := 0; first < orders; first += batch { // each batch repeats the one before
				events := strings.Join(numbered(max(first-batch, 0), first+batch), "\n")
				if reply, err := sender.With("Content-Type", "application/x-ndjson").Try("POST", "/v1/topics/"+topic+"/events", events); reply.Status != http.StatusAccepted {
					t.Errorf("got %d %s, %v", reply.Status, reply.Body, err)
				}
				if first%(3*batch) == 0 {
					sent <- first
				}
			}
		})
		renames := 0
		for range sent {
			renames++
			rename(renames)
		}
		sending.Wait()
		s.Settle()
		billed := map[string]int{}
		for _, run := range s.Await("/v1/runs?status=succeeded", orders) {
			billed[run.Text("result")]++
		}
		for n := range orders {
			if count := billed[strconv.Itoa(n)]; count != 1 {
				t.Fatalf("order %d was billed %d times", n, count)
			}
		}
	})
}

func TestEventsCannotPutWorkflowsWithTheSameRoute(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/rules", `{name: put, topic: in, match: "true", put_workflow: {definition: flow}}`)
		const event = `{"flow": {"name": "%s", "routes": {"GET /a": "out"}, "nodes": {"out": {"body": "1"}}}}`
		s.Send("in", fmt.Sprintf(event, "first"), fmt.Sprintf(event, "second"))
		if failure := s.Await("/v1/failures", 1)[0]; !strings.Contains(failure.Body, "first") {
			t.Errorf("the failure is %s", failure.Body)
		}
		wantColumn(t, s.Await("/v1/workflows", 1), "name", "first")
	})
}

func TestADeploymentFindsVarsInTheEnvironmentOfTheAdminOnly(t *testing.T) {
	t.Setenv("POLLEN_VAR_URL", "https://shop.example")
	t.Setenv("POLLEN_SECRET_KEY", "k")
	s := servicetest.Start(t, servicetest.Config(t))
	d := shop("connection/shop", `http: {url: "#{var.URL}", headers: {X-Key: "#{secret.KEY}"}}`)
	if reply := deploy(s.Client, 200, d); strings.Contains(reply.Body, "not set") {
		t.Errorf("the admin got %s", reply.Body)
	}
	ann := s.Bearing(s.Post("/v1/clients", `{id: ann}`).Text("token"))
	deploy(ann, 200, d, "the var URL, which is not set", "the secret KEY, which is not set")
}

func TestAClientsPlanWouldCreateATopicThatItCannotSee(t *testing.T) {
	s := servicetest.Start(t, servicetest.Config(t))
	ann := s.Bearing(s.Post("/v1/clients", `{id: ann}`).Text("token"))
	s.Post("/v1/topics", `{name: closed}`)
	s.Post("/v1/topics", `{name: open, readers: [ann]}`)
	for topic, action := range map[string]string{"new": "create", "closed": "create", "open": "update"} {
		body, _ := json.Marshal(shop("topic/"+topic, `id: n`)) // plain fields
		ann.Expect(200, "POST", "/v1/deployments/plan", string(body), `"action":"`+action+`"`)
	}
}
