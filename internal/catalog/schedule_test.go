package catalog

import (
	"slices"
	"testing"
	"time"
)

func TestSchedulesOverClockChanges(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone, from, to string
		want                       []string // in UTC
	}{
		{"a skipped time", "30 2 * * *", "America/New_York", "2027-03-13T12:00:00Z", "2027-03-15T12:00:00Z", []string{"14 07:30", "15 06:30"}},
		{"a repeated time", "30 1 * * *", "America/New_York", "2027-11-06T12:00:00Z", "2027-11-08T12:00:00Z", []string{"07 05:30", "08 06:30"}},
		{"frequent, over a repeated hour", "*/15 * * * *", "Europe/London", "2027-10-31T00:20:00Z", "2027-10-31T02:05:00Z",
			[]string{"31 00:30", "31 00:45", "31 01:00", "31 01:15", "31 01:30", "31 01:45", "31 02:00"}},
		{"frequent, over a skipped hour", "*/15 * * * *", "Europe/London", "2027-03-28T00:40:00Z", "2027-03-28T01:20:00Z",
			[]string{"28 00:45", "28 01:00", "28 01:15"}},
		{"a half-hour change", "45 1 * * *", "Australia/Lord_Howe", "2027-04-03T00:00:00Z", "2027-04-05T00:00:00Z", []string{"03 14:45", "04 15:15"}},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		s, err := newSchedule(c.cron, zone)
		if err != nil {
			t.Fatal(err)
		}
		from, _ := time.Parse(time.RFC3339, c.from)
		to, _ := time.Parse(time.RFC3339, c.to)
		var got []string
		var last time.Time
		for tick := s.Next(from); tick.Before(to); tick = s.Next(tick) {
			got, last = append(got, tick.Format("02 15:04")), tick
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
		if latest := s.Latest(s.Next(from.AddDate(-1, 0, 0)), to); !latest.Equal(last) {
			t.Errorf("%s: after a year down, the latest tick is %v, want %v", c.name, latest, last)
		}
	}
}
