package pql

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/pollen-flow/pollen/value"
)

func TestExplainAsJSON(t *testing.T) {
	rule := mustParse(t, "not paid or\n id = 1")
	clause, err := rule.Explain(mustEvent(t, []byte(`{"id":76159173374952512310}`)), testNow)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"text":"not paid or\n id = 1","line":1,"column":1,"held":true,"clauses":[` +
		`{"text":"not paid","line":1,"column":1,"held":true,"clauses":[` +
		`{"text":"paid","line":1,"column":5,"held":false,"saw":[{"text":"paid","value":null}]}]},` +
		`{"text":"id = 1","line":2,"column":2,"held":false,"saw":[{"text":"id","value":76159173374952512310}]}]}`
	if got, err := json.Marshal(clause); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestExplainAsText(t *testing.T) {
	rule := mustParse(t, `let n = a * 2 in n > a and ls[q > n] and t occurs this year`)
	clause, err := rule.Explain(mustEvent(t, []byte(`{"a":2,"ls":[{"q":1}],"t":"2026-01-01"}`)), testNow)
	const want = `no  let n = a * 2 in n > a and ls[q > n] and t occurs this year  <- n is 4
    no  n > a and ls[q > n] and t occurs this year
        yes n > a  <- n is 4, a is 2
        no  ls[q > n]  <- ls is [{"q":1}]
        yes t occurs this year  <- t is "2026-01-01", this year is "2026-01-01T00:00:00Z/2027-01-01T00:00:00Z"`
	if err != nil || clause.String() != want {
		t.Errorf("got\n%v, %v", clause, err)
	}
}

func TestExplainAtTheWorkLimit(t *testing.T) {
	const slow = `(exists a from ns, b from ns where a + b < 0)`
	event := mustEvent(t, hugeEvent())
	if _, err := mustParse(t, slow, testLimits).Explain(event, testNow); !errors.Is(err, value.ErrLimit) {
		t.Errorf("got %v", err)
	}
	clause, err := mustParse(t, `ns = 1 or not `+slow, testLimits).Explain(event, testNow)
	if err != nil || !clause.Held || !clause.Clauses[0].Held || !clause.Clauses[1].Undecided || clause.Clauses[1].Held {
		t.Errorf("got\n%v, %v", clause, err)
	}
}
