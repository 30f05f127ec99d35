package census

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Pods is what the cgroups and /var/log/pods say. It needs no answer from any daemon.
type Pods struct {
	Header
	// CgroupVersion is 1 or 2.
	CgroupVersion int     `json:"cgroupVersion"`
	Machine       Machine `json:"machine"`
	// Node is the root cgroup. Where the node is itself a container, that is less than the machine.
	Node Usage `json:"node"`
	// Pods has each pod that had a cgroup at any time in the window.
	Pods []Pod `json:"pods"`
	// Groups are cgroups outside the pods: the daemons' with their ancestors, the one that holds
	// all pods, and each systemd unit or other group at the top.
	Groups []Group `json:"groups,omitempty"`
}

// GroupOfAllPods is zero on a node whose kubelet has not made it.
func (p *Pods) GroupOfAllPods() Group {
	for _, group := range p.Groups {
		if group.HoldsPods {
			return group
		}
	}
	return Group{}
}

// Machine is the kernel's account of the whole machine.
type Machine struct {
	// CPUs counts those that the node may use.
	CPUs int `json:"cpus"`
	// IdleSeconds includes the wait for I/O. StolenSeconds went to other virtual machines.
	IdleSeconds   float64 `json:"idleSeconds"`
	StolenSeconds float64 `json:"stolenSeconds,omitempty"`
	// Memory is what is not available, against the total.
	Memory   Level `json:"memory"`
	Forks    int64 `json:"forks"`
	OOMKills int64 `json:"oomKills,omitempty"`
	// Waits is nil on a kernel without pressure figures.
	Waits *Waits `json:"waits,omitempty"`
}

// Waits are the seconds of the window in which some task waited for a resource.
type Waits struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	IO     float64 `json:"io"`
}

// Usage is one cgroup's figures, with those of the groups below it.
type Usage struct {
	// WatchedSeconds is set if the group's two readings were much nearer or further apart than the file's window is long.
	// Its CPU, I/O and waits are then scaled to the window, so that their rates are right.
	WatchedSeconds float64 `json:"watchedSeconds,omitempty"`

	CPUSeconds float64 `json:"cpuSeconds"`
	// CPURequest is the group's weight, and CPULimit its quota, both in cores.
	CPURequest float64 `json:"cpuRequest,omitempty"`
	CPULimit   float64 `json:"cpuLimit,omitempty"`
	// Periods counts the quota's periods in which it ran, and ThrottledPeriods those in which it used the quota up.
	Periods          int64   `json:"periods,omitempty"`
	ThrottledPeriods int64   `json:"throttledPeriods,omitempty"`
	ThrottledSeconds float64 `json:"throttledSeconds,omitempty"`
	// Memory is the working set, in bytes.
	Memory   Level `json:"memory,omitzero"`
	OOMKills int64 `json:"oomKills,omitempty"`
	// IOBytes and IOOperations are the reads and writes of block devices.
	IOBytes      int64 `json:"ioBytes,omitempty"`
	IOOperations int64 `json:"ioOperations,omitempty"`
	// Tasks counts threads. RefusedForks are those that its limit denied.
	Tasks        Level `json:"tasks,omitzero"`
	RefusedForks int64 `json:"refusedForks,omitempty"`
	// Waits is nil on cgroup v1.
	Waits *Waits `json:"waits,omitempty"`
	// Frozen says that the group was frozen, or freezing, at both readings.
	Frozen bool `json:"frozen,omitempty"`
}

// Pod is a pod as the node's files show it.
type Pod struct {
	// UID is the one in the cgroup's path, with dashes.
	UID string `json:"uid"`
	// Namespace and Name are empty if the pod has no folder of logs.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Runner marks the pod that took this census.
	Runner bool `json:"runner,omitempty"`
	// Appeared and Vanished are when its cgroup was first and last seen, if that was within the window.
	Appeared time.Time `json:"appeared,omitzero"`
	Vanished time.Time `json:"vanished,omitzero"`
	Usage
	Containers []Container `json:"containers,omitempty"`
	// LogBytes is what each container, by name, wrote to its log. Rotation does not hide any.
	LogBytes map[string]int64 `json:"logBytes,omitempty"`
}

// Container is a cgroup within a pod's.
type Container struct {
	ID string `json:"id"`
	// Name is empty for the sandbox, of which as a rule only Frozen is read.
	Name string `json:"name,omitempty"`
	Usage
}

// Group is a cgroup outside the pods.
type Group struct {
	Path string `json:"path"`
	// Daemons names those that are in it, or in a group below it.
	Daemons []artifact.Daemon `json:"daemons,omitempty"`
	// HoldsPods marks the group above all pods.
	HoldsPods bool `json:"holdsPods,omitempty"`
	Usage
}
