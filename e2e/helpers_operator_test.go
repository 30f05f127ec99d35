package e2e_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// managerName is that of the manager's Deployment.
const managerName = "node-observability-operator"

// applySettings creates or replaces the NodeObservability. Its spec is YAML on one
// line, and a format for args.
func applySettings(ctx context.Context, spec string, args ...any) {
	GinkgoHelper()
	Expect(tryApply(ctx, "NodeObservability", v1alpha2.ConfigName, fmt.Sprintf(spec, args...))).To(Succeed())
	DeferCleanup(kubectlLater("delete", "nodeobservability", v1alpha2.ConfigName, "--ignore-not-found"))
}

// kubectlLater returns a kubectl command for DeferCleanup.
func kubectlLater(args ...string) func(context.Context) {
	return func(ctx context.Context) { kubectl(ctx, args...) }
}

// createNamespace returns a new namespace whose name starts with name.
func createNamespace(ctx context.Context, name string) string {
	GinkgoHelper()
	created := &corev1.Namespace{}
	created.GenerateName = name + "-"
	Expect(api.Create(ctx, created)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, created) })
	return created.Name
}

func managerPods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": managerName})).To(Succeed())
	return list.Items
}

func scaleManager(ctx context.Context, replicas int) {
	GinkgoHelper()
	kubectl(ctx, "scale", "deployment", managerName, fmt.Sprint("--replicas=", replicas))
	kubectl(ctx, "rollout", "status", "deployment", managerName, "--timeout="+patience.String())
}

// stopManager scales the manager's Deployment to nothing.
func stopManager(ctx context.Context) {
	GinkgoHelper()
	DeferCleanup(scaleManager, 1)
	kubectl(ctx, "scale", "deployment", managerName, "--replicas=0")
	Eventually(ctx, managerPods).Should(BeEmpty())
}

// workUnderWay names the Tasks and the pods that hold a place on one of the dev cluster's own nodes.
func workUnderWay(ctx context.Context) (names []string, _ error) {
	var tasks v1alpha2.NodeObservabilityTaskList
	if err := api.List(ctx, &tasks, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	for _, task := range tasks.Items {
		if (!task.Finished() || task.Status.Upload != nil) && slices.Contains(allNodes, task.Spec.NodeName) {
			names = append(names, "task/"+task.Name)
		}
	}
	var pods corev1.PodList
	if err := api.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{v1alpha2.LabelTask}); err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if !podEnded(&pod) && slices.Contains(allNodes, pod.Spec.NodeName) {
			names = append(names, "pod/"+pod.Name)
		}
	}
	return names, nil
}

func podEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
