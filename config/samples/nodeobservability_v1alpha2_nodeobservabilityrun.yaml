# 30 seconds of CPU, and the heap and goroutines, of every node's kubelet and runtime,
# with a census of the node.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityRun
metadata:
  name: sample
  namespace: node-observability-operator
spec: {}
