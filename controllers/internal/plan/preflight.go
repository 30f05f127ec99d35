package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// Preflight returns why a Run that started now would reach no node, or nil.
// namespace is the operator's.
func Preflight(run *v1alpha2.NodeObservabilityRun, config settings.Settings, namespace string, all []corev1.Node) *v1alpha2.Problem {
	if _, problem := Resolve(run, config, namespace, ""); problem != nil {
		return problem
	}
	chosen, problem := ChooseNodes(run, &config.NodeObservabilitySpec, all)
	if problem != nil || slices.ContainsFunc(chosen, func(c Choice) bool { return c.Refusal == nil }) {
		return problem
	}
	return chosen[0].Refusal
}
