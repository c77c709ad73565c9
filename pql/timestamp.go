package pql

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// A moment is a date that was read from text.
type moment struct {
	instant
	nanoseconds int // past the instant, so that texts within one millisecond keep their order
	hasTime     bool
}

func (m moment) compare(other moment) int {
	return cmp.Or(cmp.Compare(m.instant, other.instant), cmp.Compare(m.nanoseconds, other.nanoseconds))
}

// Timestamp reads a number or text as a rule would read it as a time, and gives that in UTC.
// Text keeps the digits that it has past the millisecond.
func Timestamp(v value.Value) (time.Time, bool) {
	if text, isText := v.(string); isText {
		if m, ok := parseDate(text); ok {
			return m.utc().Add(time.Duration(m.nanoseconds)), true
		}
	}
	if t, ok := unmetered().timestamp(v); ok {
		return t.utc(), true
	}
	return time.Time{}, false
}

// timestamp reads a time value, a count since 1970, or text that is a date or such a count.
func (e *evaluator) timestamp(v value.Value) (instant, bool) {
	switch v := v.(type) {
	case instant:
		return v, true
	case int64:
		return sinceEpoch(v), true
	case string:
		e.spend(4 + len(v)/bytesPerStep)
		if m, ok := parseDate(v); ok {
			return m.instant, true
		}
		return parseCount(v)
	}
	number := e.number(v)
	if number == nil {
		return 0, false
	}
	count := nearestFloat(number)
	switch size := math.Abs(count); {
	case 1e9 <= size && size < 1e10:
		count = math.Round(count*1e6) / 1e3 // a float holds these to a microsecond, and .001 must not become .000999
	case 1e15 <= size && size < 1e16:
		count /= 1e3
	case 1e18 <= size && size < 1e19:
		count /= 1e6
	}
	return instant(min(max(math.Floor(count), -farthest), farthest)), true
}

// sinceEpoch tells a count's unit by its digits, as it can for any time from 2001 to 2286.
func sinceEpoch(count int64) instant {
	switch size := max(count, -count); {
	case 1e9 <= size && size < 1e10:
		return instant(count * 1e3)
	case 1e15 <= size && size < 1e16:
		return instant(roundDown(count, 1e3) / 1e3)
	case 1e18 <= size:
		return instant(roundDown(count, 1e6) / 1e6)
	}
	return instant(max(count, -farthest))
}

// parseCount reads digits that are as many as a count since 1970 has, and perhaps a fraction.
func parseCount(text string) (instant, bool) {
	whole := skipWhile(text, 0, isDigit)
	if whole != 10 && whole != 13 && whole != 16 && whole != 19 || text[0] == '0' {
		return 0, false
	}
	fraction, rest := cutFraction(text[whole:])
	if whole == 10 {
		return instant(digits(text[:10])*1e3 + fraction/1e6), rest == ""
	}
	return instant(digits(text[:13])), rest == ""
}

// dateTime reads text that is a date with a time.
func (e *evaluator) dateTime(text string) (moment, bool) {
	if len(text) < len("20060102T1504") {
		return moment{}, false
	}
	m, ok := parseDate(text)
	if ok {
		e.spend(4 + len(text)/bytesPerStep)
	}
	return m, ok && m.hasTime
}

func isDateAlone(v value.Value) bool {
	text, _ := v.(string)
	return len(text) == len("2006-01-02") && (hasLayout(text, "0000-00-00") || hasLayout(text, "0000/00/00"))
}

