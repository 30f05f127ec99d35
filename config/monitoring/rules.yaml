apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: node-observability-operator
spec:
  groups:
    - name: node-observability-operator
      rules:
        - alert: NodeObservabilityOperatorDown
          expr: absent(up{job="node-observability-operator-metrics"} == 1)
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The Node Observability Operator cannot be scraped.
            description: If its manager is down, no Run starts. Run kubectl nodeobs doctor.
        - alert: NodeObservabilityNotReady
          expr: max by (namespace, condition) (nodeobs_settings_condition) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The next Run would fall short.
            description: The NodeObservability's condition {{ $labels.condition }} is not True. Its message has the fix; see kubectl describe nodeobservability cluster.
        - alert: NodeObservabilityScheduleFailing
          expr: max by (namespace, schedule_namespace, schedule) (nodeobs_schedule_failing) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A Schedule is collecting nothing.
            description: Its last Run failed, or it cannot start one. See kubectl -n {{ $labels.schedule_namespace }} describe nobs {{ $labels.schedule }}.
        - alert: NodeObservabilityTriggerFailing
          expr: max by (namespace, trigger_namespace, trigger) (nodeobs_trigger_failing) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A Trigger would miss a fault.
            description: It is not Ready. See kubectl -n {{ $labels.trigger_namespace }} describe nobtr {{ $labels.trigger }}.
        - alert: NodeObservabilityCauseFound
          expr: time() - max by (namespace, trigger_namespace, trigger, kind) (nodeobs_trigger_last_cause_timestamp_seconds) < 3600
          labels:
            severity: info
          annotations:
            summary: A Trigger has caught what made a node sick.
            description: A Run of the last hour found a cause of the kind {{ $labels.kind }}. See kubectl nodeobs list -n {{ $labels.trigger_namespace }} --trigger {{ $labels.trigger }}.
        - alert: NodeObservabilityUploadsFailing
          expr: sum by (namespace) (increase(nodeobs_upload_failures_total[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: Files did not reach the bucket, and are only on their nodes.
            description: Find the Run with kubectl nodeobs list, mend the cause, and run kubectl nodeobs upload.
