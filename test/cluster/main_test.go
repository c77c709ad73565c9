//go:build unix

// Package cluster_test runs several instances, as processes, on real Kafka and PostgreSQL.
package cluster_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/cli"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestMain(m *testing.M) { servicetest.Main(m, cli.Main) }

var must, eventually = servicetest.Must, servicetest.Eventually

// partitions is enough for each of three instances to have some.
const partitions = 6

// A cluster is a database, a consumer group and one topic.
type cluster struct {
	*testing.T
	kafka    *servicetest.Kafka
	database string
	topic    string
}

// newCluster uses the services that the tests share.
func newCluster(t *testing.T) *cluster {
	t.Parallel()
	k := servicetest.RealKafka(t)
	return &cluster{t, k, servicetest.Postgres(t), k.CreateTopic("in", partitions)}
}

func (c *cluster) start() *servicetest.Process {
	c.Helper()
	return servicetest.StartProcess(c, append(c.kafka.Flags(), "--db", c.database, "--data", c.TempDir())...)
}

// startSeveral returns once that many instances share the topic. setUp must register it.
func (c *cluster) startSeveral(count int, setUp func(*servicetest.Client)) (all []*servicetest.Process) {
	c.Helper()
	for range count {
		all = append(all, c.start())
	}
	setUp(all[0].Client)
	c.kafka.AwaitMembers(c.topic, count)
	return all
}

func (c *cluster) sql() *sql.DB {
	db, err := sql.Open("pgx", c.database)
	must(c, err)
	c.Cleanup(func() { db.Close() })
	return db
}

func (c *cluster) produce(events ...string) {
	c.Helper()
	c.kafka.Produce(c.topic, partitions, events...)
}

// addEcho adds a rule named all that gives back the n of each event.
func (c *cluster) addEcho(admin *servicetest.Client) {
	admin.Post("/v1/workflows", `{name: echo, events: runs, params: {n: int}, nodes: {out: {body: n}}}`)
	admin.Post("/v1/rules", `{name: all, topic: `+c.topic+`, match: "true", run: echo}`)
}

// addCaller adds a rule named all whose runs, in a pool of that many slots, call url with the n of their event.
func (c *cluster) addCaller(admin *servicetest.Client, slots int, url string) {
	admin.Post("/v1/pools", fmt.Sprintf(`{name: shared, slots: %d}`, slots))
	admin.Post("/v1/workflows", `{name: call, pool: shared, params: {n: int}, nodes: {out: {http: {url: "`+url+`?#{n}"}, timeout: 5m}}}`)
	admin.Post("/v1/rules", `{name: all, topic: `+c.topic+`, match: "true", run: call}`)
}

// numbered returns events with the ids and ns from first up to but excluding end.
func numbered(first, end int) (events []string) {
	for n := first; n < end; n++ {
		events = append(events, fmt.Sprintf(`{"messageId": "m%d", "n": %d}`, n, n))
	}
	return events
}

// wantOneRunEach checks that of the numbered events before end, those that match have
// one run of the rule all, which succeeded, and one record of it, and the others none.
func (c *cluster) wantOneRunEach(admin *servicetest.Client, end int, matches func(n int) bool) {
	c.Helper()
	admin.Settle()
	runs, triggered := map[string]int{}, map[string]int{}
	for _, run := range admin.List("/v1/runs?rule=all") {
		if runs[run.Text("params.n")]++; run.Text("status") != "succeeded" {
			c.Fatalf("a run did not succeed: %s", run.Body)
		}
	}
	for _, record := range admin.List("/v1/audit?rule=all&outcome=triggered") {
		triggered[strings.TrimPrefix(record.Text("message_id"), "m")]++
	}
	for n := range end {
		want, id := 0, fmt.Sprint(n)
		if matches(n) {
			want = 1
		}
		if runs[id] != want || triggered[id] != want {
			c.Fatalf("the event %d has %d runs and %d triggered records, want %d", n, runs[id], triggered[id], want)
		}
	}
}

func always(int) bool { return true }

func sorted(items []servicetest.Reply, path string) string {
	return strings.Join(slices.Sorted(slices.Values(servicetest.Column(items, path))), " ")
}
