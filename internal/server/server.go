// Package server wires the parts of the service together, starts them and drains them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/identity"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/kafka"
	"github.com/pollen-flow/pollen/internal/bus/local"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cluster/jobs"
	"github.com/pollen-flow/pollen/internal/cluster/takeover"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/notify"
	"github.com/pollen-flow/pollen/internal/operations"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/runs/airflow"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/internal/ui"
)

// The files in the data folder, beside the store.
const (
	TokenFile = "admin.token"
	keyFile   = "secrets.key"
)

// Config is the flags of `pollen serve`.
type Config struct {
	Project  string // folder, or ""
	Data     string // folder
	Database string // a PostgreSQL address, or "" for SQLite in Data

	Listening
	Kafka    KafkaConfig
	Registry RegistryConfig
	Airflow  AirflowConfig
	SignIn   SignInConfig

	AdminToken     string // by default kept in Data
	EncryptionKey  string // likewise
	AllowHosts     []string
	TrustedProxies []string
	Mail           notify.Config
	OTLPEndpoint   string

	Limits                 limits.Limits
	AlertBacklog, AlertLag int
	AlertStall             time.Duration // how long work may stand still
	Drain                  time.Duration // how long a stop waits for running work

	Log     *slog.Logger
	Version string

	// Rehearse is [runs.Flows]'s, for a replay.
	Rehearse func(*catalog.Workflow, *store.Run, *flow.Options)

	replay, hold bool
}

// DefaultConfig is the service with no flags.
func DefaultConfig() Config {
	return Config{Data: ".pollen", Limits: limits.Default(), AlertBacklog: 10_000, AlertLag: 10_000, AlertStall: 30 * time.Second, Drain: 10 * time.Second, Log: slog.Default(), Kafka: kafka.DefaultConfig(), SignIn: defaultSignIn()}
}

// A Service is one instance.
type Service struct {
	config    Config
	store     *store.Store
	telemetry *telemetry.Telemetry
	outbound  *auth.Outbound
	proxies   routing.Proxies
	bus       bus.Bus
	catalog   *catalog.Catalog
	door      *access.Door
	verifier  *identity.Verifier
	keeper    *connect.Keeper
	decoder   *intake.Decoder
	notifier  *notify.Notifier
	instance  *takeover.Instance
	queue     *jobs.Queue
	runner    *runs.Runner
	airflow   *airflow.Follower
	decider   *decide.Decider
	operator  *operations.Operator

	// Intake makes new work, so it stops first. Upkeep lasts until that work is done.
	intake, upkeep crew
	draining       atomic.Bool
	duties         []func(context.Context) // further upkeep, for Start to start
	closers        []func()                // called once everything has stopped
}

// A crew is goroutines that stop together.
type crew struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func (c *crew) start(work func(context.Context)) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(context.Background())
	}
	c.group.Go(func() { work(c.ctx) })
}

func (c *crew) stop() {
	if c.cancel != nil {
		c.cancel()
	}
	c.group.Wait()
}

