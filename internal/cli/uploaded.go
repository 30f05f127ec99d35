package cli

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// uploadedCell is a Run's value in the column UPLOADED.
func uploadedCell(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) string {
	switch c := retrieve.UploadedCondition(run); {
	case c == nil:
		return "-"
	case retrieve.Expired(run) || retrieve.LeftNoFiles(run):
		return c.Reason
	case len(retrieve.UnconfirmedNodes(run, tasks)) > 0:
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
	case c.Status == metav1.ConditionTrue && retrieve.Expired(run):
		return string(v1alpha2.ReasonExpired)
	default:
		return string(c.Status)
	}
}
