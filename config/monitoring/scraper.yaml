# The identity that Prometheus scrapes with. It cannot use its own: OpenShift rejects a
# ServiceMonitor that reads a token file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-observability-scraper
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: node-observability-scraper
  annotations:
    kubernetes.io/service-account.name: node-observability-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-observability-scraper
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-observability-metrics-reader
subjects:
  - kind: ServiceAccount
    name: node-observability-scraper
