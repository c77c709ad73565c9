package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const eventCount = 8192

var (
	orderTypes = []string{"order.created", "order.paid", "order.packed", "order.shipped", "order.returned"}
	regions    = []string{"eu-west", "eu-north", "us-east", "us-west", "ap-south", "ap-east", "sa-east", "af-south"}
	words      = strings.Fields("please leave the parcel with a neighbour if nobody answers before noon and ring twice at the café door")
)

// orderEvents makes distinct events of about 1 KB. Each belongs to one of 2×rules
// customers, so that about as many events match at every number of rules. The
// customer is in a field named customerField, and in other forms elsewhere.
func orderEvents(rules int, customerField string) [][]byte {
	random := rand.New(rand.NewPCG(1, uint64(rules)))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	sentence := func(length int) string {
		picked := make([]string, length)
		for i := range picked {
			picked[i] = pick(words)
		}
		return strings.Join(picked, " ")
	}
	events := make([][]byte, eventCount)
	for i := range events {
		customer := random.IntN(2 * rules)
		items := make([]string, 2+random.IntN(3))
		for j := range items {
			items[j] = fmt.Sprintf(`{"sku":"SKU-%d","name":%q,"qty":%d,"price":%d.%02d}`,
				random.IntN(6*rules), sentence(3), 1+random.IntN(5), random.IntN(200), random.IntN(100))
		}
		events[i] = fmt.Appendf(nil, `{"id":"%016x%016x","time":"2026-03-18T%02d:%02d:%02d.%03dZ","source":"shop/checkout",`+
			`"type":%q,"region":%q,%q:"c-%d","path":"/stores/%d/orders/%d","serial":%d,"total":%d.%02d,"currency":"EUR",`+
			`"buyer":{"name":%q,"email":"buyer%d@c%d.example","tier":%d,"address":{"street":%q,"city":%q,"zip":"%05d"}},`+
			`"items":[%s],"payment":{"method":"card","last4":"%04d","captured":true,"fee":0.%02d,"coupon":null},`+
			`"client":{"agent":"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/%d.0","locale":"en-GB"},`+
			`"trace":"00-%016x%016x-%016x-01","tags":[%q,%q],"note":%q,"schema":"order/3"}`,
			random.Uint64(), random.Uint64(), random.IntN(24), random.IntN(60), random.IntN(60), random.IntN(1000),
			pick(orderTypes), pick(regions), customerField, customer, customer, i, customer*100+random.IntN(100), random.IntN(1000), random.IntN(100),
			sentence(2), i, customer, random.IntN(4), sentence(3), pick(words), random.IntN(100_000),
			strings.Join(items, ","), random.IntN(10_000), random.IntN(100), 100+random.IntN(40),
			random.Uint64(), random.Uint64(), random.Uint64(), pick(words), pick(words), sentence(20))
	}
	return events
}

// A spelling is one rule in each engine's language. quamina is empty where it cannot say it.
type spelling struct{ pql, quamina, expr string }

// A workload is a family of rules, of which rule i is about customer i.
type workload struct {
	name          string
	customerField string
	rule          func(i int) spelling
}

var workloads = []workload{
	equalities("equality, rare field sorts first", "account", "schema", "order/3"),
	equalities("equality, rare field sorts last", "user", "schema", "order/3"),
	equalities("equality, fields early in the event", "account", "currency", "EUR"),
	{"equality, in, prefix", "customer", commonRule},
	{"ranges, or, array filters", "customer", mixedRule},
	{"worst case: nothing to index", "customer", unindexableRule},
}

// equalities differ in one field, whose name decides when Quamina tests it, and
// share another, whose place decides how much of the event Quamina reads.
func equalities(name, field, shared, sharedValue string) workload {
	return workload{name, field, func(i int) spelling {
		kind := orderTypes[i%len(orderTypes)]
		return spelling{
			fmt.Sprintf(`%s = %q and type = %q and %s = "c-%d"`, shared, sharedValue, kind, field, i),
			fmt.Sprintf(`{%q:[%q],"type":[%q],%q:["c-%d"]}`, shared, sharedValue, kind, field, i),
			fmt.Sprintf(`e.%s == %q && e.type == %q && e.%s == "c-%d"`, shared, sharedValue, kind, field, i),
		}
	}}
}

func commonRule(i int) spelling {
	kind, here, there := orderTypes[i%len(orderTypes)], regions[i%len(regions)], regions[(i+3)%len(regions)]
	switch i % 3 {
	case 0:
		return spelling{
			fmt.Sprintf(`customer = "c-%d" and region in [%q, %q]`, i, here, there),
			fmt.Sprintf(`{"customer":["c-%d"],"region":[%q,%q]}`, i, here, there),
			fmt.Sprintf(`e.customer == "c-%d" && e.region in [%q, %q]`, i, here, there),
		}
	case 1:
		return spelling{
			fmt.Sprintf(`path.startsWith("/stores/%d/") and type = %q`, i, kind),
			fmt.Sprintf(`{"path":[{"prefix":"/stores/%d/"}],"type":[%q]}`, i, kind),
			fmt.Sprintf(`e.path startsWith "/stores/%d/" && e.type == %q`, i, kind),
		}
	}
	return spelling{
		fmt.Sprintf(`customer = "c-%d" and payment.method = "card"`, i),
		fmt.Sprintf(`{"customer":["c-%d"],"payment":{"method":["card"]}}`, i),
		fmt.Sprintf(`e.customer == "c-%d" && e.payment.method == "card"`, i),
	}
}

func mixedRule(i int) spelling {
	kind, region := orderTypes[i%len(orderTypes)], regions[i%len(regions)]
	switch i % 4 {
	case 0:
		return spelling{
			pql:  fmt.Sprintf(`customer = "c-%d" and total > %d`, i, i%1000),
			expr: fmt.Sprintf(`e.customer == "c-%d" && e.total > %d`, i, i%1000),
		}
	case 1:
		return spelling{
			pql:  fmt.Sprintf(`type = %q and serial >= %d and serial < %d`, kind, i*100, i*100+250),
			expr: fmt.Sprintf(`e.type == %q && e.serial >= %d && e.serial < %d`, kind, i*100, i*100+250),
		}
	case 2:
		return spelling{
			pql:  fmt.Sprintf(`(customer = "c-%d" or buyer.email.endsWith("@c%d.example")) and region != %q`, i, i+1, region),
			expr: fmt.Sprintf(`(e.customer == "c-%d" || e.buyer.email endsWith "@c%d.example") && e.region != %q`, i, i+1, region),
		}
	}
	return spelling{
		pql:  fmt.Sprintf(`items[sku = "SKU-%d" and qty > 2]`, i),
		expr: fmt.Sprintf(`any(e.items, .sku == "SKU-%d" && .qty > 2)`, i),
	}
}

func unindexableRule(i int) spelling {
	return spelling{
		pql:  fmt.Sprintf(`serial - %d = buyer.tier`, i*100),
		expr: fmt.Sprintf(`e.serial - %d == e.buyer.tier`, i*100),
	}
}
