package server_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// keptEvents reads every page of a topic's events, in the order of the pages, and returns the last page too.
func keptEvents(c *servicetest.Client, path string) (items []servicetest.Reply, last servicetest.Reply) {
	for last = c.Get(path); ; last = c.Get(path + "&cursor=" + last.Text("next")) {
		if items = append(items, last.Items()...); last.At("next") == nil {
			return items, last
		}
	}
}

// wantEachOnce wants the events of numbered(first, end) in any order, since records of one moment on different partitions have none.
func wantEachOnce(t *testing.T, items []servicetest.Reply, first, end int) {
	t.Helper()
	var want []string
	for n := first; n < end; n++ {
		want = append(want, fmt.Sprint("m", n))
	}
	if got := slices.Sorted(slices.Values(servicetest.Column(items, "message_id"))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("got the %d events %.300s, want those from %d until %d", len(got), fmt.Sprint(got), first, end)
	}
}

// checkPaging goes through a topic with 300 events in both directions, and then follows it.
func checkPaging(t *testing.T, c *servicetest.Client, topic string, send func(events ...string)) {
	t.Helper()
	events := "/v1/topics/" + topic + "/events"
	path := events + "?limit=70"
	fromNothing := c.Get(path).Text("follow")
	send(numbered(0, 300)...)
	first := c.Get(path)
	back, _ := keptEvents(c, path)
	wantEachOnce(t, back, 0, 300)
	on, last := keptEvents(c, path+"&order=oldest")
	wantEachOnce(t, on, 0, 300)
	for _, event := range []servicetest.Reply{back[0], back[150], back[299]} {
		wantFields(t, c.Get(events+"/"+event.Text("position")), "message_id", event.Text("message_id"))
	}
	matched, _ := keptEvents(c, path+"&match="+url.QueryEscape("n >= 5 and n < 8"))
	wantEachOnce(t, matched, 5, 8)

	send(numbered(300, 310)...)
	for _, cursor := range []string{first.Text("follow"), last.Text("follow")} {
		page := c.Get(path + "&cursor=" + cursor)
		wantEachOnce(t, page.Items(), 300, 310)
		wantFields(t, c.Get(path+"&cursor="+page.Text("follow")), "items", "[]", "next", "null", "missed", "null")
	}
	wantEachOnce(t, c.Get(events+"?limit=1000&cursor="+fromNothing).Items(), 0, 310)
	// Later events do not shift the pages of a list that has begun.
	wantEachOnce(t, append(first.Items(), c.Get(events+"?limit=1000&cursor="+first.Text("next")).Items()...), 0, 300)
	wantEachOnce(t, c.Get(events+"?limit=1000&since=1h").Items(), 0, 310)
	wantFields(t, c.Get(path+"&since=0s"), "items", "[]")
}

func TestKeptEventsArePagedBothWays(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", `{name: in, key: n}`)
		checkPaging(t, s.Client, "in", func(events ...string) { s.Send("in", events...) })
	})
}

func TestKeptEventsOnKafkaArePagedBothWays(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.CreateTopic("in", 3)
		s := servicetest.Start(t, kafkaConfig(t, k))
		s.Post("/v1/topics", `{name: `+topic+`}`)
		checkPaging(t, s.Client, topic, func(events ...string) { k.Produce(topic, 3, events...) })

		// Transactions leave offsets without records, and a tombstone is no event.
		path := "/v1/topics/" + topic + "/events?limit=100"
		follow := s.Get(path).Text("follow")
		k.Begin(topic, numbered(400, 480)...)(false)
		k.Begin(topic, numbered(310, 312)...)(true)
		k.ProduceRecords(&kgo.Record{Topic: topic, Key: []byte("gone")})
		servicetest.Eventually(t, "the transaction to show", func() bool { return len(s.Get(path+"&cursor="+follow).Items()) == 2 })
		all, _ := keptEvents(s.Client, path)
		wantEachOnce(t, all, 0, 312)
	})
}

func TestAFollowerIsToldOfEventsThatKafkaDeleted(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.CreateTopic("in", 1)
		s := servicetest.Start(t, kafkaConfig(t, k))
		s.Post("/v1/topics", `{name: `+topic+`}`)
		k.Produce(topic, 1, numbered(0, 5)...)
		path := "/v1/topics/" + topic + "/events"
		first := s.Get(path + "?order=oldest&limit=1")
		k.DeleteRecords(topic, 3)
		wantFields(t, s.Get(path+"?cursor="+first.Text("next")), "missed", "true", "items.0.message_id", "m3", "items.1.message_id", "m4")
		s.Expect(404, "GET", path+"/"+first.Text("items.0.position"), "", "keeps no event")
	})
}

func TestAKeptEventHasAPositionAndWhatWasSent(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	reader := s.AddClient("reader")
	s.Post("/v1/topics", `{name: in, id: n, split: lines, filter: n != 2, transform: "({n: event.n, at: event.at})", readers: [reader]}`)
	const sent = `{"card":"1234","lines":[{"n":1,"at":1},{"n":2},{"n":1,"at":3},{"n":4},{"n":5}]}`
	s.Send("in", sent)
	for order, want := range map[string][]string{"oldest": {"1", "2", "1", "4", "5"}, "newest": {"5", "4", "1", "2", "1"}} {
		events, _ := keptEvents(s.Client, "/v1/topics/in/events?limit=2&order="+order)
		wantColumn(t, events, "message_id", want...)
		wantColumn(t, events, "sent", sent, "null", sent, "null", sent)
	}
	twins, _ := keptEvents(reader, "/v1/topics/in/events?match=n=1")
	for i, at := range []string{"3", "1"} {
		path := "/v1/topics/in/events/" + twins[i].Text("position")
		wantFields(t, s.Get(path), "event.at", at, "sent", sent)
		wantFields(t, reader.Get(path), "event.at", at, "sent", "null", "changed", "true")
	}
	if page := reader.Get("/v1/topics/in/events"); strings.Contains(page.Text("items"), "card") {
		t.Errorf("a reader sees what the topic hides: %s", page.Text("items"))
	}
	s.Expect(404, "GET", "/v1/topics/in/events/nonsense", "")
	s.Expect(422, "GET", "/v1/topics/in/events?cursor=17", "", "cursor must be")
	s.Expect(422, "GET", "/v1/topics/in/events?match=n+%3D", "", "match: ")
	s.Expect(422, "GET", "/v1/topics/in/events?since=yesterweek", "", "since must be")
}

func TestASearchOfKeptEventsIsBounded(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/topics", `{name: in}`)
	s.Send("in", numbered(0, 21_000)...)
	if first := s.Get("/v1/topics/in/events?match=n=7"); len(first.Items()) > 0 || first.At("examined").(int64) > 20_000 {
		t.Errorf("one request looked at %s events", first.Text("examined"))
	}
	found, _ := keptEvents(s.Client, "/v1/topics/in/events?match=n=7")
	wantColumn(t, found, "message_id", "m7")
}
