apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.RuntimeSocket}}
enableProfilingHandler: {{.Profiling}}
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{.ClientCA}}}
authorization: {mode: Webhook}
clusterDNS: [{{.DNS}}]
clusterDomain: {{.Domain}}

# Five heartbeats fit in the controller manager's grace period.
nodeLeaseDurationSeconds: 16
nodeStatusUpdateFrequency: 4s
# A node whose runtime is frozen turns NotReady only once a request has timed out.
runtimeRequestTimeout: 1m

# The machine's disk, memory and swap are not this node's to manage, and an
# image that is collected cannot be pulled again.
failSwapOn: false
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100

# A node has no systemd and no iptables, and its /usr is read-only.
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volumeplugins

# The machine may be a sandbox that lacks CAP_SYS_RESOURCE.
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true, KubeletCrashLoopBackOffMax: true}

# A container that tests kill again and again is back at once.
crashLoopBackOff: {maxContainerRestartPeriod: 1s}
# Tests count the requests that a kubelet has served.
logging:
  vmodule: [{filePattern: httplog, verbosity: 3}]
