package task

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// withUploadIfAsked returns a finished Task's status, with another upload begun if the Run's uploadAttempt was raised.
func withUploadIfAsked(seen *observed, now time.Time) *v1alpha2.TaskStatus {
	t, status := seen.task, seen.task.Status.DeepCopy()
	if conditions.AwaitedUpload(t) != nil && seen.plan().Storage.S3 != nil && seen.run.uploadAttempt > status.UploadAttempt {
		status.UploadAttempt, status.Upload, status.QueuedTimestamp = seen.run.uploadAttempt, &v1alpha2.Attempt{Host: t.StoredOn(), PrivateRoot: status.PrivateRoot}, nil
		conditions.For(&status.Conditions, t.Generation, now).SetUnknown(v1alpha2.ConditionUploaded, v1alpha2.ReasonProgressing, "Uploading again.")
	}
	return status
}

// mayHaveRun is false only if something shows that an attempt's runner never began. A warning
// Event does not: the kubelet may have got past it.
func mayHaveRun(a v1alpha2.Attempt, pod *corev1.Pod, end attemptEnd) bool {
	if end.answered() || a.RunningTimestamp != nil {
		return !end.tooLate
	}
	return pod != nil && pod.Status.Phase != corev1.PodFailed && pullFailureOf(runnerState(pod)) == pullFine
}

// setUploaded sets Uploaded at the end of the collection, or of a later attempt to upload.
func setUploaded(write conditions.Writer, node string, status *v1alpha2.TaskStatus, end attemptEnd) {
	host, seenToRun := cmp.Or(status.Host, node), status.RunningTimestamp != nil
	switch fault := end.answer.UploadFault(); {
	case end.answer.Uploaded:
		write.SetUploaded()
	case end.answer.NoFiles && (fault == nil || !seenToRun): // A runner that had files, and has none now, has lost them.
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonNoFiles, "The node has no files of this Run.")
	case fault != nil:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, fault.Explain(node))
	case !seenToRun:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadUnconfirmed,
			"The pod on "+host+" may have run unreported. Once the node is well, kubectl nodeobs upload finds out, and uploads any files.")
	case len(end.answer.Failures) > 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, "No runner confirmed the upload. "+end.answer.Failures[0].Explain(host))
	default:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, "No runner confirmed the upload. "+end.problem.Message)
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
