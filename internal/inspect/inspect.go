// Package inspect looks at events without acting on them. It explains why a rule did or did not
// fire, backtests a draft, and lists a topic's events and those that a rule holds.
package inspect

import (
	"runtime"
	"sync/atomic"

	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
)

// Config is what an [Inspector] works with.
type Config struct {
	Limits    limits.Limits
	Store     *store.Store
	Bus       bus.Bus
	Catalog   *catalog.Catalog
	Decoder   *intake.Decoder
	Decider   *decide.Decider
	Telemetry *telemetry.Telemetry
}

// An Inspector is safe for concurrent use.
type Inspector struct {
	Config
	// Backtests take turns on half of the cores, so that live events keep the rest.
	cores     chan struct{}
	backtests atomic.Int32
}

// New returns an inspector.
func New(config Config) *Inspector {
	return &Inspector{Config: config, cores: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
}
