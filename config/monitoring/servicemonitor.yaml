apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: node-observability-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-observability-operator
  endpoints:
    - port: metrics
      scheme: https
      authorization:
        credentials:
          name: node-observability-scraper
          key: token
      tlsConfig:
        # The manager signs its own certificate. The token is good for nothing but metrics.
        insecureSkipVerify: true
