# Every request of the manager's and the agents', and nobody else's.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users:
      - system:serviceaccount:node-observability-operator:node-observability-operator
      - system:serviceaccount:node-observability-operator:node-observability-runner
