// Package metrics tells Prometheus what the operator has done and how it is.
//
// No label names a node or a Run, so the number of series does not grow with the fleet
// or with use. A controller reports a change only once its status write has gone through.
// That write has a resourceVersion precondition, so no retry is counted twice.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
)

// otherReason stands for a reason that this version does not know, as from a newer runner.
const otherReason v1alpha2.Reason = "Other"

var (
	runs  = newResultCounter("nodeobs_runs_finished_total", "Runs that have ended, by result and by the reason of their first failure.")
	nodes = newResultCounter("nodeobs_nodes_finished_total", "Nodes whose share of a Run has ended, by result and by the reason of their first failure.")

	startLatency = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "nodeobs_node_start_duration_seconds",
		Help:    "Time from a node's turn until its runner was seen to run, to the second.",
		Buckets: []float64{1, 2, 3, 5, 10, 20, 30, 60, 120, 300},
	}, []string{"executor"})
	uploadBytes = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "nodeobs_upload_bytes_total",
		Help: "Size of the collected files that nodes have put in the bucket.",
	})
	uploadFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "nodeobs_upload_failures_total",
		Help: "Times that a node gave up on putting its files in the bucket.",
	})

	executors = []v1alpha2.Executor{v1alpha2.ExecutorJob, v1alpha2.ExecutorAgent, v1alpha2.ExecutorRelay}
)

func init() {
	for _, executor := range executors {
		startLatency.WithLabelValues(string(executor))
	}
	ctrlmetrics.Registry.MustRegister(runs, nodes, startLatency, uploadBytes, uploadFailures)
}

// RunFinished counts a Run whose end has just been recorded.
func RunFinished(run *v1alpha2.NodeObservabilityRun) { runs.count(run.Outcome(), run.Status.Failures) }

// TaskChanged counts what is new in a Task's status, which has just been recorded.
// uploaded is the bytes that its runner reported with that change.
func TaskChanged(before, after *v1alpha2.NodeObservabilityTask, uploaded int64) {
	if after.Finished() && !before.Finished() {
		nodes.count(after.Outcome(), after.Status.Failures)
		countCauses(after.Status.Causes)
	}
	if a := &after.Status.Attempt; before.Status.RunningTimestamp == nil && a.RunningTimestamp != nil &&
		a.StartTimestamp != nil && slices.Contains(executors, a.Executor) {
		startLatency.WithLabelValues(string(a.Executor)).Observe(max(a.RunningTimestamp.Sub(a.StartTimestamp.Time).Seconds(), 0))
	}
	if uploadFailed(after) && !uploadFailed(before) {
		uploadFailures.Inc()
	}
	uploadBytes.Add(float64(max(uploaded, 0))) // The figure is a node's, and a counter panics at a negative one.
}

func uploadFailed(t *v1alpha2.NodeObservabilityTask) bool {
	c := conditions.AwaitedUpload(t)
	return c != nil && c.Reason == string(v1alpha2.ReasonUploadFailed)
}

type resultCounter struct{ *prometheus.CounterVec }

// newResultCounter starts every series at zero, as increase() misses the event that a series is born with.
func newResultCounter(name, help string) resultCounter {
	c := resultCounter{prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"result", "reason"})}
	for _, outcome := range []v1alpha2.Outcome{v1alpha2.OutcomeSucceeded, v1alpha2.OutcomePartial, v1alpha2.OutcomeFailed, v1alpha2.OutcomeCancelled} {
		for _, reason := range append(v1alpha2.ProblemReasons(), otherReason) {
			c.series(outcome, reason)
		}
	}
	return c
}

func (c resultCounter) count(outcome v1alpha2.Outcome, failures []v1alpha2.Problem) {
	reason := otherReason
	if len(failures) > 0 && slices.Contains(v1alpha2.ProblemReasons(), failures[0].Reason) {
		reason = failures[0].Reason
	}
	c.series(outcome, reason).Inc()
}

// series gives a reason only to the results that fell short by a fault.
func (c resultCounter) series(outcome v1alpha2.Outcome, reason v1alpha2.Reason) prometheus.Counter {
	if outcome == v1alpha2.OutcomeSucceeded || outcome == v1alpha2.OutcomeCancelled {
		reason = ""
	}
	return c.WithLabelValues(string(outcome), string(reason))
}
