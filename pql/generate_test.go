package pql

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// A generator writes random rules and events from few names and values, so that they often meet.
type generator struct {
	*rand.Rand
	variables []string
	levels    int
}

func newGenerator(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 1))} }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) several(most int, separator string, one func() string) string {
	parts := make([]string, g.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (g *generator) name() string { return g.pick("a", "b", "c") }

func (g *generator) number() string {
	if g.IntN(5) > 0 {
		return fmt.Sprint(g.IntN(6))
	}
	return g.pick("-1", "-0.0", "2.0", "2.5", "3e0", "9007199254740992", "9007199254740993", "9007199254740992.0",
		"9223372036854775808", "9223372036854775808.0", "18446744073709551617", "1e999", "2.00000000000000000000001",
		"1"+strings.Repeat("0", 320), "-1"+strings.Repeat("0", 320))
}

func (g *generator) text() string {
	return `"` + g.several(3, "", func() string { return g.pick("x", "x", "k", "K", `\u212a`, "é", `\u00c9`, "yz") }) + `"`
}

// time is one of a few moments, in any form that is read as one.
func (g *generator) time() string {
	step := []time.Duration{time.Hour, time.Hour, 12 * time.Hour, 7 * 24 * time.Hour, 15 * 24 * time.Hour}[g.IntN(5)]
	moment := testNow.Add(time.Duration(g.IntN(5)-2) * step)
	if g.IntN(6) == 0 {
		return moment.Format(g.pick(`"2006-01-02"`, `"2006/01/02"`, `"2006-01-02T23:00:00-11:00"`, `"2006-01-02T01:00:00+12:00"`, `"2006-01"`, `"02/01/2006"`))
	}
	return g.pick(timeForms(moment)...)
}

// instant is a time that a rule can name.
func (g *generator) instant() string {
	return g.pick("now", "today", "yesterday", "tomorrow", "date(2026, 3, 18)", "date(2026, 3, 4)", g.time())
}

func (g *generator) occurs() string {
	unit := func() string { return g.pick("hour", "day", "day", "week", "month", "year") }
	span := func() string {
		return g.pick(g.instant(), g.instant(), g.path(), g.pick("this ", "last ", "next ")+unit())
	}
	distance := fmt.Sprintf("%s %d %s %s ", g.pick("<", "<=", ">", ">=", "=", "!="), g.IntN(3), unit(), g.pick("before", "after"))
	return " occurs " + g.pick("", "before ", "after ", "from ", "between "+span()+" and ", distance, distance, distance) + span()
}

func (g *generator) address() string {
	return g.pick(`"10.0.0.1"`, `"10.0.1.255"`, `"10.0.0.0/8"`, `"10.255.0.0:80"`, `"11.0.0.0"`, `"::ffff:10.0.0.7"`, `"2001:db8::1"`, `"[2001:db9::]:443"`, `"a00::1"`)
}

func (g *generator) network() string {
	return g.pick(`"10.0.0.0/8"`, `"10.0.0.0/23"`, `"10.0.0.1"`, `"0.0.0.0/0"`, `"::/0"`, `"2001:db8::/32"`, `"::ffff:10.0.0.0/120"`)
}

func (g *generator) pattern(depth int) string {
	return g.several(4, "", func() string {
		if depth > 0 && g.IntN(3) == 0 {
			return "(" + g.pattern(depth-1) + "|" + g.pattern(depth-1) + ")" + g.pick("", "", "?", "+", "*", "{2}")
		}
		return g.pick("x", "k", "é", "yz", "^", "$", ".*", "x?", "|", "(?i)", "(?m)", "[xk]", `\\b`)
	})
}

func (g *generator) computed(subject string) string {
	return strings.ReplaceAll(g.pick("concat(%s)", "%s.length()", "%s.toNumber()", "(%s + 1)", "(%s * "+g.path()+")", "%s.count()", "%s.sum()", "%s.max(a)",
		"%s.getMonth()", `%s.regexGroup("(`+g.pattern(1)+`)")`, "if(%s = 1, b, now)", "%s.keys()", "%s.map(a)", "%s.count().a", "now"), "%s", subject)
}

func (g *generator) scalar() string {
	switch g.IntN(10) {
	case 9:
		return g.address()
	case 7, 8:
		return g.time()
	case 0:
		return g.pick("true", "false")
	case 1, 2:
		return g.text()
	}
	return g.number()
}

func (g *generator) event() string { return g.object(3) }

// object may repeat a key, or spell one with an escape.
func (g *generator) object(depth int) string {
	member := func() string {
		return `"` + g.pick("a", "b", "c", "a", "b", "c", `\u0061`, "d") + `":` + g.json(depth-1)
	}
	return "{" + g.several(5, ",", member) + "}"
}

func (g *generator) json(depth int) string {
	switch n := g.IntN(100); {
	case n < 5:
		return "null"
	case n < 7 && depth > 0:
		return "[" + g.several(2*longList, ",", func() string { return g.pick(g.scalar(), g.object(0), "99", "98") }) + "]"
	case n < 30 && depth > 0:
		return "[" + g.several(3, ", ", func() string { return g.pick(g.json(depth-1), g.object(depth)) }) + "]"
	case n < 45 && depth > 0:
		return g.object(depth)
	}
	return g.scalar()
}

func (g *generator) path() string {
	start := g.name()
	switch n := g.IntN(10); {
	case n < 6 && len(g.variables) > 0:
		start = g.pick(g.variables...)
	case n == 6 && g.levels > 0:
		start = "^" + start
	case n == 7:
		start = "$1." + start
	}
	return start + g.pick("", "", "", "."+g.name(), "."+g.name(), "."+g.name()+"."+g.name())
}

func (g *generator) subject(depth int) string {
	if depth <= 0 || g.IntN(5) > 0 {
		return g.path()
	}
	return g.pick(g.path(), g.filter(depth)) + g.pick("", "."+g.name(), ".head()", ".distinct()", ".count()", ".values()", ".topN(a, 1)")
}

func (g *generator) filter(depth int) string {
	source := g.subject(depth - 1)
	g.levels++
	defer func() { g.levels-- }()
	return source + "[" + g.condition(depth-1) + "]"
}

func (g *generator) binder(depth int) string {
	name := fmt.Sprint("v", len(g.variables))
	head := fmt.Sprintf("let %s = %s in ", name, g.subject(depth-1))
	if g.IntN(4) > 0 {
		source := g.pick(g.subject(depth-1), g.path(), "xEvent")
		head = fmt.Sprintf("%s %s from %s where ", g.pick("exists", "select", "forall"), name, source)
	}
	g.variables = append(g.variables, name)
	defer func() { g.variables = g.variables[:len(g.variables)-1] }()
	return "(" + head + g.condition(depth-1) + ")"
}

// rule skips the conditions that are refused, such as those that can never hold.
func (g *generator) rule() string {
	for {
		text := g.condition(g.IntN(4))
		_, err := Parse(text)
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Literally == "" {
			return text
		}
	}
}

func (g *generator) condition(depth int) string {
	if depth <= 0 {
		return g.test(0)
	}
	switch g.IntN(11) {
	case 0, 1, 2:
		return g.condition(depth-1) + " and " + g.condition(depth-1)
	case 3, 4:
		return "(" + g.condition(depth-1) + " or " + g.condition(depth-1) + ")"
	case 5, 9:
		return "not (" + g.condition(depth-1) + ")"
	case 6, 7:
		return g.filter(depth)
	case 8:
		return g.binder(depth)
	}
	return g.test(depth)
}

func (g *generator) test(depth int) string {
	subject := g.subject(depth)
	list := "[" + g.several(3, ", ", func() string { return g.pick(g.scalar(), g.scalar(), g.scalar(), "[1]") }) + "]"
	comparison := g.pick(" = ", " = ", " != ", " < ", " <= ", " > ", " >= ")
	caseFlag := g.pick("", ", false")
	if g.IntN(6) == 0 {
		subject = g.computed(subject)
	}
	switch g.IntN(21) {
	case 16, 17:
		return subject + g.occurs()
	case 18:
		return g.pick(subject+comparison+g.instant(), g.instant()+comparison+subject, subject+" >= "+g.instant()+" and "+subject+" < "+g.instant())
	case 19:
		listed := g.pick(g.network(), g.network()+", "+g.network())
		return subject + g.pick(".inNetwork("+listed+")", " in ["+listed+"]", ` notIn ["a", `+listed+"]")
	case 20:
		return g.pick(subject+" >= "+g.text()+" and "+subject+" < "+g.text(), "not ("+subject+" < "+g.number()+" or "+subject+" > "+g.number()+")")
	case 14:
		return g.pick(subject+comparison+g.time(), g.time()+comparison+subject, subject+" occurs "+g.pick("before ", "from ", "<= 1 hour after ")+g.time())
	case 15:
		return g.computed(subject) + comparison + g.pick(g.scalar(), g.number(), g.path())
	case 0, 1:
		return subject + " = " + g.scalar()
	case 2:
		return subject + comparison + g.pick(g.scalar(), g.number(), list, g.path(), "now")
	case 3:
		return g.scalar() + g.pick(comparison, " in ") + subject
	case 4, 5:
		return subject + " > " + g.number() + " and " + subject + " <= " + g.number()
	case 6:
		return subject + g.pick(" in ", " notIn ") + list
	case 7, 8:
		return subject + g.pick(".startsWith(", ".endsWith(", ".contains(", ".equals(", ".doesNotContain(") + g.text() + caseFlag + ")"
	case 9:
		return subject + g.pick(".includes(", ".intersects(", ".subsetOf(", ".supersetOf(") + g.pick(list, g.scalar()) + ")"
	case 10:
		return subject + ` like "` + g.several(4, "", func() string { return g.pick("x", "k", "é", "%", "_") }) + `"`
	case 11:
		return subject + `.matches("` + g.pattern(2) + `")`
	case 12:
		return fmt.Sprintf(`stringCompare(%s, %s, [%s]%s)`, g.pick(`"equals"`, `"contains"`), subject, g.several(3, ",", g.text), caseFlag)
	}
	return g.pick(subject+" = null", subject+" != null", g.path(), subject+" occurs before now", list+" in "+subject)
}
