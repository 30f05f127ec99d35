package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// apply takes back any field that a test has changed.
func (c *Cluster) apply(ctx context.Context, flag, path string) error {
	err := run(exec.CommandContext(ctx, c.Kubectl(),
		"--kubeconfig", c.Kubeconfig(), "--cache-dir", c.paths.state("kubectl"),
		"apply", "--server-side", "--force-conflicts", flag, path))
	if err != nil {
		return fmt.Errorf("applying %s: %w", path, err)
	}
	return nil
}

func (c *Cluster) awaitRollout(ctx context.Context, namespace, name string) error {
	return await(ctx, "the Deployment "+namespace+"/"+name, func(ctx context.Context) error {
		deployment, err := c.client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pods, err := c.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
			LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
		})
		if err != nil {
			return err
		}
		return rolledOut(deployment, pods.Items)
	})
}

// rolledOut is stricter than "kubectl rollout status": an old pod that is still
// terminating may hold the leader's lease, or act on a test's objects.
func rolledOut(deployment *appsv1.Deployment, pods []corev1.Pod) error {
	status, want := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if status.ObservedGeneration < deployment.Generation {
		return errors.New("its controller has not seen it yet")
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure {
			return errors.New(c.Message)
		}
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			return fmt.Errorf("pod %s is terminating", pod.Name)
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				return fmt.Errorf("pod %s is in %s: %s", pod.Name, waiting.Reason, waiting.Message)
			}
		}
	}
	if status.Replicas != want || status.UpdatedReplicas != want || status.AvailableReplicas != want {
		return fmt.Errorf("it wants %d pods and has %d, of which %d are up to date and %d available",
			want, status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
	}
	return nil
}
