package v1alpha2

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Plan is a Run's spec and the administrator's settings, resolved into one.
type Plan struct {
	// folder is the Run's place below the storage root.
	Folder string `json:"folder,omitempty"`
	// clusterID tells this cluster's runs from others in a bucket. It is the UID of the
	// namespace kube-system.
	ClusterID string `json:"clusterID,omitempty"`
	// collection is what each node collects.
	Collection Collection `json:"collection,omitzero"`
	// executor is what does the work on a node.
	Executor Executor `json:"executor,omitempty"`
	// scripts are where the administrator's scripts in the collection come from.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Scripts []Script `json:"scripts,omitempty"`
	// parallelism is how many nodes collect at a time.
	Parallelism int32 `json:"parallelism,omitempty"`
	// startTimeout is how long a node's pod may take to start.
	StartTimeout metav1.Duration `json:"startTimeout,omitzero"`
	// queueTimeout is how long a node may wait behind another Run.
	QueueTimeout metav1.Duration `json:"queueTimeout,omitzero"`
	// preserveJobs keeps the Jobs that ran.
	PreserveJobs bool `json:"preserveJobs,omitempty"`
	// image is what runs on the nodes.
	Image string `json:"image,omitempty"`
	// storage is where the files go.
	Storage Storage `json:"storage,omitzero"`
	// runtime tells how to reach the container runtime.
	Runtime RuntimeSettings `json:"runtime,omitzero"`
	// sampling says whether the nodes' kernels may be asked to sample their CPUs.
	Sampling SamplingSettings `json:"sampling,omitzero"`
	// pod adjusts the pods on the nodes.
	Pod PodSettings `json:"pod,omitzero"`
}

// Collection is what to collect from one node, with nothing left unset.
type Collection struct {
	// duration is how long the timed profiles last.
	Duration metav1.Duration `json:"duration,omitzero"`
	// targets are the daemons to profile.
	// +listType=atomic
	Targets []Target `json:"targets,omitempty"`
	// runtimeOptional makes a runtime that offers no profiles a warning, not a failure.
	RuntimeOptional bool `json:"runtimeOptional,omitempty"`
	// profiles are what to take from each target.
	// +listType=atomic
	Profiles []Profile `json:"profiles,omitempty"`
	// censusImplied adds a census that nobody asked for by name. It leaves out logs and
	// Events, and never changes a node's outcome.
	CensusImplied bool `json:"censusImplied,omitempty"`
	// nodeCPUImplied adds the profile NodeCPU, which nobody asked for by name, where it can
	// be had. It never changes a node's outcome.
	NodeCPUImplied bool `json:"nodeCPUImplied,omitempty"`
	// scripts run beside the profiles. With no targets, they are all that is collected.
	// +listType=atomic
	Scripts []ScriptName `json:"scripts,omitempty"`
}

// Collection fills in what the spec leaves unset, and drops what it says twice.
// fallback is what to collect if the spec says nothing.
func (s *RunSpec) Collection(fallback CollectionType) Collection {
	c := Collection{Duration: s.Duration, Targets: distinct(s.Targets), Profiles: distinct(s.Profiles), Scripts: distinct(s.Scripts)}
	if s.NodeObservabilityRef != nil {
		fallback = cmp.Or(s.NodeObservabilityRef.Type, fallback)
	}
	if len(c.Targets)+len(c.Profiles) == 0 {
		if len(c.Scripts) == 0 && fallback == TypeScripting {
			c.Scripts = []ScriptName{ScriptMetrics}
		}
		if len(c.Scripts) > 0 {
			return c
		}
	}
	if len(c.Targets) == 0 {
		c.Targets, c.RuntimeOptional = Targets(), true
	}
	if len(c.Profiles) == 0 {
		c.Profiles, c.CensusImplied = []Profile{ProfileCPU, ProfileHeap, ProfileGoroutine}, true
	}
	return c
}

// Exclusive reports whether the collection needs a profiler of which a process has only one.
func (c *Collection) Exclusive() bool {
	return slices.Contains(c.Profiles, ProfileCPU) || slices.Contains(c.Profiles, ProfileTrace)
}

// TakesCensus reports whether the collection includes a census, by name or implied.
func (c *Collection) TakesCensus() bool { return c.CensusImplied || c.NamesCensus() }

// NamesCensus reports whether the profile Census was asked for by name.
func (c *Collection) NamesCensus() bool { return slices.Contains(c.Profiles, ProfileCensus) }

// NamesNodeCPU reports whether the profile NodeCPU was asked for.
func (c *Collection) NamesNodeCPU() bool { return slices.Contains(c.Profiles, ProfileNodeCPU) }

// DiagnosisDuration is how long a diagnosis lasts. The default of a Trigger's template repeats it.
const DiagnosisDuration = 10 * time.Second

// TakesNodeCPU reports whether the collection includes the profile NodeCPU, by name or implied.
func (c *Collection) TakesNodeCPU() bool { return c.NodeCPUImplied || c.NamesNodeCPU() }

// DiagnosisProfiles returns what a diagnosis asks for. The manager adds NodeCPU as implied, since
// naming it would fail a node, or the whole Run, wherever it cannot be had.
func DiagnosisProfiles() []Profile {
	return []Profile{ProfileCPU, ProfileHeap, ProfileGoroutine, ProfileStacks, ProfileCensus}
}

func distinct[T ~string](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
