package run

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// lastDelay is a queue that remembers how long its last request was to wait.
type lastDelay struct {
	workQueue
	delay time.Duration
}

func (q *lastDelay) Add(ctrl.Request)                             { q.delay = 0 }
func (q *lastDelay) AddAfter(_ ctrl.Request, delay time.Duration) { q.delay = delay }

func TestProgressIsBatchedAndTheEndIsNot(t *testing.T) {
	atWork := &task{Spec: v1alpha2.TaskSpec{Run: v1alpha2.RunReference{UID: "run"}}}
	finished := atWork.DeepCopy()
	finished.Status.FinishedTimestamp = new(metav1.Now())
	another := &task{Spec: v1alpha2.TaskSpec{Run: v1alpha2.RunReference{UID: "another"}}}

	for tasks, interval := range map[int]time.Duration{2: time.Second, 1000: time.Second, 5000: 5 * time.Second} {
		g, p, queue := NewWithT(t), pacer{}, &lastDelay{}
		p.Create(t.Context(), event.TypedCreateEvent[*task]{Object: another}, queue)
		for range tasks {
			p.Create(t.Context(), event.TypedCreateEvent[*task]{Object: atWork}, queue)
		}
		finish := func() time.Duration {
			p.Update(t.Context(), event.TypedUpdateEvent[*task]{ObjectOld: atWork, ObjectNew: finished}, queue)
			return queue.delay
		}
		for range tasks - 1 {
			g.Expect(finish()).To(Equal(interval))
		}
		g.Expect(finish()).To(BeZero())

		for range tasks {
			p.Delete(t.Context(), event.TypedDeleteEvent[*task]{Object: finished}, queue)
		}
		g.Expect(p).To(Equal(pacer{"another": {tasks: 1, atWork: 1}}))
	}
}
