package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestExplainFollowsARuleThroughItsNames(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	const rule = `{topic: in, match: n < 100, run: echo}`
	for n, name := range []string{"a", "b", "a", "c"} {
		deploy(s.Client, http.StatusOK, shop("workflow/echo", unnamedEcho, "rule/"+name, rule))
		s.Send("in", append(numbered(0, n+1), numbered(100+n, 101+n)...)...)
		s.Settle()
	}
	// Another rule takes a former name, and acts on what the renamed one does not match.
	s.Post("/v1/rules", `{name: b, topic: in, match: n >= 100, run: echo}`)
	s.Send("in", numbered(200, 201)...)
	s.Await("/v1/runs", 5)

	explain := func(name, id string, texts ...string) {
		t.Helper()
		s.Expect(http.StatusOK, "GET", "/v1/rules/"+name+"/explain?message_id="+id, "", texts...)
	}
	explain("c", "m0", `"outcome":"triggered"`, `named \"a\" then`)
	explain("c", "m1", `"outcome":"triggered"`, `named \"b\" then`)
	explain("c", "m3", `"outcome":"triggered"`)
	explain("c", "m101", `"outcome":"unmatched"`, `named \"b\" then`)
	explain("c", "m200", `"outcome":"unmatched"`)
	explain("b", "m200", `"outcome":"triggered"`)
}

func TestAnEventThatADeletedRuleHeldIsAuditedUnderItsLastName(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	const rule = `{topic: in, match: "true", window: {every: 1h, fire: last}, run: echo}`
	for n, names := range [][]string{{"a", "b", "c"}, {"d", "e", "d"}} {
		for _, name := range names {
			deploy(s.Client, http.StatusOK, shop("workflow/echo", unnamedEcho, "rule/"+name, rule))
		}
		s.Send("in", numbered(n, n+1)...)
		s.Settle()
		s.Expect(http.StatusNoContent, "DELETE", "/v1/rules/"+names[2], "")
		s.Await("/v1/audit?outcome=dropped&rule="+names[2], 1)
		wantWhy(t, s.Client, names[2], fmt.Sprint("m", n), "dropped", "window", "may be sent again")
	}
}
