# What a release is made of: the image and the plugin's archives. See docs/releasing.md.
# All but the tests also run on a Mac, whose make is 3.81 and whose tools are BSD's.

installed = $(shell command -v $(1) >/dev/null && echo $(1))
comma := ,
space := $(subst ,, )

CONTAINER_ENGINE ?= $(firstword $(call installed,podman) $(call installed,docker) podman)
# As in "linux/amd64 linux/arm64". Empty means the engine's own.
IMAGE_PLATFORMS ?=
KIND ?= kind
KIND_CLUSTER ?= kind
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
RELEASE_URL ?= https://github.com/nodeobs/node-observability-operator/releases/download/$(VERSION)
OLDEST_KUBERNETES := 1.30.3

REVISION = $(shell git rev-parse HEAD 2>/dev/null)
IMAGE_PLATFORM_LIST = $(subst $(space),$(comma),$(strip $(subst $(comma), ,$(IMAGE_PLATFORMS))))
build-args = $(foreach name,$(1),$(if $($(name)),--build-arg $(name)='$($(name))'))
IMAGE_FLAGS = $(addprefix --platform=,$(IMAGE_PLATFORM_LIST)) $(BUILD_FLAGS)
# podman and buildah keep several platforms in a manifest list, which has commands of its own.
USES_MANIFEST = $(and $(IMAGE_PLATFORM_LIST),$(filter podman buildah,$(notdir $(CONTAINER_ENGINE))))
# Debian 12's podman and buildah leave BUILDPLATFORM empty in a FROM line.
MANIFEST_FLAGS = --build-arg BUILDPLATFORM=linux/$(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m))) --manifest

# $(call build-image,NAME,CONTEXT,FLAGS). A build would add to a list of the same name, and fail on an image of that name.
define build-image
$(if $(USES_MANIFEST),$(CONTAINER_ENGINE) manifest rm '$(1)' 2>/dev/null || $(CONTAINER_ENGINE) rmi '$(1)' 2>/dev/null || true)
$(CONTAINER_ENGINE) build $(3) $(IMAGE_FLAGS) $(if $(USES_MANIFEST),$(MANIFEST_FLAGS),--tag) '$(1)' '$(2)'
endef
push-image = $(CONTAINER_ENGINE) $(if $(USES_MANIFEST),manifest push --all '$(1)' 'docker://$(1)',push '$(1)')

.PHONY: container-build
container-build: ## Build the image IMG, for IMAGE_PLATFORMS if that is set.
	$(call build-image,$(IMG),.,$(call build-args,VERSION REVISION BUILDER_IMAGE BASE_IMAGE))

.PHONY: container-push
container-push: ## Push the image IMG. Set IMAGE_PLATFORMS as for container-build.
	$(call push-image,$(IMG))

.PHONY: kind-deploy
kind-deploy: ## Build the image, and install the operator in the kind cluster KIND_CLUSTER.
	MAKE='$(MAKE_COMMAND)' KIND='$(KIND)' KIND_CLUSTER='$(KIND_CLUSTER)' KUBECTL='$(KUBECTL)' CONTAINER_ENGINE='$(CONTAINER_ENGINE)' \
		config/release/kind-deploy.sh

.PHONY: dist
dist: need-image dist-manifests dist-chart dist-plugin ## Write a release's files into DIST, for IMG and VERSION.
	$(PACKAGER) checksums --out '$(DIST)'

.PHONY: need-image
need-image:
	@[ '$(origin IMG)' != file ] && [ -n '$(IMG)' ] || \
		{ echo 'Set IMG to the image that you have pushed, as in: make dist IMG=registry.example.com/node-observability-operator:v1.2.3' >&2; exit 1; }

.PHONY: dist-plugin
dist-plugin: ## Write the plugin's archives for PLATFORMS, and its krew manifest, into DIST.
	$(PACKAGER) plugin --out '$(DIST)' --platforms '$(PLATFORMS)' --url '$(RELEASE_URL)' --ldflags '$(LDFLAGS)'

.PHONY: verify-image
verify-image: export NODEOBS_IMAGES := $(CURDIR)/.cache/image
verify-image: export NODEOBS_VERSION := $(VERSION)
verify-image: ## Build the image for amd64 and arm64 with buildah, and run it on the dev cluster. Needs root.
	VERSION="$$NODEOBS_VERSION" config/release/build-offline.sh "$$NODEOBS_IMAGES" amd64 arm64
	go test -vet=off -count=1 -run=TestBuiltImage ./config/release
	$(MAKE) --no-print-directory test-e2e FOCUS='The built image'

.PHONY: test-oldest-schemas
test-oldest-schemas: bin/devcluster ## Check that the oldest Kubernetes that is supported takes the CRDs, and applies their rules.
	assets=$$(bin/devcluster tools --kubernetes $(OLDEST_KUBERNETES)) && \
		KUBEBUILDER_ASSETS="$$assets" go test -vet=off ./controllers -run=TestControllers -ginkgo.focus='s schema' -ginkgo.fail-on-empty

.PHONY: test-oldest
test-oldest: bin/devcluster ## Run the envtest suites on the oldest Kubernetes that is supported.
	assets=$$(bin/devcluster tools --kubernetes $(OLDEST_KUBERNETES)) && \
		KUBEBUILDER_ASSETS="$$assets" go test -vet=off -count=1 -timeout=20m ./controllers ./internal/cli
