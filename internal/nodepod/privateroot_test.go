package nodepod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyTheRuntimesRefusalTellsOfAPrivateRoot(t *testing.T) {
	const refusal = `path "/" is mounted on "/" but it is not a shared or slave mount`
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	ended := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, Message: refusal}}
	}
	for name, c := range map[string]struct {
		state, last corev1.ContainerState
		want        bool
	}{
		"containerd and CRI-O":       {state: waiting("CreateContainerError", refusal), want: true},
		"Docker":                     {state: ended("ContainerCannotRun"), want: true},
		"Docker, between restarts":   {state: waiting("CrashLoopBackOff", ""), last: ended("ContainerCannotRun"), want: true},
		"another error":              {state: waiting("CreateContainerError", "no space left on device")},
		"a runner that quotes it":    {state: ended("Completed")},
		"a pod that has since begun": {state: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, last: ended("ContainerCannotRun")},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: c.state, LastTerminationState: c.last}}}}
		if got := RefusedForPrivateRoot(pod); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
