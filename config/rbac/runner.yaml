# The identity of the pods on the nodes. docs/security.md says what it allows.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-observability-runner
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-runner
rules:
  - apiGroups: [""]
    resources: [nodes/proxy, nodes/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-observability-runner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-observability-runner
subjects:
  - kind: ServiceAccount
    name: node-observability-runner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-observability-runner
rules:
  # OpenShift admits a privileged pod only if its ServiceAccount may use this.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  # An agent watches its node's Tasks, claims them and answers.
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources: [nodeobservabilitytasks]
    verbs: [get, list, watch]
  - apiGroups: [nodeobservability.olm.openshift.io]
    resources: [nodeobservabilitytasks/status]
    verbs: [patch]
  # It watches the Triggers' usage thresholds, and reports in an Event when its node meets one.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-observability-usage]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-observability-runner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-observability-runner
subjects:
  - kind: ServiceAccount
    name: node-observability-runner
