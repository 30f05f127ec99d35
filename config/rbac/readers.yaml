# Roles for an administrator to give to those who fetch files. docs/install.md says how.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-observability-all-runs-reader
  annotations:
    kubernetes.io/description: >-
      Gives the bucket's read-only key. That EXPOSES EVERY RUN in the bucket, whoever started it and in whichever
      namespace, with the names of all pods and processes on the nodes, and logs. Taking the role away does not take
      the key back: replace the key too.
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [node-observability-read-key]
    verbs: [get]
  # The cluster puts these CAs in every namespace. Any other goes into the Secret.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-root-ca.crt, openshift-service-ca.crt]
    verbs: [get]
---
# This is not pods/portforward, which would reach every port of every pod in the store's namespace,
# such as a database or an administrator's port that asks for no key.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-observability-store-proxy
  annotations:
    kubernetes.io/description: >-
      Sends GET requests to the one port of the Service node-observability-store, through the API server.
      Bind it in the namespace of a store that is inside the cluster.
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["http:node-observability-store:", "https:node-observability-store:"]
    verbs: [get]
