package task

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Trim is a cache transform for Jobs and pods, which drops the bulk that no decision
// reads. A fleet's Run has one of each for every node, and they outlive their work.
func Trim(object any) (any, error) {
	switch o := object.(type) {
	case *batchv1.Job:
		trimMeta(&o.ObjectMeta)
		o.Spec = batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeName: o.Spec.Template.Spec.NodeName}}}
		o.Status = batchv1.JobStatus{Conditions: o.Status.Conditions}
		for i, condition := range o.Status.Conditions {
			o.Status.Conditions[i] = batchv1.JobCondition{Type: condition.Type, Status: condition.Status}
		}
	case *corev1.Pod:
		o.ManagedFields = nil
		spec := corev1.PodSpec{NodeName: o.Spec.NodeName, ActiveDeadlineSeconds: o.Spec.ActiveDeadlineSeconds}
		if agentNode(o) != "" {
			spec.Containers = []corev1.Container{{Name: v1alpha2.AgentName}}
		} else {
			trimMeta(&o.ObjectMeta)
		}
		o.Spec = spec
		was := o.Status
		o.Status = corev1.PodStatus{
			Phase: was.Phase, Reason: was.Reason, Message: was.Message, HostIP: was.HostIP, StartTime: was.StartTime, ContainerStatuses: was.ContainerStatuses,
		}
		for i, status := range o.Status.ContainerStatuses {
			o.Status.ContainerStatuses[i] = corev1.ContainerStatus{Name: status.Name, State: status.State, LastTerminationState: status.LastTerminationState}
		}
	}
	return object, nil
}

func trimMeta(meta *metav1.ObjectMeta) {
	labels := map[string]string{}
	for _, key := range []string{v1alpha2.LabelTask, batchv1.JobNameLabel} {
		if value, ok := meta.Labels[key]; ok {
			labels[key] = value
		}
	}
	meta.Labels, meta.Annotations, meta.ManagedFields = labels, nil, nil
}
