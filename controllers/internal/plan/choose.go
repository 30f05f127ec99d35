package plan

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Choice is a node that gets a Task.
type Choice struct {
	Node string
	// Refusal is set for a named node that cannot be profiled. Dropping it in
	// silence would let the Run succeed without what was asked for.
	Refusal *v1alpha2.Problem
}

// ChooseNodes returns a Run's nodes in the order of their names, or why there are none.
func ChooseNodes(run *v1alpha2.NodeObservabilityRun, config *v1alpha2.NodeObservabilitySpec, all []corev1.Node) ([]Choice, *v1alpha2.Problem) {
	reach, err := settings.Reach(config)
	if err != nil {
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("No Run can start: %s. Have an administrator correct it.", protocol.Detail(err.Error())))
	}
	selector := labels.Everything()
	if run.Spec.Nodes.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(run.Spec.Nodes.Selector); err != nil {
			return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("spec.nodes.selector is invalid: %s. Correct it in a new Run.", protocol.Detail(err.Error())))
		}
	}
	named := sets.New[string]()
	for _, name := range run.Spec.Nodes.Names {
		named.Insert(strings.ToLower(strings.TrimSpace(name))) // Node names have neither capitals nor spaces.
	}

	var usable, refused []Choice
	var selected int
	missing := named.Clone()
	for i := range all {
		node := &all[i]
		missing.Delete(node.Name)
		if named.Len() > 0 && !named.Has(node.Name) || !selector.Matches(labels.Set(node.Labels)) {
			continue
		}
		selected++
		if refusal := refusalOf(node, reach); refusal == nil {
			usable = append(usable, Choice{Node: node.Name})
		} else if named.Has(node.Name) {
			refused = append(refused, Choice{node.Name, refusal})
		}
	}
	for name := range missing {
		refused = append(refused, Choice{name, new(v1alpha2.ReasonNodeNotFound.Problemf(
			"There is no node called %q. Take the name from kubectl get nodes.", name))})
	}

	chosen := append(sample(usable, int(run.Spec.Nodes.Sample), run.UID), refused...)
	if len(chosen) == 0 {
		return nil, noMatch(selected, selector, reach)
	}
	slices.SortFunc(chosen, func(a, b Choice) int { return strings.Compare(a.Node, b.Node) })
	return chosen, nil
}

func refusalOf(node *corev1.Node, reach labels.Selector) *v1alpha2.Problem {
	if kind := nodepod.Unsupported(node); kind != "" {
		return new(v1alpha2.ReasonUnsupportedNode.Problemf(
			"%s is %s, which cannot run a privileged Linux pod. Leave it out of spec.nodes.names.", node.Name, protocol.Detail(kind)))
	}
	if !reach.Matches(labels.Set(node.Labels)) {
		return new(v1alpha2.ReasonNoMatchingNodes.Problemf(
			"%s is outside the NodeObservability's nodeSelector %q. Have an administrator widen it.", node.Name, protocol.Detail(reach.String())))
	}
	return nil
}

// noMatch names the selector that left no node. selected is how many passed the Run's own.
func noMatch(selected int, selector, reach labels.Selector) *v1alpha2.Problem {
	switch {
	case selected == 0 && !selector.Empty():
		return new(v1alpha2.ReasonNoMatchingNodes.Problemf(
			"The Run's spec.nodes.selector %q leaves no node. Compare it with kubectl get nodes --show-labels.", protocol.Detail(selector.String())))
	case selected > 0 && !reach.Empty():
		return new(v1alpha2.ReasonNoMatchingNodes.Problemf(
			"The NodeObservability's nodeSelector %q leaves no Linux node for this Run. Pick nodes within it, or have an administrator widen it.",
			protocol.Detail(reach.String())))
	default:
		return new(v1alpha2.ReasonNoMatchingNodes.Problemf(
			"There is no Linux node that can run a privileged pod among those asked for. See kubectl get nodes -o wide."))
	}
}

// sample keeps size nodes, or all for 0. The draw follows from the Run's UID, so it
// differs between Runs and is the same after a restart.
func sample(usable []Choice, size int, run types.UID) []Choice {
	if size == 0 || size >= len(usable) {
		return usable
	}
	lots := make(map[string][]byte, len(usable))
	for _, c := range usable {
		lots[c.Node] = Digest(run, c.Node)
	}
	slices.SortFunc(usable, func(a, b Choice) int { return bytes.Compare(lots[a.Node], lots[b.Node]) })
	return usable[:size]
}

// Digest is a hash of a Run and one of its nodes.
func Digest(run types.UID, node string) []byte {
	sum := sha256.Sum256([]byte(string(run) + "/" + node))
	return sum[:]
}
