# Diagnoses a node as soon as it turns unhealthy, or its pods cannot get a sandbox.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityTrigger
metadata:
  name: sick-nodes
  namespace: node-observability-operator
spec:
  when:
    - nodeCondition: {type: Ready, for: 10s}
    - nodeCondition: {type: MemoryPressure}
    - nodeCondition: {type: DiskPressure}
    - nodeCondition: {type: PIDPressure}
    - event: {reasons: [FailedCreatePodSandBox], count: 3, within: 5m}
