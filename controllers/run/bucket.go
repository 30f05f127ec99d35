package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/buckets"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

const (
	publishTimeout = 10 * time.Second
	// recordOutageTimeout is how long a Run that is otherwise whole waits to write its run.json.
	recordOutageTimeout = time.Minute
)

// bucketPlan returns the plan if it has a bucket. It is a Task's copy, as the
// manager sends its credentials wherever the plan says.
func (k knownTasks) bucketPlan() *v1alpha2.Plan {
	if len(k.tasks) == 0 || k.tasks[0].Spec.Plan.Storage.S3 == nil {
		return nil
	}
	return &k.tasks[0].Spec.Plan
}

// publish writes run.json for a status, unless the bucket has that already.
func (r *Reconciler) publish(ctx context.Context, run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus, plan *v1alpha2.Plan, tasks []task) error {
	record := protocol.RecordOf(&v1alpha2.NodeObservabilityRun{ObjectMeta: run.ObjectMeta, Spec: run.Spec, Status: *status}, tasks)
	record.ClusterID = plan.ClusterID
	sum := sha256.New()
	err := record.Encode(sum)
	digest := fmt.Sprintf("%.8x", sum.Sum(nil))
	if err != nil || digest == status.Recorded {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	current, err := settings.Read(ctx, r.Client)
	if err != nil {
		return err
	}
	s3 := plan.Storage.S3.WithAccessOf(current.Storage.S3)
	store, err := buckets.Opener{Live: r.Live, Namespace: r.Namespace}.Open(ctx, s3, s3.CredentialsSecret)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.PutRecord(ctx, record); err != nil {
		return err
	}
	status.Recorded = digest
	return nil
}

// tryToPublish is publish where a fault must not hold the Run up.
func (r *Reconciler) tryToPublish(ctx context.Context, run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus, plan *v1alpha2.Plan, tasks []task) {
	if plan.Storage.S3 == nil {
		return
	}
	if err := r.publish(ctx, run, status, plan, tasks); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot write run.json")
		status.Recorded = protocol.Unrecorded
	}
}

// finishWithBucket ends a Run once run.json is in the bucket, so that whoever waits
// for Finished finds it there. Without it, the Run is no success.
func (r *Reconciler) finishWithBucket(ctx context.Context, run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus, seen knownTasks) (time.Time, error) {
	err := r.publish(ctx, run, status, seen.bucketPlan(), seen.tasks)
	now := r.Clock.Now()
	if err != nil && len(awaitedUploads(seen.tasks, v1alpha2.ReasonUploadFailed)) == 0 {
		last := slices.MaxFunc(seen.tasks, func(a, b task) int { return a.Status.FinishedTimestamp.Compare(b.Status.FinishedTimestamp.Time) })
		if bucket.Transient(err) && now.Before(last.Status.FinishedTimestamp.Add(recordOutageTimeout)) {
			return now.Add(2 * time.Second), nil
		}
		failRecord(status, run.Generation, err, now)
	}
	reportUploads(status, run, seen, err, now)
	return retryAt(status, err, now), r.record(ctx, run, status)
}

