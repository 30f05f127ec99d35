package task

import (
	"context"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// hasRoom reports whether a node that has this much work takes one more piece. The last
// place is kept for an incident's evidence.
func hasRoom(limit, routine, incidents int, forIncident bool) bool {
	return routine+incidents < limit && (forIncident || routine < limit-1)
}

// podLimit keeps the pods on each host within limits.maxTasksPerNode. The queue alone cannot:
// a relay's pod is on another node than its Task's, and a pod outlives its Task while a
// slow kubelet takes it down.
type podLimit struct {
	mu sync.Mutex
	// byTask holds the pod that each Task has, or is about to get.
	byTask map[string]reservation
	// byHost holds the names of the Tasks with a reservation there.
	byHost map[string]sets.Set[string]
}

// reservation is a place for a Job's pod, which counts before the cache shows that pod.
type reservation struct {
	host, job string
	incident  bool
}

// reserve gives a Task a place if the host has one. unended are the Jobs whose pods are there.
func (l *podLimit) reserve(task string, wanted reservation, limit int, unended sets.Set[string]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byTask[task] == wanted {
		return true
	}
	l.remove(task)
	if !l.hasRoom(wanted.host, limit, unended, wanted.incident) {
		return false
	}
	l.add(task, wanted)
	return true
}

// hold records the place of a Job that already exists, whatever the limit.
func (l *podLimit) hold(task string, held reservation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(task)
	l.add(task, held)
}

func (l *podLimit) release(task string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(task)
}

// fullHosts returns the hosts whose places are all reserved, none of them by this Task.
func (l *podLimit) fullHosts(task string, limit int, forIncident bool) sets.Set[string] {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := sets.New[string]()
	for host, tasks := range l.byHost {
		if !tasks.Has(task) && !l.hasRoom(host, limit, nil, forIncident) {
			full.Insert(host)
		}
	}
	return full
}

// hasRoom counts a pod that has outlived its Task as routine.
func (l *podLimit) hasRoom(host string, limit int, unended sets.Set[string], forIncident bool) bool {
	jobs, incidents := unended.Clone(), 0
	for task := range l.byHost[host] {
		jobs.Insert(l.byTask[task].job)
		if l.byTask[task].incident {
			incidents++
		}
	}
	return hasRoom(limit, jobs.Len()-incidents, incidents, forIncident)
}

func (l *podLimit) add(task string, r reservation) {
	if l.byTask == nil {
		l.byTask, l.byHost = map[string]reservation{}, map[string]sets.Set[string]{}
	}
	if l.byHost[r.host] == nil {
		l.byHost[r.host] = sets.New[string]()
	}
	l.byTask[task] = r
	l.byHost[r.host].Insert(task)
}

func (l *podLimit) remove(task string) {
	if r, ok := l.byTask[task]; ok {
		delete(l.byTask, task)
		if l.byHost[r.host].Delete(task).Len() == 0 {
			delete(l.byHost, r.host)
		}
	}
}

// unendedPodHost returns the node of a Job's pod that is pending or running, and nothing for any other pod.
func unendedPodHost(pod *corev1.Pod) string {
	if agentNode(pod) != "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return ""
	}
	return pod.Spec.NodeName
}

// reservePod reports whether the host has a place for the pod of a Task's present attempt.
func (r *Reconciler) reservePod(ctx context.Context, seen *observed) (bool, error) {
	var pods corev1.PodList
	if err := r.Client.List(ctx, &pods, client.MatchingFields{byUnendedPodHost: seen.host.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	unended := sets.New[string]()
	for i := range pods.Items {
		unended.Insert(pods.Items[i].Labels[batchv1.JobNameLabel])
	}
	return r.pods.reserve(seen.task.Name, seen.reservation(), int(seen.settings.Limits.MaxTasksPerNode), unended), nil
}

func (o *observed) reservation() reservation {
	return reservation{host: o.host.Name, job: jobName(o.task), incident: isIncident(o.task)}
}
