package catalog

import "time"

// retryKeys describe the keys that a rule and a workflow have for the retries of a run.
type retryKeys struct {
	Max      *int          `key:"max_retry_count" doc:"How often a run is tried again after a recoverable failure; 8 by default."`
	Interval time.Duration `key:"retry_interval" min:"1ms" doc:"The pause before the first new attempt; 2s by default. It doubles each time."`
}

func (k retryKeys) retry() Retry {
	if k.Max == nil {
		return Retry{-1, k.Interval}
	}
	return Retry{*k.Max, k.Interval}
}

// Retry says how recoverable failures are tried again.
type Retry struct {
	Max      int           // -1 if not set
	Interval time.Duration // 0 if not set
}

// UnsetRetry leaves both settings to whatever [Retry.Or] is given.
var UnsetRetry = Retry{Max: -1}

// DefaultRetry holds where neither the rule nor the workflow says otherwise.
var DefaultRetry = Retry{Max: 8, Interval: 2 * time.Second}

// Or fills in what r does not set.
func (r Retry) Or(other Retry) Retry {
	if r.Max < 0 {
		r.Max = other.Max
	}
	if r.Interval == 0 {
		r.Interval = other.Interval
	}
	return r
}
