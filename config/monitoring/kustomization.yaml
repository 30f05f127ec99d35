# Optional, as it needs the Prometheus Operator's CRDs. See docs/monitoring.md.
namespace: node-observability-operator
resources:
  - scraper.yaml
  - servicemonitor.yaml
  - rules.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: node-observability-operator
