version: "2"

run:
  build-tags: [interop, browser, chaos, install]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      check-type-assertions: true
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      # Cleanups run after t.Context() is cancelled, and need a context of their own.
      context-background: false
    depguard:
      rules:
        simulator-stands-alone:
          files: ["**/internal/gkesim/**"]
          list-mode: lax
          allow: [github.com/slipway/slipway/internal/gkesim]
          deny:
            - pkg: github.com/slipway/slipway
              desc: the simulator follows GKE, so it must not share our assumptions
        decisions-do-no-io:
          files: ["**/internal/spec/**", "**/internal/plan/**", "**/internal/fault/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: database/sql, desc: this package does no I/O}
            - {pkg: log, desc: this package does no I/O}
            - {pkg: github.com/jackc/pgx, desc: this package does no I/O}
            - {pkg: github.com/riverqueue, desc: this package does no I/O}
            - {pkg: github.com/slipway/slipway/internal/store, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/gke, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/service, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/reconcile, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/server, desc: imports point down}
        imports-point-down:
          files: ["**/internal/store/**", "**/internal/gke/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/slipway/slipway/internal/service, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/reconcile, desc: imports point down}
            - {pkg: github.com/slipway/slipway/internal/server, desc: imports point down}
        one-door-to-google:
          files: ["$all", "!**/internal/gke/**", "!$test"]
          list-mode: lax
          allow:
            - cloud.google.com/go/container/apiv1/containerpb
            - cloud.google.com/go/longrunning/autogen/longrunningpb
            - cloud.google.com/go/pubsub/v2/apiv1/pubsubpb
            - cloud.google.com/go/iam/apiv1/iampb
          deny:
            - {pkg: cloud.google.com/go, desc: only internal/gke uses a Google client}
            - {pkg: google.golang.org/api/, desc: only internal/gke uses a Google client}
        clients-use-the-public-api:
          files: ["**/cmd/slipway/**", "**/internal/cli/**", "**/internal/service/console/**", "**/examples/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/cli
            - github.com/slipway/slipway/internal/service/console
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/cli/envflag
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/cli/version
          deny:
            - pkg: github.com/slipway/slipway/internal
              desc: the client and the console have no powers beyond the public API
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - path: _test\.go
        linters: [errcheck]
        source: \.\(\*?[\w.\[\]]+\) # a failed type assertion fails the test

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway/slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
