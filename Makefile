# `make dev` runs everything on this machine; `make test` runs the tests.
# PKG narrows lint and test: make test PKG=./internal/plan/...
PKG       ?= ./...
TESTFLAGS ?=

# Each large tool has a modfile of its own, so that its dependencies never move
# ours. Go builds it once and keeps the binary in its build cache.
tool = $$(CGO_ENABLED=0 go tool -modfile=tools/$(1).mod -n $(1))
BUF  = $(call tool,buf)

# Runs a command with DATABASE_URL set, starting PostgreSQL unless it already is.
WITH_POSTGRES = go run ./internal/localpg/withpg

.PHONY: build dev test chaos test-browser test-interop lint lint-proto lint-console fmt generate generate-proto generate-sql verify

build:
	go build -o bin/ ./cmd/...

dev: build
	bin/server dev --apply examples/quickstart.yaml

test:
	$(WITH_POSTGRES) go test $(TESTFLAGS) $(PKG)

# Needs Chromium. With SCREENSHOTS=folder it saves a picture of every page.
test-browser:
	go test -tags browser -count=1 $(TESTFLAGS) ./internal/console/...

# Runs gcloud and Terraform against the simulator, each if it is installed.
test-interop:
	go test -tags interop -count=1 -v $(TESTFLAGS) ./test/interop

# Real processes under random requests and faults, for about four minutes.
# CHAOS=-broken runs it on a server that is broken on purpose, and must fail.
chaos:
	go test -tags chaos -count=1 -timeout 15m -v ./test/chaos -args $(CHAOS)

lint:
	$(call tool,golangci-lint) run $(PKG)

lint-proto: .protodeps
	$(BUF) lint
	$(BUF) format --diff --exit-code proto
	$(BUF) build --as-file-descriptor-set --output .protodeps/all.binpb
	linter=$(call tool,api-linter) && cd proto && \
	$$linter --config api-linter.yaml --descriptor-set-in ../.protodeps/all.binpb --output-format github --set-exit-status slipway/v1/*.proto

lint-console:
	npx --yes --package typescript@7.1.2 tsc --project internal/console

fmt: .protodeps
	$(call tool,golangci-lint) fmt $(PKG)
	$(BUF) format --write proto

generate: generate-proto generate-sql
	go generate ./...

generate-proto: .protodeps
	rm -rf gen/slipway gen/google
	$(BUF) generate
	$(BUF) generate --template buf.gen.rest.yaml
	mv gen/openapi/openapi.swagger.json gen/openapi/openapi.json

generate-sql:
	$(if $(wildcard sqlc.yaml),$(call tool,sqlc) generate)

# Fails if generating changes or adds a file, whether or not the work is committed.
snapshot = git ls-files -z --cached --others --exclude-standard | xargs -0 cksum 2>/dev/null | sort -k3
verify:
	@before=$$(mktemp) && trap 'rm -f $$before' EXIT && $(snapshot) >$$before && \
	$(MAKE) --no-print-directory generate && \
	{ $(snapshot) | diff $$before - || { echo "Generated files were stale. Commit what 'make generate' wrote."; exit 1; }; }

.protodeps: go.mod $(wildcard internal/protodeps/*.go internal/gateway/httprule/*.go)
	rm -rf $@
	go run ./internal/protodeps $@
