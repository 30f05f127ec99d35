// Package daemon finds a node's kubelet and container runtime, and talks to them.
package daemon

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// Daemon is the kubelet or the container runtime of a node.
type Daemon struct {
	Role v1alpha2.Target
	// Name is empty for a runtime that could not be recognised.
	Name artifact.Daemon
	// PID is 0 if the process was not found.
	PID int
	// Stacks is set by FindStacks.
	Stacks StackRoute

	host host.Host
	// found is the process as it was then, or zero if there was none.
	found artifact.Process
	// socket is where the kubelet's runtime listens, or would if it ran. It is empty unless that is certain.
	socket string
	// kubeletDepth is how many PID namespaces the kubelet is in, or 0. A runtime that is in more runs in a pod.
	kubeletDepth int
	// ownsSocket says that the kernel named PID as the listener on the runtime's socket.
	ownsSocket bool
	// dial returns the daemon's endpoint if it answered, and an error if it offers no profiles.
	dial func(context.Context) (*endpoint, error)
	// endpoint and dialErr are what dial returned.
	endpoint *endpoint
	dialErr  error
}

// Find returns the kubelet, and after it the runtime if the node's files are available.
func Find(h host.Host, a *protocol.Assignment, access KubeletAccess) []*Daemon {
	daemons := []*Daemon{findKubelet(h, a, access)}
	switch {
	case !h.Available():
	case len(a.Collection.Targets) == 0:
		daemons = append(daemons, runtimeProcess(h, a, daemons[0].PID))
	default:
		daemons = append(daemons, findRuntime(h, a, daemons[0].PID))
	}
	for _, d := range daemons {
		d.host = h
		if d.PID != 0 {
			d.found, _ = h.Describe(d.PID) // It may have ended already.
		}
	}
	return daemons
}

// Connect reaches the daemon, and returns an error unless it serves profiles.
func (d *Daemon) Connect(ctx context.Context) error {
	d.endpoint, d.dialErr = d.dial(ctx)
	return d.dialErr
}

// Answered reports whether Connect found where the daemon serves HTTP, with profiles or without.
func (d *Daemon) Answered() bool { return d.endpoint != nil }

// ServesProfiles reports whether Connect succeeded.
func (d *Daemon) ServesProfiles() bool { return d.endpoint != nil && d.dialErr == nil }

// ProfilingOff returns the error of Connect if that says that the daemon has profiling off, and else nil.
func (d *Daemon) ProfilingOff() error {
	if d.dialErr != nil && protocol.ReasonOf(d.dialErr) == v1alpha2.ReasonProfilingDisabled {
		return d.dialErr
	}
	return nil
}

// Address is where a daemon that has answered did so, as people know it.
func (d *Daemon) Address() string { return d.endpoint.name }

// CanEndEarly reports whether a Query's EndsEarly works on a daemon that has answered.
func (d *Daemon) CanEndEarly() bool { return d.endpoint.direct }

// Restarted reports whether the process that was found is gone.
func (d *Daemon) Restarted() bool {
	if d.found.PID == 0 {
		return false
	}
	now, _ := d.host.Describe(d.PID)
	return !d.found.Same(now)
}

// Process describes the daemon's process. If that has ended it describes its successor, whose
// figures tell when it began.
func (d *Daemon) Process() (artifact.Process, error) {
	process, err := d.host.Describe(d.PID)
	if err != nil && d.PID != 0 {
		for _, pid := range d.host.FindProcesses(d.Commands()...) {
			if !d.IsNamesake(pid) {
				return d.host.Describe(pid)
			}
		}
	}
	return process, err
}

// Commands returns the names that the daemon's process may have.
func (d *Daemon) Commands() []string {
	switch d.Name {
	case artifact.Kubelet:
		return kubeletCommands
	case "":
		return []string{string(artifact.CRIO), string(artifact.Containerd)}
	default:
		return []string{string(d.Name)}
	}
}
