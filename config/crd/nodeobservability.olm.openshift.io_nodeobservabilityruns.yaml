---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeobservabilityruns.nodeobservability.olm.openshift.io
spec:
  group: nodeobservability.olm.openshift.io
  names:
    categories:
    - nodeobs
    kind: NodeObservabilityRun
    listKind: NodeObservabilityRunList
    plural: nodeobservabilityruns
    shortNames:
    - nobr
    singular: nodeobservabilityrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
      name: Status
      type: string
    - jsonPath: .status.counts.total
      name: Nodes
      type: integer
    - jsonPath: .status.counts.running
      name: Running
      type: integer
    - jsonPath: .status.counts.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.counts.partial
      name: Partial
      type: integer
    - jsonPath: .status.counts.failed
      name: Failed
      type: integer
    - jsonPath: .status.failures[0].reason
      name: Reason
      type: string
    - jsonPath: .status.causes[0].kind
      name: Cause
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Uploaded")].status
      name: Uploaded
      priority: 1
      type: string
    - jsonPath: .status.output
      name: Output
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-node
      name: Fired For
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-reason
      name: Fired On
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservabilityRun profiles the kubelet and the container runtime of some
          nodes, once. An empty spec takes 30 seconds of every node. Deleting a Run stops
          it and keeps its files.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: |-
              spec says what to collect, and where. Only cancel, uploadAttempt and
              ttlSecondsAfterFinished can change.
            properties:
              cancel:
                description: cancel stops the Run. What was collected is kept.
                type: boolean
              duration:
                default: 30s
                description: 'duration is how long the timed profiles last: whole
                  seconds, from 1s to 4h.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole seconds from 1s to 4h, with a unit, such
                    as 30s or 5m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('4h') && timestamp(duration(self).getSeconds())
                    == timestamp(0) + duration(self)
              executor:
                default: Auto
                description: executor is what does the work on a node.
                enum:
                - Auto
                - Job
                - Agent
                - Relay
                type: string
              nodeObservabilityRef:
                description: |-
                  nodeObservabilityRef makes the Run wait, up to startTimeout, for the
                  NodeObservability. Without it the Run uses the NodeObservability if there is
                  one, and else the defaults.
                properties:
                  name:
                    default: cluster
                    description: name is the NodeObservability's name, which is always
                      cluster.
                    maxLength: 253
                    minLength: 1
                    type: string
                  type:
                    description: type overrides the NodeObservability's type.
                    enum:
                    - crio-kubelet
                    - scripting
                    type: string
                type: object
              nodes:
                description: nodes narrows the Run down. Unset means every node that
                  the administrator allows.
                properties:
                  names:
                    description: names are node names. One that cannot be profiled
                      counts as a failed node.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  sample:
                    description: sample takes that many of the matching nodes, at
                      random.
                    format: int32
                    maximum: 100000
                    minimum: 1
                    type: integer
                  selector:
                    description: selector matches node labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              parallelism:
                default: 50
                description: parallelism is how many nodes collect at a time.
                format: int32
                maximum: 100000
                minimum: 1
                type: integer
              preserveJobs:
                description: |-
                  preserveJobs keeps Jobs that ran, and so their logs, until the Run is deleted.
                  Otherwise each goes 10 minutes after its result is recorded.
                type: boolean
              profiles:
                description: |-
                  profiles are what to take from each target. Unset means CPU, Heap and Goroutine,
                  and a Census without logs or Events that never fails a node.
                items:
                  description: Profile is a kind of profile.
                  enum:
                  - CPU
                  - Heap
                  - Goroutine
                  - Allocs
                  - Block
                  - Mutex
                  - Trace
                  - Stacks
                  - Census
                  - NodeCPU
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              queueTimeout:
                default: 10m
                description: |-
                  queueTimeout is how long a node may wait behind another Run's CPU profile or trace,
                  or for a place within limits.maxTasksPerNode.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h, with a unit, such as 10m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('24h')
              scripts:
                description: |-
                  scripts run beside the profiles, or alone if neither profiles nor targets is set:
                  metrics, network-metrics, or one that the NodeObservability lists.
                items:
                  description: ScriptName names a script, and its folder among a node's
                    files.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              startTimeout:
                default: 2m
                description: startTimeout is how long a node's pod may take to start.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h, with a unit, such as 2m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('24h')
              targets:
                description: |-
                  targets are the daemons to profile. Unset means both, and then a runtime that
                  has profiling off is only a warning.
                items:
                  description: Target is a daemon to profile.
                  enum:
                  - Kubelet
                  - Runtime
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              ttlSecondsAfterFinished:
                description: |-
                  ttlSecondsAfterFinished deletes the Run, but not its files, that long after it
                  ends. Unset keeps the Run.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              uploadAttempt:
                description: uploadAttempt, when raised, uploads again what failed
                  to upload.
                format: int32
                maximum: 9999
                minimum: 0
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeObservabilityRef
              message: is immutable; create a new Run
              rule: '(self.?nodeObservabilityRef.?name.hasValue() ? self.nodeObservabilityRef.name
                : '''') == (oldSelf.?nodeObservabilityRef.?name.hasValue() ? oldSelf.nodeObservabilityRef.name
                : '''') && (self.?nodeObservabilityRef.?type.hasValue() ? self.nodeObservabilityRef.type
                : '''') == (oldSelf.?nodeObservabilityRef.?type.hasValue() ? oldSelf.nodeObservabilityRef.type
                : '''')'
            - fieldPath: .nodes.names
              message: is immutable; create a new Run
              rule: '(self.?nodes.?names.hasValue() ? self.nodes.names : []) == (oldSelf.?nodes.?names.hasValue()
                ? oldSelf.nodes.names : [])'
            - fieldPath: .nodes.sample
              message: is immutable; create a new Run
              rule: '(self.?nodes.?sample.hasValue() ? self.nodes.sample : 0) == (oldSelf.?nodes.?sample.hasValue()
                ? oldSelf.nodes.sample : 0)'
            - fieldPath: .nodes.selector
              message: is immutable; create a new Run
              rule: '(self.?nodes.?selector.?matchLabels.hasValue() ? self.nodes.selector.matchLabels
                : {}) == (oldSelf.?nodes.?selector.?matchLabels.hasValue() ? oldSelf.nodes.selector.matchLabels
                : {})'
            - fieldPath: .nodes.selector
              message: is immutable; create a new Run
              rule: '(self.?nodes.?selector.?matchExpressions.hasValue() ? self.nodes.selector.matchExpressions
                : []) == (oldSelf.?nodes.?selector.?matchExpressions.hasValue() ?
                oldSelf.nodes.selector.matchExpressions : [])'
            - fieldPath: .duration
              message: is immutable; create a new Run
              rule: '!has(oldSelf.duration) || duration(self.duration) == duration(oldSelf.duration)'
            - fieldPath: .targets
              message: is immutable; create a new Run
              rule: '(has(self.targets) ? self.targets : []) == (has(oldSelf.targets)
                ? oldSelf.targets : [])'
            - fieldPath: .profiles
              message: is immutable; create a new Run
              rule: '(has(self.profiles) ? self.profiles : []) == (has(oldSelf.profiles)
                ? oldSelf.profiles : [])'
            - fieldPath: .scripts
              message: is immutable; create a new Run
              rule: '(has(self.scripts) ? self.scripts : []) == (has(oldSelf.scripts)
                ? oldSelf.scripts : [])'
            - fieldPath: .executor
              message: is immutable; create a new Run
              rule: '!has(oldSelf.executor) || self.executor == oldSelf.executor'
            - fieldPath: .parallelism
              message: is immutable; create a new Run
              rule: '!has(oldSelf.parallelism) || self.parallelism == oldSelf.parallelism'
            - fieldPath: .startTimeout
              message: is immutable; create a new Run
              rule: '!has(oldSelf.startTimeout) || duration(self.startTimeout) ==
                duration(oldSelf.startTimeout)'
            - fieldPath: .queueTimeout
              message: is immutable; create a new Run
              rule: '!has(oldSelf.queueTimeout) || duration(self.queueTimeout) ==
                duration(oldSelf.queueTimeout)'
            - fieldPath: .preserveJobs
              message: is immutable; create a new Run
              rule: '(has(self.preserveJobs) ? self.preserveJobs : false) == (has(oldSelf.preserveJobs)
                ? oldSelf.preserveJobs : false)'
            - fieldPath: .cancel
              message: cannot be taken back; create a new Run
              rule: has(self.cancel) && self.cancel || !has(oldSelf.cancel) || !oldSelf.cancel
          status:
            description: status sums up the nodes. Each node's detail is on its NodeObservabilityTask.
            properties:
              agents:
                description: agents are the pods of the first 500 nodes that have
                  not failed.
                items:
                  description: AgentPod is a pod, in the operator's namespace, that
                    collected on a node.
                  properties:
                    ip:
                      description: ip is the pod's address, which is its node's.
                      type: string
                    name:
                      description: name is the pod's name.
                      type: string
                    port:
                      description: port is never set, as the pods listen on none.
                      format: int32
                      type: integer
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              causes:
                description: |-
                  causes are the first 10 that the nodes found in their own files: each node's deepest
                  before any node's second, and different ones before the same one on more nodes. None
                  is not proof of health. `kubectl nodeobs report` has them all, with their evidence.
                items:
                  description: Cause names who is responsible for a node's trouble.
                    `kubectl nodeobs report` gives its evidence.
                  properties:
                    culprit:
                      description: culprit is who.
                      properties:
                        container:
                          description: container is the one at fault, within a pod.
                          type: string
                        kind:
                          description: kind is Pod, Process, Daemon, Plugin, Mount,
                            Device, Image or Kernel.
                          type: string
                        name:
                          description: name is the pod's name, the program's name
                            or the path.
                          type: string
                        namespace:
                          description: namespace is a pod's.
                          type: string
                        owner:
                          description: owner is a pod's workload, such as Deployment/cart,
                            or a process's systemd unit.
                          type: string
                        pid:
                          description: pid is the process's, on the node.
                          format: int32
                          type: integer
                      type: object
                    kind:
                      description: kind is the rule that found it, such as LogFlood.
                      type: string
                    message:
                      description: message says what the culprit does, with the figures.
                        It quotes no log.
                      type: string
                    node:
                      description: node is where.
                      type: string
                    remedy:
                      description: remedy is advice. The operator never acts on it.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  conditions hold Ready (it has started), Finished (whatever the outcome),
                  Succeeded and, with a bucket, Uploaded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                description: counts are the nodes by outcome.
                properties:
                  cancelled:
                    description: cancelled nodes were stopped, and keep what they
                      had.
                    format: int32
                    type: integer
                  failed:
                    description: failed nodes gave none of it.
                    format: int32
                    type: integer
                  partial:
                    description: partial nodes gave some of it.
                    format: int32
                    type: integer
                  pending:
                    description: pending nodes wait for their turn, or for their pod
                      to start.
                    format: int32
                    type: integer
                  running:
                    description: running nodes are collecting.
                    format: int32
                    type: integer
                  succeeded:
                    description: succeeded nodes gave all that was asked for.
                    format: int32
                    type: integer
                  total:
                    description: total is the sum of the others.
                    format: int32
                    type: integer
                type: object
              failedAgents:
                description: failedAgents are the pods of the first 500 nodes that
                  failed.
                items:
                  description: AgentPod is a pod, in the operator's namespace, that
                    collected on a node.
                  properties:
                    ip:
                      description: ip is the pod's address, which is its node's.
                      type: string
                    name:
                      description: name is the pod's name.
                      type: string
                    port:
                      description: port is never set, as the pods listen on none.
                      format: int32
                      type: integer
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              failures:
                description: failures are the first 50 reasons why something asked
                  for is missing.
                items:
                  description: Problem is something that fell short, and what to do
                    about it.
                  properties:
                    daemon:
                      description: daemon is kubelet, containerd or crio, if a runner
                        had the problem with one of them.
                      type: string
                    detail:
                      description: detail is the error that a runner met, which message
                        quotes. Only Tasks have it.
                      type: string
                    message:
                      description: message names the cause and the next step.
                      type: string
                    node:
                      description: node is the node that it happened on. It is empty
                        where the whole Run failed.
                      type: string
                    reason:
                      description: reason is the kind of problem. More reasons may
                        be added.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              finishedTimestamp:
                description: finishedTimestamp is when the Run ended.
                format: date-time
                type: string
              output:
                description: output is where the files are.
                type: string
              plan:
                description: plan is the settings that the Run resolved at its start,
                  which then hold.
                properties:
                  clusterID:
                    description: |-
                      clusterID tells this cluster's runs from others in a bucket. It is the UID of the
                      namespace kube-system.
                    type: string
                  collection:
                    description: collection is what each node collects.
                    properties:
                      censusImplied:
                        description: |-
                          censusImplied adds a census that nobody asked for by name. It leaves out logs and
                          Events, and never changes a node's outcome.
                        type: boolean
                      duration:
                        description: duration is how long the timed profiles last.
                        type: string
                      nodeCPUImplied:
                        description: |-
                          nodeCPUImplied adds the profile NodeCPU, which nobody asked for by name, where it can
                          be had. It never changes a node's outcome.
                        type: boolean
                      profiles:
                        description: profiles are what to take from each target.
                        items:
                          description: Profile is a kind of profile.
                          enum:
                          - CPU
                          - Heap
                          - Goroutine
                          - Allocs
                          - Block
                          - Mutex
                          - Trace
                          - Stacks
                          - Census
                          - NodeCPU
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      runtimeOptional:
                        description: runtimeOptional makes a runtime that offers no
                          profiles a warning, not a failure.
                        type: boolean
                      scripts:
                        description: scripts run beside the profiles. With no targets,
                          they are all that is collected.
                        items:
                          description: ScriptName names a script, and its folder among
                            a node's files.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      targets:
                        description: targets are the daemons to profile.
                        items:
                          description: Target is a daemon to profile.
                          enum:
                          - Kubelet
                          - Runtime
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  executor:
                    description: executor is what does the work on a node.
                    enum:
                    - Auto
                    - Job
                    - Agent
                    - Relay
                    type: string
                  folder:
                    description: folder is the Run's place below the storage root.
                    type: string
                  image:
                    description: image is what runs on the nodes.
                    type: string
                  parallelism:
                    description: parallelism is how many nodes collect at a time.
                    format: int32
                    type: integer
                  pod:
                    description: pod adjusts the pods on the nodes.
                    properties:
                      dnsPolicy:
                        description: dnsPolicy is the pods' DNS policy. Unset means
                          ClusterFirstWithHostNet.
                        enum:
                        - ClusterFirstWithHostNet
                        - ClusterFirst
                        - Default
                        type: string
                      imagePullSecrets:
                        description: imagePullSecrets name Secrets in the operator's
                          namespace.
                        items:
                          description: |-
                            LocalObjectReference contains enough information to let you locate the
                            referenced object inside the same namespace.
                          properties:
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      priorityClassName:
                        description: |-
                          priorityClassName is the pods' priority class. system-node-critical gets a
                          pod onto a node that is full or under pressure, but the kubelet may evict
                          other pods to make room.
                        maxLength: 253
                        type: string
                      resources:
                        description: |-
                          resources override, one by one, the defaults: requests of 10m CPU and 32Mi
                          of memory, and a memory limit of 256Mi.
                        properties:
                          limits:
                            description: limits are the most that the pod may use.
                            properties:
                              cpu:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: cpu is in cores, such as 100m.
                                x-kubernetes-int-or-string: true
                              ephemeral-storage:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: ephemeral-storage is in bytes. The host
                                  directory does not count towards it.
                                x-kubernetes-int-or-string: true
                              memory:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: memory is in bytes, such as 256Mi.
                                x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            description: requests are what the node sets aside for
                              the pod.
                            properties:
                              cpu:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: cpu is in cores, such as 100m.
                                x-kubernetes-int-or-string: true
                              ephemeral-storage:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: ephemeral-storage is in bytes. The host
                                  directory does not count towards it.
                                x-kubernetes-int-or-string: true
                              memory:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: memory is in bytes, such as 256Mi.
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                    type: object
                  preserveJobs:
                    description: preserveJobs keeps the Jobs that ran.
                    type: boolean
                  queueTimeout:
                    description: queueTimeout is how long a node may wait behind another
                      Run.
                    type: string
                  runtime:
                    description: runtime tells how to reach the container runtime.
                    properties:
                      allowSignal:
                        description: |-
                          allowSignal lets Stacks send SIGUSR1 to a runtime that serves no goroutine dump,
                          which makes it write one into the node's temporary directory.
                        type: boolean
                      socket:
                        description: |-
                          socket is the path on the node of the runtime's socket, or of containerd's
                          debug socket. Empty means that it is detected.
                        maxLength: 100
                        type: string
                        x-kubernetes-validations:
                        - message: must be an absolute path, such as /run/containerd/containerd.sock
                          rule: self == '' || self.startsWith('/') || self.startsWith('unix:///')
                    type: object
                  sampling:
                    description: sampling says whether the nodes' kernels may be asked
                      to sample their CPUs.
                    properties:
                      disabled:
                        description: |-
                          disabled turns all sampling off. A Run that names the profile NodeCPU is then refused,
                          and a daemon that gives no CPU profile of its own gets none.
                        type: boolean
                    type: object
                  scripts:
                    description: scripts are where the administrator's scripts in
                      the collection come from.
                    items:
                      description: Script is one of the administrator's scripts.
                      properties:
                        configMap:
                          description: configMap holds the script's text.
                          properties:
                            key:
                              description: key is the value's key.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: name is the ConfigMap's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        name:
                          description: name is what a Run asks for.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                          type: string
                      required:
                      - configMap
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .name
                        message: is the name of a built-in script; pick another
                        rule: '!(self.name in [''metrics'', ''network-metrics''])'
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  startTimeout:
                    description: startTimeout is how long a node's pod may take to
                      start.
                    type: string
                  storage:
                    description: storage is where the files go.
                    properties:
                      hostPath:
                        default: {}
                        description: hostPath is the directory on each node.
                        properties:
                          maxAge:
                            default: 168h
                            description: maxAge is how long a run stays on a node.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be at least 1s, in h, m or s: write 7
                                days as 168h'
                              rule: self.matches('^([0-9.]+(h|m|s))+$') && duration(self)
                                >= duration('1s')
                          maxSize:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                            anyOf:
                            - type: integer
                            - type: string
                            default: 2Gi
                            description: maxSize is the most that runs may take on
                              a node. The oldest are removed first.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be from 1Mi to 1Pi, written like 500Mi
                                or 2Gi
                              rule: 'type(self) == int ? self >= 1048576 && self <=
                                1125899906842624 : isQuantity(self) && !quantity(self).isLessThan(quantity(''1Mi''))
                                && !quantity(self).isGreaterThan(quantity(''1Pi''))'
                          path:
                            default: /var/lib/node-observability
                            description: path is the directory. It is created if it
                              is missing.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: must be an absolute path below /, without .
                                or .., such as /var/lib/node-observability
                              rule: self.matches('^/+[^/]') && !self.matches('/[.][.]?(/|$)')
                        type: object
                      s3:
                        description: s3 is a bucket that gets a copy of every run,
                          once it is safe on the node.
                        properties:
                          addressing:
                            default: Auto
                            description: addressing is whether the bucket's name goes
                              in the URL's path or in its host.
                            enum:
                            - Auto
                            - Path
                            - VirtualHost
                            type: string
                          bucket:
                            description: bucket is the bucket's name. It must exist.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: 'write only the bucket''s name, without s3://
                                or a path: for s3://profiles/prod, write bucket: profiles
                                and prefix: prod'
                              rule: self.matches('^[A-Za-z0-9][A-Za-z0-9._-]+[A-Za-z0-9]$')
                          caConfigMap:
                            description: |-
                              caConfigMap names a ConfigMap whose key ca.crt, ca-bundle.crt or service-ca.crt
                              holds a CA to trust besides the public ones.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          credentialsSecret:
                            description: |-
                              credentialsSecret names a Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
                              and, for temporary keys, AWS_SESSION_TOKEN.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          encryption:
                            description: encryption asks the store to encrypt each
                              object.
                            properties:
                              kmsKeyID:
                                description: kmsKeyID is the key for SSE-KMS. Unset
                                  means the store's default key.
                                maxLength: 2048
                                type: string
                              type:
                                description: 'type is who holds the key: the store,
                                  or a key management service.'
                                enum:
                                - SSE-S3
                                - SSE-KMS
                                type: string
                            required:
                            - type
                            type: object
                            x-kubernetes-validations:
                            - message: kmsKeyID needs type SSE-KMS
                              rule: '!has(self.kmsKeyID) || self.type == ''SSE-KMS'''
                          endpoint:
                            description: |-
                              endpoint is the store's URL or host, such as https://s3.example.com. Without a
                              scheme it is HTTPS, but for port 80. Unset means Amazon S3.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: write only the scheme, host and port, such
                                as https://s3.example.com:9000; the bucket and the
                                prefix have fields of their own
                              rule: self.trim().matches('^((?i)https?://)?[^/@?# ]*/*$')
                          maxAge:
                            description: maxAge is how long this cluster's runs stay
                              in the bucket. Unset keeps everything.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be at least 1s, in h, m or s: write 30
                                days as 720h'
                              rule: self.matches('^([0-9.]+(h|m|s))+$') && duration(self)
                                >= duration('1s')
                          nodeCredentialsSecret:
                            description: |-
                              nodeCredentialsSecret names a like Secret for the nodes, whose key needs only to
                              write. Unset means that they use credentialsSecret.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          prefix:
                            description: prefix is the folder in the bucket that holds
                              the runs.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: write a folder within the bucket, such as prod-1,
                                without s3://, . or ..
                              rule: '!self.contains(''://'') && !self.matches(''(^|/)[.][.]?(/|$)'')'
                          region:
                            description: region is the bucket's region. Unset means
                              that the store is asked.
                            maxLength: 63
                            type: string
                          workloadIdentity:
                            description: |-
                              workloadIdentity uses IRSA or EKS Pod Identity instead of keys. Instance
                              metadata is never used.
                            type: boolean
                        required:
                        - bucket
                        type: object
                        x-kubernetes-validations:
                        - message: 'set either credentialsSecret or workloadIdentity:
                            true; the bucket is never used anonymously'
                          rule: has(self.credentialsSecret) != (has(self.workloadIdentity)
                            && self.workloadIdentity)
                        - message: nodeCredentialsSecret needs credentialsSecret,
                            which the manager uses
                          rule: '!has(self.nodeCredentialsSecret) || has(self.credentialsSecret)'
                    type: object
                type: object
              recorded:
                description: recorded is a digest of the last run.json that reached
                  the bucket.
                type: string
              startTimestamp:
                description: startTimestamp is when the nodes were released to begin.
                format: date-time
                type: string
              warnings:
                description: warnings are the first 50 problems that failed no node.
                items:
                  description: Problem is something that fell short, and what to do
                    about it.
                  properties:
                    daemon:
                      description: daemon is kubelet, containerd or crio, if a runner
                        had the problem with one of them.
                      type: string
                    detail:
                      description: detail is the error that a runner met, which message
                        quotes. Only Tasks have it.
                      type: string
                    message:
                      description: message names the cause and the next step.
                      type: string
                    node:
                      description: node is the node that it happened on. It is empty
                        where the whole Run failed.
                      type: string
                    reason:
                      description: reason is the kind of problem. More reasons may
                        be added.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
      name: Status
      type: string
    - jsonPath: .status.counts.total
      name: Nodes
      type: integer
    - jsonPath: .status.counts.running
      name: Running
      type: integer
    - jsonPath: .status.counts.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.counts.partial
      name: Partial
      type: integer
    - jsonPath: .status.counts.failed
      name: Failed
      type: integer
    - jsonPath: .status.failures[0].reason
      name: Reason
      type: string
    - jsonPath: .status.causes[0].kind
      name: Cause
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Uploaded")].status
      name: Uploaded
      priority: 1
      type: string
    - jsonPath: .status.output
      name: Output
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-node
      name: Fired For
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-reason
      name: Fired On
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservabilityRun profiles the kubelet and the container runtime of some
          nodes, once. An empty spec takes 30 seconds of every node. Deleting a Run stops
          it and keeps its files.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: |-
              spec says what to collect, and where. Only cancel, uploadAttempt and
              ttlSecondsAfterFinished can change.
            properties:
              cancel:
                description: cancel stops the Run. What was collected is kept.
                type: boolean
              duration:
                default: 30s
                description: 'duration is how long the timed profiles last: whole
                  seconds, from 1s to 4h.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be whole seconds from 1s to 4h, with a unit, such
                    as 30s or 5m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('4h') && timestamp(duration(self).getSeconds())
                    == timestamp(0) + duration(self)
              executor:
                default: Auto
                description: executor is what does the work on a node.
                enum:
                - Auto
                - Job
                - Agent
                - Relay
                type: string
              nodeObservabilityRef:
                description: |-
                  nodeObservabilityRef makes the Run wait, up to startTimeout, for the
                  NodeObservability. Without it the Run uses the NodeObservability if there is
                  one, and else the defaults.
                properties:
                  name:
                    default: cluster
                    description: name is the NodeObservability's name, which is always
                      cluster.
                    maxLength: 253
                    minLength: 1
                    type: string
                  type:
                    description: type overrides the NodeObservability's type.
                    enum:
                    - crio-kubelet
                    - scripting
                    type: string
                type: object
              nodes:
                description: nodes narrows the Run down. Unset means every node that
                  the administrator allows.
                properties:
                  names:
                    description: names are node names. One that cannot be profiled
                      counts as a failed node.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  sample:
                    description: sample takes that many of the matching nodes, at
                      random.
                    format: int32
                    maximum: 100000
                    minimum: 1
                    type: integer
                  selector:
                    description: selector matches node labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              parallelism:
                default: 50
                description: parallelism is how many nodes collect at a time.
                format: int32
                maximum: 100000
                minimum: 1
                type: integer
              preserveJobs:
                description: |-
                  preserveJobs keeps Jobs that ran, and so their logs, until the Run is deleted.
                  Otherwise each goes 10 minutes after its result is recorded.
                type: boolean
              profiles:
                description: |-
                  profiles are what to take from each target. Unset means CPU, Heap and Goroutine,
                  and a Census without logs or Events that never fails a node.
                items:
                  description: Profile is a kind of profile.
                  enum:
                  - CPU
                  - Heap
                  - Goroutine
                  - Allocs
                  - Block
                  - Mutex
                  - Trace
                  - Stacks
                  - Census
                  - NodeCPU
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              queueTimeout:
                default: 10m
                description: |-
                  queueTimeout is how long a node may wait behind another Run's CPU profile or trace,
                  or for a place within limits.maxTasksPerNode.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h, with a unit, such as 10m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('24h')
              scripts:
                description: |-
                  scripts run beside the profiles, or alone if neither profiles nor targets is set:
                  metrics, network-metrics, or one that the NodeObservability lists.
                items:
                  description: ScriptName names a script, and its folder among a node's
                    files.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              startTimeout:
                default: 2m
                description: startTimeout is how long a node's pod may take to start.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 24h, with a unit, such as 2m
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('24h')
              targets:
                description: |-
                  targets are the daemons to profile. Unset means both, and then a runtime that
                  has profiling off is only a warning.
                items:
                  description: Target is a daemon to profile.
                  enum:
                  - Kubelet
                  - Runtime
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              ttlSecondsAfterFinished:
                description: |-
                  ttlSecondsAfterFinished deletes the Run, but not its files, that long after it
                  ends. Unset keeps the Run.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              uploadAttempt:
                description: uploadAttempt, when raised, uploads again what failed
                  to upload.
                format: int32
                maximum: 9999
                minimum: 0
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .nodeObservabilityRef
              message: is immutable; create a new Run
              rule: '(self.?nodeObservabilityRef.?name.hasValue() ? self.nodeObservabilityRef.name
                : '''') == (oldSelf.?nodeObservabilityRef.?name.hasValue() ? oldSelf.nodeObservabilityRef.name
                : '''') && (self.?nodeObservabilityRef.?type.hasValue() ? self.nodeObservabilityRef.type
                : '''') == (oldSelf.?nodeObservabilityRef.?type.hasValue() ? oldSelf.nodeObservabilityRef.type
                : '''')'
            - fieldPath: .nodes.names
              message: is immutable; create a new Run
              rule: '(self.?nodes.?names.hasValue() ? self.nodes.names : []) == (oldSelf.?nodes.?names.hasValue()
                ? oldSelf.nodes.names : [])'
            - fieldPath: .nodes.sample
              message: is immutable; create a new Run
              rule: '(self.?nodes.?sample.hasValue() ? self.nodes.sample : 0) == (oldSelf.?nodes.?sample.hasValue()
                ? oldSelf.nodes.sample : 0)'
            - fieldPath: .nodes.selector
              message: is immutable; create a new Run
              rule: '(self.?nodes.?selector.?matchLabels.hasValue() ? self.nodes.selector.matchLabels
                : {}) == (oldSelf.?nodes.?selector.?matchLabels.hasValue() ? oldSelf.nodes.selector.matchLabels
                : {})'
            - fieldPath: .nodes.selector
              message: is immutable; create a new Run
              rule: '(self.?nodes.?selector.?matchExpressions.hasValue() ? self.nodes.selector.matchExpressions
                : []) == (oldSelf.?nodes.?selector.?matchExpressions.hasValue() ?
                oldSelf.nodes.selector.matchExpressions : [])'
            - fieldPath: .duration
              message: is immutable; create a new Run
              rule: '!has(oldSelf.duration) || duration(self.duration) == duration(oldSelf.duration)'
            - fieldPath: .targets
              message: is immutable; create a new Run
              rule: '(has(self.targets) ? self.targets : []) == (has(oldSelf.targets)
                ? oldSelf.targets : [])'
            - fieldPath: .profiles
              message: is immutable; create a new Run
              rule: '(has(self.profiles) ? self.profiles : []) == (has(oldSelf.profiles)
                ? oldSelf.profiles : [])'
            - fieldPath: .scripts
              message: is immutable; create a new Run
              rule: '(has(self.scripts) ? self.scripts : []) == (has(oldSelf.scripts)
                ? oldSelf.scripts : [])'
            - fieldPath: .executor
              message: is immutable; create a new Run
              rule: '!has(oldSelf.executor) || self.executor == oldSelf.executor'
            - fieldPath: .parallelism
              message: is immutable; create a new Run
              rule: '!has(oldSelf.parallelism) || self.parallelism == oldSelf.parallelism'
            - fieldPath: .startTimeout
              message: is immutable; create a new Run
              rule: '!has(oldSelf.startTimeout) || duration(self.startTimeout) ==
                duration(oldSelf.startTimeout)'
            - fieldPath: .queueTimeout
              message: is immutable; create a new Run
              rule: '!has(oldSelf.queueTimeout) || duration(self.queueTimeout) ==
                duration(oldSelf.queueTimeout)'
            - fieldPath: .preserveJobs
              message: is immutable; create a new Run
              rule: '(has(self.preserveJobs) ? self.preserveJobs : false) == (has(oldSelf.preserveJobs)
                ? oldSelf.preserveJobs : false)'
            - fieldPath: .cancel
              message: cannot be taken back; create a new Run
              rule: has(self.cancel) && self.cancel || !has(oldSelf.cancel) || !oldSelf.cancel
          status:
            description: status sums up the nodes. Each node's detail is on its NodeObservabilityTask.
            properties:
              agents:
                description: agents are the pods of the first 500 nodes that have
                  not failed.
                items:
                  description: AgentPod is a pod, in the operator's namespace, that
                    collected on a node.
                  properties:
                    ip:
                      description: ip is the pod's address, which is its node's.
                      type: string
                    name:
                      description: name is the pod's name.
                      type: string
                    port:
                      description: port is never set, as the pods listen on none.
                      format: int32
                      type: integer
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              causes:
                description: |-
                  causes are the first 10 that the nodes found in their own files: each node's deepest
                  before any node's second, and different ones before the same one on more nodes. None
                  is not proof of health. `kubectl nodeobs report` has them all, with their evidence.
                items:
                  description: Cause names who is responsible for a node's trouble.
                    `kubectl nodeobs report` gives its evidence.
                  properties:
                    culprit:
                      description: culprit is who.
                      properties:
                        container:
                          description: container is the one at fault, within a pod.
                          type: string
                        kind:
                          description: kind is Pod, Process, Daemon, Plugin, Mount,
                            Device, Image or Kernel.
                          type: string
                        name:
                          description: name is the pod's name, the program's name
                            or the path.
                          type: string
                        namespace:
                          description: namespace is a pod's.
                          type: string
                        owner:
                          description: owner is a pod's workload, such as Deployment/cart,
                            or a process's systemd unit.
                          type: string
                        pid:
                          description: pid is the process's, on the node.
                          format: int32
                          type: integer
                      type: object
                    kind:
                      description: kind is the rule that found it, such as LogFlood.
                      type: string
                    message:
                      description: message says what the culprit does, with the figures.
                        It quotes no log.
                      type: string
                    node:
                      description: node is where.
                      type: string
                    remedy:
                      description: remedy is advice. The operator never acts on it.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  conditions hold Ready (it has started), Finished (whatever the outcome),
                  Succeeded and, with a bucket, Uploaded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                description: counts are the nodes by outcome.
                properties:
                  cancelled:
                    description: cancelled nodes were stopped, and keep what they
                      had.
                    format: int32
                    type: integer
                  failed:
                    description: failed nodes gave none of it.
                    format: int32
                    type: integer
                  partial:
                    description: partial nodes gave some of it.
                    format: int32
                    type: integer
                  pending:
                    description: pending nodes wait for their turn, or for their pod
                      to start.
                    format: int32
                    type: integer
                  running:
                    description: running nodes are collecting.
                    format: int32
                    type: integer
                  succeeded:
                    description: succeeded nodes gave all that was asked for.
                    format: int32
                    type: integer
                  total:
                    description: total is the sum of the others.
                    format: int32
                    type: integer
                type: object
              failedAgents:
                description: failedAgents are the pods of the first 500 nodes that
                  failed.
                items:
                  description: AgentPod is a pod, in the operator's namespace, that
                    collected on a node.
                  properties:
                    ip:
                      description: ip is the pod's address, which is its node's.
                      type: string
                    name:
                      description: name is the pod's name.
                      type: string
                    port:
                      description: port is never set, as the pods listen on none.
                      format: int32
                      type: integer
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              failures:
                description: failures are the first 50 reasons why something asked
                  for is missing.
                items:
                  description: Problem is something that fell short, and what to do
                    about it.
                  properties:
                    daemon:
                      description: daemon is kubelet, containerd or crio, if a runner
                        had the problem with one of them.
                      type: string
                    detail:
                      description: detail is the error that a runner met, which message
                        quotes. Only Tasks have it.
                      type: string
                    message:
                      description: message names the cause and the next step.
                      type: string
                    node:
                      description: node is the node that it happened on. It is empty
                        where the whole Run failed.
                      type: string
                    reason:
                      description: reason is the kind of problem. More reasons may
                        be added.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              finishedTimestamp:
                description: finishedTimestamp is when the Run ended.
                format: date-time
                type: string
              output:
                description: output is where the files are.
                type: string
              plan:
                description: plan is the settings that the Run resolved at its start,
                  which then hold.
                properties:
                  clusterID:
                    description: |-
                      clusterID tells this cluster's runs from others in a bucket. It is the UID of the
                      namespace kube-system.
                    type: string
                  collection:
                    description: collection is what each node collects.
                    properties:
                      censusImplied:
                        description: |-
                          censusImplied adds a census that nobody asked for by name. It leaves out logs and
                          Events, and never changes a node's outcome.
                        type: boolean
                      duration:
                        description: duration is how long the timed profiles last.
                        type: string
                      nodeCPUImplied:
                        description: |-
                          nodeCPUImplied adds the profile NodeCPU, which nobody asked for by name, where it can
                          be had. It never changes a node's outcome.
                        type: boolean
                      profiles:
                        description: profiles are what to take from each target.
                        items:
                          description: Profile is a kind of profile.
                          enum:
                          - CPU
                          - Heap
                          - Goroutine
                          - Allocs
                          - Block
                          - Mutex
                          - Trace
                          - Stacks
                          - Census
                          - NodeCPU
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      runtimeOptional:
                        description: runtimeOptional makes a runtime that offers no
                          profiles a warning, not a failure.
                        type: boolean
                      scripts:
                        description: scripts run beside the profiles. With no targets,
                          they are all that is collected.
                        items:
                          description: ScriptName names a script, and its folder among
                            a node's files.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      targets:
                        description: targets are the daemons to profile.
                        items:
                          description: Target is a daemon to profile.
                          enum:
                          - Kubelet
                          - Runtime
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  executor:
                    description: executor is what does the work on a node.
                    enum:
                    - Auto
                    - Job
                    - Agent
                    - Relay
                    type: string
                  folder:
                    description: folder is the Run's place below the storage root.
                    type: string
                  image:
                    description: image is what runs on the nodes.
                    type: string
                  parallelism:
                    description: parallelism is how many nodes collect at a time.
                    format: int32
                    type: integer
                  pod:
                    description: pod adjusts the pods on the nodes.
                    properties:
                      dnsPolicy:
                        description: dnsPolicy is the pods' DNS policy. Unset means
                          ClusterFirstWithHostNet.
                        enum:
                        - ClusterFirstWithHostNet
                        - ClusterFirst
                        - Default
                        type: string
                      imagePullSecrets:
                        description: imagePullSecrets name Secrets in the operator's
                          namespace.
                        items:
                          description: |-
                            LocalObjectReference contains enough information to let you locate the
                            referenced object inside the same namespace.
                          properties:
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      priorityClassName:
                        description: |-
                          priorityClassName is the pods' priority class. system-node-critical gets a
                          pod onto a node that is full or under pressure, but the kubelet may evict
                          other pods to make room.
                        maxLength: 253
                        type: string
                      resources:
                        description: |-
                          resources override, one by one, the defaults: requests of 10m CPU and 32Mi
                          of memory, and a memory limit of 256Mi.
                        properties:
                          limits:
                            description: limits are the most that the pod may use.
                            properties:
                              cpu:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: cpu is in cores, such as 100m.
                                x-kubernetes-int-or-string: true
                              ephemeral-storage:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: ephemeral-storage is in bytes. The host
                                  directory does not count towards it.
                                x-kubernetes-int-or-string: true
                              memory:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: memory is in bytes, such as 256Mi.
                                x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            description: requests are what the node sets aside for
                              the pod.
                            properties:
                              cpu:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: cpu is in cores, such as 100m.
                                x-kubernetes-int-or-string: true
                              ephemeral-storage:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: ephemeral-storage is in bytes. The host
                                  directory does not count towards it.
                                x-kubernetes-int-or-string: true
                              memory:
                                allOf:
                                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                                anyOf:
                                - type: integer
                                - type: string
                                description: memory is in bytes, such as 256Mi.
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                    type: object
                  preserveJobs:
                    description: preserveJobs keeps the Jobs that ran.
                    type: boolean
                  queueTimeout:
                    description: queueTimeout is how long a node may wait behind another
                      Run.
                    type: string
                  runtime:
                    description: runtime tells how to reach the container runtime.
                    properties:
                      allowSignal:
                        description: |-
                          allowSignal lets Stacks send SIGUSR1 to a runtime that serves no goroutine dump,
                          which makes it write one into the node's temporary directory.
                        type: boolean
                      socket:
                        description: |-
                          socket is the path on the node of the runtime's socket, or of containerd's
                          debug socket. Empty means that it is detected.
                        maxLength: 100
                        type: string
                        x-kubernetes-validations:
                        - message: must be an absolute path, such as /run/containerd/containerd.sock
                          rule: self == '' || self.startsWith('/') || self.startsWith('unix:///')
                    type: object
                  sampling:
                    description: sampling says whether the nodes' kernels may be asked
                      to sample their CPUs.
                    properties:
                      disabled:
                        description: |-
                          disabled turns all sampling off. A Run that names the profile NodeCPU is then refused,
                          and a daemon that gives no CPU profile of its own gets none.
                        type: boolean
                    type: object
                  scripts:
                    description: scripts are where the administrator's scripts in
                      the collection come from.
                    items:
                      description: Script is one of the administrator's scripts.
                      properties:
                        configMap:
                          description: configMap holds the script's text.
                          properties:
                            key:
                              description: key is the value's key.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: name is the ConfigMap's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        name:
                          description: name is what a Run asks for.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                          type: string
                      required:
                      - configMap
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .name
                        message: is the name of a built-in script; pick another
                        rule: '!(self.name in [''metrics'', ''network-metrics''])'
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  startTimeout:
                    description: startTimeout is how long a node's pod may take to
                      start.
                    type: string
                  storage:
                    description: storage is where the files go.
                    properties:
                      hostPath:
                        default: {}
                        description: hostPath is the directory on each node.
                        properties:
                          maxAge:
                            default: 168h
                            description: maxAge is how long a run stays on a node.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be at least 1s, in h, m or s: write 7
                                days as 168h'
                              rule: self.matches('^([0-9.]+(h|m|s))+$') && duration(self)
                                >= duration('1s')
                          maxSize:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                            anyOf:
                            - type: integer
                            - type: string
                            default: 2Gi
                            description: maxSize is the most that runs may take on
                              a node. The oldest are removed first.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be from 1Mi to 1Pi, written like 500Mi
                                or 2Gi
                              rule: 'type(self) == int ? self >= 1048576 && self <=
                                1125899906842624 : isQuantity(self) && !quantity(self).isLessThan(quantity(''1Mi''))
                                && !quantity(self).isGreaterThan(quantity(''1Pi''))'
                          path:
                            default: /var/lib/node-observability
                            description: path is the directory. It is created if it
                              is missing.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: must be an absolute path below /, without .
                                or .., such as /var/lib/node-observability
                              rule: self.matches('^/+[^/]') && !self.matches('/[.][.]?(/|$)')
                        type: object
                      s3:
                        description: s3 is a bucket that gets a copy of every run,
                          once it is safe on the node.
                        properties:
                          addressing:
                            default: Auto
                            description: addressing is whether the bucket's name goes
                              in the URL's path or in its host.
                            enum:
                            - Auto
                            - Path
                            - VirtualHost
                            type: string
                          bucket:
                            description: bucket is the bucket's name. It must exist.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: 'write only the bucket''s name, without s3://
                                or a path: for s3://profiles/prod, write bucket: profiles
                                and prefix: prod'
                              rule: self.matches('^[A-Za-z0-9][A-Za-z0-9._-]+[A-Za-z0-9]$')
                          caConfigMap:
                            description: |-
                              caConfigMap names a ConfigMap whose key ca.crt, ca-bundle.crt or service-ca.crt
                              holds a CA to trust besides the public ones.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          credentialsSecret:
                            description: |-
                              credentialsSecret names a Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
                              and, for temporary keys, AWS_SESSION_TOKEN.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          encryption:
                            description: encryption asks the store to encrypt each
                              object.
                            properties:
                              kmsKeyID:
                                description: kmsKeyID is the key for SSE-KMS. Unset
                                  means the store's default key.
                                maxLength: 2048
                                type: string
                              type:
                                description: 'type is who holds the key: the store,
                                  or a key management service.'
                                enum:
                                - SSE-S3
                                - SSE-KMS
                                type: string
                            required:
                            - type
                            type: object
                            x-kubernetes-validations:
                            - message: kmsKeyID needs type SSE-KMS
                              rule: '!has(self.kmsKeyID) || self.type == ''SSE-KMS'''
                          endpoint:
                            description: |-
                              endpoint is the store's URL or host, such as https://s3.example.com. Without a
                              scheme it is HTTPS, but for port 80. Unset means Amazon S3.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: write only the scheme, host and port, such
                                as https://s3.example.com:9000; the bucket and the
                                prefix have fields of their own
                              rule: self.trim().matches('^((?i)https?://)?[^/@?# ]*/*$')
                          maxAge:
                            description: maxAge is how long this cluster's runs stay
                              in the bucket. Unset keeps everything.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be at least 1s, in h, m or s: write 30
                                days as 720h'
                              rule: self.matches('^([0-9.]+(h|m|s))+$') && duration(self)
                                >= duration('1s')
                          nodeCredentialsSecret:
                            description: |-
                              nodeCredentialsSecret names a like Secret for the nodes, whose key needs only to
                              write. Unset means that they use credentialsSecret.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          prefix:
                            description: prefix is the folder in the bucket that holds
                              the runs.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: write a folder within the bucket, such as prod-1,
                                without s3://, . or ..
                              rule: '!self.contains(''://'') && !self.matches(''(^|/)[.][.]?(/|$)'')'
                          region:
                            description: region is the bucket's region. Unset means
                              that the store is asked.
                            maxLength: 63
                            type: string
                          workloadIdentity:
                            description: |-
                              workloadIdentity uses IRSA or EKS Pod Identity instead of keys. Instance
                              metadata is never used.
                            type: boolean
                        required:
                        - bucket
                        type: object
                        x-kubernetes-validations:
                        - message: 'set either credentialsSecret or workloadIdentity:
                            true; the bucket is never used anonymously'
                          rule: has(self.credentialsSecret) != (has(self.workloadIdentity)
                            && self.workloadIdentity)
                        - message: nodeCredentialsSecret needs credentialsSecret,
                            which the manager uses
                          rule: '!has(self.nodeCredentialsSecret) || has(self.credentialsSecret)'
                    type: object
                type: object
              recorded:
                description: recorded is a digest of the last run.json that reached
                  the bucket.
                type: string
              startTimestamp:
                description: startTimestamp is when the nodes were released to begin.
                format: date-time
                type: string
              warnings:
                description: warnings are the first 50 problems that failed no node.
                items:
                  description: Problem is something that fell short, and what to do
                    about it.
                  properties:
                    daemon:
                      description: daemon is kubelet, containerd or crio, if a runner
                        had the problem with one of them.
                      type: string
                    detail:
                      description: detail is the error that a runner met, which message
                        quotes. Only Tasks have it.
                      type: string
                    message:
                      description: message names the cause and the next step.
                      type: string
                    node:
                      description: node is the node that it happened on. It is empty
                        where the whole Run failed.
                      type: string
                    reason:
                      description: reason is the kind of problem. More reasons may
                        be added.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: false
    subresources:
      status: {}
