package task

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// jobRetention is how long a Job, and so its log, outlives its result.
const jobRetention = 10 * time.Minute

// staleLaunches returns the earlier attempts' Jobs that are to go now, and when the next one is.
// One that could still run goes at once, and one that has ended after its retention.
func staleLaunches(seen *observed, taskFinished *metav1.Time, now time.Time) (stale []launch, next time.Time) {
	for _, l := range seen.leftovers {
		var due time.Time
		if !l.ended() {
			due = now
		} else if taskFinished != nil && !seen.plan().PreserveJobs {
			due = later(taskFinished.Time, l.pod.CreationTimestamp.Time).Add(jobRetention)
		}
		if reached(due, now) {
			stale = append(stale, l)
		} else {
			next = earliest(next, due)
		}
	}
	return stale, next
}

// removable returns what to delete so that these Jobs and their pods go.
func removable(launches ...launch) (objects []client.Object) {
	for _, l := range launches {
		if l.job != nil {
			objects = append(objects, l.job)
		} else if l.pod != nil && metav1.GetControllerOf(l.pod) == nil { // Its Job was deleted with --cascade=orphan.
			objects = append(objects, l.pod)
		}
	}
	return objects
}
