package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

const sleeper = `{name: sleeper, nodes: {nap: {sleep: 24h}}}`

func TestAChildIsStartedOnceHoweverOftenItsParentIsReplayed(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, d := servicetest.Start(t, config), newDesk(t)
		s.Post("/v1/pools", `{name: one, slots: 1}`)
		d.add(s.Client, `{name: pay, pool: one, retry_interval: 1ms, params: {n: int}, nodes: {charge: {POST(charge/#{n})POST},
			go: {wait: {topic: go}, depends: charge}, out: {body: "[n, run.workflow]", depends: go}}}`)
		d.add(s.Client, `{name: parent, pool: one, retry_interval: 1ms, nodes: {pay: {call: {workflow: pay, params: {n: "#{3 + 4}"}}}, flaky: {POST(flaky)POST},
			out: {body: pay, depends: [pay, flaky]}}}`)
		d.refuse("/flaky", 503, 3)
		id := s.Run("parent", "{}")
		d.Await("/flaky", 4)
		child := s.Await("/v1/runs?status=waiting&parent="+id, 1)[0]
		wantFields(t, child, "parent_id", id, "cause.type", "call", "cause.depth", "1", "params.n", "7")
		s.AwaitRun(id, "waiting")
		s.Expect(409, "DELETE", "/v1/workflows/pay", "", "in use")
		s.Stop()

		s = servicetest.Start(t, config)
		s.Send("go", "{}")
		wantFields(t, s.AwaitRun(id, "succeeded"), "result", `[7,"pay"]`)
		if len(d.Requests("/charge/7")) != 1 || len(s.List("/v1/runs")) != 2 {
			t.Errorf("the calls were %v", d.heard())
		}
	})
}

func TestAChildsFailureIsItsNodesAndARetryResumesIt(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, d := servicetest.Start(t, config), newDesk(t)
		d.add(s.Client, `{name: child, nodes: {charge: {POST(charge)POST}, mail: {POST(mail)POST, depends: charge}}}`)
		s.Post("/v1/workflows", `{name: parent, nodes: {c: {call: child, retry: {max: 1, interval: 1}}}}`)
		d.refuse("/mail", 404, 2)
		id := s.Run("parent", "{}")
		wantFields(t, s.AwaitRun(id, "failed"), "error.code", "http", "error.status", "404", "error.node", "c")
		s.Expect(200, "POST", "/v1/runs/"+id+"/retry", "")
		wantFields(t, s.AwaitRun(id, "succeeded"), "result.id", "mail")
		d.want(t, "charge mail mail mail")
		wantColumn(t, s.List("/v1/runs?parent="+id), "status", "succeeded")
		wantColumn(t, s.List("/v1/failures"), "kind")

		d.refuse("/mail", 404, 0)
		s.Post("/v1/workflows", `{name: careful, nodes: {c: {call: child, on_error: error.status}}}`)
		wantFields(t, s.AwaitRun(s.Run("careful", "{}"), "succeeded"), "result", "404")
		wantFields(t, s.Expect(200, "POST", "/v1/workflows/careful/call", "{}"), "", "404")
	})
}

