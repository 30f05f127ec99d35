# On OpenShift, reports whether the workers have CRI-O's profiling on. It changes no node.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityMachineConfig
metadata:
  name: workers
spec:
  nodeSelector:
    node-role.kubernetes.io/worker: ""
  debug:
    enableCrioProfiling: true
