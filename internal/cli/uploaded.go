package cli

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// uploadedCondition is nil for a Run with no bucket.
func uploadedCondition(run *v1alpha2.NodeObservabilityRun) *metav1.Condition {
	return meta.FindStatusCondition(run.Status.Conditions, v1alpha2.ConditionUploaded)
}

func notUploadedAs(run *v1alpha2.NodeObservabilityRun, reason v1alpha2.Reason) bool {
	c := uploadedCondition(run)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason == string(reason)
}

// expired reports whether the bucket's maxAge has removed a Run's files. Its Tasks still say that they uploaded them.
func expired(run *v1alpha2.NodeObservabilityRun) bool {
	return notUploadedAs(run, v1alpha2.ReasonExpired)
}

// leftNoFiles reports whether the manager heard of no file from any node.
func leftNoFiles(run *v1alpha2.NodeObservabilityRun) bool {
	return notUploadedAs(run, v1alpha2.ReasonNoFiles)
}

// unconfirmedNodes names the nodes that may have files and have not reported an upload, of a
// Run that says Uploaded all the same. The first release's manager took such silence for success.
func unconfirmedNodes(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) (nodes []string) {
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

// uploadedCell is a Run's value in the column UPLOADED.
func uploadedCell(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) string {
	switch c := uploadedCondition(run); {
	case c == nil:
		return "-"
	case expired(run) || leftNoFiles(run):
		return c.Reason
	case len(unconfirmedNodes(run, tasks)) > 0:
		return string(metav1.ConditionUnknown)
	default:
		return string(c.Status)
	}
}

// nodeUploadedCell is a Task's value in the column UPLOADED.
func nodeUploadedCell(run *v1alpha2.NodeObservabilityRun, task *v1alpha2.NodeObservabilityTask) string {
	switch c := meta.FindStatusCondition(task.Status.Conditions, v1alpha2.ConditionUploaded); {
	case c == nil:
		return "-"
	case c.Status == metav1.ConditionTrue && expired(run):
		return string(v1alpha2.ReasonExpired)
	default:
		return string(c.Status)
	}
}

// someOf joins the first few of some names.
func someOf(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
