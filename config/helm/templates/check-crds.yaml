{{- /*
The CRDs cannot be templates, which Helm would upgrade: it could then not create the NodeObservability in
the same release. An old CRD silently drops the fields that it lacks, so this stops before that can happen.
With no cluster, as under `helm template`, lookup finds nothing and nothing is checked.
*/}}
{{- if and .Values.checkCRDs (lookup "v1" "Namespace" "" "kube-system") }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
  {{- $ours := $.Files.Get $path | fromYaml }}
  {{- $theirs := lookup $ours.apiVersion $ours.kind "" $ours.metadata.name }}
  {{- $schemas := list }}
  {{- range list $ours $theirs }}
    {{- $byVersion := dict }}
    {{- range dig "spec" "versions" list . }}
      {{- $_ := set $byVersion .name .schema }}
    {{- end }}
    {{- $schemas = append $schemas (toJson $byVersion) }}
  {{- end }}
  {{- if and (or $theirs $.Release.IsUpgrade) (ne (first $schemas) (last $schemas)) }}
    {{- fail (printf "The cluster's CRD %s is not this chart's, and Helm does not upgrade CRDs. Run `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -`, then try again. To go on regardless, set checkCRDs=false." $ours.metadata.name) }}
  {{- end }}
{{- end }}
{{- end }}
