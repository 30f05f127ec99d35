# Anyone can write any node's name into an Event, so the manager takes the node from the Event's pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-pod-events
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-observability-pod-events
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-observability-pod-events
subjects:
  - kind: ServiceAccount
    name: node-observability-operator
    namespace: node-observability-operator
