# `make dev` runs everything on this machine; `make test` runs the tests.
# PKG narrows lint and test: make test PKG=./internal/settings/...
PKG       ?= ./...
TESTFLAGS ?=

# Each large tool has a modfile of its own, so that its dependencies never move
# ours. Go builds it once and keeps the binary in its build cache.
tool = $$(CGO_ENABLED=0 go tool -modfile=tools/$(1).mod -n $(1))
BUF  = $(call tool,buf)

# Runs a command with DATABASE_URL set, starting PostgreSQL unless it already is.
WITH_POSTGRES = go run ./tools/withpg

.PHONY: build dev demo test chaos explore fuzz read-back bench test-browser test-interop test-kubernetes test-backstage lint lint-proto lint-console fmt generate generate-proto generate-sql verify
.PHONY: test-terraform lint-terraform
.PHONY: dist test-install test-deploy smoke-gke compat record-schema

build:
	go build -o bin/ ./cmd/...

dev: build
	bin/server dev --apply examples/quickstart.yaml

# The same with a fleet of 60 clusters, for the rollouts in examples/rollouts.
demo: build
	bin/server dev --demo --op-time 1s

test:
	$(WITH_POSTGRES) go test -timeout 30m $(TESTFLAGS) $(PKG)

# Needs Chromium and Node.js. With SCREENSHOTS=folder it saves pictures of every page.
CONSOLE_TOOLS = internal/service/console/node_modules
test-browser: $(CONSOLE_TOOLS)
	go test -tags browser -count=1 -timeout 20m $(TESTFLAGS) ./internal/service/console/...

# Runs gcloud and Terraform against the simulator, each if it is installed.
test-interop:
	go test -tags interop -count=1 -v $(TESTFLAGS) ./test/interop

# Tests the provider, and runs Terraform and OpenTofu with it, each if it is installed.
test-terraform:
	go -C integrations/terraform test $(TESTFLAGS) ./...
	go test -tags terraform -count=1 -timeout 20m $(TESTFLAGS) ./test/terraform

# The provider is a module of its own, which `make lint` does not reach. The linters include go vet.
lint-terraform:
	linter=$(call tool,golangci-lint) && cd integrations/terraform && $$linter run ./...

# Reads a real Kubernetes API. Needs kube-apiserver and etcd.
test-kubernetes:
	go test -tags kubernetes -count=1 $(TESTFLAGS) ./internal/gke/kube

# Checks the Backstage module, and runs it against `server dev`. Needs Node.js.
test-backstage:
	cd integrations/backstage && npm ci && npm run lint && npm run typecheck && npm test

# Real processes under random requests and faults, and an upgrade. A fault comes every
# 1.25 s, and the rest takes a few minutes. CHAOS=-broken=NAME checks the checks.
FAULTS ?= 120
chaos:
	go test -tags chaos -count=1 -timeout $$((1800 + 2 * $(FAULTS)))s -v ./test/chaos -args -faults $(FAULTS) $(CHAOS)

# Searches random histories for broken promises, in memory, for about 20 minutes.
# EXPLORE=-rapid.seed=N tries others, and EXPLORE=-broken checks the search itself.
HISTORIES ?= 20000
FLEETS    ?= 3000
explore:
	go test -count=1 -timeout 60m -v ./test/explore -args -histories $(HISTORIES) -fleets $(FLEETS) -all-moves $(EXPLORE)

# Sends every setting from every kind of start, and looks for it in GKE's own JSON.
# `make test` tries a sample. READBACK=-broken checks the check.
read-back:
	go test -count=1 -timeout 30m ./internal/settings -run 'WhatSucceeds|FindsFaults' -args -every-pair $(READBACK)

# Fuzzes each of our parsers for FUZZTIME. By default, shrinking one large input could take a minute of that.
FUZZTIME ?= 5m
FUZZERS  ?= document:Read field:Parse store/query:Compile store:Cursor cli:ReadPlanFile spec:Validate
fuzz:
	set -e; for fuzzer in $(FUZZERS); do \
		go test -run '^$$' -fuzz "^Fuzz$${fuzzer#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $(TESTFLAGS) ./internal/$${fuzzer%:*}; \
	done

# Checks deploy/ offline. Needs helm, promtool and docker-compose.
test-deploy:
	go -C test/deploy test -count=1 $(TESTFLAGS) .

