# What a release is made of: the image and the plugin's archives.

CONTAINER_ENGINE ?= podman

.PHONY: container-build
container-build: ## Build the image IMG.
	$(CONTAINER_ENGINE) build --build-arg VERSION='$(VERSION)' --tag '$(IMG)' .

.PHONY: container-push
container-push: ## Push the image IMG.
	$(CONTAINER_ENGINE) push '$(IMG)'