// followUploads keeps Uploaded and run.json true after the end, until all is uploaded.
func (r *Reconciler) followUploads(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (recheck time.Time, err error) {
	status := run.Status.DeepCopy()
	if uploaded := meta.FindStatusCondition(status.Conditions, v1alpha2.ConditionUploaded); uploaded != nil &&
		uploaded.Status != metav1.ConditionTrue && uploaded.Reason != string(v1alpha2.ReasonExpired) {
		seen, err := r.readTasks(ctx, run)
		if err != nil {
			return time.Time{}, err
		}
		if plan := seen.bucketPlan(); plan != nil {
			var fault error
			if !uploading(run, seen.tasks) {
				fault = r.publish(ctx, run, status, plan, seen.tasks)
			}
			reportUploads(status, run, seen, fault, r.Clock.Now())
			recheck = retryAt(status, fault, r.Clock.Now())
		}
	}
	return recheck, r.record(ctx, run, status)
}

// retryAt backs off with the age of the Run, which a restart does not reset.
func retryAt(status *v1alpha2.RunStatus, fault error, now time.Time) time.Time {
	if fault == nil {
		return time.Time{}
	}
	return now.Add(min(max(now.Sub(status.FinishedTimestamp.Time), 10*time.Second), time.Hour))
}

// uploading reports whether a Task is uploading again, or has yet to learn that it should.
func uploading(run *v1alpha2.NodeObservabilityRun, tasks []task) bool {
	return slices.ContainsFunc(tasks, func(t task) bool {
		return t.Status.Upload != nil ||
			conditions.AwaitedUpload(&t) != nil && t.Status.UploadAttempt < run.Spec.UploadAttempt
	})
}

// awaitedUploads returns the message of each node whose files are not in the bucket, for a reason.
func awaitedUploads(tasks []task, reason v1alpha2.Reason) (messages []string) {
	for _, t := range inOrderOfFinish(tasks) {
		if c := conditions.AwaitedUpload(t); c != nil && c.Reason == string(reason) {
			messages = append(messages, c.Message)
		}
	}
	return messages
}

// reportUploads sets Uploaded on a finished Run. It is True only on the word of every Task that
// may have files.
func reportUploads(status *v1alpha2.RunStatus, run *v1alpha2.NodeObservabilityRun, seen knownTasks, recordFault error, now time.Time) {
	write := conditions.For(&status.Conditions, run.Generation, now)
	var uploaded int32
	for i := range seen.tasks {
		if meta.IsStatusConditionTrue(seen.tasks[i].Status.Conditions, v1alpha2.ConditionUploaded) {
			uploaded++
		}
	}
	failed, unconfirmed := awaitedUploads(seen.tasks, v1alpha2.ReasonUploadFailed), awaitedUploads(seen.tasks, v1alpha2.ReasonUploadUnconfirmed)
	switch withoutFiles := int32(len(seen.tasks)) - uploaded; {
	case uploading(run, seen.tasks):
		write.SetUnknown(v1alpha2.ConditionUploaded, v1alpha2.ReasonProgressing, "Uploading again.")
	case len(failed) > 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed,
			fmt.Sprintf("The files of %s are not in the bucket. %s", countNodes(int32(len(failed))), failed[0]))
	case seen.missing(run) > 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadUnconfirmed, fmt.Sprintf(
			"Someone deleted the Tasks of %s, so their upload is not confirmed. kubectl nodeobs get finds what there is.", countNodes(seen.missing(run))))
	case recordFault != nil:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadFailed, recordProblem(recordFault).Message)
	case len(unconfirmed) > 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonUploadUnconfirmed,
			fmt.Sprintf("The upload from %s is not confirmed. %s", countNodes(int32(len(unconfirmed))), unconfirmed[0]))
	case uploaded == 0:
		write.Set(v1alpha2.ConditionUploaded, false, v1alpha2.ReasonNoFiles, "No node left a file, so the bucket has only run.json.")
	case withoutFiles > 0:
		write.Set(v1alpha2.ConditionUploaded, true, v1alpha2.ReasonUploaded,
			fmt.Sprintf("The files of %s are in %s, and %s left none.", countNodes(uploaded), status.Output, countNodes(withoutFiles)))
	default:
		write.Set(v1alpha2.ConditionUploaded, true, v1alpha2.ReasonUploaded, "The files are in "+status.Output+".")
	}
}

func failRecord(status *v1alpha2.RunStatus, generation int64, fault error, now time.Time) {
	problem := recordProblem(fault)
	status.Failures = appendUpTo(maxProblems, status.Failures, *problem)
	if meta.IsStatusConditionTrue(status.Conditions, v1alpha2.ConditionSucceeded) {
		conditions.For(&status.Conditions, generation, now).SetOutcome(v1alpha2.OutcomePartial, describe(status.Counts)+" "+problem.Message)
	}
}

func recordProblem(fault error) *v1alpha2.Problem {
	return new(v1alpha2.ReasonUploadFailed.Problemf(
		"The manager cannot write run.json: %s. It keeps trying; see the NodeObservability's StorageReady condition.", protocol.Detail(fault.Error())))
}
