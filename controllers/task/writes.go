package task

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ownWrites remembers, for each Task, the versions of objects that we have replaced
// or deleted. Acting on one again, because the cache is behind, would waste a write.
type ownWrites struct {
	mu     sync.Mutex
	byTask map[string]map[types.UID]string
}

func (w *ownWrites) supersede(t *task, object client.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTask == nil {
		w.byTask = map[string]map[types.UID]string{}
	}
	if w.byTask[t.Name] == nil {
		w.byTask[t.Name] = map[types.UID]string{}
	}
	w.byTask[t.Name][object.GetUID()] = object.GetResourceVersion()
}

func (w *ownWrites) superseded(t *task, object client.Object) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byTask[t.Name][object.GetUID()] == object.GetResourceVersion()
}

func (w *ownWrites) forget(task string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byTask, task)
}
