# Where "make tools" puts the linter, Flink and MinIO, and where tests look for them.
TEST_TOOLS_DIR ?= $(HOME)/.cache/holdfast-tools
export TEST_TOOLS_DIR

# No test may reach a real AWS account, a metadata service, a cluster or a database.
export AWS_ACCESS_KEY_ID = holdfast
export AWS_SECRET_ACCESS_KEY = holdfast-test
export AWS_EC2_METADATA_DISABLED = true
test test-real bench: export KUBECONFIG = /dev/null
test test-real bench: export PGHOST = /dev/null

# The race detector needs a C compiler; without one the tests run plain.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# Naming only the packages that have such functions spares linking the rest.
packages-with = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func $(1)' .)))

.PHONY: test test-real lint cross tools api conformance soak bench bench-flink

# The suite's runs over sockets, its repeats in memory, long queues and the simulator's long searches,
# which the race detector slows fivefold. It sees the same code in shorter tests, and in test-real.
LONG = ^Test(EmbeddedEtcd|FakeZooKeeper|Etcd)(ThroughProxy)?$$|^TestCostOfAWatchedTree|^TestExplore|^TestSpuriousHints|^TestMutants|^TestMemfakeWithout|^TestALongQueue

# Every test that needs only Go. Fewer garbage collections, and no pause as each
# race-checked program exits, keep it under four minutes on two cores. So does a third
# package at a time, since many tests wait for a timeout.
PACKAGES_AT_ONCE ?= 3
test: export GOGC = 400
test: export GORACE = atexit_sleep_ms=0
test:
	go test $(RACE) -p $(PACKAGES_AT_ONCE) -count=1 -vet=off -skip '$(LONG)' ./...
	go test -p $(PACKAGES_AT_ONCE) -count=1 -vet=off -run '$(LONG)' ./conformance ./lock $(call packages-with,TestExplore)

# Tests against real ZooKeeper, etcd, PostgreSQL, Kubernetes, MinIO and Flink. Run "make tools" first.
test-real:
	go test $(RACE) -count=1 -tags real -run '^TestReal' -timeout 15m $(call packages-with,TestReal)

lint:
	go vet -tags real ./...
	$(TEST_TOOLS_DIR)/bin/golangci-lint run

# Checks that the command builds for each system without a C compiler. The result
# is thrown away, so it is not optimized, which saves a quarter of the time.
cross:
	for system in linux/amd64 darwin/arm64 windows/amd64; do \
		CGO_ENABLED=0 GOOS=$${system%/*} GOARCH=$${system#*/} go build -gcflags='all=-N -l -dwarf=false' \
			-ldflags='-s -w' -o /dev/null ./cmd/holdfast || exit; \
	done

# Installs the linter and the real servers, on Debian.
tools:
	scripts/install-tools

# Records new exported names and flags, which are then kept for good.
api:
	go test ./internal/testenv/projectcheck -run TestAPIIsAsRecorded -record
	go test ./internal/cli -run TestCommandsAndFlagsAreAsRecorded -update

# The URL goes through the environment, so that make never prints a password.
conformance soak: export CONFORMANCE_COORD = $(value COORD)

# make conformance COORD=zk://host:2181/scratch
conformance:
	$(if $(value COORD),,$(error name a server, as in: make conformance COORD=zk://host:2181/scratch))
	go test ./conformance -v -count=1 -timeout 30m -run '^TestYourServer$$'

# make soak [TIME=1h | STEPS=1000000] [BACKEND=Memfake|EmbeddedEtcd|FakeZooKeeper|RealZooKeeper|RealPostgres|RealPgBouncer | COORD=URL]
BACKEND ?= $(if $(value COORD),YourServer,Memfake)
TIME ?= $(if $(STEPS),,10m)
soak:
	$(if $(filter Memfake EmbeddedEtcd FakeZooKeeper RealZooKeeper RealPostgres RealPgBouncer YourServer,$(BACKEND)),,$(error BACKEND is Memfake, EmbeddedEtcd, FakeZooKeeper, RealZooKeeper, RealPostgres or RealPgBouncer))
	CONFORMANCE_STEPS=$(STEPS) CONFORMANCE_TIME=$(TIME) go test ./conformance -v -count=1 -timeout 0 -tags real -run '^Test$(BACKEND)$$'

# Go benchmarks, for benchstat. BENCH picks some, and COUNT repeats each.
BENCH ?= .
COUNT ?= 1
bench:
	@go test -tags real -p 1 -run '^$$' -bench '$(BENCH)' -count $(COUNT) -timeout 0 $(call packages-with,Benchmark)

# Races Flink's own store on one ZooKeeper, and prints the ratios.
bench-flink:
	@go run ./internal/testenv/benchmarks/versusflink
