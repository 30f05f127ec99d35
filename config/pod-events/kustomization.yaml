# Optional: lets Triggers fire on the Events of pods. docs/security.md says what that allows.
namespace: node-observability-operator
resources:
  - rights.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: node-observability-operator
