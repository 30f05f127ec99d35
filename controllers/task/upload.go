package task

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const uploadedMessage = "The files are in the bucket."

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

// mayHaveFiles reports whether the runner sealed a folder, or ran and did not say.
func (d *decision) mayHaveFiles(v *verdict) bool {
	silent := v.answer.Version == 0 && d.status.RunningTimestamp != nil && !v.relayable
	return silent || v.answer.Uploaded || uploadFault(v.answer) != nil
}

func (d *decision) reportUpload(v *verdict) {
	message := "No runner confirmed the upload. " + v.problem.Message
	if v.answer.Uploaded {
		d.conditions().Set(v1alpha2.ConditionUploaded, true, v1alpha2.ReasonUploaded, uploadedMessage)
		return
	} else if fault := uploadFault(v.answer); fault != nil {
		message = fault.Explain(d.task.Spec.NodeName)
	} else if len(v.answer.Failures) > 0 {
		message = v.answer.Failures[0].Explain(d.task.StoredOn())
	}
	d.conditions().Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, message)
}

func uploadFault(answer protocol.Answer) *protocol.Fault {
	if i := slices.IndexFunc(answer.Failures, func(f protocol.Fault) bool { return f.Reason == v1alpha2.ReasonUploadFailed }); i >= 0 {
		return &answer.Failures[i]
	}
	return nil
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
			conditions.For(&t.Status.Conditions, t.Generation, r.Clock.Now()).
				Set(v1alpha2.ConditionUploaded, true, v1alpha2.ReasonUploaded, uploadedMessage)
			if err := r.Client.Status().Update(ctx, t); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
