package run

import (
	"context"
	"fmt"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// start records the plan, creates every Task, and then sets startTimestamp, which
// releases them. After a crash in between it plans afresh: no Task has begun, and a
// plan read back from the status could be a forgery.
func (r *Reconciler) start(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (recheck time.Time, err error) {
	// A live read, as settings and a Run are often applied in one breath.
	config, err := settings.Read(ctx, r.Live)
	if err != nil {
		return time.Time{}, err
	}
	all, err := nodes.List(ctx, r.Client)
	if err != nil {
		return time.Time{}, err
	}

	now := r.Clock.Now()
	if until := plan.AwaitsConfigUntil(run, config); now.Before(until) {
		return until, r.record(ctx, run, pending(run, "Waiting for the NodeObservability "+v1alpha2.ConfigName+".", now))
	}
	resolved, problem := plan.Resolve(run, config, r.Namespace, r.Image)
	if problem != nil {
		return time.Time{}, r.record(ctx, run, refused(run, *problem, now))
	}
	resolved.ClusterID = r.ClusterID
	chosen, problem := plan.ChooseNodes(run, &config.NodeObservabilitySpec, all)
	if problem != nil {
		status := refused(run, *problem, now)
		r.tryToPublish(ctx, run, status, resolved, nil)
		return time.Time{}, r.record(ctx, run, status)
	}

	resuming := run.Status.Plan != nil
	planned := pending(run, "Creating a Task for each node.", now)
	planned.Plan = resolved
	if err := r.record(ctx, run, planned); err != nil {
		return time.Time{}, err
	}
	if err := r.createTasks(ctx, run, resolved, chosen, resuming); err != nil {
		if !givesUp(run, err, r.Clock.Now()) {
			return time.Time{}, fmt.Errorf("creating Tasks: %w", err)
		}
		return time.Time{}, r.record(ctx, run, refused(run, v1alpha2.ReasonAdmissionDenied.Problemf(
			"The API server refused a Task: %s. Allow NodeObservabilityTasks in the namespace %s, then create a new Run.",
			protocol.Detail(err.Error()), r.Namespace), r.Clock.Now()))
	}
	return time.Time{}, r.record(ctx, run, started(run, len(chosen), r.Clock.Now()))
}

// givesUp reports whether an error in creating Tasks ends the Run. A quota or a
// failing webhook gets until startTimeout; an API server that is away, as long as it takes.
func givesUp(run *v1alpha2.NodeObservabilityRun, err error, now time.Time) bool {
	overdue := now.After(run.CreationTimestamp.Add(run.Spec.StartTimeout.Duration))
	return admission.Classify(err).EndsAttempt(overdue)
}

func pending(run *v1alpha2.NodeObservabilityRun, message string, now time.Time) *v1alpha2.RunStatus {
	status := run.Status.DeepCopy()
	write := conditions.For(&status.Conditions, run.Generation, now)
	write.Set(v1alpha2.ConditionReady, false, v1alpha2.ReasonProgressing, message)
	write.SetOutcome(v1alpha2.OutcomePending, message)
	return status
}

func started(run *v1alpha2.NodeObservabilityRun, nodes int, now time.Time) *v1alpha2.RunStatus {
	status := run.Status.DeepCopy()
	status.StartTimestamp = new(metav1.NewTime(now))
	status.Counts = &v1alpha2.NodeCounts{Total: int32(nodes), Pending: int32(nodes)}
	status.Output = path.Join(status.Plan.Storage.HostPath.Path, status.Plan.Folder)
	write := conditions.For(&status.Conditions, run.Generation, now)
	if s3 := status.Plan.Storage.S3; s3 != nil {
		status.Output = bucket.URL(protocol.DestinationOf(s3), status.Plan.Folder)
		write.SetUnknown(v1alpha2.ConditionUploaded, v1alpha2.ReasonProgressing, "Each node uploads when it has collected.")
	}
	write.Set(v1alpha2.ConditionReady, true, v1alpha2.ReasonReady, "Started on "+countNodes(status.Counts.Total)+".")
	write.SetOutcome(v1alpha2.OutcomePending, describe(status.Counts))
	return status
}

// refused ends a Run that never started.
func refused(run *v1alpha2.NodeObservabilityRun, problem v1alpha2.Problem, now time.Time) *v1alpha2.RunStatus {
	status := run.Status.DeepCopy()
	status.FinishedTimestamp = new(metav1.NewTime(now))
	status.Counts = &v1alpha2.NodeCounts{}
	status.Failures = []v1alpha2.Problem{problem}
	outcome := v1alpha2.OutcomeFailed
	if problem.Reason == v1alpha2.ReasonCancelled {
		outcome = v1alpha2.OutcomeCancelled
	}
	write := conditions.For(&status.Conditions, run.Generation, now)
	write.Set(v1alpha2.ConditionReady, false, problem.Reason, problem.Message)
	write.SetOutcome(outcome, problem.Message)
	return status
}
