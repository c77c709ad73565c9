package main

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

const shapeRules = 10_000

// shapeEpoch is the day of customer 0. Each further customer's is one later.
var shapeEpoch = time.Date(1970, 1, 1, 0, 0, 0, 0, time.UTC)

// A shape is a family of rules, of which rule i is about customer i. The first is the equality that the others are held to.
type shape struct {
	name string
	rule func(i int) string
}

func numbered(pattern string) func(int) string {
	return func(i int) string { return fmt.Sprintf(pattern, i) }
}

func dayOf(i int, layout string) string { return shapeEpoch.AddDate(0, 0, i).Format(layout) }

var shapes = []shape{
	{"equality", numbered(`customer = "c-%d"`)},
	{"regex with alternatives", numbered(`customer.matches("^(c-%[1]d|guest-%[1]d)$")`)},
	{"regex with a literal in a group", numbered(`path.matches("^/stores/(%d)/orders/\d+")`)},
	{"regexGroup", numbered(`path.regexGroup("^/stores/(\d+)/") = "%d"`)},
	{"dates as text", func(i int) string {
		return fmt.Sprintf("due >= %q and due < %q", dayOf(i, time.DateOnly), dayOf(i+1, time.DateOnly))
	}},
	{"dates", func(i int) string {
		return fmt.Sprintf("due >= date(%s) and due < date(%s)", dayOf(i, "2006, 1, 2"), dayOf(i+1, "2006, 1, 2"))
	}},
	{"occurs on a date", func(i int) string { return fmt.Sprintf("due occurs on date(%s)", dayOf(i, "2006, 1, 2")) }},
	{"occurs at a distance from now", numbered(`due occurs = %d days before now`)},
	{"count", func(i int) string { return fmt.Sprintf(`items.count() = %d`, 2*i+2) }},
	{"sum", func(i int) string {
		return fmt.Sprintf(`items.sum(price * qty) >= %d and items.sum(price * qty) < %d`, i, i+1)
	}},
	{"arithmetic", func(i int) string { return fmt.Sprintf(`serial - serial %% 100 = %d`, i*100) }},
	{"not", func(i int) string { return fmt.Sprintf(`not (serial < %d or serial > %d)`, i*100, i*100+99) }},
	{"a value or null", numbered(`customer = "c-%d" or customer = null`)},
	{"a range of texts", numbered(`path >= "/stores/%[1]d/" and path < "/stores/%[1]d0"`)},
	{"notIn, where no rule matches", numbered(`currency notIn ["X%d", "EUR", "USD"]`)},
	{"inNetwork, IPv4", func(i int) string { return fmt.Sprintf(`ip.inNetwork("10.%d.%d.0/24")`, i/256, i%256) }},
	{"inNetwork, IPv6", numbered(`ip6.inNetwork("2001:db8:%x::/48")`)},
}

// shapeEvents are the orders, with each one's customer also as a date and as addresses.
func shapeEvents() [][]byte {
	events, customer := orderEvents(shapeRules, "customer"), regexp.MustCompile(`"c-(\d+)"`)
	for i, event := range events {
		n, _ := strconv.Atoi(string(customer.FindSubmatch(event)[1]))
		events[i] = fmt.Appendf(event[:len(event)-1], `,"due":%q,"ip":"10.%d.%d.7","ip6":"2001:db8:%x::7"}`, dayOf(n, time.DateOnly)+"T10:30:00Z", n/256, n%256, n)
	}
	return events
}

func benchShapes() error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	events, now := shapeEvents(), shapeEpoch.AddDate(0, 0, shapeRules)
	var passes []func()
	matches := make([]int, len(shapes))
	for s, shape := range shapes {
		index, rules := pql.NewIndex[int](), make([]*pql.Rule, shapeRules)
		for i := range rules {
			var err error
			if rules[i], err = pql.Parse(shape.rule(i)); err != nil {
				return fmt.Errorf("%s: %w", shape.name, err)
			}
			index.Add(i, rules[i])
		}
		if err := checkShape(index, rules, events[:32], now); err != nil {
			return fmt.Errorf("%s: %w", shape.name, err)
		}
		var keys []int
		passes = append(passes, func() {
			matches[s] = 0
			for _, event := range events {
				keys, _ = index.Match(keys[:0], event, now) // a sample has been checked
				matches[s] += len(keys)
			}
		})
	}
	t := newTable(fmt.Sprintf("An event's cost at %d rules of one shape", shapeRules), "shape", "a rule", "matches an event", "cost", "÷ equality")
	costs := costsOf(passes...)
	for s, shape := range shapes {
		t.add(shape.name, shape.rule(7), fmt.Sprintf("%.2f", float64(matches[s])/eventCount), (costs[s] / eventCount).Round(10*time.Nanosecond), ratio(costs[s], costs[0]))
	}
	t.print()
	summary.add("the slowest rule shape's cost", "an equality", ratio(slices.Max(costs), costs[0]), "≤ 5×")
	return nil
}

// checkShape holds the index to the plain evaluator.
func checkShape(index *pql.Index[int], rules []*pql.Rule, events [][]byte, now time.Time) error {
	for _, event := range events {
		found, err := index.Match(nil, event, now)
		if err != nil {
			return err
		}
		parsed, _ := value.Parse(event) // the index has read it
		for i, rule := range rules {
			if held, err := rule.Match(parsed.(*value.Object), now); err != nil || held != slices.Contains(found, i) {
				return fmt.Errorf("the index and the evaluator disagree about %s on %s", rule, event)
			}
		}
	}
	return nil
}
