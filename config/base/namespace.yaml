apiVersion: v1
kind: Namespace
metadata:
  name: node-observability-operator
  labels:
    # The pods on the nodes are privileged.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
  annotations:
    # Keeps OpenShift's default node selector off pods that are pinned to a node.
    openshift.io/node-selector: ""
