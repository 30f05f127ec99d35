package task

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// considerUpload begins another upload if the Run's uploadAttempt was raised.
func (d *decision) considerUpload() {
	if conditions.AwaitedUpload(d.task) != nil && d.plan().Storage.S3 != nil && d.run.uploadAttempt > d.status.UploadAttempt {
		d.status.UploadAttempt = d.run.uploadAttempt
		d.status.QueuedTimestamp = nil
		d.status.Upload = &v1alpha2.Attempt{Host: d.task.StoredOn()}
		d.conditions().SetUnknown(v1alpha2.ConditionUploaded, v1alpha2.ReasonProgressing, "Uploading again.")
	}
}

// mayHaveRun is false only if something shows that the attempt's runner never began. A warning
// Event does not: the kubelet may have got past it.
func (d *decision) mayHaveRun(v *verdict) bool {
	if v.answered() || d.status.RunningTimestamp != nil {
		return !v.tooLate
	}
	return d.pod != nil && d.pod.Status.Phase != corev1.PodFailed && pullFailureOf(runnerState(d.pod)) == pullFine
}

// reportUpload sets Uploaded at the end of the collection, or of a later attempt to upload.
func (d *decision) reportUpload(v *verdict) {
	node, write := d.task.StoredOn(), d.conditions()
	seenToRun := d.status.RunningTimestamp != nil
	switch fault := v.answer.UploadFault(); {
	case v.answer.Uploaded:
		write.SetUploaded()
	case v.answer.NoFiles && (fault == nil || !seenToRun): // A runner that had files, and has none now, has lost them.
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonNoFiles, "The node has no files of this Run.")
	case fault != nil:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, fault.Explain(d.task.Spec.NodeName))
	case !seenToRun:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadUnconfirmed,
			"The pod on "+node+" may have run unreported. Once the node is well, kubectl nodeobs upload finds out, and uploads any files.")
	case len(v.answer.Failures) > 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, "No runner confirmed the upload. "+v.answer.Failures[0].Explain(node))
	default:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, "No runner confirmed the upload. "+v.problem.Message)
	}
}

// backlogKey is how a later runner on the same host refers to a Task whose upload failed.
func backlogKey(t *task) string {
	if conditions.AwaitedUpload(t) == nil {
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
