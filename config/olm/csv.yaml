# What only OLM needs. `make bundle` adds the name, the version, the icon, the images, the samples,
# and the namespace, Deployment and RBAC of config/default.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  annotations:
    capabilities: Seamless Upgrades
    categories: Monitoring
    description: Profiles a node's kubelet and container runtime, and runs diagnostic scripts there.
    features.operators.openshift.io/proxy-aware: "true"
    operators.operatorframework.io/internal-objects: '["nodeobservabilitytasks.nodeobservability.olm.openshift.io"]'
spec:
  displayName: Node Observability Operator
  description: |
    Takes CPU, heap and goroutine profiles of a node's kubelet and its CRI-O or containerd, and runs diagnostic scripts
    there. It works once, on a schedule, or when a node falls sick, even if its runtime is stuck. The files stay on the node,
    and can go to an S3-compatible bucket too. It restarts nothing, and reboots no node.

    **Give it a namespace of its own**, such as the suggested one. Its pods on the nodes are privileged, so whoever can
    create pods in that namespace is root on every node.

    Teammates need no such right. Give them the ClusterRole `node-observability-profiler` to start Runs. To fetch the files,
    they need a read-only key for the bucket in the Secret `node-observability-read-key`, and the Role
    `node-observability-all-runs-reader`, **which exposes every run in the bucket**.

    To begin, create a NodeObservabilityRun in that namespace, or run `kubectl nodeobs run NODE`.
  keywords: [kubelet, cri-o, containerd, pprof, profiling]
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: nodeobs
  installModes:
    - {type: AllNamespaces, supported: true}
    - {type: OwnNamespace, supported: false}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
  install:
    strategy: deployment
  customresourcedefinitions:
    owned:
      - name: nodeobservabilityruns.nodeobservability.olm.openshift.io
        kind: NodeObservabilityRun
        version: v1alpha2
        displayName: Run
        description: Collects profiles or the output of scripts from some nodes, once.
        specDescriptors:
          - {path: nodes.names, displayName: Nodes, description: The names of the nodes to collect from.}
          - {path: nodes.sample, displayName: Sample, description: How many of the nodes to pick at random., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]}
          - {path: duration, displayName: Duration, description: "How long to collect, from 1s to 4h.", x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: targets, displayName: Targets, description: The daemons to profile. Unset means both.}
          - {path: profiles, displayName: Profiles, description: "Unset means CPU, Heap and Goroutine."}
          - {path: scripts, displayName: Scripts, description: "metrics, network-metrics, or the administrator's."}
          - {path: cancel, displayName: Cancel, description: Stops the Run and keeps what it has., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
        statusDescriptors:
          - &conditions {path: conditions, displayName: Conditions, description: The state and its reasons., x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: output, displayName: Output, description: Where the files are., x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: counts.succeeded, displayName: Succeeded, description: The nodes that gave all that was asked for., x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: counts.failed, displayName: Failed, description: The nodes that gave nothing., x-descriptors: ["urn:alm:descriptor:text"]}
      - name: nodeobservabilityschedules.nodeobservability.olm.openshift.io
        kind: NodeObservabilitySchedule
        version: v1alpha2
        displayName: Schedule
        description: Creates Runs on a cron schedule.
        specDescriptors:
          - {path: schedule, displayName: Schedule, description: A cron expression., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: timeZone, displayName: Time zone, description: Unset means UTC., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: suspend, displayName: Suspend, description: Starts no new Run., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
        statusDescriptors:
          - *conditions
          - {path: nextScheduleTime, displayName: Next Run, description: When the next Run starts., x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: lastSuccessfulTime, displayName: Last success, description: When a Run last succeeded., x-descriptors: ["urn:alm:descriptor:text"]}
      - name: nodeobservabilitytriggers.nodeobservability.olm.openshift.io
        kind: NodeObservabilityTrigger
        version: v1alpha2
        displayName: Trigger
        description: Creates a Run on a node as soon as that node shows a sign of trouble.
        specDescriptors:
          - {path: when, displayName: When, description: "The node conditions, Events, alerts and usage that fire it."}
          - {path: peers, displayName: Peers, description: How many healthy nodes are profiled for comparison., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]}
          - {path: cooldown, displayName: Cooldown, description: How long it waits before it fires for the same node again., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: maxRunsPerHour, displayName: Runs per hour, description: The most Runs that it creates in 60 minutes., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]}
          - {path: suspend, displayName: Suspend, description: Starts no new Run., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
        statusDescriptors:
          - *conditions
          - {path: lastFiredTime, displayName: Last fired, description: When it last created a Run., x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: fired, displayName: Fired, description: How many Runs it has created., x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: suppressed, displayName: Suppressed, description: How often its limits held a Run back., x-descriptors: ["urn:alm:descriptor:text"]}
      - name: nodeobservabilities.nodeobservability.olm.openshift.io
        kind: NodeObservability
        version: v1alpha2
        displayName: Settings
        description: The administrator's optional settings, named cluster.
        specDescriptors:
          - {path: nodeSelector, displayName: Node selector, description: The most that Runs can reach.}
          - {path: allowedNamespaces, displayName: Allowed namespaces, description: "Where Runs may live, besides the operator's namespace."}
          - {path: agent.enabled, displayName: Agent, description: "Keeps a runner on each node, which works while the runtime is stuck.", x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
          - {path: storage.s3.bucket, displayName: Bucket, description: A bucket that gets a copy of every run., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: storage.s3.credentialsSecret, displayName: Bucket keys, description: A Secret in the operator's namespace., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
        statusDescriptors:
          - *conditions
          - {path: count, displayName: Nodes, description: The nodes that Runs can profile., x-descriptors: ["urn:alm:descriptor:text"]}
      - name: nodeobservabilitymachineconfigs.nodeobservability.olm.openshift.io
        kind: NodeObservabilityMachineConfig
        version: v1alpha2
        displayName: Machine configuration
        description: Reports whether OpenShift turns CRI-O's profiling on. It changes no node.
        specDescriptors:
          - {path: nodeSelector, displayName: Node selector, description: The nodes to report on. Empty means the workers.}
          - {path: debug.enableCrioProfiling, displayName: Expect profiling, description: Makes Ready follow whether profiling is on., x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]}
        statusDescriptors:
          - *conditions
      - name: nodeobservabilitytasks.nodeobservability.olm.openshift.io
        kind: NodeObservabilityTask
        version: v1alpha2
        displayName: Task
        description: One node's share of a Run. Only the operator creates them.
        specDescriptors:
          - {path: nodeName, displayName: Node, description: The node that it collects from., x-descriptors: ["urn:alm:descriptor:io.kubernetes:Node"]}
        statusDescriptors:
          - *conditions
