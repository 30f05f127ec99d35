# An unknown key is refused. So is a number where text belongs: write tag: "1.10", or use --set-string.

image:
  repository: localhost/node-observability-operator
  # With neither a tag nor a digest, the chart's own version of the image is used.
  tag: ""
  digest: ""
  # This is for the manager. The nodes pull only an image that they lack.
  pullPolicy: IfNotPresent

# The whole name of another image for the pods on the nodes. Empty means the manager's.
nodeImage: ""

# Secrets in the release's namespace, as in [{name: registry}]. They are the manager's, and the default
# for settings.pod.imagePullSecrets.
imagePullSecrets: []

# The spec of the NodeObservability. `kubectl explain nodeobservability.spec` describes every field.
settings: {}
#   agent:
#     enabled: true
#   storage:
#     s3:
#       endpoint: https://s3.example.com
#       bucket: profiles
#       credentialsSecret: bucket-keys

# false leaves the NodeObservability to you.
manageSettings: true

# A Trigger, which diagnoses a node as soon as it falls sick. `kubectl explain nobtr.spec` describes every field.
trigger:
  enabled: false
  name: sick-nodes
  spec:
    when:
      - nodeCondition: {type: Ready, for: 10s}
      - nodeCondition: {type: MemoryPressure}
      - nodeCondition: {type: DiskPressure}
      - nodeCondition: {type: PIDPressure}
      - event: {reasons: [FailedCreatePodSandBox], count: 3, within: 5m}

# People who may run, diagnose and fetch, and nothing more. THEY CAN READ EVERY RUN IN THE BUCKET, with the key that
# you put in the Secret node-observability-read-key.
teammates:
  # As in a RoleBinding: [{kind: Group, name: on-call}, {kind: ServiceAccount, namespace: ci, name: profiler}].
  subjects: []
  # For a store inside the cluster: the namespace in which you have made the Service node-observability-store.
  storeNamespace: ""

# Lets Triggers fire on the Events of pods, such as FailedCreatePodSandBox. For that the manager may get any pod.
podEvents:
  enabled: false

# The endpoint at which Alertmanager fires Triggers, behind the Service node-observability-operator-alerts.
alerts:
  enabled: false
  # A Secret in the release's namespace with tls.crt and tls.key. Empty means a self-signed certificate.
  tlsSecret: ""

manager:
  # One leads, and the others stand by.
  replicas: 1
  # null removes one of these, as in limits: null.
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 512Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  # debug, info or error. Empty means info.
  logLevel: ""

# For workload identity, such as eks.amazonaws.com/role-arn. The runner is the pods on the nodes.
serviceAccounts:
  manager:
    annotations: {}
  runner:
    annotations: {}

# For reaching the bucket, from the manager and from the nodes.
proxy:
  httpProxy: ""
  httpsProxy: ""
  # A list with commas. The API server and the kubelets are never reached through the proxy.
  noProxy: ""

# Both need the Prometheus Operator's CRDs.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  # The labels by which your Prometheus selects them.
  labels: {}

# Helm never upgrades CRDs. This stops an installation or an upgrade while the cluster's differ from the chart's.
checkCRDs: true
