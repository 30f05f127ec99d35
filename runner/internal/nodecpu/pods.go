//go:build linux

package nodecpu

import (
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
)

// lookUps is how often a pod's name is looked for. Its folder of logs is made about when it starts.
const lookUps = 10

// podNames names the sampled pods while they are there, as one may be deleted before the window ends.
type podNames struct {
	inspector *inspector
	names     map[string]podlogs.Pod
	// tries counts the look-ups of each pod that has no name yet.
	tries map[string]int
}

func newPodNames(inspector *inspector) *podNames {
	return &podNames{inspector: inspector, names: map[string]podlogs.Pod{}, tries: map[string]int{}}
}

func (n *podNames) want(uid string) {
	if _, named := n.names[uid]; uid != "" && !named && n.tries[uid] == 0 {
		n.tries[uid] = 0
	}
}

func (n *podNames) lookUp() {
	var onNode map[string]podlogs.Pod
	read := false
	for uid, tries := range n.tries {
		if tries == lookUps {
			continue
		}
		if !read {
			node := n.inspector.node
			onNode, _ = guarded(n.inspector, podlogs.PodsFolder, func() map[string]podlogs.Pod { return podlogs.Pods(node.Resolve(podlogs.PodsFolder)) })
			read = true
		}
		if pod, found := onNode[uid]; found {
			n.names[uid] = pod
			delete(n.tries, uid)
		} else {
			n.tries[uid]++
		}
	}
}
