{{- /*
Each of these takes a list of the root context and an object. It changes the object, and prints nothing.
Values are never pasted into YAML, so they need no quoting.
*/}}

{{- define "nodeobs.label" }}
  {{- $root := first . }}
  {{- $_ := mergeOverwrite (last .) (dict "metadata" (dict "labels" (dict
    "app.kubernetes.io/part-of" "node-observability-operator"
    "app.kubernetes.io/version" $root.Chart.AppVersion
    "app.kubernetes.io/instance" $root.Release.Name
    "app.kubernetes.io/managed-by" $root.Release.Service
  ))) }}
{{- end }}

{{- define "nodeobs.serviceAccount" }}
  {{- $values := (first .).Values }}
  {{- $account := last . }}
  {{- $role := eq $account.metadata.name "node-observability-runner" | ternary "runner" "manager" }}
  {{- with dig $role "annotations" dict ($values.serviceAccounts | default dict) }}
    {{- $_ := set $account.metadata "annotations" . }}
  {{- end }}
{{- end }}

{{- define "nodeobs.deployment" }}
  {{- $root := first . }}
  {{- $deployment := last . }}
  {{- $values := $root.Values }}
  {{- $manager := $values.manager | default dict }}
  {{- $pod := $deployment.spec.template }}
  {{- $container := first $pod.spec.containers }}

  {{- $_ := set $deployment.spec "replicas" (dig "replicas" 1 $manager) }}
  {{- with $manager.podAnnotations }}
    {{- $_ := mergeOverwrite $pod.metadata (dict "annotations" .) }}
  {{- end }}
  {{- range $field, $value := merge (pick $manager "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick $values "imagePullSecrets") }}
    {{- if $value }}
      {{- $_ := mergeOverwrite $pod.spec (dict $field $value) }}
    {{- end }}
  {{- end }}

  {{- $_ := set $container "image" (include "nodeobs.image" $root) }}
  {{- with $values.image.pullPolicy }}
    {{- $_ := set $container "imagePullPolicy" . }}
  {{- end }}
  {{- with $manager.resources }}
    {{- $_ := set $container "resources" . }}
  {{- end }}
  {{- with $manager.logLevel }}
    {{- $_ := set $container "args" (append $container.args (print "--log-level=" .)) }}
  {{- end }}

  {{- $alerts := $values.alerts | default dict }}
  {{- if $alerts.enabled }}
    {{- $_ := set $container "args" (append $container.args "--alerts-bind-address=:9443") }}
    {{- $_ := set $container "ports" (append $container.ports (dict "name" "alerts" "containerPort" 9443)) }}
    {{- with $alerts.tlsSecret }}
      {{- $folder := "/var/run/nodeobs/alerts-tls" }}
      {{- $_ := set $container "args" (append $container.args (print "--alerts-cert-dir=" $folder)) }}
      {{- $_ := set $container "volumeMounts" (list (dict "name" "alerts-tls" "mountPath" $folder "readOnly" true)) }}
      {{- $_ := set $pod.spec "volumes" (list (dict "name" "alerts-tls" "secret" (dict "secretName" .))) }}
    {{- end }}
  {{- else if $alerts.tlsSecret }}
    {{- fail "alerts.tlsSecret would be ignored, as alerts.enabled is not true. Remove the one, or set the other." }}
  {{- end }}

  {{- $proxy := $values.proxy | default dict }}
  {{- $env := dict "RELATED_IMAGE_AGENT" $values.nodeImage "HTTP_PROXY" $proxy.httpProxy "HTTPS_PROXY" $proxy.httpsProxy "NO_PROXY" $proxy.noProxy }}
  {{- range $name, $value := $env }}
    {{- /* The kubelet expands $(NAME), and reads $$ as $. */}}
    {{- with $value | default "" | trim | replace "$" "$$" }}
      {{- $_ := set $container "env" (append $container.env (dict "name" $name "value" .)) }}
    {{- end }}
  {{- end }}
{{- end }}
