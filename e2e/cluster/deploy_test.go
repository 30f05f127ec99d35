package cluster

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRolledOut(t *testing.T) {
	for problem, change := range map[string]func(*appsv1.Deployment, *corev1.Pod){
		"":                func(*appsv1.Deployment, *corev1.Pod) {},
		"has not seen it": func(d *appsv1.Deployment, _ *corev1.Pod) { d.Generation++ },
		"0 available":     func(d *appsv1.Deployment, _ *corev1.Pod) { d.Status.AvailableReplicas = 0 },
		"and has 2":       func(d *appsv1.Deployment, _ *corev1.Pod) { d.Status.Replicas = 2 },
		"is terminating":  func(_ *appsv1.Deployment, p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) },
		"violates PodSecurity": func(d *appsv1.Deployment, _ *corev1.Pod) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Message: "violates PodSecurity"}}
		},
		"CrashLoopBackOff": func(_ *appsv1.Deployment, p *corev1.Pod) {
			waiting := &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}
		},
	} {
		t.Run(problem, func(t *testing.T) {
			deployment := &appsv1.Deployment{Status: appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}}
			pods := make([]corev1.Pod, 1)
			change(deployment, &pods[0])
			expected := Succeed()
			if problem != "" {
				expected = MatchError(ContainSubstring(problem))
			}
			NewWithT(t).Expect(rolledOut(deployment, pods)).To(expected)
		})
	}
}
