# What `kubectl nodeobs diagnose` collects, on three nodes picked at random.
# The nodes name what they find in status.causes.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityRun
metadata:
  name: diagnosis
  namespace: node-observability-operator
spec:
  nodes:
    sample: 3
  duration: 10s
  profiles: [CPU, Heap, Goroutine, Stacks, Census]
  ttlSecondsAfterFinished: 86400
