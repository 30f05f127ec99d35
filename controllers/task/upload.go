package task

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func uploadFailed(t *task) bool {
	return meta.IsStatusConditionFalse(t.Status.Conditions, v1alpha2.ConditionUploaded)
}

// considerUpload begins another upload if the Run's uploadAttempt was raised.
func (d *decision) considerUpload() {
	if uploadFailed(d.task) && d.plan().Storage.S3 != nil && d.run.uploadAttempt > d.status.UploadAttempt {
		d.status.UploadAttempt = d.run.uploadAttempt
		d.status.Upload = &v1alpha2.Attempt{Host: d.task.StoredOn()}
		d.conditions().SetUnknown(v1alpha2.ConditionUploaded, v1alpha2.ReasonProgressing, "Uploading again.")
	}
}

// mayHaveFiles is false only if something shows that the attempt left none: the runner's own
// word, or a reason why it cannot have started.
func (d *decision) mayHaveFiles(v *verdict) bool {
	switch {
	case v.tooLate:
		return false
	case v.answered():
		return !v.answer.NoFiles
	case d.status.RunningTimestamp != nil:
		return true
	default:
		return d.pod != nil && d.pod.Status.Phase != corev1.PodFailed && pullFailureOf(runnerState(d.pod)) == pullFine && d.evidence.warning == nil
	}
}

func (d *decision) reportUpload(v *verdict) {
	message := "No runner confirmed the upload. " + v.problem.Message
	if v.answer.Uploaded {
		d.conditions().SetUploaded()
		return
	} else if fault := v.answer.UploadFault(); fault != nil {
		message = fault.Explain(d.task.Spec.NodeName)
	} else if len(v.answer.Failures) > 0 {
		message += v.answer.Failures[0].Explain(d.task.StoredOn())
	}
	d.conditions().Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, message)
}

// backlogKey is how a later runner on the same host refers to a Task whose upload failed.
func backlogKey(t *task) string {
	if !uploadFailed(t) {
		return ""
	}
	return t.StoredOn() + "/" + protocol.FolderID(artifact.NodeFolder(t.Spec.Plan.Folder, t.Spec.NodeName))
}

// creditBacklog tells other Tasks that a runner on their host uploaded their files.
func (r *Reconciler) creditBacklog(ctx context.Context, host string, folders []string) error {
	for _, id := range folders {
		var earlier v1alpha2.NodeObservabilityTaskList
		if err := r.Client.List(ctx, &earlier, client.MatchingFields{byBacklog: host + "/" + id}); err != nil {
			return err
		}
		for i := range earlier.Items {
			t := &earlier.Items[i]
			conditions.For(&t.Status.Conditions, t.Generation, r.Clock.Now()).SetUploaded()
			if err := r.Client.Status().Update(ctx, t); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
