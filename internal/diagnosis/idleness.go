package diagnosis

import (
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// A call that takes long is either stuck, or in a long line of work. The daemons' CPU tells which.
const (
	// workingCores is CPU of the daemons' and their tools' that shows such a line on an empty node.
	workingCores = 0.2
	// restingCoresPerPod is about twice what a pod that only runs costs them.
	restingCoresPerPod = 0.003
	// awakeCores is less than a daemon needs for any load worth naming.
	awakeCores = 0.05
)

// nearlyIdle reports whether the daemons, their shims and their tools do little more than keep the pods running.
func nearlyIdle(e *analysis.Examination) bool {
	cores := e.Census.MachineryCores()
	for _, daemon := range analysis.Daemons {
		cores = max(cores, coresOf(e, daemon))
	}
	return cores < workingCores+restingCoresPerPod*float64(len(e.Census.AllPods))
}

// doesNoWork reports whether a daemon is known to use next to no CPU, and not for want of it.
func doesNoWork(e *analysis.Examination, name artifact.Daemon) bool {
	c := e.Census
	for _, daemon := range c.Daemons() {
		if p := c.Process(daemon.PID); daemon.Name == name && p != nil {
			return c.Cores(p)+c.Processes.PerSecond(p.CPUWaitSeconds) < awakeCores
		}
	}
	return false
}
