package flow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pollen-flow/pollen/flow"
)

// inMemory is a client whose every request goes to the handler, and none to a network.
func inMemory(handler http.HandlerFunc) *http.Client {
	return &http.Client{Transport: handlerTransport(handler)}
}

type handlerTransport http.HandlerFunc

func (handler handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if r.Body == nil {
		r = r.Clone(r.Context())
		r.Body = http.NoBody
	}
	handler(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// FuzzLoad holds the loader to positioned problems, and runs whatever it accepts.
func FuzzLoad(f *testing.F) {
	for _, c := range readCases(f) {
		if c.Code != flow.CodeTimeout && !strings.Contains(c.Name, "bomb") {
			f.Add(c.Flow)
		}
	}
	f.Add(`{constants: {h: a.test}, params: {p: {default: "a/b"}}, nodes: {a: {https: {url: "#{h}/#{p}?q=#{raw(p)}", verb: put,
      query: {k: [1, "#{p}"]}, header: {X: "#{secret.S}"}, data: {l: ["#{p}"]}, format: response}},
      b: {http: {url: "u:#{p}@a.test:#{80}", data: '{"a": "#{p}", "b": #{a}}'}, depends: a, retry: {max: 1, statuses: [404]}},
      c: {wait: {topic: t, match: a = 1, key: id, equals: p, lookback: 5m}, depends: [b]}}}`)
	cfg := flow.Config{
		Files:  fstest.MapFS{"maps.yaml": {Data: []byte("m: {n: '#n'}")}, "lib/next.zm": {Data: []byte("1")}},
		Limits: flow.Limits{DefinitionBytes: 64 << 10, ValueBytes: 64 << 10, ForkItems: 100},
	}
	client := inMemory(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[1]") })
	secret := func(context.Context, string) (string, error) { return "open sesame", nil }

	f.Fuzz(func(t *testing.T, source string) {
		loaded, err := flow.Load("f.yaml", []byte(source), cfg)
		if err != nil {
			if problems, _ := errors.AsType[flow.Problems](err); len(problems) == 0 || problems[0].File == "" {
				t.Fatalf("not problems with a place: %v", err)
			}
			return
		}
		loaded.Graph()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		for _, target := range loaded.Nodes() {
			record := loaded.Record(ctx, nil, flow.Options{Target: target, Client: client, Secret: secret, Journal: newJournal()})
			if _, err := json.Marshal(record); err != nil {
				t.Fatal(err)
			}
			if record.Error != nil && strings.Contains(record.Error.Message, "engine panicked") {
				t.Fatal(record.Error)
			}
		}
	})
}
