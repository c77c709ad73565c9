package pql

import (
	"fmt"
	"strconv"
	"testing"
	"time"
)

// timeForms spells a whole minute as JSON in every way that is a timestamp.
func timeForms(t time.Time) []string {
	east, west := t.In(time.FixedZone("CET", 3600)), t.In(time.FixedZone("", -(3*3600+1800)))
	var forms []string
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02 15:04", "2006/01/02 15:04:05", "2006-01-02t15:04:05z", "2006-01-02 15:04:05.000000 UTC", "20060102T150405Z", "Mon, 02 Jan 2006 15:04:05 GMT"} {
		forms = append(forms, strconv.Quote(t.Format(layout)))
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05.000-0700", "2006-01-02T15:04-07:00", "2006-01-02 15:04:05,000 -0700", time.RFC1123Z, accessLogLayout} {
		forms = append(forms, strconv.Quote(east.Format(layout)), strconv.Quote(west.Format(layout)))
	}
	forms = append(forms, strconv.Quote(east.Format("2006-01-02 15:04:05-07")), strconv.Quote(east.String()), strconv.Quote(east.Format(time.RFC3339)+"[Europe/Oslo]"))
	for _, count := range []any{t.Unix(), t.UnixMilli(), t.UnixMicro(), t.UnixNano(), fmt.Sprint(t.Unix(), ".000200")} {
		forms = append(forms, fmt.Sprint(count), strconv.Quote(fmt.Sprint(count)))
	}
	return forms
}

func TestEveryFormOfATimeIsThatTime(t *testing.T) {
	for _, form := range timeForms(testNow) {
		event := []byte(`{"at":` + form + `}`)
		for rule, holds := range map[string]bool{
			`at = now`: true, `at occurs < 1 second before now`: true, `at.getDayOfMonth() = 18`: true, `at occurs before now`: false,
			`at >= "2026-03-18T13:30:00+01:00"`: true, `at < "2026-03-18T12:30:00.001Z"`: true, `at > "2026-03-18T12:30:00Z"`: false,
		} {
			testCase{Rule: rule, Event: event, Now: testNow, Match: holds}.checkMatch(t)
		}
	}
}

func TestFractionsOfASecond(t *testing.T) {
	for _, form := range []string{`1773837000.001`, `"1773837000.001"`, `1773837000001999`, `"1773837000001999999"`, `1.773837000001e12`} {
		testCase{Rule: `at occurs "2026-03-18T12:30:00.001Z"`, Event: []byte(`{"at":` + form + `}`), Now: testNow, Match: true}.checkMatch(t)
	}
}