// Open opens the store and the catalog, but decides and runs nothing until Start.
func Open(ctx context.Context, config Config) (_ *Service, err error) {
	s := &Service{config: config}
	if s.store, err = openStore(ctx, config); err != nil {
		return nil, err
	}
	if err := s.wire(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Service) wire(ctx context.Context) (err error) {
	config := &s.config
	if err := s.findKeys(ctx); err != nil {
		return err
	}
	if s.proxies, err = routing.ParseProxies(config.TrustedProxies); err != nil {
		return fmt.Errorf("--trusted-proxy: %w", err)
	}
	var tracer *telemetry.Tracer
	if config.OTLPEndpoint != "" {
		if tracer, err = telemetry.NewTracer(ctx, config.OTLPEndpoint); err != nil {
			return fmt.Errorf("--otlp-endpoint: %w", err)
		}
	}
	s.telemetry = telemetry.New(config.Log, tracer)
	if s.outbound, err = auth.NewOutbound(config.AllowHosts, tracer.Transport); err != nil {
		return err
	}
	s.closers = append(s.closers, s.outbound.Close)
	s.instance = takeover.New(s.store)
	inStore := local.New(s.store, config.Log, s.instance.Place)
	if s.bus, err = s.openBus(ctx, inStore); err != nil {
		return err
	}
	schemas, err := s.openRegistry()
	if err != nil {
		return err
	}
	s.queue = jobs.New(s.store, s.instance, config.Log)
	s.catalog = catalog.New(catalog.Config{
		Limits: config.Limits, Store: s.store, Outbox: inStore, Bus: s.bus, Vault: auth.NewVault(config.EncryptionKey), Log: config.Log,
		LookBack: decide.LookBack(s.queue),
		JSONOnly: schemas == nil && !config.replay, // a replay is given events that are already decoded
	})
	if err := s.openDoor(); err != nil {
		return err
	}
	s.keeper = s.newKeeper()
	s.closers = append(s.closers, s.keeper.Close)
	s.decoder = intake.New(intake.Config{Limits: config.Limits, Catalog: s.catalog, Outbox: inStore, Registry: schemas, Replay: config.replay})
	if s.notifier, err = notify.New(config.Mail, s.catalog, s.outbound, s.telemetry); err != nil {
		return err
	}
	dags, err := s.openAirflow()
	if err != nil {
		return err
	}
	s.runner = runs.New(runs.Config{
		Limits: config.Limits, Store: s.store, Bus: s.bus, Outbox: inStore,
		Catalog: s.catalog, Instance: s.instance, Queue: s.queue, Notifier: s.notifier, Equip: s.equip, Telemetry: s.telemetry,
		Executors: []runs.Executor{runs.Flows{Rehearse: config.Rehearse}, dags}, Hold: config.hold, Replay: config.replay,
	})
	s.notifier.Work(s.queue, s.runner.FailNotice)
	s.airflow = airflow.NewFollower(dags, s.runner)
	s.duties = append(s.duties, s.airflow.Duties)
	s.decider = decide.New(decide.Config{
		Limits: config.Limits, Store: s.store, Bus: s.bus, Catalog: s.catalog, Decoder: s.decoder,
		Runner: s.runner, Queue: s.queue, Telemetry: s.telemetry, Replay: config.replay,
	})
	s.operator = operations.New(operations.Config{Limits: config.Limits, Store: s.store, Catalog: s.catalog, Runner: s.runner, Decider: s.decider, Queue: s.queue})
	s.addChores()
	if err := s.queue.Open(); err != nil {
		return err
	}
	if err := s.catalog.Upgrade(ctx); err != nil {
		return fmt.Errorf("upgrade the stored definitions: %w", err)
	}
	if err := s.catalog.Refresh(ctx); err != nil {
		return err
	}
	s.bus.Subscribe(s.catalog.Subscriptions())
	return nil
}

// Start loads the project, resumes interrupted runs and begins to decide events.
func (s *Service) Start(ctx context.Context) error {
	if s.config.Project != "" && !s.config.replay {
		folders, err := s.loadProject(ctx, true)
		if err != nil {
			return err
		}
		s.intake.start(func(ctx context.Context) { s.followProject(ctx, folders) })
	}
	// First, so that no other instance takes this one's work for abandoned.
	if err := s.instance.Beat(ctx); err != nil {
		return err
	}
	if err := s.queue.Start(ctx); err != nil {
		return err
	}
	s.intake.start(s.decider.Duties)
	s.intake.start(s.runner.Duties)
	s.startUpkeep()
	for _, work := range s.duties {
		s.upkeep.start(work)
	}
	return nil
}

// Handler serves the routes and the pages.
func (s *Service) Handler() http.Handler {
	inspector := inspect.New(inspect.Config{
		Limits: s.config.Limits, Store: s.store, Bus: s.bus, Catalog: s.catalog, Decoder: s.decoder, Decider: s.decider, Telemetry: s.telemetry,
	})
	mux := api.New(api.Config{
		Limits: s.config.Limits, Store: s.store, Bus: s.bus, Catalog: s.catalog, Decoder: s.decoder, Decider: s.decider, Inspector: inspector,
		Runner: s.runner, Operator: s.operator, Airflow: s.airflow, Notifier: s.notifier, Telemetry: s.telemetry, Door: s.door, Version: s.config.Version, Ready: s.ready,
		Verifier: s.verifier, Proxies: s.proxies,
	})
	ui.Mount(mux)
	return mux
}

// Close stops taking work, lets running runs finish for the drain time, and closes the
// store. Runs that are cut short resume at the next start.
func (s *Service) Close() error {
	s.draining.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), s.config.Drain)
	defer cancel()
	s.intake.stop()
	if s.runner != nil {
		s.runner.Stop(ctx)
		s.queue.Stop(ctx)
	}
	s.upkeep.stop()
	for _, release := range s.closers {
		release()
	}
	if s.telemetry != nil {
		flushCtx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := s.telemetry.Tracer.Close(flushCtx); err != nil {
			s.config.Log.Warn("cannot send the last traces", "error", err)
		}
	}
	return s.store.Close()
}
