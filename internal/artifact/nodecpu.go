package artifact

// The labels of the samples in a [NodeCPUProfile].
const (
	// ProcessLabel is on every sample. It is the process's name, or in brackets what stands in for one.
	ProcessLabel = "process"
	// PodLabel is the name of the process's pod. If that was not found it is the UID, and there is no NamespaceLabel.
	PodLabel       = "pod"
	NamespaceLabel = "namespace"
	// DaemonLabel is a [Daemon], on the samples of the node's own kubelet and runtime and of no namesake.
	DaemonLabel = "daemon"
)

// OutsideProcess is the [ProcessLabel] of the rest of the machine, where the node is itself a container.
const OutsideProcess = "[outside the node]"

// LostRecordsComment begins the comment of a [NodeCPUProfile] that counts them. Its other comments say what it lacks.
const LostRecordsComment = "lost records: "

// KernelMapping is the file of the mapping that the kernel's frames have in a [NodeCPUProfile].
const KernelMapping = "[kernel]"

// WorkloadFrame stands for a container's own code in a [NodeCPUProfile].
const WorkloadFrame = "[workload]"

// SampledComment is the first comment of a daemon's [CPUProfile] that was made from the kernel's samples. It stays
// with a file that has lost its manifest, and so its [File.Sampled].
const SampledComment = "sampled through the kernel, as the daemon gave no CPU profile of its own"
