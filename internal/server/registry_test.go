package server_test

import (
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

var (
	avroCounter  = sr.Schema{Schema: `{"type": "record", "name": "Counter", "fields": [{"name": "n", "type": "long"}]}`}
	protoCounter = sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Counter { sint64 n = 1; }`}
)

// A schemaRegistry has avroCounter as id 1 and protoCounter as id 2.
type schemaRegistry struct {
	*srfake.Registry
	down    atomic.Bool
	refused atomic.Int64
}

func startRegistry(t *testing.T, config *server.Config) *schemaRegistry {
	r := &schemaRegistry{Registry: srfake.New()}
	t.Cleanup(r.Close)
	r.SeedSchema("avro", 1, 1, avroCounter)
	r.SeedSchema("protobuf", 1, 2, protoCounter)
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := r.down.Load()
		if down {
			r.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	config.Registry.URLs = []string{r.URL()}
	return r
}

func avroRecord(id byte, n int64) string {
	return string(binary.AppendVarint([]byte{0, 0, 0, 0, id}, n))
}

func protoRecord(n int64) string { return string(binary.AppendVarint([]byte{0, 0, 0, 0, 2, 0, 8}, n)) }

func postFramed(s *servicetest.Service, status int, record string, texts ...string) {
	s.With("Content-Type", "application/octet-stream").Expect(status, "POST", "/v1/topics/in/events", record, texts...)
}

func TestFramedRecordsStartRuns(t *testing.T) {
	t.Parallel()
	const n = 7615917337495251231
	for format, record := range map[string]string{"avro": avroRecord(1, n), "protobuf": protoRecord(n)} {
		config := servicetest.Config(t)
		startRegistry(t, &config)
		s := servicetest.Start(t, config)
		s.Post("/v1/topics", "{name: in, id: n, filter: n > 1, format: "+format+"}")
		addEchoRule(s.Client, "")
		s.Expect(http.StatusUnsupportedMediaType, "POST", "/v1/topics/in/events", `{"n": 2}`, "carries "+format, "application/octet-stream")
		postFramed(s, http.StatusUnprocessableEntity, record[:9], "with schema")
		postFramed(s, http.StatusUnprocessableEntity, avroRecord(9, 2), "schema 9: the registry does not have it")
		postFramed(s, http.StatusAccepted, record)
		decision := s.Await("/v1/audit?rule=all&outcome=triggered", 1)[0]
		wantFields(t, decision, "message_id", "7615917337495251231")
		wantFields(t, s.AwaitRun(decision.Text("run_id"), "succeeded"), "result", "7615917337495251231")
	}
}

func TestRecordsWaitForTheRegistry(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	registry := startRegistry(t, &config)
	s := servicetest.Start(t, config)
	s.Post("/v1/topics", "{name: in, id: n, format: avro}")
	addEchoRule(s.Client, "")

	registry.down.Store(true)
	for _, record := range []string{avroRecord(1, 1), avroRecord(9, 2), avroRecord(1, 3) + "\xff", avroRecord(1, 4)} {
		postFramed(s, http.StatusAccepted, record)
	}
	before := registry.refused.Load()
	servicetest.Eventually(t, "more attempts", func() bool { return registry.refused.Load() > before+2 })
	wantFields(t, s.Get("/v1/topics/in"), "lag", "4")
	s.Await("/v1/failures", 0)
	// Nor are they shown as undecodable.
	s.Expect(http.StatusServiceUnavailable, "GET", "/v1/rules/all/explain?message_id=1", "", "schema registry is unavailable")
	s.Expect(http.StatusServiceUnavailable, "POST", "/v1/backtests", `{"rule": "all"}`, "schema registry is unavailable")
	s.Expect(http.StatusServiceUnavailable, "GET", "/v1/topics/in/events", "", "schema registry is unavailable")

	registry.down.Store(false)
	wantColumn(t, s.Await("/v1/audit?rule=all&outcome=triggered", 2), "message_id", "1", "4")
	s.Expect(http.StatusOK, "GET", "/v1/rules/all/explain?message_id=4", "", "triggered")
	failures := s.Await("/v1/failures", 2)
	wantFields(t, s.Get("/v1/failures/"+failures[1].Text("id")), "code", "decode", "data_base64", base64.StdEncoding.EncodeToString([]byte(avroRecord(1, 3)+"\xff")))

	redrive := "/v1/failures/" + failures[0].Text("id") + "/redrive"
	s.Expect(http.StatusConflict, "POST", redrive, "", "the registry does not have it")
	registry.SeedSchema("late", 1, 9, avroCounter)
	servicetest.Eventually(t, "the redrive to work", func() bool {
		reply, err := s.Try("POST", redrive, "")
		return err == nil && reply.Status < 300
	})
	wantColumn(t, s.Await("/v1/audit?rule=all&outcome=triggered", 3), "message_id", "1", "4", "2")
}

func TestAFormatNeedsARegistry(t *testing.T) {
	t.Parallel()
	without := servicetest.Config(t)
	s := servicetest.Start(t, without)
	s.Expect(http.StatusUnprocessableEntity, "POST", "/v1/topics", "{name: in, format: Avro}", "start the service with --schema-registry")
	s.Stop()

	with := without
	startRegistry(t, &with)
	s = servicetest.Start(t, with)
	s.Post("/v1/topics", "{name: in, format: Avro}")
	addEchoRule(s.Client, "")
	s.Stop()

	// Forgetting the flag once loses nothing.
	s = servicetest.Start(t, without)
	postFramed(s, http.StatusAccepted, avroRecord(1, 1))
	s.Stop()
	s = servicetest.Start(t, with)
	s.Await("/v1/audit?rule=all&outcome=triggered", 1)
	s.Await("/v1/failures", 0)
}

func TestFramedRecordsOnKafka(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		config := servicetest.Config(t)
		config.Kafka = k.Config
		registry := startRegistry(t, &config)
		registry.down.Store(true)
		avro, protobuf := k.CreateTopic("avro", 1), k.CreateTopic("protobuf", 1)
		k.Produce(avro, 1, avroRecord(1, 1), `{"n": 2}`, avroRecord(9, 3), protoRecord(4))
		k.ProduceRecords(&kgo.Record{Topic: avro}, &kgo.Record{Topic: avro, Value: []byte(avroRecord(1, 5)), Headers: []kgo.RecordHeader{
			{Key: "ce_specversion", Value: []byte("1.0")}, {Key: "ce_id", Value: []byte("e1")}, {Key: "ce_source", Value: []byte("shop")},
			{Key: "ce_type", Value: []byte("counted")}, {Key: "content-type", Value: []byte("application/avro")},
		}})
		k.Produce(protobuf, 1, protoRecord(-7615917337495251231))

		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", echoWorkflow)
		for format, topic := range map[string]string{"avro": avro, "protobuf": protobuf} {
			s.Post("/v1/topics", "{name: "+topic+", start: earliest, transform: 'event.data ?? event', format: "+format+"}")
			s.Post("/v1/rules", "{name: "+format+", topic: "+topic+", match: true, run: echo}")
		}
		servicetest.Eventually(t, "some attempts", func() bool { return registry.refused.Load() > 4 })
		s.Await("/v1/failures", 0)

		registry.down.Store(false)
		wantColumn(t, s.Await("/v1/runs?rule=avro&status=succeeded", 2), "result", "1", "5")
		wantColumn(t, s.Await("/v1/runs?rule=protobuf&status=succeeded", 1), "result", "-7615917337495251231")
		wantColumn(t, s.Await("/v1/failures", 3), "code", "decode", "decode", "decode")
	})
}
