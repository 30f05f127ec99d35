# Everything but the manager's Deployment, which `make run` stands in for.
namespace: node-observability-operator
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
labels:
  - pairs:
      app.kubernetes.io/part-of: node-observability-operator
