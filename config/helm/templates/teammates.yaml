{{- $values := .Values.teammates | default dict }}
{{- if $values.subjects }}
{{- $subjects := list }}
{{- range $values.subjects }}
  {{- if ne (eq .kind "ServiceAccount") (hasKey . "namespace") }}
    {{- fail (printf "teammates.subjects: the %s %s is wrong. A ServiceAccount needs a namespace, and a User or Group has none." .kind .name) }}
  {{- end }}
  {{- $subjects = append $subjects (eq .kind "ServiceAccount" | ternary . (merge (dict "apiGroup" "rbac.authorization.k8s.io") .)) }}
{{- end }}

{{- $grants := list
  (dict "kind" "ClusterRole" "name" "node-observability-profiler")
  (dict "kind" "Role" "name" "node-observability-all-runs-reader" "namespace" .Release.Namespace) }}
{{- with $values.storeNamespace }}
  {{- $grants = append $grants (dict "kind" "ClusterRole" "name" "node-observability-store-proxy" "namespace" .) }}
{{- end }}

{{- range $grants }}
{{- $binding := dict "apiVersion" "rbac.authorization.k8s.io/v1" "kind" (hasKey . "namespace" | ternary "RoleBinding" "ClusterRoleBinding")
  "metadata" (merge (dict "name" (print .name "-teammates")) (pick . "namespace"))
  "roleRef" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" .kind "name" .name) "subjects" $subjects }}
{{- include "nodeobs.label" (list $ $binding) }}
---
{{ toYaml $binding }}
{{- end }}
{{- else if $values.storeNamespace }}
{{- fail "teammates.storeNamespace would be ignored, as teammates.subjects is empty. Remove the one, or set the other." }}
{{- end }}
