# Turns CRI-O's profiling on. OpenShift has had it on since 4.7, so apply this only where a
# NodeObservabilityMachineConfig reports it off.
#
# Applying it, and deleting it, DRAINS AND REBOOTS every node of the pool.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-worker-crio-profiling
  labels:
    # The pool. Custom pools inherit from worker.
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    systemd:
      units:
        - name: crio.service
          dropins:
            # The name sorts late, so that it overrides the drop-in that turned profiling off.
            - name: 99-profile-unix-socket.conf
              contents: |
                [Service]
                Environment="ENABLE_PROFILE_UNIX_SOCKET=true"
