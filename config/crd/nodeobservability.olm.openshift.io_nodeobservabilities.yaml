---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeobservabilities.nodeobservability.olm.openshift.io
spec:
  group: nodeobservability.olm.openshift.io
  names:
    categories:
    - nodeobs
    kind: NodeObservability
    listKind: NodeObservabilityList
    plural: nodeobservabilities
    shortNames:
    - nob
    singular: nodeobservability
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="StorageReady")].status
      name: Storage
      type: string
    - jsonPath: .status.count
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservability holds the administrator's settings: which nodes Runs can
          reach, within what limits, and where the files go. It is optional; without it
          the defaults apply.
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
            description: spec holds the settings. A Run reads them once, when it starts.
            properties:
              agent:
                default: {}
                description: agent keeps a runner resident on each node.
                properties:
                  enabled:
                    default: false
                    description: |-
                      enabled runs an agent on every node that Runs can reach. An agent works while
                      the node's runtime is stuck, when no Job can start.
                    type: boolean
                type: object
              allowedNamespaces:
                description: allowedNamespaces are where Runs may live, besides the
                  operator's namespace.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              labels:
                additionalProperties:
                  type: string
                description: labels is what v1alpha1 calls nodeSelector. If both are
                  set, both must hold.
                type: object
              limits:
                default: {}
                description: limits bound what Runs may cost the cluster.
                properties:
                  maxActiveNodes:
                    default: 200
                    description: |-
                      maxActiveNodes is how many nodes may be collecting at once, across all Runs. When
                      routine work has them all, one more is allowed for an incident's evidence.
                    format: int32
                    maximum: 100000
                    minimum: 1
                    type: integer
                  maxDuration:
                    default: 4h
                    description: maxDuration is the longest duration that a Run may
                      ask for.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1s to 4h, with a unit, such as 10m
                      rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('4h')
                  maxTasksPerNode:
                    default: 3
                    description: |-
                      maxTasksPerNode is how many Tasks, and how many of their pods, one node may have at
                      once. The last place is kept for an incident's evidence: a Run that names Stacks or
                      Census and that no Schedule made.
                    format: int32
                    maximum: 100
                    minimum: 2
                    type: integer
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: |-
                  nodeSelector is the most that Runs can reach. Empty means all Linux nodes
                  that can run a privileged pod.
                type: object
              pod:
                description: pod adjusts the pods that run on the nodes.
                properties:
                  dnsPolicy:
                    description: dnsPolicy is the pods' DNS policy. Unset means ClusterFirstWithHostNet.
                    enum:
                    - ClusterFirstWithHostNet
                    - ClusterFirst
                    - Default
                    type: string
                  imagePullSecrets:
                    description: imagePullSecrets name Secrets in the operator's namespace.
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
                            description: ephemeral-storage is in bytes. The host directory
                              does not count towards it.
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
                        description: requests are what the node sets aside for the
                          pod.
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
                            description: ephemeral-storage is in bytes. The host directory
                              does not count towards it.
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
                description: |-
                  scripts are the administrator's own, which Runs may then ask for by name. They
                  run as root on the nodes.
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
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              storage:
                default: {}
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
                        - message: 'must be at least 1s, in h, m or s: write 7 days
                            as 168h'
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
                        description: maxSize is the most that runs may take on a node.
                          The oldest are removed first.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be from 1Mi to 1Pi, written like 500Mi or
                            2Gi
                          rule: 'type(self) == int ? self >= 1048576 && self <= 1125899906842624
                            : isQuantity(self) && !quantity(self).isLessThan(quantity(''1Mi''))
                            && !quantity(self).isGreaterThan(quantity(''1Pi''))'
                      path:
                        default: /var/lib/node-observability
                        description: path is the directory. It is created if it is
                          missing.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: must be an absolute path below /, without . or
                            .., such as /var/lib/node-observability
                          rule: self.matches('^/+[^/]') && !self.matches('/[.][.]?(/|$)')
                    type: object
                  s3:
                    description: s3 is a bucket that gets a copy of every run, once
                      it is safe on the node.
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
                        - message: 'write only the bucket''s name, without s3:// or
                            a path: for s3://profiles/prod, write bucket: profiles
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
                        description: encryption asks the store to encrypt each object.
                        properties:
                          kmsKeyID:
                            description: kmsKeyID is the key for SSE-KMS. Unset means
                              the store's default key.
                            maxLength: 2048
                            type: string
                          type:
                            description: 'type is who holds the key: the store, or
                              a key management service.'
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
                        - message: write only the scheme, host and port, such as https://s3.example.com:9000;
                            the bucket and the prefix have fields of their own
                          rule: self.trim().matches('^((?i)https?://)?[^/@?# ]*/*$')
                      maxAge:
                        description: maxAge is how long this cluster's runs stay in
                          the bucket. Unset keeps everything.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at least 1s, in h, m or s: write 30 days
                            as 720h'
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
                        description: region is the bucket's region. Unset means that
                          the store is asked.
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
                    - message: nodeCredentialsSecret needs credentialsSecret, which
                        the manager uses
                      rule: '!has(self.nodeCredentialsSecret) || has(self.credentialsSecret)'
                type: object
              type:
                description: type is what a Run collects when it does not say.
                enum:
                - crio-kubelet
                - scripting
                type: string
            type: object
          status:
            description: status tells whether Runs can work with these settings.
            properties:
              admissionRefusal:
                description: |-
                  admissionRefusal is why the runner's pods would be refused, without the remedy. It is
                  set while the reason of Ready is AdmissionDenied.
                type: string
              conditions:
                description: conditions hold Ready and StorageReady.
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
              count:
                description: count is the number of nodes that Runs can profile.
                format: int32
                type: integer
              lastUpdated:
                description: lastUpdated is when this status last changed.
                format: date-time
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be cluster: there is one NodeObservability'
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="StorageReady")].status
      name: Storage
      type: string
    - jsonPath: .status.count
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservability holds the administrator's settings: which nodes Runs can
          reach, within what limits, and where the files go. It is optional; without it
          the defaults apply.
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
            description: spec holds the settings. A Run reads them once, when it starts.
            properties:
              agent:
                default: {}
                description: agent keeps a runner resident on each node.
                properties:
                  enabled:
                    default: false
                    description: |-
                      enabled runs an agent on every node that Runs can reach. An agent works while
                      the node's runtime is stuck, when no Job can start.
                    type: boolean
                type: object
              allowedNamespaces:
                description: allowedNamespaces are where Runs may live, besides the
                  operator's namespace.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              labels:
                additionalProperties:
                  type: string
                description: labels is what v1alpha1 calls nodeSelector. If both are
                  set, both must hold.
                type: object
              limits:
                default: {}
                description: limits bound what Runs may cost the cluster.
                properties:
                  maxActiveNodes:
                    default: 200
                    description: |-
                      maxActiveNodes is how many nodes may be collecting at once, across all Runs. When
                      routine work has them all, one more is allowed for an incident's evidence.
                    format: int32
                    maximum: 100000
                    minimum: 1
                    type: integer
                  maxDuration:
                    default: 4h
                    description: maxDuration is the longest duration that a Run may
                      ask for.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1s to 4h, with a unit, such as 10m
                      rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('4h')
                  maxTasksPerNode:
                    default: 3
                    description: |-
                      maxTasksPerNode is how many Tasks, and how many of their pods, one node may have at
                      once. The last place is kept for an incident's evidence: a Run that names Stacks or
                      Census and that no Schedule made.
                    format: int32
                    maximum: 100
                    minimum: 2
                    type: integer
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: |-
                  nodeSelector is the most that Runs can reach. Empty means all Linux nodes
                  that can run a privileged pod.
                type: object
              pod:
                description: pod adjusts the pods that run on the nodes.
                properties:
                  dnsPolicy:
                    description: dnsPolicy is the pods' DNS policy. Unset means ClusterFirstWithHostNet.
                    enum:
                    - ClusterFirstWithHostNet
                    - ClusterFirst
                    - Default
                    type: string
                  imagePullSecrets:
                    description: imagePullSecrets name Secrets in the operator's namespace.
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
                            description: ephemeral-storage is in bytes. The host directory
                              does not count towards it.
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
                        description: requests are what the node sets aside for the
                          pod.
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
                            description: ephemeral-storage is in bytes. The host directory
                              does not count towards it.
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
                description: |-
                  scripts are the administrator's own, which Runs may then ask for by name. They
                  run as root on the nodes.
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
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              storage:
                default: {}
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
                        - message: 'must be at least 1s, in h, m or s: write 7 days
                            as 168h'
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
                        description: maxSize is the most that runs may take on a node.
                          The oldest are removed first.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be from 1Mi to 1Pi, written like 500Mi or
                            2Gi
                          rule: 'type(self) == int ? self >= 1048576 && self <= 1125899906842624
                            : isQuantity(self) && !quantity(self).isLessThan(quantity(''1Mi''))
                            && !quantity(self).isGreaterThan(quantity(''1Pi''))'
                      path:
                        default: /var/lib/node-observability
                        description: path is the directory. It is created if it is
                          missing.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: must be an absolute path below /, without . or
                            .., such as /var/lib/node-observability
                          rule: self.matches('^/+[^/]') && !self.matches('/[.][.]?(/|$)')
                    type: object
                  s3:
                    description: s3 is a bucket that gets a copy of every run, once
                      it is safe on the node.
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
                        - message: 'write only the bucket''s name, without s3:// or
                            a path: for s3://profiles/prod, write bucket: profiles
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
                        description: encryption asks the store to encrypt each object.
                        properties:
                          kmsKeyID:
                            description: kmsKeyID is the key for SSE-KMS. Unset means
                              the store's default key.
                            maxLength: 2048
                            type: string
                          type:
                            description: 'type is who holds the key: the store, or
                              a key management service.'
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
                        - message: write only the scheme, host and port, such as https://s3.example.com:9000;
                            the bucket and the prefix have fields of their own
                          rule: self.trim().matches('^((?i)https?://)?[^/@?# ]*/*$')
                      maxAge:
                        description: maxAge is how long this cluster's runs stay in
                          the bucket. Unset keeps everything.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at least 1s, in h, m or s: write 30 days
                            as 720h'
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
                        description: region is the bucket's region. Unset means that
                          the store is asked.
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
                    - message: nodeCredentialsSecret needs credentialsSecret, which
                        the manager uses
                      rule: '!has(self.nodeCredentialsSecret) || has(self.credentialsSecret)'
                type: object
              type:
                description: type is what a Run collects when it does not say.
                enum:
                - crio-kubelet
                - scripting
                type: string
            type: object
          status:
            description: status tells whether Runs can work with these settings.
            properties:
              admissionRefusal:
                description: |-
                  admissionRefusal is why the runner's pods would be refused, without the remedy. It is
                  set while the reason of Ready is AdmissionDenied.
                type: string
              conditions:
                description: conditions hold Ready and StorageReady.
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
              count:
                description: count is the number of nodes that Runs can profile.
                format: int32
                type: integer
              lastUpdated:
                description: lastUpdated is when this status last changed.
                format: date-time
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be cluster: there is one NodeObservability'
          rule: self.metadata.name == 'cluster'
    served: true
    storage: false
    subresources:
      status: {}
