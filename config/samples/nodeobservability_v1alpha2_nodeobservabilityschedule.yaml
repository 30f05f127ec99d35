# Every night at 02:30 in Berlin, 30 seconds of the same five nodes, picked at random.
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilitySchedule
metadata:
  name: nightly
  namespace: node-observability-operator
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  startingDeadlineSeconds: 3600
  keepSample: true
  runTemplate:
    spec:
      nodes:
        sample: 5
