apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{.ClientCA}}}
authorization: {mode: Webhook}
clusterDNS: [{{.DNS}}]
clusterDomain: {{.Domain}}
makeIPTablesUtilChains: false

# Five heartbeats fit in the controller manager's grace period.
nodeLeaseDurationSeconds: 16
