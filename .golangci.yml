version: "2"

run:
  build-tags: [interop, browser, chaos, install, kubernetes, terraform]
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
    - forbidigo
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
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(time\.(Now|Since|Until|Sleep|After)|uuid\.New(String|V7|Random)?)$', msg: a decision takes the time and its ids as arguments}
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
          files: ["**/internal/inspect/**", "**/internal/rollout/**", "**/internal/admission/**", "**/internal/cluster/**", "**/internal/settings/**", "**/internal/plan/**", "**/internal/spec/**", "**/internal/field/**", "**/internal/fault/**", "!$test"]
          list-mode: lax
          allow: [net/netip]
          deny:
            - {pkg: context, desc: &pure this package does no I/O and waits for nothing}
            - {pkg: crypto/rand, desc: *pure}
            - {pkg: database/sql, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: math/rand, desc: *pure}
            - {pkg: net, desc: *pure}
            - {pkg: os, desc: *pure}
            - {pkg: github.com/jackc/pgx, desc: *pure}
            - {pkg: github.com/riverqueue, desc: *pure}
            - {pkg: go.opentelemetry.io, desc: *pure}
            - {pkg: k8s.io/client-go, desc: *pure}
        # The layers, from the bottom. Each lists all that it may import of ours.
        values:
          files: ["**/internal/field/**", "**/internal/fault/**", "**/internal/spec/**", "**/internal/document/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: &down imports point down; see docs/architecture.md}
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        settings:
          files: ["**/internal/settings/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/settings/gkejson
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        inspect:
          files: ["**/internal/inspect/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/inspect
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        admission:
          files: ["**/internal/admission/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/admission
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/inspect
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        rollout:
          files: ["**/internal/rollout/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/admission
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/inspect
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/rollout
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
            - github.com/slipway/slipway/internal/store
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        gke:
          files: ["**/internal/gke/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/gke/kube
            - github.com/slipway/slipway/internal/inspect
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        change:
          files: ["**/internal/change/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/admission
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/gke
            - github.com/slipway/slipway/internal/rollout
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
            - github.com/slipway/slipway/internal/store
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        notify:
          files: ["**/internal/notify/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/store
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        reconcile:
          files: ["**/internal/reconcile/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/admission
            - github.com/slipway/slipway/internal/change
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/gke
            - github.com/slipway/slipway/internal/rollout
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
            - github.com/slipway/slipway/internal/store
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        service:
          files: ["**/internal/service/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/admission
            - github.com/slipway/slipway/internal/change
            - github.com/slipway/slipway/internal/cluster
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/fault
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/gke
            - github.com/slipway/slipway/internal/openid
            - github.com/slipway/slipway/internal/plan
            - github.com/slipway/slipway/internal/rollout
            - github.com/slipway/slipway/internal/service
            - github.com/slipway/slipway/internal/settings
            - github.com/slipway/slipway/internal/spec
            - github.com/slipway/slipway/internal/store
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: *down}
        openid:
          files: ["**/internal/openid/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: the client imports it and must not build the server}
        demo:
          files: ["**/internal/demo/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/gkesim
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: the demo has no powers beyond the public API and the simulator's controls}
        programs-use-no-tools:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/slipway/slipway/tools, desc: tools are for generating and testing}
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
            - {pkg: k8s.io/client-go, desc: only internal/gke reads a cluster}
            - {pkg: google.golang.org/api/, desc: only internal/gke uses a Google client}
        the-go-package-stands-alone:
          files: ["**/client/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/slipway/slipway/internal, desc: programs that import it must not build the server}
        clients-use-the-public-api:
          files: ["**/cmd/slipway/**", "**/internal/cli/**", "**/internal/service/console/**", "**/examples/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/cli
            - github.com/slipway/slipway/internal/service/console
            - github.com/slipway/slipway/internal/document
            - github.com/slipway/slipway/internal/field
            - github.com/slipway/slipway/internal/inspect/breaks
            - github.com/slipway/slipway/internal/openid
          deny:
            - pkg: github.com/slipway/slipway/internal
              desc: the client and the console have no powers beyond the public API
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - path-except: ^internal/(inspect|rollout|admission|cluster|settings|plan|spec|field|fault)/
        linters: [forbidigo]
      - path: _test\.go
        linters: [forbidigo]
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
