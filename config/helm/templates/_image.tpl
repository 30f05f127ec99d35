{{- define "nodeobs.image" }}
  {{- $version := .Values.image }}
  {{- if not (or $version.tag $version.digest) }}
    {{- $version = dict "tag" .Chart.Annotations.imageTag "digest" .Chart.Annotations.imageDigest }}
  {{- end }}
  {{- .Values.image.repository }}{{ with $version.tag }}:{{ . }}{{ end }}{{ with $version.digest }}@{{ . }}{{ end }}
{{- end }}