func TestChildrenAreCanceledOnceNothingWaitsForThem(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", sleeper)
		s.Post("/v1/workflows", `{name: middle, nodes: {c: {call: sleeper}}}`)
		s.Post("/v1/workflows", `{name: parent, nodes: {tied: {call: middle}, free: {call: {workflow: sleeper, wait: false}}, both: {all: [tied, free]}}}`)
		id := s.Run("parent", "{}")
		s.Await("/v1/runs?status=waiting", 4)
		free := s.Get("/v1/runs/" + id).Text("nodes.free.result.run_id")
		s.Expect(200, "POST", "/v1/runs/"+id+"/cancel", "")
		s.Await("/v1/runs?status=canceled", 3)
		wantColumn(t, s.List("/v1/runs?status=waiting"), "id", free)
		s.Expect(200, "POST", "/v1/runs/"+id+"/retry", "")
		s.Await("/v1/runs?status=waiting", 4)

		for name, nodes := range map[string]string{
			"failing":   `c: {call: sleeper}, go: {sleep: 1ms}, bad: {body: throw 1, depends: go}, end: {body: 1, depends: [c, bad]}`,
			"impatient": `c: {call: sleeper, timeout: 50ms, on_error: "0"}, end: {sleep: 24h, depends: c}`,
			"racing":    `xs: {body: "[1]"}, c: {call: sleeper}, each: {fork: {node: c}, depends: xs}, go: {sleep: 50ms}, r: {race: [each, go]}, end: {sleep: 24h, depends: r}`,
		} {
			s.Post("/v1/workflows", `{name: `+name+`, nodes: {`+strings.Replace(nodes, "go: {sleep: 1ms}", "go: {wait: {topic: go}}", 1)+`}}`)
			id := s.Run(name, "{}")
			child := s.Await("/v1/runs?parent="+id, 1)[0].Text("id")
			if name == "failing" {
				s.Send("go", "{}")
			}
			s.AwaitRun(child, "canceled")
		}
	})
}

func TestAParentIsUndoneAfterItsChild(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s, d := servicetest.Start(t, config), newDesk(t)
		d.add(s.Client, `{name: child, nodes: {charge: {POST(charge)POST, undo: refund}, nap: {sleep: 24h, depends: charge},
			pause: {sleep: 200ms}, refund: {POST(refund)POST, depends: pause}}}`)
		d.add(s.Client, `{name: releaser, nodes: {a: {POST(release)POST}}}`)
		d.add(s.Client, `{name: parent, nodes: {reserve: {POST(reserve)POST, undo: release}, pay: {call: child, depends: reserve}, release: {call: releaser}}}`)
		id := s.Run("parent", "{}")
		s.Await("/v1/runs?status=waiting", 2)
		s.Expect(200, "POST", "/v1/runs/"+id+"/cancel", "")
		wantFields(t, s.AwaitRun(id, "canceled"), "undone", `["reserve"]`)
		d.want(t, "reserve charge refund release")
		wantColumn(t, s.List("/v1/runs?parent="+id), "status", "canceled", "succeeded")
	})
}

func TestAForkOfChildrenGivesTheirResultsInOrder(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: child, params: {n: int}, nodes: {nap: {sleep: {for: n % 3 * 20}}, out: {body: n * 2, depends: nap}}}`)
		s.Post("/v1/workflows", `{name: parent, nodes: {xs: {body: "[...Array(100).keys()]"}, each: {fork: {node: c}, depends: xs},
			c: {call: {workflow: child, params: {n: "#{item}"}}}, right: {body: "each.length + ' ' + each.every((x, i) => x == 2 * i)", depends: each}}}`)
		wantFields(t, s.AwaitRun(s.Run("parent", "{}"), "succeeded"), "result", "100 true")
		s.Await("/v1/runs?workflow=child", 100)
		wantFields(t, s.Expect(200, "POST", "/v1/workflows/parent/call", "{}"), "", "100 true")
		s.Await("/v1/runs?workflow=child", 100)
	})
}

func TestCallsCountTowardsTheChainsLimits(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	config.Limits.ChainDepth, config.Limits.ChainRuns = 4, 10
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: again, nodes: {c: {call: again}}}`)
	wantFields(t, s.AwaitRun(s.Run("again", "{}"), "failed"), "error.code", "limit")
	s.Await("/v1/runs", 4)
	s.Expect(422, "POST", "/v1/workflows/again/call", "{}", "depth limit of 4")
	s.Expect(204, "DELETE", "/v1/workflows/again", "")

	s.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/workflows", `{name: wide, params: {n: int}, nodes: {xs: {body: "Array(n).fill(0)"}, each: {fork: {node: c}, depends: xs}, c: {call: echo}}}`)
	s.AwaitRun(s.Run("wide", `{"n": 10}`), "succeeded")
	wantFields(t, s.AwaitRun(s.Run("wide", `{"n": 11}`), "failed"), "error.code", "limit")
	s.Expect(422, "POST", "/v1/workflows/wide/call", `{"n": 11}`, "limit of 10 runs")
}

