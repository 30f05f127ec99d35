package triage

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
)

// poolLabels name a node's pool on GKE, EKS, AKS, Karpenter and kOps.
var poolLabels = []string{
	"cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/agentpool",
	"karpenter.sh/nodepool", "kops.k8s.io/instancegroup",
}

// PeersOf returns up to n healthy nodes with the subject's roles and runtime, the most alike first.
func PeersOf(subject *corev1.Node, candidates []*corev1.Node, n int) (names []string) {
	roles := rolesOf(subject)
	alike := slices.DeleteFunc(slices.Clone(candidates), func(node *corev1.Node) bool {
		return node.Name == subject.Name || !healthy(node) || runtimeOf(node) != runtimeOf(subject) || !slices.Equal(rolesOf(node), roles)
	})
	slices.SortFunc(alike, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(likeness(subject, b), likeness(subject, a)), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range alike[:min(len(alike), n)] {
		names = append(names, node.Name)
	}
	return names
}

// likeness scores a peer. Each trait outweighs all those after it.
func likeness(subject, peer *corev1.Node) (score int) {
	same := func(label string) bool { return subject.Labels[label] == peer.Labels[label] }
	for _, holds := range []bool{
		!peer.Spec.Unschedulable, // A cordoned node may be empty, or about to go.
		!slices.ContainsFunc(poolLabels, func(label string) bool { return !same(label) }),
		same(corev1.LabelInstanceTypeStable),
		subject.Status.NodeInfo.KubeletVersion == peer.Status.NodeInfo.KubeletVersion,
		subject.Status.NodeInfo.ContainerRuntimeVersion == peer.Status.NodeInfo.ContainerRuntimeVersion,
		same(corev1.LabelTopologyZone),
	} {
		if score *= 2; holds {
			score++
		}
	}
	return score
}

func rolesOf(node *corev1.Node) []string { return clusterfacts.Of(node, clusterfacts.Events{}).Roles }

// runtimeOf is like "containerd". A kubelet whose runtime does not answer still reports the name.
func runtimeOf(node *corev1.Node) string {
	name, _, _ := strings.Cut(node.Status.NodeInfo.ContainerRuntimeVersion, "://")
	return name
}
