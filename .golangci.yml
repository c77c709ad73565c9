version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, revive, rowserrcheck, unconvert, unparam]
  settings:
    # Imports point down the table in docs/architecture.md. A layer's rule is lifted for
    # the packages at or above it, and for tests and benchmarks.
    depguard:
      rules:
        commands:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/cli
            - pkg: github.com/pollen-flow/pollen/internal/client
            - pkg: github.com/pollen-flow/pollen/internal/cases
            - pkg: github.com/pollen-flow/pollen/internal/starter
            - pkg: github.com/pollen-flow/pollen/internal/schema
        server:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/server
        routes:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/api
            - pkg: github.com/pollen-flow/pollen/internal/ui
        watch:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/watch
        runs:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/runs
        background:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs,notify,jobs,takeover}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/notify
            - pkg: github.com/pollen-flow/pollen/internal/jobs
            - pkg: github.com/pollen-flow/pollen/internal/takeover
        catalog:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs,notify,jobs,takeover,catalog}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/catalog
        adapters:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs,notify,jobs,takeover,catalog,access,airflow,bus,limits,registry,telemetry}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/access
            - pkg: github.com/pollen-flow/pollen/internal/airflow
            - pkg: github.com/pollen-flow/pollen/internal/bus
            - pkg: github.com/pollen-flow/pollen/internal/limits
            - pkg: github.com/pollen-flow/pollen/internal/registry
            - pkg: github.com/pollen-flow/pollen/internal/telemetry
        store:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs,notify,jobs,takeover,catalog,access,airflow,bus,limits,registry,telemetry,store}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/internal/store
        flow:
          list-mode: lax
          files: [$all, "!$test", "!${config-path}/{bench,cmd,flow}/**", "!${config-path}/internal/{servicetest,cli,client,cases,starter,schema,server,api,ui,watch,runs,notify,jobs,takeover,catalog,access,airflow,bus,limits,registry,telemetry,store}/**"]
          deny:
            - pkg: github.com/pollen-flow/pollen/flow
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pollen-flow/pollen]
