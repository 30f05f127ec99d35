package task

import (
	"fmt"
	"maps"
	"regexp"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// jobSuffix is what jobName adds to a Task's name, which ends in a hash.
var jobSuffix = regexp.MustCompile(`-[ru]\d+$`)

// jobName is the name of the Job for a Task's present attempt.
func jobName(t *task) string {
	switch {
	case t.Status.Upload != nil:
		return fmt.Sprintf("%s-u%d", t.Name, t.Status.UploadAttempt)
	case relayed(t):
		return fmt.Sprintf("%s-r%d", t.Name, len(t.Status.FailedRelays)+1)
	default:
		return t.Name
	}
}

// newJob returns the Job for the attempt that was decided on.
func (d *decision) newJob(proxy nodepod.Proxy) (*batchv1.Job, error) {
	plan, attempt := *d.plan(), d.attempt()
	work := protocol.AssignmentOf(d.task, protocol.Node{}, attempt.NotAfter.Time)
	if d.status.Upload != nil {
		plan.Storage.S3 = plan.Storage.S3.WithAccessOf(d.settings.Storage.S3)
		work.Storage, work.UploadOnly = plan.Storage, true
	} else {
		work.Node = nodes.Facts(d.node)
	}
	if d.status.Upload == nil && relayed(d.task) {
		work.Relay = &artifact.Relay{Host: attempt.Host}
		if cause := d.status.RelayCause; cause != nil {
			work.Relay.Cause = &artifact.Problem{Reason: string(cause.Reason), Message: cause.Message}
		}
	}
	assignment, err := work.Encode()
	if err != nil {
		return nil, err
	}

	pod := nodepod.ForJob(&plan, attempt.Host, assignment, proxy)
	maps.Copy(pod.Labels, d.task.Labels)
	pod.Labels[v1alpha2.LabelTask] = d.task.Name

	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.task.Namespace,
			Name:      jobName(d.task),
			Labels:    pod.Labels,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityTask", Name: d.task.Name, UID: d.task.UID, Controller: new(true),
			}},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)), // A retry would profile the node again.
			// This deadline deletes the pod and its answer, so it is only for when the manager is gone.
			ActiveDeadlineSeconds: new(*pod.Spec.ActiveDeadlineSeconds + nodepod.Seconds(jobRetention)),
			Template:              pod,
		},
	}, nil
}
