// Package preflight gives the plugin the manager's own answer to whether a Run can start.
package preflight

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// Settings returns why a NodeObservability would keep a Run from starting on any nodes, or nil. namespace is the operator's.
func Settings(run *v1alpha2.NodeObservabilityRun, config v1alpha2.NodeObservabilitySpec, namespace string) *v1alpha2.Problem {
	_, problem := plan.Resolve(run, settings.Settings{NodeObservabilitySpec: config, Found: true}, namespace, "")
	return problem
}

// SettingsAndNodes also returns why the Run would reach none of the cluster's nodes.
func SettingsAndNodes(run *v1alpha2.NodeObservabilityRun, config v1alpha2.NodeObservabilitySpec, namespace string, all []corev1.Node) *v1alpha2.Problem {
	return plan.Preflight(run, settings.Settings{NodeObservabilitySpec: config, Found: true}, namespace, all)
}