func TestACallIsCheckedWhenItIsDefinedAndWhenItIsMade(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	shop, portal := s.AddClient("shop"), s.AddClient("portal")
	shop.Post("/v1/workflows", `{name: quote, params: {sku: string}, nodes: {inner: {body: "if (sku == 'x') throw new Error('private'); 5"}, price: {body: inner, depends: inner}}}`)
	define := func(c *servicetest.Client, status int, call string, texts ...string) {
		t.Helper()
		c.Expect(status, "PUT", "/v1/workflows/f", fmt.Sprintf("params: {sku: any}\nnodes:\n  c:\n    call: %s\n", call), texts...)
	}
	define(shop, 422, `quot`, `f:4:11: there is no workflow \"quot\"; did you mean \"quote\"`)
	define(shop, 422, `quote`, `needs the parameter \"sku\"`)
	define(shop, 422, `{workflow: quote, params: {sky: 1}}`, `f:4:38: the workflow \"quote\" has no parameter \"sky\"`)
	define(shop, 422, `{workflow: quote, params: {sku: 1}}`, `parameter \"sku\" must be string, not the int 1`)
	define(shop, 422, `{workflow: quote, node: prize, params: {sku: a}}`, `unknown node \"prize\"`)

	const call = `{workflow: quote, owner: shop, params: {sku: "#{sku}"}}`
	define(portal, 403, call, "no grant")
	shop.Post("/v1/users", `{client_id: portal, operations: [trigger]}`)
	define(portal, 422, `{workflow: quote, owner: shop, node: inner, params: {sku: a}}`, "expose")
	define(portal, 201, call)
	wantFields(t, portal.AwaitRun(portal.Run("f", `{"sku": "jam"}`), "succeeded"), "result", "5")
	wantFields(t, portal.AwaitRun(portal.Run("f", `{"sku": 1}`), "failed"), "error.code", "params")
	failed := portal.AwaitRun(portal.Run("f", `{"sku": "x"}`), "failed")
	if called := portal.Expect(500, "POST", "/v1/workflows/f/call", `{"sku": "x"}`); failed.Text("error.code") != "script" || strings.Contains(failed.Body+called.Body, "private") {
		t.Errorf("got %s and %s", failed.Body, called.Body)
	}
	wantColumn(t, shop.List("/v1/runs"), "cause.client", "portal", "portal")
	shop.Expect(204, "DELETE", "/v1/users/portal", "")
	wantText(t, portal.AwaitRun(portal.Run("f", `{"sku": "jam"}`), "failed"), "no grant")
}

func TestAProjectsWorkflowsCallEachOtherInAnyOrder(t *testing.T) {
	t.Parallel()
	config, _, write := emptyProject(t)
	write("workflows/a.yaml", `{params: {n: int}, nodes: {c: {when: n > 0, call: {workflow: b, params: {n: "#{n - 1}"}}, otherwise: "'a'"}, p: {publish: {topic: done, data: {}}, depends: c}}}`)
	write("workflows/b.yaml", `{params: {n: int}, nodes: {c: {call: {workflow: a, params: {n: "#{n}"}}}}}`)
	write("workflows/echo.yaml", echoWorkflow)
	write("rules/done.yaml", `{topic: done, match: "true", run: echo}`)
	s := servicetest.Start(t, config)
	s.AwaitRun(s.Run("a", `{"n": 2}`), "succeeded")
	s.Await("/v1/runs?rule=done", 3)
}

