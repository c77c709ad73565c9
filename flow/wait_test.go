package flow_test

import (
	"testing"

	"github.com/pollen-flow/pollen/value"
)

func TestTheKeyOfAnAwaitedEventMayBeAList(t *testing.T) {
	f := load(t, `{params: {shop: string, n: int}, cancel_on: {topic: t, key: [shop, order.n], equals: "[shop, n]"}, nodes: {a: {body: 1}}}`)
	waits, err := f.CancelsOf(value.ObjectOf("shop", "ely", "n", int64(7)))
	if err != nil || len(waits) != 1 {
		t.Fatal(waits, err)
	}
	for shop, fits := range map[string]bool{"ely": true, "york": false} {
		refusal := waits[0].Refusal(value.ObjectOf("shop", shop, "order", value.ObjectOf("n", "7")))
		if (refusal == "") != fits {
			t.Errorf("for an event from %s, the refusal is %q", shop, refusal)
		}
	}
}
