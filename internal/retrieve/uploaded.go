package retrieve

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// UploadedCondition is nil for a Run with no bucket.
func UploadedCondition(run *v1alpha2.NodeObservabilityRun) *metav1.Condition {
	return meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded)
}

func notUploadedAs(run *v1alpha2.NodeObservabilityRun, reason v1alpha2.Reason) bool {
	c := UploadedCondition(run)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason == string(reason)
}

// Expired reports whether the bucket's maxAge has removed a Run's files. Its Tasks still say that they uploaded them.
func Expired(run *v1alpha2.NodeObservabilityRun) bool {
	return notUploadedAs(run, v1alpha2.ReasonExpired)
}

// LeftNoFiles reports whether the manager heard of no file from any node.
func LeftNoFiles(run *v1alpha2.NodeObservabilityRun) bool {
	return notUploadedAs(run, v1alpha2.ReasonNoFiles)
}

// UnconfirmedNodes names the nodes that may have files and have not reported an upload, of a
// Run that says Uploaded all the same. The first release's manager took such silence for success.
func UnconfirmedNodes(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) (nodes []string) {
	if !meta.IsStatusConditionTrue(run.Status.Conditions, v1alpha2.ConditionUploaded) {
		return nil
	}
	for i := range tasks {
		task := &tasks[i]
		if meta.FindStatusCondition(task.Status.Conditions, v1alpha2.ConditionUploaded) == nil && mayHaveFiles(task) {
			nodes = append(nodes, task.Spec.NodeName)
		}
	}
	return nodes
}

// mayHaveFiles goes by what a finished Task says of its runner.
func mayHaveFiles(task *v1alpha2.NodeObservabilityTask) bool {
	status := &task.Status
	if task.Outcome() == v1alpha2.OutcomeFailed {
		// A runner that collected and then could not write its manifest has failed, and left its files.
		return slices.ContainsFunc(status.Failures, func(p v1alpha2.Problem) bool {
			return p.Reason == v1alpha2.ReasonDiskFull || p.Reason == v1alpha2.ReasonWriteFailed
		})
	}
	return status.RunningTimestamp != nil || task.Outcome() == v1alpha2.OutcomePartial && len(status.Failures) > 0
}
