# Optional: where Alertmanager reaches the manager. docs/triggers.md says how to turn the endpoint on.
namespace: node-observability-operator
resources:
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: node-observability-operator
