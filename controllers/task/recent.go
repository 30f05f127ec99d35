package task

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// shareFor is for how long a Run's nodes share a value. A node whose turn comes later needs a new list
// of Events, and so does a relay: why its node could not start our pod is in there.
const shareFor = 30 * time.Second

// recent holds a value that each Run's Tasks share, for shareFor.
type recent[Value any] struct {
	mu    sync.Mutex
	byRun map[types.UID]func() Value
}

// of calls find only if the Run has no recent value. Its other Tasks wait for that call.
func (r *recent[Value]) of(run types.UID, find func() Value) Value {
	r.mu.Lock()
	if r.byRun == nil {
		r.byRun = map[types.UID]func() Value{}
	}
	if r.byRun[run] == nil {
		r.byRun[run] = sync.OnceValue(find)
		time.AfterFunc(shareFor, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.byRun, run)
		})
	}
	shared := r.byRun[run]
	r.mu.Unlock()
	return shared()
}
