{{- /* The objects that kustomize installs, moved to the release's namespace and given the values. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $optional := dict "ServiceMonitor" $monitoring.serviceMonitor "PrometheusRule" $monitoring.prometheusRule }}
{{- range $path, $_ := .Files.Glob "files/*/*.yaml" }}
{{- range regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 }}
{{- $object := fromYaml . }}
{{- with $object.Error }}
  {{- fail (printf "%s: %s" $path .) }}
{{- end }}
{{- if and $object (dig ($object.kind | default "") true $optional) }}
  {{- include "nodeobs.label" (list $ $object) }}
  {{- if not (hasPrefix "Cluster" $object.kind) }}
    {{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
  {{- end }}
  {{- range $object.subjects }}
    {{- $_ := set . "namespace" $.Release.Namespace }}
  {{- end }}
  {{- if eq $object.kind "Deployment" }}
    {{- include "nodeobs.deployment" (list $ $object) }}
  {{- else if eq $object.kind "ServiceAccount" }}
    {{- include "nodeobs.serviceAccount" (list $ $object) }}
  {{- else if hasKey $optional $object.kind }}
    {{- $_ := mergeOverwrite $object.metadata.labels ($monitoring.labels | default dict) }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- else }}
{{- fail "The chart's files folder is empty: its links did not survive the checkout. Set git's core.symlinks, or install a packaged chart." }}
{{- end }}
