---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeobservabilitytriggers.nodeobservability.olm.openshift.io
spec:
  group: nodeobservability.olm.openshift.io
  names:
    categories:
    - nodeobs
    kind: NodeObservabilityTrigger
    listKind: NodeObservabilityTriggerList
    plural: nodeobservabilitytriggers
    shortNames:
    - nobtr
    singular: nodeobservabilitytrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.fired
      name: Fired
      type: integer
    - jsonPath: .status.suppressed
      name: Suppressed
      type: integer
    - jsonPath: .status.lastFiredTime
      name: Last Fired
      type: date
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
          NodeObservabilityTrigger creates a Run on a node as soon as that node shows a sign of
          trouble. Deleting a Trigger deletes its Runs and keeps their files.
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
            description: spec says when to create a Run, how often at most, and what
              it collects. All of it can change.
            properties:
              cooldown:
                default: 1h
                description: |-
                  cooldown is how long after firing for a node the Trigger does not fire for it again:
                  from 1s to 168h. Events have a cooldown of their own, of the same length.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 168h, with a unit, such as 30m or 1h
                  rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >=
                    duration('1s') && duration(self) <= duration('168h')
              maxRunsPerHour:
                default: 10
                description: |-
                  maxRunsPerHour is how many Runs the Trigger creates in any 60 minutes. Events, which a
                  tenant can forge, have as many again to themselves.
                format: int32
                maximum: 500
                minimum: 1
                type: integer
              nodeSelector:
                additionalProperties:
                  type: string
                description: |-
                  nodeSelector limits the Trigger, and its peers, to the nodes with these labels. Unset
                  means every node that the administrator allows.
                maxProperties: 64
                type: object
              peers:
                default: 2
                description: peers is how many healthy nodes are profiled beside the
                  one that fired, for comparison.
                format: int32
                maximum: 10
                minimum: 0
                type: integer
              runTemplate:
                default: {}
                description: runTemplate is what each Run is made from. Unset means
                  what `kubectl nodeobs diagnose` collects.
                properties:
                  metadata:
                    description: metadata is copied to each Run.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: annotations are put on each Run, beside those
                          that tell when and why it was created.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: labels are put on each Run, beside the one that
                          names the Schedule or Trigger.
                        maxProperties: 64
                        type: object
                    type: object
                  spec:
                    default:
                      duration: 10s
                    description: |-
                      spec is each Run's spec, without nodes. With neither profiles nor scripts, it takes the
                      profiles of a diagnosis. Unset, it lasts 10s; one that is written has a Run's default duration.
                    properties:
                      cancel:
                        description: cancel stops the Run. What was collected is kept.
                        type: boolean
                      duration:
                        default: 30s
                        description: 'duration is how long the timed profiles last:
                          whole seconds, from 1s to 4h.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be whole seconds from 1s to 4h, with a unit,
                            such as 30s or 5m
                          rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                            >= duration('1s') && duration(self) <= duration('4h')
                            && timestamp(duration(self).getSeconds()) == timestamp(0)
                            + duration(self)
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
                            description: name is the NodeObservability's name, which
                              is always cluster.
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
                        description: nodes narrows the Run down. Unset means every
                          node that the administrator allows.
                        properties:
                          names:
                            description: names are node names. One that cannot be
                              profiled counts as a failed node.
                            items:
                              maxLength: 253
                              minLength: 1
                              type: string
                            maxItems: 1000
                            type: array
                            x-kubernetes-list-type: atomic
                          sample:
                            description: sample takes that many of the matching nodes,
                              at random.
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
                          rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                            >= duration('1s') && duration(self) <= duration('24h')
                      scripts:
                        description: |-
                          scripts run beside the profiles, or alone if neither profiles nor targets is set:
                          metrics, network-metrics, or one that the NodeObservability lists.
                        items:
                          description: ScriptName names a script, and its folder among
                            a node's files.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9._]*[a-z0-9])?$
                          type: string
                        maxItems: 8
                        type: array
                        x-kubernetes-list-type: atomic
                      startTimeout:
                        default: 2m
                        description: startTimeout is how long a node's pod may take
                          to start.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be from 1s to 24h, with a unit, such as 2m
                          rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                            >= duration('1s') && duration(self) <= duration('24h')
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
                        description: uploadAttempt, when raised, uploads again what
                          failed to upload.
                        format: int32
                        maximum: 9999
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .cancel
                      message: would cancel every Run; set the Trigger's spec.suspend
                        instead
                      rule: '!has(self.cancel) || !self.cancel'
                    - fieldPath: .nodes
                      message: are chosen by the Trigger; set its spec.nodeSelector
                        and spec.peers instead
                      rule: '!has(self.nodes) || !has(self.nodes.names) && !has(self.nodes.selector)
                        && !has(self.nodes.sample)'
                type: object
              runsHistoryLimit:
                default: 20
                description: |-
                  runsHistoryLimit is how many finished Runs to keep, and as many again of those that
                  Events fired. The files of the others stay.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              suspend:
                default: false
                description: suspend stops new Runs and lets active ones finish.
                type: boolean
              when:
                description: when lists the signs of trouble. Any one of them fires
                  the Trigger for its node.
                items:
                  description: TriggerSource is one sign of trouble. Exactly one of
                    its fields is set.
                  properties:
                    alert:
                      description: alert fires on an alert that Alertmanager sends.
                        The manager's endpoint for alerts must be on.
                      properties:
                        names:
                          description: names are the values of the label alertname
                            that count.
                          items:
                            maxLength: 128
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        nodeLabel:
                          default: node
                          description: |-
                            nodeLabel is the alert's label that holds the node's name or one of its addresses,
                            with or without a port. So it can be instance.
                          maxLength: 128
                          minLength: 1
                          type: string
                      required:
                      - names
                      type: object
                    event:
                      description: event fires on Events of a Node, or of the pods
                        on it.
                      properties:
                        count:
                          default: 1
                          description: count is how many of them one node must have,
                            repeats included.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                        reasons:
                          description: reasons are those of the Events that count,
                            such as FailedCreatePodSandBox.
                          items:
                            maxLength: 128
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        within:
                          default: 5m
                          description: 'within is the time in which it must have them:
                            from 1s to 1h.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be from 1s to 1h, with a unit, such as 5m
                            rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                              >= duration('1s') && duration(self) <= duration('1h')
                      required:
                      - reasons
                      type: object
                    nodeCondition:
                      description: nodeCondition fires while one of a Node's conditions
                        has a status.
                      properties:
                        for:
                          description: for is how long the status must have lasted,
                            up to 24h. Unset fires at once.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be from 0s to 24h, with a unit, such as
                              10s
                            rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                              <= duration('24h')
                        status:
                          description: |-
                            status is the one that fires. Unset means the unhealthy one: anything but True for
                            Ready, and True for every other type.
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        type:
                          description: type is the condition's, such as Ready, MemoryPressure
                            or node-problem-detector's KernelDeadlock.
                          maxLength: 128
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_./]*$
                          type: string
                      required:
                      - type
                      type: object
                    usage:
                      description: usage fires while a daemon uses too much. It needs
                        the agent.
                      properties:
                        cpu:
                          allOf:
                          - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          - pattern: ^[0-9]{1,12}(\.[0-9]{1,9})?[numk]?$
                          anyOf:
                          - type: integer
                          - type: string
                          description: cpu is the cores that it must use, such as
                            "1" or 500m.
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be from 1m to 1000 cores, written like 500m
                              or 2
                            rule: 'type(self) in [int] ? self >= 1 && self <= 1000
                              : [quantity(self)].all(q, !q.isLessThan(quantity(''1m''))
                              && !q.isGreaterThan(quantity(''1000'')))'
                        for:
                          description: for is how long that must have lasted, up to
                            15m. Unset fires at the first reading.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be from 0s to 15m, with a unit, such as
                              20s
                            rule: self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self)
                              <= duration('15m')
                        memory:
                          allOf:
                          - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          - pattern: ^[0-9]{1,25}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$
                          anyOf:
                          - type: integer
                          - type: string
                          description: memory is the resident memory that it must
                            hold, such as 2Gi.
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be from 1Mi to 1Pi, written like 500Mi or
                              2Gi
                            rule: 'type(self) in [int] ? self >= 1048576 && self <=
                              1125899906842624 : [quantity(self)].all(q, !q.isLessThan(quantity(''1Mi''))
                              && !q.isGreaterThan(quantity(''1Pi'')))'
                        target:
                          description: target is the daemon.
                          enum:
                          - Kubelet
                          - Runtime
                          type: string
                      required:
                      - target
                      type: object
                      x-kubernetes-validations:
                      - message: must have cpu, memory or both
                        rule: has(self.cpu) || has(self.memory)
                  type: object
                  x-kubernetes-validations:
                  - message: must have exactly one of nodeCondition, event, alert
                      and usage
                    rule: '[has(self.nodeCondition), has(self.event), has(self.alert),
                      has(self.usage)].exists_one(given, given)'
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - when
            type: object
          status:
            description: status tells whether the Trigger works, and what it has done.
            properties:
              conditions:
                description: conditions hold Ready, which is False if one of the sources,
                  or a Run, could not work now.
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
              fired:
                description: fired is how many Runs it has created.
                format: int64
                type: integer
              lastFiredTime:
                description: lastFiredTime is when the Trigger last created a Run.
                format: date-time
                type: string
              lastSuppressedTime:
                description: lastSuppressedTime is when suppressed last rose.
                format: date-time
                type: string
              recentFirings:
                description: |-
                  recentFirings are those that still count toward a cooldown or maxRunsPerHour, oldest
                  first. They outlive their Runs.
                items:
                  description: RecentFiring is a firing that still counts toward its
                    Trigger's limits.
                  properties:
                    node:
                      description: node is the node that it fired for.
                      type: string
                    run:
                      description: run is the name of the Run that it created.
                      type: string
                    source:
                      description: source is NodeCondition, Event, Alert or Usage.
                      type: string
                    time:
                      description: time is when it fired, by the manager's clock.
                      format: date-time
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              suppressed:
                description: |-
                  suppressed is how often a node's trouble was held back by cooldown or maxRunsPerHour.
                  Trouble that lasts counts once.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 48 characters, as its Runs add a
            number to it
          rule: size(self.metadata.name) <= 48
    served: true
    storage: true
    subresources:
      status: {}
