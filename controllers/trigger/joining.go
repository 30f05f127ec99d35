package trigger

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
)

// A new node is not Ready until its network is up, and its first pods get no sandbox. Where nodes
// come and go all day, that would use up every Trigger's limits.
const (
	// joinTime is how long a new node may take to become Ready before it counts as sick.
	joinTime = 5 * time.Minute
	// registrationLag is how long after a Node's creation its first Ready condition may be dated.
	registrationLag = 10 * time.Second
)

// joinedNodes are the new nodes that this manager has seen stop being Ready. Their conditions
// say so too, but by their own clocks, and not if it happened at once.
type joinedNodes struct {
	mu sync.Mutex
	// created holds when each was.
	created  timeByNode
	prunedAt time.Time
}

// noteUpdate takes a change of a Node.
func (j *joinedNodes) noteUpdate(before, after *corev1.Node, now time.Time) {
	isNew := func(created time.Time) bool { return now.Sub(created) < joinTime }
	if !isNew(after.CreationTimestamp.Time) || !isReady(before) || isReady(after) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.created == nil {
		j.created = timeByNode{}
	}
	if now.Sub(j.prunedAt) > joinTime {
		maps.DeleteFunc(j.created, func(_ string, created time.Time) bool { return !isNew(created) })
		j.prunedAt = now
	}
	j.created[after.Name] = after.CreationTimestamp.Time
}

// stillJoining returns the new nodes that have never been Ready, with when their time is up.
func (j *joinedNodes) stillJoining(all map[string]*corev1.Node, now time.Time) timeByNode {
	j.mu.Lock()
	defer j.mu.Unlock()
	joining := timeByNode{}
	for name, node := range all {
		created := node.CreationTimestamp.Time
		if now.Sub(created) >= joinTime || isReady(node) || j.created[name].Equal(created) {
			continue
		}
		if since := nodes.Ready(node).LastTransitionTime; !since.IsZero() && since.Sub(created) <= registrationLag {
			joining[name] = created.Add(joinTime)
		}
	}
	return joining
}

func isReady(node *corev1.Node) bool { return nodes.Ready(node).Status == corev1.ConditionTrue }
