# An Alertmanager configuration that sends alerts to the Trigger sick-nodes. Copy the route to the
# top of your routes, and the receiver to your receivers. docs/triggers.md says how to make the token.
route:
  receiver: default
  routes:
    - receiver: node-observability
      matchers:
        - alertname =~ "KubeletPlegDurationHigh|KubeletPodStartUpLatencyHigh"
      # Each alert goes at once, and does not wait for others of its kind.
      group_by: ["..."]
      group_wait: 0s
      # A fault that outlasts the Trigger's cooldown fires again at the next repeat.
      repeat_interval: 10m
      continue: true
    # An alert that has matched a route no longer goes to the default receiver, unless a later route sends it there.
    - receiver: default
receivers:
  - name: default
  - name: node-observability
    webhook_configs:
      - url: https://node-observability-operator-alerts.node-observability-operator.svc:9443/alerts/node-observability-operator/sick-nodes
        send_resolved: false
        max_alerts: 500
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/secrets/node-observability-alerts/token
          tls_config:
            # The manager signs its own certificate, unless you give it one. Then put ca_file here instead.
            insecure_skip_verify: true
