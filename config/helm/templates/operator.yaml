{{- /* The objects that kustomize installs, moved to the release's namespace and given the values. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $wanted := list "rbac/*" "manager/*" }}
{{- if (.Values.alerts | default dict).enabled }}
  {{- $wanted = append $wanted "alerts/service" }}
{{- end }}
{{- if (.Values.podEvents | default dict).enabled }}
  {{- $wanted = append $wanted "pod-events/rights" }}
{{- end }}
{{- if $monitoring.serviceMonitor }}
  {{- $wanted = concat $wanted (list "monitoring/scraper" "monitoring/servicemonitor") }}
{{- end }}
{{- if $monitoring.prometheusRule }}
  {{- $wanted = append $wanted "monitoring/rules" }}
{{- end }}

{{- range $pattern := $wanted }}
{{- range $path, $_ := $.Files.Glob (printf "files/%s.yaml" $pattern) }}
{{- range regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 }}
{{- $object := fromYaml . }}
{{- with $object.Error }}
  {{- fail (printf "%s: %s" $path .) }}
{{- end }}
{{- if $object }}
  {{- include "nodeobs.label" (list $ $object) }}
  {{- if not (hasPrefix "Cluster" $object.kind) }}
    {{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
  {{- end }}
  {{- range $object.subjects }}
    {{- $_ := set . "namespace" $.Release.Namespace }}
  {{- end }}
  {{- if eq $object.kind "Deployment" }}
    {{- include "nodeobs.deployment" (list $ $object) }}
  {{- else if and (eq $object.kind "ServiceAccount") (eq $pattern "rbac/*") }}
    {{- include "nodeobs.serviceAccount" (list $ $object) }}
  {{- else if hasPrefix "monitoring.coreos.com/" $object.apiVersion }}
    {{- $_ := mergeOverwrite $object.metadata.labels ($monitoring.labels | default dict) }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- else }}
{{- fail (printf "The chart has no files/%s.yaml, as happens where git makes no symbolic links. Install a packaged chart instead." $pattern) }}
{{- end }}
{{- end }}
