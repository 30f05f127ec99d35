package nodes

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	// maxConditions bounds what a node can make the cache hold. A problem detector adds a dozen or two.
	maxConditions = 128
	// maxSharedLists bounds healthyLists. A fleet has about one for each kind of node.
	maxSharedLists = 64
)

// healthyLists are the lists of conditions that healthy nodes share, by their content.
var healthyLists = struct {
	sync.Mutex
	byContent map[string][]corev1.NodeCondition
}{byContent: map[string][]corev1.NodeCondition{}}

// SameConditions reports whether two cached Nodes have the same conditions, with the same statuses.
func SameConditions(a, b *corev1.Node) bool {
	return slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, func(a, b corev1.NodeCondition) bool {
		return a.Type == b.Type && a.Status == b.Status
	})
}

// trimConditions keeps each condition's type and status, as a Trigger may ask for any. It also keeps
// Ready's message, and since when a condition has told of trouble. So the lists of healthy nodes are
// alike, and they share one.
func trimConditions(node *corev1.Node) []corev1.NodeCondition {
	all := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	slices.SortFunc(all, func(a, b corev1.NodeCondition) int { return cmp.Compare(a.Type, b.Type) })
	all = slices.Insert(all, 0, Ready(node))

	kept, healthy := make([]corev1.NodeCondition, min(len(all), maxConditions)), true
	var content strings.Builder
	for i := range kept {
		c := &all[i]
		kept[i] = corev1.NodeCondition{Type: c.Type, Status: c.Status}
		if (v1alpha2.NodeCondition{Type: string(c.Type), Status: string(c.Status)}).TellsOfTrouble() {
			kept[i].LastTransitionTime, healthy = c.LastTransitionTime, false
		}
		content.WriteString(string(c.Type) + "\x00" + string(c.Status) + "\x00")
	}
	if kept[0].Message = all[0].Message; !healthy {
		return kept
	}
	return sharedList(content.String()+kept[0].Message, kept)
}

func sharedList(content string, list []corev1.NodeCondition) []corev1.NodeCondition {
	healthyLists.Lock()
	defer healthyLists.Unlock()
	if known, ok := healthyLists.byContent[content]; ok {
		return known
	}
	if len(healthyLists.byContent) == maxSharedLists {
		clear(healthyLists.byContent)
	}
	healthyLists.byContent[content] = list
	return list
}
