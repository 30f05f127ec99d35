# The ways to install the operator.

DIST ?= dist
PACKAGER = go run ./config/packager --out '$(DIST)' --image '$(IMG)' --version '$(VERSION)'

.PHONY: deploy
deploy: ## Install the operator, with the image IMG, in kubectl's current cluster.
	manifests=$$($(KUBECTL) kustomize config/default) && printf '%s\n' "$$manifests" | \
		sed 's|image: node-observability-operator$$|image: $(IMG)|' | $(KUBECTL) apply -f -
	$(AWAIT_CRDS)

.PHONY: undeploy
undeploy: ## Remove the operator and its custom resources. The collected files stay.
	$(KUBECTL) delete --ignore-not-found -k config/default

.PHONY: dist-manifests
dist-manifests: ## Write DIST/install.yaml, for IMG and VERSION.
	$(PACKAGER) manifests

.PHONY: dist-chart
dist-chart: ## Package the Helm chart into DIST, for IMG and VERSION.
	$(PACKAGER) chart
