package run

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// A Run's progress is summed up at most once in minInterval. That reads every
// Task, so a large Run waits intervalPerTask for each, and its cost per node stays level.
const (
	minInterval     = time.Second
	intervalPerTask = time.Millisecond
)

// pacer is the handler of Task events. It batches a Run's progress, but lets its end and
// its first cause through at once. An informer calls it from one goroutine.
type pacer map[types.UID]workload

// workload counts a Run's Tasks.
type workload struct{ tasks, atWork, withCauses int }

func (p pacer) Create(_ context.Context, e event.TypedCreateEvent[*task], queue workQueue) {
	p.count(e.Object, 1)
	p.enqueue(e.Object, queue)
}

func (p pacer) Update(_ context.Context, e event.TypedUpdateEvent[*task], queue workQueue) {
	run := &e.ObjectNew.Spec.Run
	hadCause := p[run.UID].withCauses > 0
	p.count(e.ObjectOld, -1)
	p.count(e.ObjectNew, 1)
	if !hadCause && p[run.UID].withCauses > 0 {
		queue.Add(ctrl.Request{NamespacedName: run.Key()})
		return
	}
	p.enqueue(e.ObjectNew, queue)
}

func (p pacer) Delete(_ context.Context, e event.TypedDeleteEvent[*task], queue workQueue) {
	p.count(e.Object, -1)
	p.enqueue(e.Object, queue)
}

func (pacer) Generic(context.Context, event.TypedGenericEvent[*task], workQueue) {}

func (p pacer) count(t *task, change int) {
	load := p[t.Spec.Run.UID]
	load.tasks += change
	if !t.Finished() || t.Status.Upload != nil {
		load.atWork += change
	}
	if len(t.Status.Causes) > 0 {
		load.withCauses += change
	}
	if p[t.Spec.Run.UID] = load; load.tasks == 0 {
		delete(p, t.Spec.Run.UID)
	}
}

func (p pacer) enqueue(t *task, queue workQueue) {
	run, load := ctrl.Request{NamespacedName: t.Spec.Run.Key()}, p[t.Spec.Run.UID]
	if t.Finished() && load.atWork == 0 {
		queue.Add(run)
		return
	}
	queue.AddAfter(run, max(minInterval, time.Duration(load.tasks)*intervalPerTask))
}
