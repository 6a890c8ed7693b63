# Where "make tools" puts the linter, Flink and MinIO, and where tests look for them.
TEST_TOOLS_DIR ?= $(HOME)/.cache/holdfast-tools
export TEST_TOOLS_DIR

# The race detector needs a C compiler; without one the tests run plain.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# No test may reach a real AWS account or a metadata service.
TEST_ENV = AWS_ACCESS_KEY_ID=holdfast AWS_SECRET_ACCESS_KEY=holdfast-test AWS_EC2_METADATA_DISABLED=true

.PHONY: test test-real lint tools

test: ## Every test that needs only Go.
	$(TEST_ENV) go test $(RACE) ./...

test-real: ## Tests against real ZooKeeper, etcd, MinIO and Flink. Run "make tools" first.
	$(TEST_ENV) go test $(RACE) -tags real -run '^TestReal' -timeout 15m ./...

lint:
	go vet -tags real ./...
	$(TEST_TOOLS_DIR)/bin/golangci-lint run

tools: ## Install the linter and the real servers, on Debian or Ubuntu.
	scripts/install-tools
