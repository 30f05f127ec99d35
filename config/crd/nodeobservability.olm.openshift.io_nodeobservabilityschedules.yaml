---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeobservabilityschedules.nodeobservability.olm.openshift.io
spec:
  group: nodeobservability.olm.openshift.io
  names:
    categories:
    - nodeobs
    kind: NodeObservabilitySchedule
    listKind: NodeObservabilityScheduleList
    plural: nodeobservabilityschedules
    shortNames:
    - nobs
    singular: nodeobservabilityschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.timeZone
      name: Zone
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.lastResult.outcome
      name: Last Result
      type: string
    - jsonPath: .status.nextScheduleTime
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lastResult.run
      name: Last Run
      priority: 1
      type: string
    - jsonPath: .status.lastMissedTime
      name: Last Missed
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          NodeObservabilitySchedule creates a Run at each time, or slot, of a cron schedule.
          Deleting a Schedule deletes its Runs and keeps their files.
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
            description: spec says when to create Runs, and what they collect. All
              of it can change.
            properties:
              concurrencyPolicy:
                default: Forbid
                description: |-
                  concurrencyPolicy is what a slot does while an earlier Run is active: wait for it
                  (Forbid), cancel it (Replace) or start beside it (Allow).
                enum:
                - Forbid
                - Replace
                - Allow
                type: string
              failedRunsHistoryLimit:
                default: 1
                description: |-
                  failedRunsHistoryLimit is how many Failed, Partial or Cancelled Runs to keep. The
                  files of the others stay.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              keepSample:
                description: |-
                  keepSample draws runTemplate.spec.nodes.sample once, and gives every Run the same nodes,
                  so that a report can tell what grows on each. Only a node that is deleted or no longer
                  matches is replaced. status.sampledNodes lists them. The sample may be at most 1000.
                type: boolean
              runTemplate:
                default: {}
                description: runTemplate is what each Run is made from. A change applies
                  to later Runs.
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
                    default: {}
                    description: spec is each Run's spec. With nodes.sample, each
                      Run draws afresh, unless keepSample is set.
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
                      message: would cancel every Run; set the Schedule's spec.suspend
                        instead
                      rule: '!has(self.cancel) || !self.cancel'
                type: object
              schedule:
                description: |-
                  schedule is five cron fields (minute, hour, day of month, month, weekday), a
                  descriptor such as @hourly, or @every with a minute or more, which counts from
                  the Schedule's creation.
                maxLength: 512
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot hold TZ= or CRON_TZ=; put the zone in spec.timeZone
                  rule: '!self.matches(''(?i)TZ *='')'
              startingDeadlineSeconds:
                description: |-
                  startingDeadlineSeconds is how late a slot may start before it counts as missed.
                  Unset means until the next slot.
                format: int64
                maximum: 2147483647
                minimum: 1
                type: integer
              successfulRunsHistoryLimit:
                default: 3
                description: successfulRunsHistoryLimit is how many Succeeded Runs
                  to keep. The files of the others stay.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              suspend:
                default: false
                description: |-
                  suspend stops new Runs and lets active ones finish. On resuming, the latest slot
                  that passed starts at once, unless startingDeadlineSeconds forbids it.
                type: boolean
              timeZone:
                default: UTC
                description: timeZone is the IANA name of the zone that schedule is
                  read in, such as Europe/Berlin.
                maxLength: 64
                type: string
            required:
            - schedule
            type: object
            x-kubernetes-validations:
            - fieldPath: .keepSample
              message: needs a runTemplate.spec.nodes.sample from 1 to 1000
              rule: '!has(self.keepSample) || !self.keepSample || self.?runTemplate.?spec.?nodes.?sample.hasValue()
                && self.runTemplate.spec.nodes.sample <= 1000'
          status:
            description: status tells what ran last and what runs next.
            properties:
              active:
                description: active are the Runs that have not finished, oldest first.
                items:
                  description: ActiveRun is a Run, in its Schedule's namespace, that
                    has not finished.
                  properties:
                    name:
                      description: name is the Run's name.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions hold Ready, which is False if a Run could
                  not start now.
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
              lastEditTime:
                description: |-
                  lastEditTime is when a change of the schedule or zone took effect. No slot up to
                  then is caught up on.
                format: date-time
                type: string
              lastMissedTime:
                description: lastMissedTime is the latest slot that got no Run and
                  never will.
                format: date-time
                type: string
              lastResult:
                description: lastResult is how the Run that finished last ended. It
                  outlives that Run.
                properties:
                  finishedTimestamp:
                    description: finishedTimestamp is when the Run ended.
                    format: date-time
                    type: string
                  outcome:
                    description: outcome is Succeeded, Partial, Failed or Cancelled.
                    type: string
                  run:
                    description: run is the Run's name.
                    type: string
                type: object
              lastScheduleTime:
                description: lastScheduleTime is the latest slot that got a Run.
                format: date-time
                type: string
              lastSuccessfulTime:
                description: lastSuccessfulTime is when a Run last ended as Succeeded.
                format: date-time
                type: string
              nextScheduleTime:
                description: nextScheduleTime is the next slot. It is unset while
                  no Runs are created.
                format: date-time
                type: string
              observedSchedule:
                description: observedSchedule is the schedule and zone that the times
                  here follow.
                type: string
              sampledNodes:
                description: sampledNodes are the nodes that the next Run takes, with
                  spec.keepSample.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 52 characters, as its Runs add their
            slot to it
          rule: size(self.metadata.name) <= 52
    served: true
    storage: true
    subresources:
      status: {}
