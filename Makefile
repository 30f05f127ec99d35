# Run `make help` for the targets.

IMG ?= localhost/node-observability-operator:dev
KUBECTL ?= kubectl
DIAGNOSIS_DIR ?= out/diagnosis
PROBE_ADDRESS ?= 127.0.0.1:8081
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION := 2.12.2
# The commit that verify-compat and the upgrade test compare with.
LAST_RELEASE := a5c5e7a6ae4046156c7c6d9af7bb7bc8b57b123c

export CGO_ENABLED := 0
LDFLAGS = -s -w -X github.com/nodeobs/node-observability-operator/internal/version.stamped=$(VERSION)
CONTROLLER_GEN := .cache/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT := .cache/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
LAST_RELEASE_TREE := .cache/release-$(LAST_RELEASE)
GENERATED := api config/crd config/rbac config/helm
AWAIT_CRDS = $(KUBECTL) wait --for=condition=Established $(addprefix -f ,$(wildcard config/crd/*_*.yaml))

.DEFAULT_GOAL := build
.NOTPARALLEL:

# Under sudo these go to the user, who could otherwise build nothing here afterwards.
ifeq ($(shell id -u)$(if $(SUDO_UID),+sudo),0+sudo)
$(shell install -d -o '$(SUDO_UID)' -g '$(SUDO_GID)' bin .cache .cache/devcluster)
endif

include config/install.mk config/release.mk

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the programs into bin/.
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

.PHONY: demo
demo: ## Plant a fault in a throwaway cluster on this machine, and have diagnose name its pod. Needs root.
	e2e/demo.sh

.PHONY: test
test: test-unit test-oldest-schemas ## Run the unit, envtest and e2e tests. e2e needs root.
	@if [ "$$(id -u)" = 0 ]; then $(MAKE) --no-print-directory test-e2e; else \
		echo 'The e2e tests did NOT run: their cluster needs root.' >&2; [ -z "$$CI" ]; fi

# `make lint` runs go vet, which would add to a first test run by analysing every dependency.
.PHONY: test-unit
test-unit: bin/devcluster ## Run the unit and envtest tests.
	assets=$$(bin/devcluster tools) && KUBEBUILDER_ASSETS="$$assets" go test -vet=off -p 4 -timeout=20m $$(go list ./... | grep -v '/e2e$$')

.PHONY: test-e2e
test-e2e: build bin/devcluster bin/workload ## Run the e2e tests. USE_EXISTING_CLUSTER=true uses your kubeconfig; FOCUS picks specs.
	go test ./e2e -vet=off -count=1 -timeout=2h -v -ginkgo.v -ginkgo.timeout=2h -ginkgo.focus='$(FOCUS)'

.PHONY: test-full
test-full: export NODEOBS_TEST_FULL := true
test-full: need-chromium test test-vm test-oldest verify-bundle verify-image ## Run the tests, and the slow ones too. Needs chromium, buildah and debootstrap.

.PHONY: test-vm
test-vm: ## Run the main paths and the staged faults on a VM with systemd, cgroup v2 and containerd 2. Needs root.
	NODEOBS_TEST_VM=true $(MAKE) --no-print-directory test-e2e FOCUS='On the VM'
	$(MAKE) --no-print-directory test-diagnosis FOCUS=on-the-vm

.PHONY: bench
bench: build bin/devcluster ## Measure the operator against its targets. Needs root; FOCUS picks specs.
	go test ./e2e/bench -tags bench -vet=off -count=1 -timeout=4h -v -ginkgo.v -ginkgo.timeout=4h -ginkgo.focus='$(FOCUS)'

.PHONY: test-diagnosis
test-diagnosis: export NODEOBS_DIAGNOSIS_DIR = $(abspath $(DIAGNOSIS_DIR))
test-diagnosis: export NODEOBS_DIAGNOSIS_NODE = $(NODE)
test-diagnosis: export NODEOBS_DIAGNOSIS_RUNS = $(RUNS)
test-diagnosis: build bin/devcluster bin/workload ## Stage faults on real nodes, and score what diagnose says. Needs root; FOCUS picks faults.
	go test ./e2e/diagnosis -tags diagnosis -vet=off -count=1 -timeout=4h -v -ginkgo.v -ginkgo.silence-skips -ginkgo.timeout=4h -ginkgo.focus='$(FOCUS)'

.PHONY: save-diagnosis
save-diagnosis: ## Pack the runs of the last test-diagnosis for the rules' unit tests.
	go run ./e2e/faults/cmd/pack '$(DIAGNOSIS_DIR)' internal/diagnosis/testdata

.PHONY: soak
soak: export NODEOBS_SOAK_RUNS = $(or $(RUNS),200)
soak: export NODEOBS_SOAK_SEED = $(SEED)
soak: ## Run 200 Runs under random faults. RUNS and SEED set their number and sequence. Needs root.
	$(MAKE) --no-print-directory test-e2e FOCUS='Under random faults'

.PHONY: need-chromium
need-chromium:
	@command -v chromium >/dev/null || { echo 'The browser tests need chromium on PATH. On Debian: sudo apt-get install chromium' >&2; exit 1; }

# The linter's cache holds absolute paths, so one shared with another checkout reports that checkout's files.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint: $(GOLANGCI_LINT) ## Run golangci-lint and go vet.
	$(GOLANGCI_LINT) run
	cd config/olm/validate && '$(CURDIR)/$(GOLANGCI_LINT)' run
	go vet -tags bench,diagnosis ./...

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate the deep copies, the CRDs, the manager's roles and the chart's schema.
	$(CONTROLLER_GEN) object crd rbac:roleName=node-observability-operator paths='./api/v1alpha2;./controllers/...' \
		output:crd:dir=config/crd output:rbac:dir=config/rbac
	for crd in config/crd/*_nodeobservabilities.yaml config/crd/*_nodeobservabilityruns.yaml config/crd/*machineconfigs.yaml; do \
		both=$$(awk -f config/crd/v1alpha1.awk "$$crd") && printf '%s\n' "$$both" >"$$crd" || exit; done
	go run ./config/packager schema

.PHONY: verify-generated
verify-generated: ## Fail if a generated file, go.mod or go.sum is out of date.
	@sum() { find $(GENERATED) -type f -exec cksum {} + | sort; }; before=$$(sum); \
		$(MAKE) --no-print-directory generate && [ "$$before" = "$$(sum)" ] || \
		{ echo 'Generated files were out of date. Commit what `make generate` writes.' >&2; exit 1; }
	go mod tidy -diff

.PHONY: verify-compat
verify-compat: $(LAST_RELEASE_TREE) ## Fail if anything that the last release has was removed or changed.
	go run ./hack/compat $(LAST_RELEASE_TREE) .

.PHONY: build-last-release
build-last-release: VERSION := $(LAST_RELEASE)
build-last-release: $(LAST_RELEASE_TREE) ## Build the last release's programs into bin/ of its tree, and print where that tree is.
	go build -C $(LAST_RELEASE_TREE) -buildvcs=false -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...
	@echo '$(CURDIR)/$(LAST_RELEASE_TREE)'

.PHONY: cluster-up
cluster-up: build bin/devcluster ## Start the dev cluster with the operator in it. Needs root.
	bin/devcluster up
	bin/devcluster install

.PHONY: cluster-down
cluster-down: bin/devcluster ## Remove the dev cluster.
	bin/devcluster down

.PHONY: run
run: build ## Run the manager here, against kubectl's current cluster, with IMG on the nodes.
	$(KUBECTL) apply -k config/base
	$(AWAIT_CRDS)
	RELATED_IMAGE_AGENT="$${RELATED_IMAGE_AGENT:-$(IMG)}" bin/manager --log-format=console --health-probe-bind-address=$(PROBE_ADDRESS)

.PHONY: bin/devcluster
bin/devcluster:
	go build -o $@ ./e2e/cluster/cmd/devcluster

.PHONY: bin/workload
bin/workload:
	go build -ldflags '-s -w' -o $@ ./e2e/faults/cmd/workload

# The tree gets its name last, so that an interrupted run leaves no half of one.
$(LAST_RELEASE_TREE):
	@git cat-file -e '$(LAST_RELEASE)^{commit}' || { \
		echo 'The last release, commit $(LAST_RELEASE), is not in the git history here. In a shallow clone, run: git fetch --unshallow' >&2; exit 1; }
	rm -rf $@.part && mkdir -p $@.part
	git archive --output=$@.part/tree.tar $(LAST_RELEASE)
	cd $@.part && tar -xf tree.tar && rm tree.tar
	mv $@.part $@

$(CONTROLLER_GEN):
	GOBIN='$(CURDIR)/$(@D)' go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)

# Building the linter takes minutes, so conda-forge's build is used where it can be had.
$(GOLANGCI_LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --override-channels -c conda-forge -p '$(CURDIR)/$(@D:/bin=)' golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); fi
