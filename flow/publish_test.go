package flow_test

import (
	"context"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

func TestAPublishedNumberIsOneIDHoweverItIsSpelt(t *testing.T) {
	f := load(t, `{params: {n: any}, nodes: {out: {publish: {topic: t, id: "#{n}", data: {}}}}}`)
	publish := func(_ context.Context, p flow.Publication) (string, error) { return p.ID, nil }
	for _, spelt := range []string{`1`, `1.0`, `1.00`, `1e0`, `"1"`} {
		n, err := value.Parse([]byte(spelt))
		if err != nil {
			t.Fatal(err)
		}
		wantResult(t, f.Record(t.Context(), value.ObjectOf("n", n), flow.Options{Publish: publish}), `{"message_id":"1"}`)
	}
}
