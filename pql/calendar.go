package pql

import (
	"strings"
	"time"
	_ "time/tzdata" // a host may have no zones

	"github.com/pollen-flow/pollen/value"
)

// An instant is a time value, in milliseconds since the Unix epoch.
type instant int64

// farthest is where timestamps stop, some 70 million years out. It leaves room
// to move any of them past all others without overflow.
const farthest = 1 << 61

func isInstant(v value.Value) bool {
	_, ok := v.(instant)
	return ok
}

func instantOf(t time.Time) instant { return min(max(instant(t.UnixMilli()), -farthest), farthest) }

func (t instant) utc() time.Time { return time.UnixMilli(int64(t)).UTC() }

func (t instant) String() string { return t.utc().Format(time.RFC3339Nano) }

func midnight(year int, month time.Month, day int) instant {
	return instant(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMilli())
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func isRealDay(year int, month time.Month, day int) bool {
	return 0 <= year && year <= 9999 && 1 <= month && month <= 12 && 1 <= day && day <= daysIn(year, month)
}

// A unit is a fixed number of milliseconds, or a number of calendar months.
type unit struct{ milliseconds, months int64 }

var (
	day  = unit{milliseconds: 86_400_000}
	week = unit{milliseconds: 7 * 86_400_000}
)

var units = map[string]unit{
	"millisecond": {milliseconds: 1},
	"second":      {milliseconds: 1000},
	"minute":      {milliseconds: 60_000},
	"hour":        {milliseconds: 3_600_000},
	"day":         day,
	"week":        week,
	"month":       {months: 1},
	"year":        {months: 12},
	"decade":      {months: 120},
	"century":     {months: 1200},
	"millennium":  {months: 12_000},
}

func unitOf(t token) (unit, bool) {
	name := strings.ToLower(t.text)
	switch name {
	case "centuries":
		name = "century"
	case "millennia":
		name = "millennium"
	}
	u, ok := units[strings.TrimSuffix(name, "s")]
	return u, ok && t.kind == wordToken
}

// start is the beginning of the calendar unit that t lies in.
func (u unit) start(t instant) instant {
	if u.months > 0 {
		year, month, _ := t.utc().Date()
		months := roundDown(int64(year)*12+int64(month-1), u.months)
		return midnight(0, time.Month(months+1), 1)
	}
	var offset int64
	if u == week {
		offset = 3 * day.milliseconds // the epoch was a Thursday
	}
	return instant(roundDown(int64(t)+offset, u.milliseconds) - offset)
}

// longest is the most milliseconds that the unit can have.
func (u unit) longest() int64 { return u.milliseconds + u.months*31*day.milliseconds }

func roundDown(n, multiple int64) int64 { return n - (n%multiple+multiple)%multiple }

// plus moves t by count units. On the calendar it stops at the month's last day.
func (t instant) plus(count int64, u unit) instant {
	reach := 2 * farthest / u.longest()
	count = min(max(count, -reach), reach)
	if u.months == 0 {
		return t + instant(count*u.milliseconds)
	}
	year, month, dayOfMonth := t.utc().Date()
	month += time.Month(count * u.months)
	return midnight(year, month, min(dayOfMonth, daysIn(year, month))) + (t - day.start(t))
}

// zone reads the argument of getHour and its kin.
func (p *parser) zone(n *node) *time.Location {
	name, _ := literalOf[string](n)
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		p.failf(n.start, `%s is not the name of a time zone; write one in quotes, as in "Europe/Oslo"`, p.spelling(n))
	}
	return zone
}

// datePart evaluates getHour or one of its kin for one value.
func (e *evaluator) datePart(n *node, v value.Value) value.Value {
	t, ok := e.timestamp(v)
	if !ok || t <= -farthest || t >= farthest {
		return nil
	}
	local := t.utc()
	if zone, named := n.data.(*time.Location); named {
		local = local.In(zone)
	}
	switch n.op {
	case opYear:
		return int64(local.Year())
	case opMonth:
		return int64(local.Month())
	case opDayOfWeek:
		return int64(local.Weekday()+6)%7 + 1 // Monday is 1, as in ISO 8601
	case opHour:
		return int64(local.Hour())
	}
	return int64(local.Day())
}