// parseDate reads a date that starts with its year, and perhaps a time and a zone, or a date of mail, HTTP or an access log.
// time.Parse would need a layout for each combination, and refuses leap seconds.
func parseDate(text string) (moment, bool) {
	var year, month, dayOfMonth, rest string
	switch {
	case hasLayout(text, "0000-00-00"), hasLayout(text, "0000/00/00"):
		year, month, dayOfMonth, rest = text[:4], text[5:7], text[8:10], text[10:]
	case hasLayout(text, "00000000T"):
		year, month, dayOfMonth, rest = text[:4], text[4:6], text[6:8], text[8:]
	case len(text) > len("Mon, ") && text[3] == ',':
		return parseMailDate(text)
	case len(text) == len(accessLogLayout) && hasLayout(text, "00/"):
		t, err := time.Parse(accessLogLayout, text)
		return moment{instant: instantOf(t), hasTime: true}, err == nil
	default:
		return moment{}, false
	}
	if !isRealDay(digits(year), time.Month(digits(month)), digits(dayOfMonth)) {
		return moment{}, false
	}
	date := midnight(digits(year), time.Month(digits(month)), digits(dayOfMonth))
	if rest == "" {
		return moment{instant: date}, true
	}
	if rest[0] != 'T' && rest[0] != 't' && rest[0] != ' ' {
		return moment{}, false
	}
	minutes, rest, ok := cutClock(rest[1:])
	if !ok {
		return moment{}, false
	}
	var second, fraction int
	if after := strings.TrimPrefix(rest, ":"); hasLayout(after, "00") {
		second = digits(after[:2])
		fraction, rest = cutFraction(after[2:])
	}
	offset, ok := offsetOf(rest)
	withinMinute := min(second*1000+fraction/1e6, 59_999) // a leap second stays in its minute
	return moment{date + instant((minutes-offset)*60_000+withinMinute), fraction % 1e6, true}, ok && second <= 60
}

const accessLogLayout = "02/Jan/2006:15:04:05 -0700"

func parseMailDate(text string) (moment, bool) {
	// Another zone's name would be read as UTC, so only this one is taken.
	if before, ok := strings.CutSuffix(text, " GMT"); ok {
		text = before + " +0000"
	}
	t, err := time.Parse("Mon, 2 Jan 2006 15:04:05 -0700", text)
	return moment{instant: instantOf(t), hasTime: true}, err == nil
}

// cutClock reads hours and minutes, with or without a colon.
func cutClock(text string) (minutes int, rest string, ok bool) {
	if !hasLayout(text, "00") {
		return 0, "", false
	}
	if rest = strings.TrimPrefix(text[2:], ":"); !hasLayout(rest, "00") {
		return 0, "", false
	}
	hour, minute := digits(text[:2]), digits(rest[:2])
	return hour*60 + minute, rest[2:], hour < 24 && minute < 60
}

// cutFraction reads the fraction that text may start with, in billionths.
func cutFraction(text string) (billionths int, rest string) {
	if !hasLayout(text, ".0") && !hasLayout(text, ",0") {
		return 0, text
	}
	end := skipWhile(text, 1, isDigit)
	billionths = digits(text[1:min(end, 10)])
	for range 10 - min(end, 10) {
		billionths *= 10
	}
	return billionths, text[end:]
}

// offsetOf reads a zone as minutes east. No zone is UTC.
func offsetOf(zone string) (minutes int, ok bool) {
	// After an offset, Go and Java add the zone's name: "+0100 CET" and "+01:00[Europe/Oslo]".
	zone = strings.TrimPrefix(zone, " ")
	if end := strings.IndexAny(zone, " ["); end > 0 {
		zone = zone[:end]
	}
	switch {
	case zone == "" || zone == "Z" || zone == "z" || zone == "UTC" || zone == "GMT":
		return 0, true
	case zone[0] != '+' && zone[0] != '-':
		return 0, false
	case len(zone) == len("+01"):
		zone += "00"
	}
	minutes, rest, ok := cutClock(zone[1:])
	if zone[0] == '-' {
		minutes = -minutes
	}
	return minutes, ok && rest == ""
}

// hasLayout reports whether text starts as layout does, where 0 stands for any digit.
func hasLayout(text, layout string) bool {
	if len(text) < len(layout) {
		return false
	}
	for i := range len(layout) {
		if text[i] != layout[i] && (layout[i] != '0' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

func digits(text string) (n int) {
	for i := range len(text) {
		n = n*10 + int(text[i]-'0')
	}
	return n
}
