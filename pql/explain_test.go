package pql

import (
	"encoding/json"
	"errors"
	"strings"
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

func TestHints(t *testing.T) {
	event := mustEvent(t, []byte(`{"tags":["a"],"name":"Åsa Lund","qty":"42","id":7,"paid":"true","done":true,"orderId":1,"customer":{},
		"k8s.pod":"x","data":{"sku":"A"},"body":"{\"a\":1}","lines":[{"price":5}],"limit":1,"status":"paid","coupon":null,
		"sent":"18/03/2026","line-1":5,"ip":"10.1.2.3","cafe":"Cafe\u0301","costs":[{"n":"2.00"}],"at":"2026-03-18T11:00:00.000Z"}`))
	for rule, want := range map[string]string{
		`tags.length > 0`:         "write .length()",
		`name.length > 0`:         "write .length()",
		`at <= "2026-03-18"`:      "a day stands for its start",
		`at <= date(2026, 3, 18)`: "a day stands for its start",
		`ip = "10.0.0.0/8"`:       "for an address in a network",
		`name.count() > 3`:        "write .length()",
		`qty > 5`:                 "write qty.toNumber()",
		`qty != 42`:               "write qty.toNumber()",
		`qty > concat(5)`:         "write .toNumber()",
		`id = "7"`:                "drop the quotes",
		`done = "true"`:           "drop the quotes",
		`paid = true`:             `write "true"`,
		`Status = "paid"`:         "did you mean status?",
		`order_id = null`:         "did you mean orderId?",
		`custmer.id = 1`:          "did you mean customer?",
		`k8s.pod = "x"`:           "write `k8s.pod`",
		`sku = "A"`:               "did you mean data.sku?",
		`body.a = 1`:              "text that holds JSON",
		`lines[price > limit]`:    "$1.limit",
		`lines[Price > 1]`:        "did you mean price?",
		`status = "PAID"`:         `.equals("PAID", false)`,
		`name.contains("lund")`:   "a last argument false",
		`name like "Åsa*"`:        "takes %",
		`"Lund" in name`:          ".contains(",
		`name.includes("Lund")`:   ".contains(",
		`id.startsWith("7")`:      "id is a number",
		`status`:                  "status != null",
		`plan != "free"`:          "not (...)",
		`sent occurs today`:       "sent is not a time",
		`at = "2026-03-18"`:       "write occurs",
		`tags = a`:                `write "a"`,
		`status = "sent"`:         "",
		`tags in [a, b]`:          `write "a"`,
		`line-1 = 5`:              "the field is `line-1`",
		`costs.sum(n) > 1`:        "write n.toNumber()",
		`at - at > 1`:             "occurs",
		`at > 1773831600`:         "at is a date",
		`at <= today`:             "write < and the next day",
		`cafe = "Café"`:           `"Cafe\u0301"`,
		`event.id = 7`:            "leave out event.",
		`id > 9`:                  "",
		`coupon = "x"`:            "",
		`at occurs last year`:     "",
		`lines[price > 9]`:        "",
		`tags.count() > 3`:        "",
		`tags.includes("other")`:  "",
	} {
		clause, err := mustParse(t, rule).Explain(event, testNow)
		if err != nil || !strings.Contains(clause.Hint, want) || want == "" && clause.Hint != "" {
			t.Errorf("%s: got the hint %q, %v; want %q", rule, clause.Hint, err, want)
		}
	}
}

func TestOnlyAPlainSlipIsOne(t *testing.T) {
	event := mustEvent(t, []byte(`{"first":"A","last":"B","shop":{"id":1},"coupons":[],"n":2,"Gone":1,"gone":null}`))
	for text, want := range map[string]string{
		`first + last`: "concat", `shop.ID`: "did you mean id?", `event.n`: "leave out event.", `concat(first, Last)`: "did you mean last?",
		`coupon`: "", `id`: "", `n + tax`: "", `gone`: "", `if(n = 2, tax, first + last)`: "", `event.tax`: "",
	} {
		expr, err := ParseExpr(text)
		if err != nil {
			t.Fatal(err)
		}
		if slip := expr.Slip(event, testNow); !strings.Contains(slip, want) || want == "" && slip != "" {
			t.Errorf("%s: got %q, want %q", text, slip, want)
		}
	}
}