func TestAnEventIsPublishedOnceAndCarriesOnItsChain(t *testing.T) {
	onEachTopic(t, func(t *testing.T, config server.Config, topic string) {
		config.Limits.ChainDepth = 3
		s, d := servicetest.Start(t, config), newDesk(t)
		flow := `{name: f, retry_interval: 1ms, params: {n: int}, nodes: {p: {publish: {topic: ` + topic + `, data: {n: "#{n + 1}"}}}, flaky: {POST(flaky)POST, depends: p}, out: {body: p, depends: flaky}}}`
		s.Expect(422, "POST", "/v1/workflows", `{name: f, nodes: {p: {publish: {topic: nowhere, data: {}}}}}`, `there is no topic \"nowhere\"`)
		s.Post("/v1/topics", `{name: `+topic+`, key: n}`)
		d.add(s.Client, flow)
		s.Post("/v1/rules", `{name: again, topic: `+topic+`, match: n < 10, run: f}`)
		d.refuse("/flaky", 503, 2)
		first := s.AwaitRun(s.Run("f", `{"n": 0}`), "succeeded")
		s.Await("/v1/audit?outcome=loop", 1)
		runs := s.Await("/v1/runs?status=succeeded&rule=again", 2)
		wantColumn(t, runs, "cause.depth", "1", "2")
		wantFields(t, runs[0], "message_id", first.Text("result.message_id"))
		wantColumn(t, s.List("/v1/audit?outcome=duplicate"), "rule")

		s.Expect(200, "POST", "/v1/workflows/f/call", `{"n": 8}`)
		s.Await("/v1/runs?status=succeeded&rule=again", 3)
	})
}

func TestPublishingNeedsTheRightToWrite(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	team := s.AddClient("team")
	s.Post("/v1/topics", `{name: out, id: order, readers: [team]}`)
	const flow = `{name: f, params: {id: any}, nodes: {p: {publish: {topic: out, data: {order: 7}, id: "#{id}"}}}}`
	team.Expect(403, "POST", "/v1/workflows", flow, "may not write")
	s.Expect(422, "POST", "/v1/workflows", strings.Replace(flow, "out", "pollen.alerts", 1), "only the service writes")
	s.Put("/v1/topics/out", `{id: order, writers: [team]}`)
	team.Post("/v1/workflows", flow)
	wantFields(t, team.AwaitRun(team.Run("f", `{"id": "a"}`), "succeeded"), "result.message_id", "7")
	wantText(t, team.AwaitRun(team.Run("f", `{"id": null}`), "failed"), "id must be text or a number")
	s.Put("/v1/topics/out", `{}`)
	wantText(t, team.AwaitRun(team.Run("f", `{"id": "a"}`), "failed"), "may not write")
}

func TestARunKnowsItsFacts(t *testing.T) {
	t.Parallel()
	s, d := servicetest.Start(t, servicetest.Config(t)), newDesk(t)
	d.add(s.Client, `{name: f, nodes: {a: {POST(a?key=#{run.key})POST}, out: {body: run, depends: a}}}`)
	s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: f}`)
	s.Send("in", `{"messageId": "m1"}`)
	run := s.Await("/v1/runs?status=succeeded", 1)[0]
	wantFields(t, run, "result.id", run.Text("id"), "result.workflow", "f", "result.rule", "all", "result.message_id", "m1", "result.scheduled_for", "null")
	if sent := d.Requests("/a")[0]; sent.Query != "key="+sent.Header.Get("Idempotency-Key") {
		t.Errorf("run.key is not the call's Idempotency-Key: %s", sent.Query)
	}
	s.Post("/v1/workflows", `{name: tick, schedule: "* * * * * *", nodes: {out: {body: run.scheduled_for}}}`)
	servicetest.Eventually(t, "a tick", func() bool { return len(s.List("/v1/runs?status=succeeded&workflow=tick")) > 0 })
	run = s.List("/v1/runs?status=succeeded&workflow=tick")[0]
	wantFields(t, run, "result", run.Text("cause.time"))
}
