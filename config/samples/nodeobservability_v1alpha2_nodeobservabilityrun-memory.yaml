# Where the kubelets of two workers, picked at random, keep and allocate memory.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityRun
metadata:
  name: kubelet-memory
  namespace: node-observability-operator
spec:
  nodes:
    selector:
      matchLabels:
        node-role.kubernetes.io/worker: ""
    sample: 2
  duration: 2m
  targets: [Kubelet]
  profiles: [Heap, Allocs, Goroutine]
  ttlSecondsAfterFinished: 86400
