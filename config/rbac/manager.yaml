# The roles are in role.yaml, which is generated from markers in the controllers.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-observability-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-observability-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-observability-operator
subjects:
  - kind: ServiceAccount
    name: node-observability-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-observability-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-observability-operator
subjects:
  - kind: ServiceAccount
    name: node-observability-operator
