# The ways to install the operator.

.PHONY: deploy
deploy: ## Install the operator, with the image IMG, in kubectl's current cluster.
	manifests=$$($(KUBECTL) kustomize config/default) && printf '%s\n' "$$manifests" | \
		sed 's|image: node-observability-operator$$|image: $(IMG)|' | $(KUBECTL) apply -f -
	$(AWAIT_CRDS)

.PHONY: undeploy
undeploy: ## Remove the operator and its custom resources. The collected files stay.
	$(KUBECTL) delete --ignore-not-found -k config/default
