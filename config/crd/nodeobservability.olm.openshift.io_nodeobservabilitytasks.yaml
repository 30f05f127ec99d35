---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeobservabilitytasks.nodeobservability.olm.openshift.io
spec:
  group: nodeobservability.olm.openshift.io
  names:
    categories:
    - nodeobs
    kind: NodeObservabilityTask
    listKind: NodeObservabilityTaskList
    plural: nodeobservabilitytasks
    shortNames:
    - nobt
    singular: nodeobservabilitytask
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.run.name
      name: Run
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
      name: Status
      type: string
    - jsonPath: .status.failures[0].reason
      name: Reason
      type: string
    - jsonPath: .status.causes[0].kind
      name: Cause
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservabilityTask is one node's share of a Run. The operator creates Tasks
          in its own namespace and ignores them anywhere else. Users may rely on
          spec.nodeName, status.causes and the conditions; the rest is internal.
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
            description: spec is the work to do.
            properties:
              nodeName:
                description: nodeName is the node to collect from.
                maxLength: 253
                type: string
              plan:
                description: |-
                  plan is the copy of the Run's plan that counts. The one in the Run's status is
                  outside the operator's namespace, so nothing privileged may depend on it.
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
              refusal:
                description: refusal is why a node that the Run named cannot be profiled.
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
                    description: reason is the kind of problem. More reasons may be
                      added.
                    type: string
                type: object
              run:
                description: run is the Run that the Task belongs to.
                properties:
                  created:
                    description: created is when the Run was created, which is its
                      place in a node's queue.
                    format: date-time
                    type: string
                  name:
                    description: name is the Run's name.
                    type: string
                  namespace:
                    description: namespace is the Run's namespace.
                    type: string
                  schedule:
                    description: schedule is the Schedule that the Run came from,
                      if any.
                    type: string
                  trigger:
                    description: trigger is the Trigger that the Run came from, if
                      any, and why it fired.
                    properties:
                      name:
                        description: name is the Trigger's name.
                        type: string
                      node:
                        description: node is the node that it fired for. The Run's
                          other nodes are healthy peers.
                        type: string
                      reason:
                        description: reason is what was seen, in words, such as "Ready
                          has been False for 10s".
                        type: string
                      source:
                        description: source is NodeCondition, Event, Alert or Usage.
                        type: string
                      time:
                        description: time is when it fired, by the manager's clock.
                        format: date-time
                        type: string
                    type: object
                  uid:
                    description: uid tells the Run from others that had its name.
                    type: string
                type: object
            type: object
          status:
            description: status is how it went.
            properties:
              agent:
                description: agent is the exchange with the node's agent, from the
                  offer on.
                properties:
                  answer:
                    description: answer is what a Job would leave in its termination
                      message. The agent writes it.
                    type: string
                  claimedBy:
                    description: claimedBy is the pod of the agent that took the offer.
                      The agent writes it.
                    type: string
                  cluster:
                    description: |-
                      cluster is what the API server knows of the node's health, for the profile Census. The
                      manager writes it, and removes it when the Task ends.
                    properties:
                      conditions:
                        description: conditions are the Node's.
                        items:
                          description: NodeCondition is one of a Node's conditions.
                          properties:
                            message:
                              description: message is an excerpt of the condition's.
                              type: string
                            reason:
                              description: reason is the kubelet's word for why.
                              type: string
                            since:
                              description: since is when the status last changed.
                              format: date-time
                              type: string
                            status:
                              description: status is True, False or Unknown.
                              type: string
                            type:
                              description: type is like Ready or DiskPressure.
                              type: string
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      events:
                        description: |-
                          events are the recent warnings and unfinished image pulls of the Node and its pods, newest first.
                          Anyone who can create Events can forge one.
                        items:
                          description: NodeEvent is an Event of a Node, or of a pod
                            on it.
                          properties:
                            count:
                              description: count is how often it happened.
                              format: int32
                              type: integer
                            last:
                              description: last is when it last happened.
                              format: date-time
                              type: string
                            message:
                              description: message is an excerpt of the Event's.
                              type: string
                            namespace:
                              description: namespace is the pod's. An Event of the
                                Node has none.
                              type: string
                            pod:
                              description: pod is the pod's name. An Event of the
                                Node has none.
                              type: string
                            reason:
                              description: reason is like FailedCreatePodSandBox or
                                Pulling.
                              type: string
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      eventsMissing:
                        description: eventsMissing is why some or all of the Events
                          could not be read, if so.
                        type: string
                      roles:
                        description: roles are from the Node's labels node-role.kubernetes.io/ROLE.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  node:
                    description: node is what the agent needs to know about its node.
                      The manager writes it.
                    properties:
                      kubeletAddress:
                        description: kubeletAddress is a host and a port.
                        type: string
                      kubeletVersion:
                        description: kubeletVersion is like v1.34.3.
                        type: string
                      name:
                        description: name is the node's name.
                        type: string
                      runtimeVersion:
                        description: runtimeVersion is like containerd://1.7.2.
                        type: string
                    type: object
                  startAt:
                    description: |-
                      startAt is when the agents of a Run's nodes open their windows together. One that is not
                      ready by then opens its own when it is. The manager writes it.
                    format: date-time
                    type: string
                type: object
              causes:
                description: causes are those that the node found in its own files
                  and that fit its answer, the deepest first.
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
                description: conditions hold Finished, Succeeded and, where there
                  are files for a bucket, Uploaded.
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
              executor:
                description: executor is Agent, Job or Relay.
                enum:
                - Auto
                - Job
                - Agent
                - Relay
                type: string
              failedRelays:
                description: failedRelays are the nodes on which a relay could not
                  start either.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              failures:
                description: failures are why something asked for is missing.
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
                description: finishedTimestamp is when its result was recorded.
                format: date-time
                type: string
              host:
                description: |-
                  host is the node that the runner is on, and that so has the files. It is the
                  Task's own but for a relay.
                type: string
              job:
                description: job is the name of the Job, once it has been created.
                type: string
              notAfter:
                description: notAfter is when the runner must have started by.
                format: date-time
                type: string
              pod:
                description: pod is the runner's pod, once it has been seen to run
                  or to fail.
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
              privateRoot:
                description: |-
                  privateRoot says that the host refused the first Job's pod because its / is a
                  private mount. The attempt goes on with a Job that does not mount the host's root.
                type: boolean
              queuedTimestamp:
                description: queuedTimestamp is since when the Task has waited behind
                  another Run.
                format: date-time
                type: string
              relayCause:
                description: relayCause is why the node could not collect for itself.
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
                    description: reason is the kind of problem. More reasons may be
                      added.
                    type: string
                type: object
              runningTimestamp:
                description: runningTimestamp is when the runner was seen to run,
                  by the manager's clock.
                format: date-time
                type: string
              startTimestamp:
                description: startTimestamp is when the attempt began.
                format: date-time
                type: string
              stopTimestamp:
                description: stopTimestamp is when the runner was told to stop.
                format: date-time
                type: string
              upload:
                description: upload is the attempt to upload again, while it lasts.
                properties:
                  executor:
                    description: executor is Agent, Job or Relay.
                    enum:
                    - Auto
                    - Job
                    - Agent
                    - Relay
                    type: string
                  host:
                    description: |-
                      host is the node that the runner is on, and that so has the files. It is the
                      Task's own but for a relay.
                    type: string
                  job:
                    description: job is the name of the Job, once it has been created.
                    type: string
                  notAfter:
                    description: notAfter is when the runner must have started by.
                    format: date-time
                    type: string
                  pod:
                    description: pod is the runner's pod, once it has been seen to
                      run or to fail.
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
                  privateRoot:
                    description: |-
                      privateRoot says that the host refused the first Job's pod because its / is a
                      private mount. The attempt goes on with a Job that does not mount the host's root.
                    type: boolean
                  runningTimestamp:
                    description: runningTimestamp is when the runner was seen to run,
                      by the manager's clock.
                    format: date-time
                    type: string
                  startTimestamp:
                    description: startTimestamp is when the attempt began.
                    format: date-time
                    type: string
                  stopTimestamp:
                    description: stopTimestamp is when the runner was told to stop.
                    format: date-time
                    type: string
                type: object
              uploadAttempt:
                description: uploadAttempt is the last value of the Run's uploadAttempt
                  that the Task has acted on.
                format: int32
                type: integer
              warnings:
                description: warnings are problems that did not fail the node.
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
    served: true
    storage: true
    subresources:
      status: {}
