# Roles for an administrator to give out. docs/install.md says how.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-viewer
rules:
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources:
      - nodeobservabilities
      - nodeobservabilitymachineconfigs
      - nodeobservabilityruns
      - nodeobservabilityschedules
      - nodeobservabilitytasks
      - nodeobservabilitytriggers
    verbs: [get, list, watch]
  # The plugin learns the operator's namespace from the binding or, under OLM, from the CRD.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [node-observability-runner]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodeobservabilitytasks.nodeobservability.olm.openshift.io]
    verbs: [get]
---
# The viewer's rules, and the rights to choose nodes and to start, cancel and delete Runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-profiler
rules:
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources:
      - nodeobservabilities
      - nodeobservabilitymachineconfigs
      - nodeobservabilityruns
      - nodeobservabilityschedules
      - nodeobservabilitytasks
      - nodeobservabilitytriggers
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [node-observability-runner]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodeobservabilitytasks.nodeobservability.olm.openshift.io]
    verbs: [get]
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources: [nodeobservabilityruns]
    verbs: [create, delete, patch, update]
  # To find unwell nodes and healthy peers. This is the Node objects alone: nodes/proxy would be root on them.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# For Alertmanager. Bind it in a Trigger's namespace. The manager asks for this right; the API server serves no such path.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-alert-sender
rules:
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources: [nodeobservabilitytriggers/alerts]
    verbs: [create]
