apiVersion: v2
name: node-observability-operator
description: Profiles a node's kubelet and container runtime, and runs diagnostic scripts there.
type: application
kubeVersion: ">=1.30.0-0"
keywords: [kubelet, cri-o, containerd, pprof, profiling]
# `make dist-chart` replaces the versions and the annotations.
version: 0.0.0-dev
appVersion: 0.0.0-dev
# These are not values, so that neither outlives --reuse-values or mixes with a user's tag or digest.
annotations:
  imageTag: dev
  imageDigest: ""
