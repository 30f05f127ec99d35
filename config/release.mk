# What a release is made of: the image and the plugin's archives. See docs/releasing.md.
# These targets also run on a Mac, whose make is 3.81 and whose tools are BSD's.

installed = $(shell command -v $(1) >/dev/null && echo $(1))

CONTAINER_ENGINE ?= $(firstword $(call installed,podman) $(call installed,docker) podman)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
RELEASE_URL ?= https://github.com/nodeobs/node-observability-operator/releases/download/$(VERSION)

.PHONY: container-build
container-build: ## Build the image IMG.
	$(CONTAINER_ENGINE) build --build-arg VERSION='$(VERSION)' --tag '$(IMG)' .

.PHONY: container-push
container-push: ## Push the image IMG.
	$(CONTAINER_ENGINE) push '$(IMG)'

.PHONY: dist-plugin
dist-plugin: ## Write the plugin's archives for PLATFORMS, and its krew manifest, into DIST.
	go run ./config/release/archives -version '$(VERSION)' -dir '$(DIST)' -url '$(RELEASE_URL)' -ldflags '$(LDFLAGS)' $(PLATFORMS)
