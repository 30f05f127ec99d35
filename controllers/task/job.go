package task

import (
	"cmp"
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
var jobSuffix = regexp.MustCompile(`-([ru]\d+p?|p)$`)

// jobName is the name of the Job for a Task's present attempt.
func jobName(t *task) string {
	var suffix string
	switch {
	case t.Status.Upload != nil:
		suffix = fmt.Sprintf("-u%d", t.Status.UploadAttempt)
	case relayed(t):
		suffix = fmt.Sprintf("-r%d", len(t.Status.FailedRelays)+1)
	}
	if attemptOf(&t.Status).PrivateRoot {
		suffix = cmp.Or(suffix, "-") + "p"
	}
	return t.Name + suffix
}

// newJob returns the Job for an attempt.
func newJob(seen *observed, attempt *v1alpha2.Attempt, cluster *v1alpha2.ClusterFacts, proxy nodepod.Proxy) (*batchv1.Job, error) {
	plan := *seen.plan()
	work := protocol.AssignmentOf(seen.task, protocol.Node{}, attempt.NotAfter.Time)
	if seen.task.Status.Upload != nil {
		plan.Storage.S3 = plan.Storage.S3.WithAccessOf(seen.settings.Storage.S3)
		work.Storage, work.UploadOnly = plan.Storage, true
	} else {
		work.Node, work.Cluster = nodes.Facts(seen.node), cluster
	}
	if seen.task.Status.Upload == nil && relayed(seen.task) {
		work.Relay = &artifact.Relay{Host: attempt.Host}
		if cause := seen.task.Status.RelayCause; cause != nil {
			work.Relay.Cause = &artifact.Problem{Reason: string(cause.Reason), Message: cause.Message}
		}
	}
	assignment, err := work.Encode()
	if err != nil {
		return nil, err
	}

	pod := nodepod.ForJob(&plan, attempt.Host, assignment, proxy)
	if attempt.PrivateRoot {
		nodepod.AdaptToPrivateRoot(&pod.Spec)
	}
	maps.Copy(pod.Labels, seen.task.Labels)
	pod.Labels[v1alpha2.LabelTask] = seen.task.Name

	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: seen.task.Namespace,
			Name:      jobName(seen.task),
			Labels:    pod.Labels,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityTask", Name: seen.task.Name, UID: seen.task.UID, Controller: new(true),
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
