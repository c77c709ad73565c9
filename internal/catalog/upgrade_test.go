package catalog

import (
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/store"
)

func upgraded(kind, source string, files map[string][]byte) upgrade {
	d := store.Definition{Name: store.Name{Kind: kind, Owner: "admin", Name: "x"}, Source: []byte(source), Files: files}
	return New(Config{Limits: limits.Default()}).upgradeOf(&store.Version{Definition: d})
}

func TestUpgradeKeepsAMeaningAndTheRestOfTheFile(t *testing.T) {
	const rule, node = "topic: t # keep\nrun: w\n", "\nnodes: {a: {body: 1}}"
	for _, c := range [][3]string{
		{KindRule, rule + "match: price-discount > 5 and a-b-c < 1 # why\n", rule + "match: price - discount > 5 and a - b - c < 1 # why\n"},
		{KindRule, rule + "match: >-\n  å-b > 5 or\n  \"x-id\" = 'it'\nenabled: true", rule + `match: "å - b > 5 or false"` + "\nenabled: true"},
		{KindRule, rule + "match: 'k = ''a'' and a-b > 1'", rule + `match: "k = 'a' and a - b > 1"`},
		{KindRule, rule + "match: a-b > 1\n  and c", rule + `match: "a - b > 1 and c"`},
		{KindRule, "\uFEFFtopic: t\r\nrun: w\r\nmatch: a-b > 1\r\n", "topic: t\r\nrun: w\r\nmatch: a - b > 1\r\n"},
		{KindRule, `{"topic":"t","run":"w","match":"n \u003e 1 and a-b \u003c 2","window":60}`, `{"topic":"t","run":"w","match":"n > 1 and a - b < 2","window":"60ms"}`},
		{KindRule, "{topic: t, match: 'false', window: {every: 5M, key: &k shop-id}, run: {workflow: w, params: {a: *k, b: x + '!'}}}",
			"{topic: t, match: 'false', window: {every: 5m, key: &k shop - id}, run: {workflow: w, params: {a: *k, b: (null)}}}"},
		{KindRule, `{topic: t, match: ok, run: {workflow: w, params: {a: "note", b: '"text"', c: "x.y", d: "null"}}}`,
			`{topic: t, match: ok, run: {workflow: w, params: {a: note, b: '"text"', c: "x.y", d: "null"}}}`},
		{KindTopic, `id: '"order.id"'`, `id: "(\"order.id\")"`},
		{KindTopic, "id: #{order}\nkey: #{shop}\n", "id: # {order}\nkey: # {shop}\n"},
		{KindWorkflow, `{nodes: {a: {wait: {topic: t, key: '"all"', equals: '"all"'}}}}`, `{nodes: {a: {wait: {topic: t, key: "(\"all\")", equals: '"all"'}}}}`},
		{KindWorkflow, `{nodes: {a: {wait: {topic: t, key: ""}}}}`, `{nodes: {a: {wait: {topic: t, key: null}}}}`},
		{KindWorkflow, `notify: {webhook: "http://a.example/${var.X}/#{run_id}"}` + node, `notify: {webhook: "http://a.example/$%7Bvar.X%7D/"}` + node},
		{KindWorkflow, "schedule: '*/90 0/36 * * *'" + node, `schedule: "*/60 0/24 * * *"` + node},
		{KindTopic, `{id: '["shop", "order"]', filter: zip = 01234, retention: 7}`, `{id: null, filter: zip = 1234, retention: 7ms}`},
		{KindWorkflow, "constants:\n  zip: 01234\n  tel: !!int +47\n  sha: 1234e56\n  text: Order #12\n  to: #general\n  m: {a: x, y, z: }" + node,
			"constants:\n  zip: 1234\n  tel: !!int 47\n  sha: 1234e+56\n  text: Order # 12\n  to: # general\n  m: {a: x, y: null, z: null }" + node},
		{KindWorkflow, "nodes:\n  a:\n    http:\n      url: a.example\n      header:\n        A: Bearer #{t}\n", "nodes:\n  a:\n    http:\n      url: a.example\n      header:\n        A: Bearer # {t}\n"},
		{KindWorkflow, "nodes:\n  a:\n    http:\n      url: a.example\n      data: x\n  b: {http: {url: a.example, data: x}}",
			"nodes:\n  a:\n    http:\n      verb: get\n      url: a.example\n      data: x\n  b: {http: {verb: get, url: a.example, data: x}}"},
		{KindWorkflow, `{"nodes": {"a": {"http": {"url": "a.example", "data": 1}}}}`, `{"nodes": {"a": {"http": {"verb": "get", "url": "a.example", "data": 1}}}}`},
		{KindWorkflow, "schedule: 0 10 * * ? *" + node, `schedule: "0 10 * * * *"` + node},
		{KindWorkflow, "{timeout: 30s, nodes: {a: {wait: {topic: t, match: a-b = 'x'}, timeout: 24h}}}", "{timeout: 30s, nodes: {a: {wait: {topic: t, match: false}, timeout: null}}}"},
	} {
		if u := upgraded(c[0], c[1], nil); u.rewritten == nil {
			t.Errorf("%s\nis not rewritten: %v", c[1], u.problems)
		} else if got := string(u.rewritten.Source); got != c[2] {
			t.Errorf("got\n%s\nwant\n%s", got, c[2])
		}
	}
}

func TestUpgradeRewritesAWorkflowsFiles(t *testing.T) {
	files := map[string][]byte{"lib/maps.yaml": []byte("m: {zip: 01234}")}
	u := upgraded(KindWorkflow, `nodes: {a: {body: 1}, b: {transform: {apply: m, from: "@_/lib/maps.yaml"}, depends: a}}`, files)
	if u.rewritten == nil || string(u.rewritten.Files["lib/maps.yaml"]) != "m: {zip: 1234}" {
		t.Errorf("got %+v", u)
	}
}

func TestUpgradeLeavesWhatCouldNeverHold(t *testing.T) {
	for _, c := range [][3]string{
		{KindRule, `{topic: t, run: w, match: n > 1 and detail-type = "x"}`, "`detail-type`"},
		{KindRule, `{topic: t, run: w, match: "lines[at > now - 3600000]"}`, "occurs"},
		{KindTopic, `filter: '"detail-type" = "x"'`, "`detail-type`"},
	} {
		if u := upgraded(c[0], c[1], nil); u.rewritten != nil || !strings.Contains(u.reason(), c[2]) {
			t.Errorf("%s: got %+v", c[1], u)
		}
	}
	if u := upgraded(KindRule, `{topic: t, run: w, match: a - b > 1}`, nil); u.rewritten != nil || u.problems != nil {
		t.Errorf("a sound rule gives %+v", u)
	}
}
