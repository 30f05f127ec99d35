package v1alpha2

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxCauses is the most causes that a status holds.
const MaxCauses = 10

// Cause names who is responsible for a node's trouble. `kubectl nodeobs report` gives its evidence.
type Cause struct {
	// kind is the rule that found it, such as LogFlood.
	Kind string `json:"kind"`
	// node is where.
	Node string `json:"node,omitempty"`
	// culprit is who.
	Culprit Culprit `json:"culprit"`
	// message says what the culprit does, with the figures. It quotes no log.
	Message string `json:"message,omitempty"`
	// remedy is advice. The operator never acts on it.
	Remedy string `json:"remedy,omitempty"`
}

// Culprit is a pod, a process or some other part of a node.
type Culprit struct {
	// kind is Pod, Process, Daemon, Plugin, Mount, Device, Image or Kernel.
	Kind CulpritKind `json:"kind"`
	// namespace is a pod's.
	Namespace string `json:"namespace,omitempty"`
	// name is the pod's name, the program's name or the path.
	Name string `json:"name"`
	// container is the one at fault, within a pod.
	Container string `json:"container,omitempty"`
	// owner is a pod's workload, such as Deployment/cart, or a process's systemd unit.
	Owner string `json:"owner,omitempty"`
	// pid is the process's, on the node.
	PID int32 `json:"pid,omitempty"`
}

// String names the culprit as messages do: a pod by its namespace and name, and the rest by name.
func (c Culprit) String() string {
	if c.Namespace != "" {
		return c.Namespace + "/" + c.Name
	}
	return c.Name
}

// CulpritKind is what sort of thing a culprit is.
type CulpritKind string

// The kinds of culprit.
const (
	CulpritPod     CulpritKind = "Pod"
	CulpritProcess CulpritKind = "Process"
	CulpritDaemon  CulpritKind = "Daemon"
	CulpritPlugin  CulpritKind = "Plugin"
	CulpritMount   CulpritKind = "Mount"
	CulpritDevice  CulpritKind = "Device"
	CulpritImage   CulpritKind = "Image"
	CulpritKernel  CulpritKind = "Kernel"
)

// ClusterFacts are what the API server knows of a node's health. A runner has no right to
// ask for them, so they come with its assignment.
type ClusterFacts struct {
	// roles are from the Node's labels node-role.kubernetes.io/ROLE.
	// +listType=atomic
	Roles []string `json:"roles,omitempty"`
	// conditions are the Node's.
	// +listType=atomic
	Conditions []NodeCondition `json:"conditions,omitempty"`
	// events are the recent warnings and unfinished image pulls of the Node and its pods, newest first.
	// Anyone who can create Events can forge one.
	// +listType=atomic
	Events []NodeEvent `json:"events,omitempty"`
	// eventsMissing is why some or all of the Events could not be read, if so.
	EventsMissing string `json:"eventsMissing,omitempty"`
}

// HasCondition reports whether one of the Node's conditions is True. Nil facts have none.
func (f *ClusterFacts) HasCondition(kind corev1.NodeConditionType) bool {
	return f != nil && slices.ContainsFunc(f.Conditions, func(c NodeCondition) bool {
		return c.Type == string(kind) && c.Status == string(corev1.ConditionTrue)
	})
}

// NodeCondition is one of a Node's conditions.
type NodeCondition struct {
	// type is like Ready or DiskPressure.
	Type string `json:"type"`
	// status is True, False or Unknown.
	Status string `json:"status"`
	// reason is the kubelet's word for why.
	Reason string `json:"reason,omitempty"`
	// message is an excerpt of the condition's.
	Message string `json:"message,omitempty"`
	// since is when the status last changed.
	Since metav1.Time `json:"since,omitzero"`
}

// harmlessConditions are True on healthy nodes of k3s, RKE2 and GKE.
var harmlessConditions = []string{"EtcdIsVoter", "SysctlChanged", "Swap"}

// TellsOfTrouble reports whether the condition is in its unhealthy state. For most that is True, as for the
// kubelet's pressures and node-problem-detector's. Those named like KernelReady are the other way round.
func (c NodeCondition) TellsOfTrouble() bool {
	switch {
	case c.Type == "Ready":
		return c.Status != "True"
	case strings.HasSuffix(c.Type, "Ready") && !strings.HasSuffix(c.Type, "NotReady"), strings.HasSuffix(c.Type, "Healthy"):
		return c.Status == "False"
	default:
		return c.Status == "True" && !slices.Contains(harmlessConditions, c.Type) && !strings.HasPrefix(c.Type, "Deprecated")
	}
}

// NodeEvent is an Event of a Node, or of a pod on it.
type NodeEvent struct {
	// namespace is the pod's. An Event of the Node has none.
	Namespace string `json:"namespace,omitempty"`
	// pod is the pod's name. An Event of the Node has none.
	Pod string `json:"pod,omitempty"`
	// reason is like FailedCreatePodSandBox or Pulling.
	Reason string `json:"reason"`
	// message is an excerpt of the Event's.
	Message string `json:"message,omitempty"`
	// count is how often it happened.
	Count int32 `json:"count,omitempty"`
	// last is when it last happened.
	Last metav1.Time `json:"last,omitzero"`
}
