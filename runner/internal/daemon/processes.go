package daemon

import (
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// Process is a daemon's process. PID is 0 if it does not run, and a runtime then has no Name.
type Process struct {
	Name artifact.Daemon
	PID  int
}

// FindProcesses is Find for those who only read /proc. It connects to nothing, and takes no process in a pod for a daemon.
func FindProcesses(h host.Host) map[v1alpha2.Target]Process {
	own := func(pid int) int {
		if h.Depth(pid) > max(h.Depth(1), 1) {
			return 0
		}
		return pid
	}
	kubelet := own(h.FindProcess(kubeletCommands...))
	runtime := own(runtimeProcess(h, &protocol.Assignment{}, kubelet).PID)
	return map[v1alpha2.Target]Process{
		v1alpha2.TargetKubelet: {Name: artifact.Kubelet, PID: kubelet},
		v1alpha2.TargetRuntime: {Name: daemonNamed(h.Command(runtime)), PID: runtime},
	}
}

// CommandsOf returns the names that a target's process may have.
func CommandsOf(target v1alpha2.Target) []string {
	if target == v1alpha2.TargetKubelet {
		return kubeletCommands
	}
	return new(Daemon).Commands()
}
