package watch

import (
	"fmt"
	"math"
	"time"

	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// A Clock reads the time of an event from the event itself.
type Clock struct{ expr *pql.Expr }

// NewClock parses a PQL expression that gives a timestamp.
func NewClock(text string) (*Clock, error) {
	expr, err := pql.ParseExpr(text)
	return &Clock{expr}, err
}

// Of returns an event's time. As in PQL, that is RFC 3339 text, a date, or epoch milliseconds.
func (c *Clock) Of(event []byte) (time.Time, error) {
	object, err := parseObject(event, math.MaxInt)
	if err != nil {
		return time.Time{}, err
	}
	v, err := c.expr.Eval(object, time.Now())
	if err != nil {
		return time.Time{}, err
	}
	var t time.Time
	switch v := v.(type) {
	case int64:
		t = time.UnixMilli(v)
	case float64:
		t = time.UnixMilli(int64(v))
	case string:
		t, _ = ParseTime(v)
	}
	if t.Year() <= 1 || t.Year() > 9999 {
		return t, fmt.Errorf("its time is %.60s, which is not RFC 3339 text, a date or epoch milliseconds", value.Marshal(v))
	}
	if t.UnixMicro() == 0 {
		t = t.Add(time.Microsecond) // a topic takes zero for no time
	}
	return t.UTC(), nil
}

// ParseTime reads RFC 3339 text, the same without an offset, or a date.
func ParseTime(text string) (t time.Time, ok bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return t, false
}
