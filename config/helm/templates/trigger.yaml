{{- $values := .Values.trigger | default dict }}
{{- if $values.enabled }}
{{- $trigger := dict "apiVersion" "nodeobservability.olm.openshift.io/v1alpha2" "kind" "NodeObservabilityTrigger"
  "metadata" (dict "name" $values.name "namespace" .Release.Namespace) "spec" $values.spec }}
{{- include "nodeobs.label" (list . $trigger) }}
{{ toYaml $trigger }}
{{- end }}
