# The ways to install the operator. See docs/install.md.

DIST ?= dist
BUNDLE_IMG ?= localhost/node-observability-operator-bundle:dev
INDEX_IMG ?= localhost/node-observability-operator-index:dev
OPM_IMAGE ?= quay.io/operator-framework/opm:v1.73.0
OLM_DIR ?= bin/olm
PACKAGER = go run ./config/packager --image '$(IMG)' --version '$(VERSION)'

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
	$(PACKAGER) manifests --out '$(DIST)'

.PHONY: dist-chart
dist-chart: ## Package the Helm chart into DIST, for IMG and VERSION.
	$(PACKAGER) chart --out '$(DIST)'

.PHONY: bundle
bundle: ## Write the OLM bundle for IMG and VERSION into OLM_DIR.
	$(PACKAGER) bundle --out '$(OLM_DIR)'

.PHONY: verify-bundle
verify-bundle: bundle ## Check the bundle with OLM's validators, which take minutes to compile.
	bundle=$$(cd '$(OLM_DIR)/bundle' && pwd) && go run -C config/olm/validate . "$$bundle"

.PHONY: bundle-build
bundle-build: bundle ## Build the bundle's image BUNDLE_IMG.
	$(call build-image,$(BUNDLE_IMG),$(OLM_DIR)/bundle,--file '$(OLM_DIR)/bundle.Dockerfile')

.PHONY: bundle-push
bundle-push: ## Push the image BUNDLE_IMG.
	$(call push-image,$(BUNDLE_IMG))

.PHONY: catalog
catalog: ## Write a file-based catalog of BUNDLE_IMG into OLM_DIR.
	$(PACKAGER) catalog --out '$(OLM_DIR)' --bundle-image '$(BUNDLE_IMG)'

.PHONY: index-image-build
index-image-build: catalog ## Build the catalog's image INDEX_IMG.
	$(call build-image,$(INDEX_IMG),$(OLM_DIR)/catalog,--file config/olm/catalog.Dockerfile $(call build-args,OPM_IMAGE))

.PHONY: index-image-push
index-image-push: ## Push the image INDEX_IMG.
	$(call push-image,$(INDEX_IMG))

.PHONY: olm-deploy
olm-deploy: ## Have OLM install the operator from the catalog INDEX_IMG, in kubectl's current cluster.
	$(KUBECTL) apply -f config/base/namespace.yaml
	sed 's|image: INDEX_IMG$$|image: $(INDEX_IMG)|' config/olm/subscription.yaml | $(KUBECTL) apply -f -
