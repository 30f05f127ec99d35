package nodepod

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// podless are the Linux nodes that run no privileged pod, by the label that gives them away.
var podless = []struct{ label, value, kind string }{
	{"eks.amazonaws.com/compute-type", "fargate", "a Fargate node"},
	{"type", "virtual-kubelet", "a virtual kubelet"},
}

// Unsupported says what a node is if it cannot run a privileged Linux pod, and else nothing.
func Unsupported(node *corev1.Node) string {
	if os := cmp.Or(node.Status.NodeInfo.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux"); os != "linux" {
		return "a " + os + " node"
	}
	for _, p := range podless {
		if node.Labels[p.label] == p.value {
			return p.kind
		}
	}
	return ""
}

// SupportedAffinity keeps a DaemonSet off the nodes that are Unsupported.
func SupportedAffinity() *corev1.Affinity {
	rules := []corev1.NodeSelectorRequirement{{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}}}
	for _, p := range podless {
		rules = append(rules, corev1.NodeSelectorRequirement{Key: p.label, Operator: corev1.NodeSelectorOpNotIn, Values: []string{p.value}})
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: rules}}},
	}}
}
