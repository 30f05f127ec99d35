# What kwok does in the kubelets' place. Its own stages race on Kubernetes 1.34, and
# leave no termination message. The suite fills in ANSWER.
apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokConfiguration
options:
  # Has the API server find a node's pods in its cache, and not by reading all of etcd's.
  enablePodsOnNodeSyncListPager: false
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-report
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  # A kubelet reports an unchanged status every five minutes. This is that on average.
  delay: {durationMilliseconds: 1, jitterDurationMilliseconds: 600000}
  next:
    statusTemplate: |
      conditions:
        - {type: Ready, lastHeartbeatTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: runner-start
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: node-observability-operator}
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
  next:
    statusTemplate: |
      phase: Running
      startTime: {{ Now | Quote }}
      hostIP: {{ NodeIPWith .spec.nodeName | Quote }}
      podIP: {{ NodeIPWith .spec.nodeName | Quote }}
      conditions:
        - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: {{ Now | Quote }}}
        - {type: Initialized, status: "True", lastTransitionTime: {{ Now | Quote }}}
        - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }}}
        - {type: ContainersReady, status: "True", lastTransitionTime: {{ Now | Quote }}}
        - {type: PodScheduled, status: "True", lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
        - name: runner
          image: {{ (index .spec.containers 0).image | Quote }}
          containerID: containerd://{{ .metadata.uid }}
          ready: true
          started: true
          state:
            running: {startedAt: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: runner-end
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: node-observability-operator}
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Running]}
      # An agent's pod keeps running.
      - {key: .metadata.labels.nodeobs_cr, operator: DoesNotExist}
  # The shortest duration that a Run may have, so that it hides the least overhead.
  delay: {durationMilliseconds: 1000}
  next:
    statusTemplate: |
      phase: Succeeded
      conditions:
        - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }}}
        - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
        - name: runner
          image: {{ (index .spec.containers 0).image | Quote }}
          containerID: containerd://{{ .metadata.uid }}
          ready: false
          started: false
          state:
            terminated:
              containerID: containerd://{{ .metadata.uid }}
              exitCode: 0
              reason: Completed
              startedAt: {{ .status.startTime | Quote }}
              finishedAt: {{ Now | Quote }}
              message: ANSWER
