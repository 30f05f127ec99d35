resources:
  - nodeobservability.olm.openshift.io_nodeobservabilities.yaml
  - nodeobservability.olm.openshift.io_nodeobservabilitymachineconfigs.yaml
  - nodeobservability.olm.openshift.io_nodeobservabilityruns.yaml
  - nodeobservability.olm.openshift.io_nodeobservabilityschedules.yaml
  - nodeobservability.olm.openshift.io_nodeobservabilitytasks.yaml
  - nodeobservability.olm.openshift.io_nodeobservabilitytriggers.yaml
