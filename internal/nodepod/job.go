package nodepod

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// JobContainer is the name of the one container in a Job's pod.
const JobContainer = "runner"

// jobTokenLifetime is the least that the API server allows. The kubelet renews the token.
const jobTokenLifetime = 10 * time.Minute

// ForJob returns the pod that carries out an encoded assignment on a node, once.
func ForJob(plan *v1alpha2.Plan, node, assignment string, proxy Proxy) corev1.PodTemplateSpec {
	pod := Template(plan, jobTokenLifetime)
	pod.Spec.NodeName = node // No scheduler is involved, so a cordon does not stop the pod.
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.ActiveDeadlineSeconds = new(Seconds(plan.StartTimeout.Duration + protocol.RunnerTimeout(plan)))
	pod.Spec.TerminationGracePeriodSeconds = new(Seconds(protocol.StopGrace))
	container := &pod.Spec.Containers[0]
	container.Name, container.Command = JobContainer, []string{"runner", "job"}
	container.Env = append([]corev1.EnvVar{{Name: protocol.AssignmentVariable, Value: assignment}}, proxy...)
	container.SecurityContext.ReadOnlyRootFilesystem = new(true)
	return pod
}
