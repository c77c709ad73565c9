package pql

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/value"
)

func indexOf(t testing.TB, count int, rule func(i int) string) *Index[int] {
	index := NewIndex[int]()
	for i := range count {
		index.Add(i, mustParse(t, rule(i)))
	}
	return index
}

func mustMatch[K comparable](t testing.TB, index *Index[K], event string) []K {
	t.Helper()
	keys, err := index.Match(nil, []byte(event), testNow)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// checkAgreement holds an index of random rules to the plain evaluator, while they are replaced and removed.
func checkAgreement(t *testing.T, seed uint64) (matches int) {
	g := newGenerator(seed)
	index, rules := NewIndex[int](), map[int]*Rule{}
	keys := 1 + g.IntN(300)
	for range 4 {
		for range keys {
			if key := g.IntN(keys); g.IntN(4) == 0 {
				index.Remove(key)
				delete(rules, key)
			} else {
				rules[key] = mustParse(t, g.rule())
				index.Add(key, rules[key])
			}
		}
		for range 25 {
			event := g.event()
			object, got := mustEvent(t, []byte(event)), mustMatch(t, index, event)
			want := 0
			for key, rule := range rules {
				held, err := rule.Match(object, testNow)
				if err != nil || held != slices.Contains(got, key) {
					t.Fatalf("seed %d: the index disagrees with %v, %v for\n%s\non %s", seed, held, err, rule, event)
				}
				if held {
					want++
				}
			}
			if len(got) != want || index.Len() != len(rules) {
				t.Fatalf("seed %d: %d matches of %d rules, want %d of %d", seed, len(got), index.Len(), want, len(rules))
			}
			matches += want
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		index.Remove(key)
	}
	if left := index.current.Load(); left.root != nil || !left.fields.byHash.empty() {
		t.Fatalf("seed %d: buckets or fields outlive their rules", seed)
	}
	return matches
}

func TestIndexAgreesWithEvaluator(t *testing.T) {
	matches := 0
	for seed := range uint64(30) {
		matches += checkAgreement(t, seed)
	}
	if matches < 10_000 {
		t.Errorf("only %d matches: the rules and events hardly meet", matches)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(uint64(1000))
	f.Fuzz(func(t *testing.T, seed uint64) { checkAgreement(t, seed) })
}

// Writers add, replace and remove rules while readers match. Even keys are only
// ever replaced by the same rule, so no reader may miss them; odd keys come and go.
func TestIndexUnderChurn(t *testing.T) {
	g := newGenerator(7)
	index, rules := NewIndex[int](), make([]*Rule, 200)
	for key := range rules {
		rules[key] = mustParse(t, g.rule())
		if key%2 == 1 { // brings fields of its own, so that ids are reused
			rules[key] = mustParse(t, fmt.Sprintf("%s or f%d.g = 1", rules[key], key))
		}
		index.Add(key, rules[key])
	}
	var readers, writers sync.WaitGroup
	var done atomic.Bool
	for seed := range uint64(2) {
		writers.Go(func() {
			g := newGenerator(seed)
			for turn := 0; turn < 1_000_000 && !done.Load(); turn++ {
				if key := g.IntN(len(rules)); key%2 == 1 && g.IntN(2) == 0 {
					index.Remove(key)
				} else {
					index.Add(key, rules[key])
				}
			}
		})
		readers.Go(func() {
			g := newGenerator(seed + 10)
			for range 300 {
				event := []byte(g.event())
				object, _ := value.Parse(event)
				got, err := index.Match(nil, event, testNow)
				slices.Sort(got)
				if err != nil || len(slices.Compact(slices.Clone(got))) != len(got) {
					t.Errorf("%s: got %v, %v", event, got, err)
				}
				for key, rule := range rules {
					want, _ := rule.Match(object.(*value.Object), testNow)
					if found := slices.Contains(got, key); found != want && (found || key%2 == 0) {
						t.Errorf("%s on %s: got %v", rule, event, found)
					}
				}
			}
		})
	}
	readers.Wait()
	done.Store(true)
	writers.Wait()
}

func TestRemovingOneOfTwoEqualRules(t *testing.T) {
	for _, text := range []string{`a = 1`, `a = 1 and b > 1`, `a in [1, 2] or b = 2`, `a + 1 = b`, `a > 0`} {
		index := indexOf(t, 2, func(int) string { return text })
		index.Remove(0)
		index.Remove(0)
		if got := mustMatch(t, index, `{"a":1,"b":2}`); !slices.Equal(got, []int{1}) || index.Len() != 1 {
			t.Errorf("%s: got %v of %d rules", text, got, index.Len())
		}
	}
}

func TestMatchAppendsInOrderOfAdding(t *testing.T) {
	index := NewIndex[string]()
	for _, text := range []string{`b = 2`, `a + 1 = b`, `a = 1 or b = 2`, `a > 0`, `b = 2`} {
		index.Add(text, mustParse(t, text))
	}
	got, err := index.Match([]string{"kept"}, []byte(`{"a":1,"b":2}`), testNow)
	if want := []string{"kept", `a + 1 = b`, `a = 1 or b = 2`, `a > 0`, `b = 2`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

// cost counts, without a clock, the rules that an event makes the index evaluate and the steps they take.
func cost(t *testing.T, index *Index[int], event string) (candidates, steps int) {
	current, s := index.current.Load(), new(search)
	s.reset([]byte(event), &current.fields)
	if s.maxDepth = index.nesting; !s.run() {
		t.Fatalf("%s is malformed", event)
	}
	s.evaluator.scan, s.evaluator.now = &s.scan, instantOf(testNow)
	found := s.find(current.root)
	for _, candidate := range found {
		if _, err := s.evaluator.match(&candidate.rule); err != nil {
			t.Fatal(err)
		}
		steps += candidate.rule.work - s.evaluator.work
	}
	return len(found), steps
}

func TestCostStaysFlatWhenRulesShareAValue(t *testing.T) {
	const event = `{"a":"same","z":"same","n":77,"s":"id-77-end","x":7,"y":0,"list":[{"n":77},{"n":9000000}],` +
		`"code":"k-77-","at":"2077-06-01T12:00:00+02:00","paid":"2026-03-15T07:10:00Z","sent":"2026-03-18T12:30:00Z","ip":"10.0.77.9","ip6":"2001:db8:77::1"}`
	for _, pattern := range []string{
		`a = "same" and n = #`,
		`n = # and z = "same"`,
		`a = "same" and n in [#, -#]`,
		`a = "same" and (n = # or other = #)`,
		`a = "same" and n >= # and n < #.5`,
		`n >= # and x > -1 and n < #.5 and x < 9`,
		`a = "same" and n > 0 and s.startsWith("id-#-")`,
		`s.endsWith("-#-END", false)`,
		`s.contains("d-#-e")`,
		`s like "id-#-%"`,
		`s.matches("^id-#-\\w+")`,
		`list[n = #]`,
		`list[n = #].count() > 0`,
		`list[n >= # and n < #.5]`,
		`exists v from list where v.n = #`,
		`select e from xEvent where e.a = "same" and e.n = #`,
		`field# = 1 or n = #`,
		`s.matches("^(id-#-end|other-#)$")`,
		`s.matches("(?i)^(?:ID|no)-(#)-\\w+")`,
		`s.regexGroup("-(\\d+)-") = "#"`,
		`s.regexGroup("^id-#-(\\w+)") = "end"`,
		`at >= date(2@, 1, 1) and at <= date(2@, 12, 31)`,
		`at >= "2@-01-01" and at < "2@-12-31T00:00:00Z"`,
		`at occurs between date(2@, 1, 1) and date(2@, 12, 31)`,
		`at.getYear() = 2@`,
		`paid occurs = # hours before now`,
		`sent occurs = # hours after paid`,
		`list.count() + 75 = #`,
		`list.sum(n) - 9000000 = #`,
		`n + 0 >= # and n + 0 < #.5`,
		`list[n - 0 = #]`,
		`not (n != #)`,
		`not (n < # or n > #.5)`,
		`not (n notIn [#, -#] or z = "other")`,
		`n = # or n = null`,
		`code >= "k-#-" and code < "k-#."`,
		`n notIn [-#, ^]`,
		`not (n = ^)`,
		`ip.inNetwork("10.%.0/24")`,
		`ip6.inNetwork("2001:db8:#::/48", "10.0.0.0/8")`,
	} {
		count := 1000
		if strings.HasPrefix(pattern, `a = "same" and n = `) {
			count = 10_000
		}
		index := indexOf(t, count, func(i int) string {
			excluded := "77" // by every rule but the one that should match
			if i == 77 {
				excluded = "78"
			}
			return strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprintf("%03d", i), "10.%", fmt.Sprintf("10.%d.%d", i/256, i%256), " ^", " "+excluded).Replace(pattern)
		})
		if candidates, _ := cost(t, index, event); candidates > fewInfixes || !slices.Equal(mustMatch(t, index, event), []int{77}) {
			t.Errorf("%s: %d candidates, and the matches %v", pattern, candidates, mustMatch(t, index, event))
		}
	}
}

func TestCostStaysFlatWhenOnlyTheCombinationIsRare(t *testing.T) {
	index := indexOf(t, 1000, func(i int) string { return fmt.Sprintf("x = %d and y = %d and z = %d", i%10, i/10%10, i/100) })
	if candidates, _ := cost(t, index, `{"x":1,"y":2,"z":3}`); candidates > 5 {
		t.Errorf("%d candidates", candidates)
	}
}

func TestCostIsLinearInALongArray(t *testing.T) {
	const length = 10_000
	items := make([]string, length)
	for i := range items {
		items[i] = fmt.Sprintf(`{"sku":%d,"shop":1}`, i)
	}
	event := `{"items":[` + strings.Join(items, ",") + `]}`
	patterns := []string{`items.sku = %d`, `items[sku = %d and shop = 1]`, `items.sku.includes(%d)`, `items.shop = 1 and items.sku in [%d, -1]`}
	index := indexOf(t, length, func(i int) string { return fmt.Sprintf(patterns[i%len(patterns)], i) })
	if _, steps := cost(t, index, event); steps > 50*length {
		t.Errorf("%d steps for %d items and as many rules", steps, length)
	}
	if got := mustMatch(t, index, event); len(got) != length {
		t.Errorf("%d matches", len(got))
	}
}

func TestIndexReportsTheWorkLimitBesideMatches(t *testing.T) {
	index := NewIndex[string]()
	index.Add("slow", mustParse(t, `exists x from ns, y from ns where x + y < 0`, Limits{Work: 1000}))
	index.Add("quick", mustParse(t, `ns = 1`))
	got, err := index.Match(nil, []byte(`{"ns":[1`+strings.Repeat(",1", 100)+`]}`), testNow)
	limit, ok := errors.AsType[*LimitError[string]](err)
	if !ok || !errors.Is(err, value.ErrLimit) || !slices.Equal(limit.Keys, []string{"slow"}) || !slices.Equal(got, []string{"quick"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

// Random rules seldom come upon these.
func TestAComputedSubjectMayHaveAValueWithoutItsField(t *testing.T) {
	for _, text := range []string{`a.map(b).length() = 0`, `a.count() = 0`, `a.sum(b) < 1`, `not (a > 0)`, `not (a occurs after today)`} {
		if got := mustMatch(t, indexOf(t, 2, func(int) string { return text }), `{}`); len(got) != 2 {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
