package zmb

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

// timeFields are the parts of a time, in the order of time.Date.
type timeFields [7]int

func fieldsOf(t time.Time) timeFields {
	return timeFields{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1e6}
}

const monthName = "MMM"

// fieldPositions maps pattern letters to a position in timeFields.
var fieldPositions = map[string]int{"yyyy": 0, "MM": 1, monthName: 1, "dd": 2, "HH": 3, "mm": 4, "ss": 5, "SSS": 6}

// timePattern is the optional second argument of time and str.
func (c *call) timePattern() string {
	if len(c.args) < 2 {
		return "yyyyMMdd"
	}
	return c.stringAt(1)
}

// patternParts yields each run of pattern letters with true, and each literal with false.
func (r *run) patternParts(pattern string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		quoted := false
		for pattern != "" {
			r.check()
			part := pattern[:1]
			isField := !quoted && ("a" <= part && part <= "z" || "A" <= part && part <= "Z")
			switch {
			case isField:
				part = pattern[:len(pattern)-len(strings.TrimLeft(pattern, part))]
				if _, ok := fieldPositions[part]; !ok {
					panic(faultf("a time pattern has yyyy MM MMM dd HH mm ss SSS and text in single quotes, not %.20q", part))
				}
			case strings.HasPrefix(pattern, "''"):
				pattern = pattern[1:]
			case part == "'":
				pattern, quoted = pattern[1:], !quoted
				continue
			}
			if pattern = pattern[len(part):]; !yield(part, isField) {
				return
			}
		}
		if quoted {
			panic(faultf("a quote in the time pattern is never closed"))
		}
	}
}

func (r *run) formatTime(t time.Time, pattern string) string {
	out, fields := textBuilder{run: r}, fieldsOf(t)
	for part, isField := range r.patternParts(pattern) {
		switch {
		case !isField:
			out.add(part)
		case part == monthName:
			out.add(t.Format("Jan"))
		default:
			out.add(fmt.Sprintf("%0*d", len(part), fields[fieldPositions[part]]))
		}
	}
	return out.finish()
}

func (r *run) parseTime(text, pattern string) time.Time {
	invalid := func() *fault { return faultf("%.60q is not a time of the pattern %.60q", text, pattern) }
	fields, rest := fieldsOf(time.UnixMilli(0).UTC()), text
	for part, isField := range r.patternParts(pattern) {
		if len(rest) < len(part) {
			panic(invalid())
		}
		found := rest[:len(part)]
		rest = rest[len(part):]
		if !isField {
			if found != part {
				panic(invalid())
			}
			continue
		}
		n, ok := fieldValue(part, found)
		if !ok {
			panic(invalid())
		}
		fields[fieldPositions[part]] = n
	}
	t := time.Date(fields[0], time.Month(fields[1]), fields[2], fields[3], fields[4], fields[5], fields[6]*1e6, time.UTC)
	if rest != "" || fieldsOf(t) != fields { // time.Date turns 30 February into March
		panic(invalid())
	}
	return t
}

func fieldValue(letters, text string) (int, bool) {
	if letters == monthName {
		t, err := time.Parse("Jan", text)
		return int(t.Month()), err == nil
	}
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n), err == nil
}
