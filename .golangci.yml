version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, revive, rowserrcheck, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pollen-flow/pollen]
