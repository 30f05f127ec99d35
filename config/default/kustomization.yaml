namespace: node-observability-operator
resources:
  - ../base
  - ../manager
labels:
  - pairs:
      app.kubernetes.io/part-of: node-observability-operator
