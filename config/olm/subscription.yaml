# Has OLM install the operator from your catalog. `make olm-deploy` puts INDEX_IMG in, and creates the namespace.
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: node-observability-operator
  namespace: node-observability-operator
spec:
  sourceType: grpc
  image: INDEX_IMG
  displayName: Node Observability Operator
---
# With no target namespaces, it means all of them.
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: node-observability-operator
  namespace: node-observability-operator
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: node-observability-operator
  namespace: node-observability-operator
spec:
  name: node-observability-operator
  channel: alpha
  source: node-observability-operator
  sourceNamespace: node-observability-operator
