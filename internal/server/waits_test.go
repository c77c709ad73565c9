package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// addOrderFlow adds a workflow that waits for the payment of order n, and a rule that starts it.
func addOrderFlow(c *servicetest.Client, flowKeys, waitKeys, nodeKeys string) {
	c.Post("/v1/workflows", fmt.Sprintf(`{name: order, params: {n: int}, %s nodes: {
		paid: {wait: {topic: payments, match: status = "paid", key: order.id, equals: n, %s}, %s},
		ship: {body: paid.amount, depends: [paid]}}}`, flowKeys, waitKeys, nodeKeys))
	c.Post("/v1/rules", `{name: orders, topic: in, match: "true", run: order}`)
}

func payment(order, amount int) string {
	return fmt.Sprintf(`{"status": "paid", "order": {"id": %d}, "amount": %d}`, order, amount)
}

func TestAWaitParksWithoutASlotAndOutlivesItsVersion(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/pools", `{name: one, slots: 1}`)
		addOrderFlow(s.Client, "pool: one,", "", "")
		s.Expect(422, "POST", "/v1/workflows/order/call", `{"n": 1}`, "durable")
		s.Send("in", numbered(1, 4)...)
		runs := s.Await("/v1/runs?status=waiting", 3)
		wantFields(t, runs[0], "nodes.paid.status", "waiting")
		s.Expect(200, "POST", "/v1/runs/"+runs[2].Text("id")+"/cancel", "")
		s.Put("/v1/workflows/order", `{params: {n: int}, nodes: {ship: {body: 0}}}`)
		s.Stop()

		s = servicetest.Start(t, config)
		s.Send("payments", `{"status": "declined", "order": {"id": 1}}`, payment(2, 20), payment(2, 21), payment(3, 30), payment(4, 40))
		wantFields(t, s.AwaitRun(runs[1].Text("id"), "succeeded"), "result", "20")
		s.Settle()
		wantColumn(t, s.List("/v1/runs"), "status", "waiting", "succeeded", "canceled")
	})
}

func TestTheAwaitedEventMayComeRightBehindOrAhead(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: payments}`)
		s.Send("payments", payment(0, 0)) // consumed before any workflow waits for it
		s.Settle()
		addOrderFlow(s.Client, "", "lookback: 1h", "")
		const orders = 60
		for n := range orders {
			if n%3 == 1 {
				s.Send("payments", payment(n, n))
			}
			s.Send("in", numbered(n, n+1)...)
			if n%3 != 1 && n > 0 {
				s.Send("payments", payment(n, n))
			}
		}
		for _, run := range s.Await("/v1/runs?status=succeeded", orders) {
			wantFields(t, run, "result", run.Text("params.n"))
		}
	})
}

func TestTimeoutsIncludeParkedTime(t *testing.T) {
	for name, c := range map[string]struct{ flow, node, status, field, want string }{
		"node":     {"", "timeout: 200ms", "failed", "error.code", "timeout"},
		"flow":     {"timeout: 200ms,", "", "failed", "error.code", "timeout"},
		"on_error": {"", `timeout: 200ms, on_error: "({amount: -1})"`, "succeeded", "result", "-1"},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
				s := servicetest.Start(t, config)
				addOrderFlow(s.Client, c.flow, "lookback: 0", c.node)
				s.Send("payments", payment(1, 10)) // before the lookback
				s.Settle()
				wantFields(t, s.AwaitRun(s.Run("order", `{"n": 1}`), c.status), c.field, c.want, "retry_count", "0")
			})
		})
	}
}

func TestALongerLookbackReachesFurtherBack(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/topics", `{name: payments}`)
	s.Send("payments", `{"n": 1}`)
	s.Settle()
	time.Sleep(10 * time.Millisecond)
	s.Post("/v1/workflows", `{name: f, nodes: {paid: {wait: {topic: payments, lookback: 1ms}}}}`)
	s.Put("/v1/workflows/f", `{nodes: {paid: {wait: {topic: payments, lookback: 1h}}}}`)
	wantFields(t, s.AwaitRun(s.Run("f", "{}"), "succeeded"), "result.n", "1")
}
