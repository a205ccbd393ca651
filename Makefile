# `make help` lists the targets. Each installs the pinned tools that it needs into .tools.

DEMO_PACKAGES := terragrunt=1.0.6 opentofu=1.11.5 postgresql=18 gitea=1.25.5 \
	terraform-provider-random=3.9.0 terraform-provider-tls=4.3.0
TEST_PACKAGES := terraform=1.15.5 conftest=0.68.0 kubernetes-helm=4.2.0 kubernetes-server=1.34.3 etcd=3.4.16 \
	prometheus=2.34.0 bubblewrap=0.11.1
AWS_PACKAGES  := terraform-provider-aws=6.46.0 terraform-provider-archive=2.8.0 moto=5.1.22 flask=3.1.3 flask-cors=6.0.2
LINT_PACKAGES := actionlint=1.7.12
OLD_PACKAGES  := terragrunt=0.67.16 opentofu=1.9.1
# conda-forge does not have these two releases, so they are built from their Go modules.
TERRAGRUNT    := github.com/gruntwork-io/terragrunt@v1.2.4
NEW_OPENTOFU  := github.com/opentofu/opentofu@v1.13.15
NPM_PACKAGES  := @octokit/openapi@24.0.0
SQLC          := github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1
# The linter must be built with a Go as new as the module's, and conda-forge's is not.
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

TOOLS := .tools
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
SQLC_CONFIGS := $(wildcard sqlc.yaml locks/sqlc.yaml)

export PATH := $(CURDIR)/$(TOOLS)/bin:$(CURDIR)/$(TOOLS)/env/bin:$(PATH)
export GOFLAGS += -trimpath
# The linter caches findings with their paths, so each clone has its own cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

# A stamp file's name includes a checksum of its pinned versions, so that changing one reinstalls only that group.
stamp_path = $(TOOLS)/stamps/$(1)-$(firstword $(shell echo '$(2)' | cksum))
demo_tools := $(call stamp_path,demo,$(DEMO_PACKAGES))
test_tools := $(call stamp_path,test,$(TEST_PACKAGES))
aws_tools  := $(call stamp_path,aws,$(AWS_PACKAGES))
terragrunt := $(call stamp_path,terragrunt,$(TERRAGRUNT))
new_tools  := $(call stamp_path,new,$(NEW_OPENTOFU))
lint_tools := $(call stamp_path,lint,$(LINT_PACKAGES) $(GOLANGCI_LINT))
old_tools  := $(call stamp_path,old,$(OLD_PACKAGES))
npm_tools  := $(call stamp_path,npm,$(NPM_PACKAGES))
sqlc_tool  := $(call stamp_path,sqlc,$(SQLC))
all_test_tools := $(demo_tools) $(test_tools) $(aws_tools) $(terragrunt) $(npm_tools)

.NOTPARALLEL:
.PHONY: help build demo test test-all test-latest faults bench lint generate check-generated tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/terrace
	CGO_ENABLED=0 go build -o bin/terrace ./cmd/terrace

demo: $(demo_tools) ## Plan and apply a sample pull request on a local Gitea and Terrace
	go run ./internal/demo

test: $(all_test_tools) ## Run the tests; TESTFLAGS=-race adds the race detector
	go test -timeout 1h $(TESTFLAGS) ./...

test-all: $(all_test_tools) $(old_tools) $(new_tools) ## Also run version matrices, long-running tests and all fault injection
	go test -timeout 2h -tags long $(TESTFLAGS) ./...

test-latest: $(demo_tools) ## Run the core scenarios on the latest Terragrunt, OpenTofu and Terraform
	rm -rf $(TOOLS)/latest
	$(call conda_install,latest,terraform)
	scripts/build-tool github.com/gruntwork-io/terragrunt@latest $(TOOLS)/latest/bin
	scripts/build-tool github.com/opentofu/opentofu@latest $(TOOLS)/latest/bin
	go test -timeout 30m -tags long -count 1 -v -run TestCoreScenarios $(TESTFLAGS) ./e2e -latest

faults: $(demo_tools) $(terragrunt) ## Run the fault-injection tests for replicas, the database and the forge
	go test -timeout 2h -tags long -count 1 -v -run Fault $(TESTFLAGS) ./...

bench: $(all_test_tools) ## Run the benchmarks, one package at a time
	go test -timeout 2h -tags long -p 1 -run '^$$' -bench . -benchmem $(TESTFLAGS) ./...

lint: $(lint_tools) ## Lint the Go code and the workflows
	golangci-lint run
	actionlint .github/workflows/*.yml

generate: $(sqlc_tool) ## Regenerate the sqlc code and the reference docs
	set -e; for config in $(SQLC_CONFIGS); do sqlc generate -f $$config; done
	go test ./internal/config -run TestReference -update

check-generated: $(sqlc_tool) ## Fail if generated code is out of date
	set -e; for config in $(SQLC_CONFIGS); do sqlc diff -f $$config; done

tools: $(all_test_tools) $(lint_tools) $(sqlc_tool) ## Install the pinned tools

define conda_install
	@test -n "$(CONDA)" || { echo "The pinned tools come from conda-forge: install micromamba, mamba or conda." >&2; exit 1; }
	"$(CONDA)" $(if $(wildcard $(TOOLS)/$(1)/conda-meta),install,create) --yes --quiet \
		--prefix "$(CURDIR)/$(TOOLS)/$(1)" --override-channels --channel conda-forge $(2)
endef

$(demo_tools): | $(TOOLS)/stamps
	$(call conda_install,env,$(DEMO_PACKAGES))
	@touch $@

$(test_tools): | $(TOOLS)/stamps
	$(call conda_install,env,$(TEST_PACKAGES))
	@touch $@

$(aws_tools): | $(TOOLS)/stamps
	$(call conda_install,aws,$(AWS_PACKAGES))
	@touch $@

$(terragrunt): | $(TOOLS)/stamps
	scripts/build-tool $(TERRAGRUNT) $(TOOLS)/bin
	@touch $@

$(new_tools): | $(TOOLS)/stamps
	scripts/build-tool $(NEW_OPENTOFU) $(TOOLS)/new/bin
	@touch $@

$(lint_tools): | $(TOOLS)/stamps
	CGO_ENABLED=0 GOBIN="$(CURDIR)/$(TOOLS)/bin" go install $(GOLANGCI_LINT)
	$(call conda_install,env,$(LINT_PACKAGES))
	@touch $@

$(old_tools): | $(TOOLS)/stamps
	$(call conda_install,old,$(OLD_PACKAGES))
	@touch $@

$(npm_tools): | $(TOOLS)/stamps
	npm install --prefix $(TOOLS)/npm --ignore-scripts --no-audit --no-fund --save-exact $(NPM_PACKAGES)
	@touch $@

# Without cgo sqlc parses SQL with WebAssembly, and needs no C compiler.
$(sqlc_tool): | $(TOOLS)/stamps
	CGO_ENABLED=0 GOBIN="$(CURDIR)/$(TOOLS)/bin" go install $(SQLC)
	@touch $@

$(TOOLS)/stamps:
	@mkdir -p $@
