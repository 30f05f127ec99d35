package task

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// runnerFieldPath is how an Event names the runner's container.
const runnerFieldPath = "spec.containers{" + nodepod.JobContainer + "}"

// runnerState returns the state of the runner's container, which is zero if there is none yet.
func runnerState(pod *corev1.Pod) corev1.ContainerState {
	if pod != nil {
		for i := range pod.Status.ContainerStatuses {
			if status := &pod.Status.ContainerStatuses[i]; status.Name == nodepod.JobContainer {
				return status.State
			}
		}
	}
	return corev1.ContainerState{}
}

// everRan tells a runner that ended from the end that a kubelet makes up for a pod that never ran.
func everRan(ended *corev1.ContainerStateTerminated) bool {
	return ended != nil && (ended.ContainerID != "" || !ended.StartedAt.IsZero())
}

// rejected reports whether a pod has failed for another reason than the deadline by which we stop it.
func rejected(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "DeadlineExceeded"
}

// stopDeadlineSeconds is a pod deadline that has always passed.
const stopDeadlineSeconds = 1

func toldToStop(pod *corev1.Pod) bool {
	return pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds <= stopDeadlineSeconds
}

// kubeletBegan reports whether the kubelet has begun work on the pod.
func (l launch) kubeletBegan() bool { return l.pod != nil && l.pod.Status.StartTime != nil }

type pullFailure int

const (
	pullFine pullFailure = iota
	pullFailing
	pullImpossible
)

// pullFailureOf leaves out a runtime that does not answer, though a kubelet reports that too as the
// image's error: as ImageInspectError, or with gRPC's Unavailable. A relay gets around it.
func pullFailureOf(state corev1.ContainerState) pullFailure {
	if state.Waiting == nil || strings.Contains(state.Waiting.Message, "code = Unavailable") {
		return pullFine
	}
	switch state.Waiting.Reason {
	case "InvalidImageName", "ErrImageNeverPull":
		return pullImpossible
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed":
		return pullFailing
	default:
		return pullFine
	}
}

// causeOfDeath says why a runner was stopped, or why it left no answer.
func causeOfDeath(pod *corev1.Pod, ended *corev1.ContainerStateTerminated, answered bool) string {
	switch {
	case ended.Reason == "OOMKilled":
		return "it ran out of memory (raise the NodeObservability's pod.resources.limits.memory)"
	case pod.Status.Reason != "":
		return fmt.Sprintf("its pod was stopped (%s: %s)", pod.Status.Reason, pod.Status.Message)
	case pod.DeletionTimestamp != nil:
		return "its pod was deleted"
	case answered:
		return "it was sent a signal to stop"
	case ended.ExitCode > 128:
		return fmt.Sprintf("it was killed by signal %d", ended.ExitCode-128)
	default:
		// The message is the end of its log, and the last line is most often the error.
		log := strings.TrimSpace(ended.Message)
		return fmt.Sprintf("it exited with code %d: %s", ended.ExitCode, cmp.Or(log[strings.LastIndexByte(log, '\n')+1:], ended.Reason))
	}
}
