package run

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// Preflight returns why a Run that started now would reach no node, or nil. namespace is the
// operator's. It is part of the released API; the reconcilers call plan.Preflight.
func Preflight(run *v1alpha2.NodeObservabilityRun, config settings.Settings, namespace string, all []corev1.Node) *v1alpha2.Problem {
	return plan.Preflight(run, config, namespace, all)
}
