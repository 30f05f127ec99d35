// Package admission finds out, ahead of any Run, whether the cluster would let a
// runner's pod onto a node, and says how to fix it if not.
//
//	verdict, err := admission.Check(ctx, client, namespace, image, &settings)
//	if err == nil && !verdict.Admitted() {
//		fmt.Println(verdict)
//	}
//
// It takes a pod to find out: a Job is accepted even where its pods are refused.
package admission

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// probeName is the name of the pod, and of the node that it is pinned to. It is fixed
// so that a refusal, which quotes it, reads the same each time.
const probeName = "node-observability-dry-run"

// Check asks the API server to create a Job's pod in the operator's namespace, as a dry
// run. An error means that there is no verdict, as when the caller may not create pods.
//
// OpenShift admits a pod by its creator's SCCs as well as by its ServiceAccount's. So a
// cluster administrator can be told Admitted where the manager is told SCC.
func Check(ctx context.Context, c client.Writer, namespace, image string, settings *v1alpha2.NodeObservabilitySpec) (Verdict, error) {
	plan := &v1alpha2.Plan{Image: image, Storage: settings.Storage, Scripts: settings.Scripts, Pod: settings.Pod}
	template := nodepod.ForJob(plan.DeepCopy(), probeName, "", nil)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = namespace, probeName

	switch err := c.Create(ctx, pod, client.DryRunAll); {
	case err == nil && len(pod.Spec.NodeSelector) > 0:
		return SelectorAdded(namespace, pod.Spec.NodeSelector), nil
	case err == nil:
		return Verdict{}, nil
	case fromAdmission(err):
		return Explain(namespace, err.Error()), nil
	default:
		return Verdict{}, fmt.Errorf("creating a pod in %s as a dry run: %w", namespace, err)
	}
}

// fromAdmission tells a refusal of the pod from a refusal of the caller, and from an outage.
func fromAdmission(err error) bool {
	refusal := Classify(err)
	certain := refusal == RefusedForNow || refusal == RefusedForGood
	return certain && !strings.Contains(err.Error(), `cannot create resource "pods"`)
}
