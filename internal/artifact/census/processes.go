package census

import (
	"bytes"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// MaxProcesses is the most that a census lists.
const MaxProcesses = 65_536

// Processes is the node's process tree at the end of the window.
type Processes struct {
	Header
	// Processes are in order of PID. A zombie is not listed, but counted with its parent.
	Processes []Process `json:"processes"`
	// Daemons has the kubelet and the runtime, whether or not they run.
	Daemons []Daemon `json:"daemons"`
}

// makeRoom sizes the list for the file that is about to be decoded into it. A list that grows
// as it is decoded allocates five times its final size.
func (p *Processes) makeRoom(file []byte) {
	p.Processes = slices.Grow(p.Processes, min(bytes.Count(file, []byte(`"pid":`)), MaxProcesses))
}

// Role is a process's part in running pods.
type Role string

// The roles. Any other process has none.
const (
	// RoleDaemon is the kubelet or the runtime.
	RoleDaemon Role = "Daemon"
	// RoleShim stays beside a pod or a container for all its life: containerd-shim, or conmon.
	RoleShim Role = "Shim"
	// RoleTool was started by a daemon, a shim or another tool, and is no part of a workload:
	// runc, a CNI plugin, mount.
	RoleTool Role = "Tool"
	// RoleKernel is a thread of the kernel's.
	RoleKernel Role = "Kernel"
	// RoleRunner took this census, or was started by the process that did.
	RoleRunner Role = "Runner"
)

// Process is one process, with all its threads.
type Process struct {
	PID    int `json:"pid"`
	Parent int `json:"parent,omitempty"`
	// Name is the kernel's, which has at most 15 bytes.
	Name string `json:"name"`
	// State is the kernel's letter, such as R, S, D or T. StateHeld says that the process was in
	// that state at both readings, and used no CPU between them.
	State      string  `json:"state"`
	StateHeld  bool    `json:"stateHeld,omitempty"`
	AgeSeconds float64 `json:"age"`
	Role       Role    `json:"role,omitempty"`

	// PodUID and ContainerID say whose it is. A process outside the pods has Cgroup instead,
	// which names its unit.
	PodUID      string `json:"podUID,omitempty"`
	ContainerID string `json:"containerID,omitempty"`
	Cgroup      string `json:"cgroup,omitempty"`

	// CPUSeconds is its own. ChildCPUSeconds is that of the children that it reaped in the window.
	CPUSeconds      float64 `json:"cpu,omitempty"`
	ChildCPUSeconds float64 `json:"childCPU,omitempty"`
	// CPUWaitSeconds is how long its threads were ready to run and had no CPU. It is read for the
	// daemons, and for processes that were running as the window opened.
	CPUWaitSeconds float64 `json:"cpuWait,omitempty"`
	// IOBytes is what it read from and wrote to block devices. It is not read for a pod's process on cgroup v2, where its container has the figure.
	IOBytes int64 `json:"ioBytes,omitempty"`
	// Memory is resident, in bytes.
	Memory  Level `json:"memory,omitzero"`
	Threads Level `json:"threads,omitzero"`
	// Files counts descriptors. Its limit is read where there are many.
	Files Level `json:"files,omitzero"`
	// Zombies counts its children that have ended, and that it has not reaped.
	Zombies Level `json:"zombies,omitzero"`

	// WaitsIn is the kernel function that it sleeps in. It is read for a tool, and in state D.
	WaitsIn string `json:"waitsIn,omitempty"`
	// Command is set for a daemon, a shim and a tool, and so is Lock.
	Command *Command  `json:"command,omitempty"`
	Lock    *LockWait `json:"lock,omitempty"`
	// VetsFiles says that it listens through fanotify, in a way that makes others wait for its permission to open a file.
	VetsFiles bool `json:"vetsFiles,omitempty"`
}

// LockWait is a wait for a lock on a file, which lasted through the window or began with the process.
type LockWait struct {
	// Holder is the PID of the process that took the lock. It may have ended, and left the lock to a child.
	Holder int `json:"holder"`
	// Path is empty if the file was not found among the waiter's.
	Path string `json:"path,omitempty"`
}

// Command is how a daemon, a shim or a tool was started.
type Command struct {
	// Program is the path of the executable or, if that is an interpreter, of its script.
	Program string `json:"program,omitempty"`
	// Args lacks those that may be secrets, and a workload's own command.
	Args []string `json:"args,omitempty"`
	// Unreadable says that reading the command line hung, as it does while the process's memory is locked.
	Unreadable bool `json:"unreadable,omitempty"`
	// ForPodUID is the pod that a shim or a tool works for.
	ForPodUID string `json:"forPodUID,omitempty"`
	// CNI is the operation, such as ADD or DEL, of a CNI plugin and of what that has started.
	CNI string `json:"cni,omitempty"`
	// IsPlugin says that it was started from a folder of CNI plugins, unlike a program that a plugin only uses.
	IsPlugin bool `json:"isPlugin,omitempty"`
}

// Daemon is what was seen of the kubelet or the runtime over the window.
type Daemon struct {
	Name artifact.Daemon `json:"name"`
	// PID is 0 if it does not run at the end of the window.
	PID int `json:"pid,omitempty"`
	// Lives counts its processes that were seen in the window: 1 if it ran throughout, and 0 if it never ran.
	Lives int `json:"lives"`
	// Clients are connected to its ports and sockets, and Servers are what it has connected to over TCP.
	Clients []Peer `json:"clients,omitempty"`
	Servers []Peer `json:"servers,omitempty"`
	// Plugins are the servers that it kept a Unix connection to through the window, such as a CSI driver. Shims are left out.
	Plugins []Peer `json:"plugins,omitempty"`
}

// Peer is the other end of some of a daemon's connections.
type Peer struct {
	// PID, Name and PodUID are of a process on the node, which may have ended. Parent is its parent.
	// Short-lived processes with one name and one parent are a single peer. If a parent is
	// itself short-lived, as a subshell is, Parent is the nearest ancestor that is not.
	PID    int    `json:"pid,omitempty"`
	Parent int    `json:"parent,omitempty"`
	Name   string `json:"name,omitempty"`
	PodUID string `json:"podUID,omitempty"`
	// Address is a TCP client's IP address, a server's address and port, or the path that a plugin listens on.
	Address string `json:"address,omitempty"`
	// Open counts the connections at the end of the window, and Seen all that were seen in it.
	Open int `json:"open"`
	Seen int `json:"seen"`
	// ReceivedBytes is what the daemon received from it over TCP, in the window.
	ReceivedBytes int64 `json:"receivedBytes,omitempty"`
}