# Provisions a cluster with the programs from an archive, and from `go install` of a clone.
test-install:
	$(WITH_POSTGRES) go test -tags install -count=1 -timeout 30m $(TESTFLAGS) ./test/install

# Creates, changes and deletes small clusters in a real project, with your default
# credentials and at your cost. With SIMULATOR=HOST:PORT it talks to that alone.
LOCATION ?= us-central1-a
smoke-gke:
	$(if $(PROJECT),,$(error name the project: make smoke-gke PROJECT=ID))
	cd test/smoke && go test -count=1 -timeout 0 -v -args -project '$(PROJECT)' -location '$(LOCATION)' -node-account '$(NODE_ACCOUNT)' \
		$(if $(SIMULATOR),-simulator '$(SIMULATOR)',-real-gke)

# One archive of static programs for each platform, and their checksums.
VERSION       ?= $(shell git describe --tags --always --dirty)
PLATFORMS     ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST          ?= dist
RELEASE_BUILD ?= CGO_ENABLED=0 go build -trimpath
dist:
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=slipway_$(VERSION)_$${os}_$$arch; \
		GOOS=$$os GOARCH=$$arch $(RELEASE_BUILD) -o "$(DIST)/$$name/" \
			-ldflags '-s -w -X $(shell go list -m)/internal/cli/version.release=$(VERSION)' ./cmd/...; \
		cp -R $(wildcard README.md LICENSE) deploy docs examples "$(DIST)/$$name"; \
		tar -C "$(DIST)" -czf "$(DIST)/$$name.tar.gz" $$name; \
		rm -r "$(DIST)/$$name"; \
	done
	cd "$(DIST)" && shasum -a 256 slipway_$(VERSION)_*.tar.gz >slipway_$(VERSION)_checksums.txt

# Fails if the API breaks a client of main or of the latest release, or if a
# released migration was changed.
MAIN    = $(firstword $(shell for ref in main origin/main HEAD; do git merge-base HEAD $$ref 2>/dev/null; done))
RELEASE = $(shell git describe --tags --abbrev=0 --match 'v*' 2>/dev/null)
compat: .protodeps
	set -e; old=$$(mktemp -d); trap 'rm -rf $$old' EXIT; for ref in $(MAIN) $(RELEASE); do \
		mkdir -p $$old/$$ref; cp -R .protodeps $$old/$$ref; \
		git archive $$ref buf.yaml proto | tar -x -C $$old/$$ref; \
		$(BUF) breaking --against $$old/$$ref; \
	done
	$(if $(RELEASE),git diff --exit-code --stat --no-renames --diff-filter=MD $(RELEASE) -- 'migrations/*.sql' test/e2e/testdata/released)

# Before a release: records a database of today's schema, which every later version must read.
record-schema:
	$(WITH_POSTGRES) go test -count=1 ./test/e2e -run '^TestRecordSchema$$' -args -record-schema

# Measures against the targets in docs/performance.md, for about a quarter of an hour.
bench: build
	go run ./test/bench $(BENCH)

lint:
	$(call tool,golangci-lint) run $(PKG)

lint-proto: .protodeps
	$(BUF) lint
	$(BUF) format --diff --exit-code proto
	$(BUF) build --as-file-descriptor-set --output .protodeps/all.binpb
	linter=$(call tool,api-linter) && cd proto && \
	$$linter --config api-linter.yaml --descriptor-set-in ../.protodeps/all.binpb --output-format github --set-exit-status slipway/v1/*.proto

# Checks the console's types, and lints it. Needs Node.js.
lint-console: $(CONSOLE_TOOLS)
	npm --prefix internal/service/console run check

$(CONSOLE_TOOLS): internal/service/console/package-lock.json
	npm --prefix internal/service/console ci

fmt: .protodeps
	$(call tool,golangci-lint) fmt $(PKG)
	$(BUF) format --write proto

generate: generate-proto generate-sql
	go generate ./...

generate-proto: .protodeps
	rm -rf gen/slipway gen/google
	$(BUF) generate
	$(BUF) generate --template buf.gen.vt.yaml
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

.protodeps: go.mod $(wildcard tools/protodeps/*.go internal/service/gateway/httprule/*.go)
	rm -rf $@
	go run ./tools/protodeps $@
