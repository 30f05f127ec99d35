package census

import (
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Workloads is what the kubelet says of its pods, at /pods and /metrics/probes. A relay gets it too.
type Workloads struct {
	Header
	// Pods has each pod that the kubelet had at either reading, as of the later one.
	Pods []Workload `json:"pods"`
	// Clock is nil for an implied census, and if the kubelet or the API server did not answer.
	Clock *Clock `json:"clock,omitempty"`
	// Stats is taken only from outside a node whose kubelet refuses pods, for want of disk or of PIDs.
	Stats *KubeletStats `json:"stats,omitempty"`
}

// Clock is the node's clock, held against the API server's.
type Clock struct {
	// AheadSeconds is the least by which it is ahead, or if negative behind. The readings are good to about a second.
	AheadSeconds int64 `json:"aheadSeconds"`
}

// KubeletStats are the figures by which the kubelet evicts pods. It counts a pod's files about once a minute.
type KubeletStats struct {
	// NodeFS holds the kubelet's folder, and ImageFS the runtime's images. They may be the same.
	NodeFS  Space      `json:"nodeFS,omitzero"`
	ImageFS Space      `json:"imageFS,omitzero"`
	Tasks   Level      `json:"tasks,omitzero"`
	Pods    []PodStats `json:"pods,omitempty"`
}

// Space is how full a file system is. What is reserved for root counts as used.
type Space struct {
	Bytes  Level `json:"bytes,omitzero"`
	Inodes Level `json:"inodes,omitzero"`
}

// PodStats is a pod's share. Bytes and Inodes are those of its logs, its emptyDir volumes and its writable layers.
type PodStats struct {
	UID    string `json:"uid"`
	Bytes  int64  `json:"bytes,omitempty"`
	Inodes int64  `json:"inodes,omitempty"`
	// Processes does not count their threads, though each of those takes a PID too.
	Processes int64 `json:"processes,omitempty"`
}

// Workload is the part of a pod's spec and status that a diagnosis needs.
type Workload struct {
	// UID is the one that the node uses. For a static pod, that is not the API server's.
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Owner is like Deployment/cart. A ReplicaSet of a Deployment counts as that Deployment.
	Owner string `json:"owner,omitempty"`
	// Ours marks the pods that the operator makes.
	Ours        bool     `json:"ours,omitempty"`
	HostNetwork bool     `json:"hostNetwork,omitempty"`
	IPs         []string `json:"ips,omitempty"`
	// HostPaths are the node's folders that it mounts and can write to.
	HostPaths []string `json:"hostPaths,omitempty"`
	Phase     string   `json:"phase,omitempty"`
	// Arrived is when the kubelet took the pod on, or else when it was created.
	Arrived time.Time `json:"arrived,omitzero"`
	// HasSandbox is the condition PodReadyToStartContainers. It is nil if the kubelet does not set that.
	HasSandbox *bool `json:"hasSandbox,omitempty"`
	// StopBy is when the grace period of a pod that is being deleted ends.
	StopBy time.Time `json:"stopBy,omitzero"`
	// New and Gone say that the kubelet did not have it at the first reading, or at the second.
	New  bool `json:"new,omitempty"`
	Gone bool `json:"gone,omitempty"`
	// Containers has the init containers first.
	Containers []WorkloadContainer `json:"containers"`
}

// Ended reports whether all of the pod's containers have ended for good.
func (w *Workload) Ended() bool { return w.Phase == "Succeeded" || w.Phase == "Failed" }

// WorkloadContainer is one container's spec and status.
type WorkloadContainer struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Init is false for a sidecar, which runs beside the others.
	Init bool `json:"init,omitempty"`
	// The CPU figures are in cores, and the memory figures in bytes. 0 is unset.
	CPURequest    float64 `json:"cpuRequest,omitempty"`
	CPULimit      float64 `json:"cpuLimit,omitempty"`
	MemoryRequest int64   `json:"memoryRequest,omitempty"`
	MemoryLimit   int64   `json:"memoryLimit,omitempty"`

	Running bool `json:"running,omitempty"`
	// Waiting is the reason why it does not run yet, such as ContainerCreating.
	Waiting  string `json:"waiting,omitempty"`
	Restarts Level  `json:"restarts,omitzero"`
	// LastExit is how it last ended, if it ever did.
	LastExit *Exit   `json:"lastExit,omitempty"`
	Probes   []Probe `json:"probes,omitempty"`
}

// Exit is the end of a container's process.
type Exit struct {
	// Reason is like OOMKilled, Error or StartError.
	Reason string    `json:"reason,omitempty"`
	Code   int       `json:"code"`
	Time   time.Time `json:"time,omitzero"`
}

// Probe is a probe's type and timing. Its command and headers can hold secrets, and are left out.
type Probe struct {
	// Purpose is Liveness, Readiness or Startup.
	Purpose        string    `json:"purpose"`
	Type           ProbeType `json:"type"`
	PeriodSeconds  int       `json:"periodSeconds"`
	TimeoutSeconds int       `json:"timeoutSeconds"`
	// Runs counts those in the window, and Failures those of them that did not succeed.
	Runs     int64 `json:"runs"`
	Failures int64 `json:"failures,omitempty"`
}

// ProbeType is how a probe asks.
type ProbeType string

// The types.
const (
	ExecProbe ProbeType = "exec"
	HTTPProbe ProbeType = "http"
	TCPProbe  ProbeType = "tcp"
	GRPCProbe ProbeType = "grpc"
)

// Cluster is what the API server said of the node as the run began. It has no window.
type Cluster struct {
	Header
	v1alpha2.ClusterFacts
}
