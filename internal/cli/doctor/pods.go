package doctor

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// These read the manager's container, which may have sidecars.

func containerOf(deployment *appsv1.Deployment) *corev1.Container {
	return containerIn(&deployment.Spec.Template.Spec)
}

func containerIn(spec *corev1.PodSpec) *corev1.Container {
	return &spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == managerContainer }))]
}

func variableOf(container *corev1.Container, name string) (value string) {
	for _, variable := range container.Env {
		if variable.Name == name {
			value = strings.TrimSpace(variable.Value)
		}
	}
	return value
}

func statusOf(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerIn(&pod.Spec).Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// crashOf returns how a manager that is not running now last ended.
func crashOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	status := statusOf(pod)
	if status.State.Running != nil {
		return nil
	}
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
