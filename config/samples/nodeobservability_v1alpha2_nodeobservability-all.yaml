# The administrator's settings. They are optional: without them, Runs reach every Linux node.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservability
metadata:
  name: cluster
spec:
  nodeSelector:
    node-role.kubernetes.io/worker: ""
  type: crio-kubelet
