package nodepod

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// propagationRefusal is how containerd, CRI-O and Docker all refuse to propagate a private mount into a pod.
const propagationRefusal = "not a shared or slave mount"

// RefusedForPrivateRoot reports whether a pod from Template cannot start because its node's / is
// a private mount, as on k3d and Docker Desktop. Nothing in a Node object tells that in advance.
func RefusedForPrivateRoot(pod *corev1.Pod) bool {
	refused := func(state corev1.ContainerState) bool {
		if ended := state.Terminated; ended != nil {
			// Docker creates the container, and refuses only to start it.
			return ended.Reason == "ContainerCannotRun" && strings.Contains(ended.Message, propagationRefusal)
		}
		return state.Waiting != nil && strings.Contains(state.Waiting.Message, propagationRefusal)
	}
	return pod != nil && slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return refused(status.State) || status.State.Waiting != nil && refused(status.LastTerminationState)
	})
}

// AdaptToPrivateRoot changes a pod from Template so that such a node starts it. The pod mounts
// no root, and its runner reads the node through the node's first process.
//
// A mount without propagation would not do. It would hold a copy of every pod's volumes, which
// keeps them busy for as long as our pod lives, and CRI-O turns propagation back on for it.
func AdaptToPrivateRoot(pod *corev1.PodSpec) {
	container := &pod.Containers[0]
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == hostVolume })
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == hostVolume })
	container.Env = append(container.Env, corev1.EnvVar{Name: protocol.HostRootVariable, Value: protocol.UnmountedHostRoot})
}
