{{- if .Values.manageSettings }}
{{- $settings := dict "apiVersion" "nodeobservability.olm.openshift.io/v1alpha2" "kind" "NodeObservability"
  "metadata" (dict "name" "cluster") "spec" (.Values.settings | default dict) }}
{{- with .Values.imagePullSecrets }}
  {{- $_ := merge $settings.spec (dict "pod" (dict "imagePullSecrets" .)) }}
{{- end }}
{{- include "nodeobs.label" (list . $settings) }}
{{ toYaml $settings }}
{{- else if .Values.settings }}
{{- fail "settings would be ignored, as manageSettings is not true. Remove one of the two." }}
{{- end }}
