//go:build linux

package nodecpu

import (
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// lookUps is how often a pod's name is looked for. Its folder of logs is made about when it starts.
const lookUps = 10

// podNames names the sampled pods while they are there, as one may be deleted before the window ends.
type podNames struct {
	node  host.Host
	names map[string]podlogs.Pod
	// tries counts the look-ups of each pod that has no name yet.
	tries map[string]int
}

func newPodNames(node host.Host) *podNames {
	return &podNames{node: node, names: map[string]podlogs.Pod{}, tries: map[string]int{}}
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
			onNode, read = stuck.One(&nodeReads, podlogs.PodsFolder, func() map[string]podlogs.Pod {
				return podlogs.Pods(n.node.Resolve(podlogs.PodsFolder))
			}).Value, true
		}
		if pod, found := onNode[uid]; found {
			n.names[uid] = pod
			delete(n.tries, uid)
		} else {
			n.tries[uid]++
		}
	}
}
