# For promtool test rules. All is well for 9 minutes; then everything breaks, and at 60 minutes it mends.
rule_files: [groups.yaml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="node-observability-operator-metrics"}
        values: 1x9 0x49 1x30
      - series: nodeobs_settings_condition{namespace="ops", condition="StorageReady"}
        values: 1x9 0x49 1x30
      - series: nodeobs_settings_condition{namespace="ops", condition="Ready"}
        values: 1x90
      - series: nodeobs_schedule_failing{namespace="ops", schedule_namespace="sre", schedule="nightly"}
        values: 0x9 1x49 0x30
      - series: nodeobs_trigger_failing{namespace="ops", trigger_namespace="sre", trigger="sick-nodes"}
        values: 0x9 1x49 0x30
      - series: nodeobs_trigger_last_cause_timestamp_seconds{namespace="ops", trigger_namespace="sre", trigger="sick-nodes", kind="LogFlood"}
        values: _x10 600x80
      - series: nodeobs_upload_failures_total{namespace="ops"}
        values: 0x9 1x80
    promql_expr_test:
      - expr: ALERTS
        eval_time: 9m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NodeObservabilityCauseFound"}', value: 1}
          - {labels: '{alertname="NodeObservabilityUploadsFailing"}', value: 1}
      - expr: count by (alertname, condition, schedule) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NodeObservabilityOperatorDown"}', value: 1}
          - {labels: '{alertname="NodeObservabilityNotReady", condition="StorageReady"}', value: 1}
          - {labels: '{alertname="NodeObservabilityScheduleFailing", schedule="nightly"}', value: 1}
          - {labels: '{alertname="NodeObservabilityTriggerFailing"}', value: 1}
          - {labels: '{alertname="NodeObservabilityCauseFound"}', value: 1}
          - {labels: '{alertname="NodeObservabilityUploadsFailing"}', value: 1}
      - expr: ALERTS
        eval_time: 80m
