// Package usage is the manager's side of a Trigger's usage source: it tells the agents the thresholds, and
// keeps what they report. The package protocol describes the exchange.
//
// All agents share one ServiceAccount, so the API server cannot say which of them wrote a report. A report
// therefore names no node. It counts for the node of the agent's pod whose UID it has, and an agent has no
// right to read another's pod or report.
package usage

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// reportLifetime is for how long a report holds if no other follows it, as when its node is cut off.
const reportLifetime = protocol.UsageHeartbeat + time.Minute

// Reports holds what each node's agent has last reported. Its size depends only on the number of nodes.
type Reports struct {
	// Cache has the operator's pods.
	Cache     client.Reader
	Clock     clock.PassiveClock
	Namespace string

	mu     sync.Mutex
	byNode map[string]*nodeReport
}

type nodeReport struct {
	pod types.UID
	// created and number order an agent's reports, which a list has in no order.
	created time.Time
	number  int64
	// heard is when it arrived, by the manager's clock.
	heard time.Time
	spans map[protocol.Threshold]Span
}

// Span is the time in which a node has met a threshold.
type Span struct {
	Began time.Time
	// Ended is zero while the node still meets it.
	Ended time.Time
}

// Take notes an agent's Event, and reports whether it counts. live says that a watch has just brought it.
func (r *Reports) Take(ctx context.Context, e *corev1.Event, live bool) bool {
	heard := r.Clock.Now()
	if !live && e.CreationTimestamp.Time.Before(heard) {
		heard = e.CreationTimestamp.Time // The API server writes this one, and the node all other times.
	}
	var pod corev1.Pod
	err := r.Cache.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: e.InvolvedObject.Name}, &pod, client.UnsafeDisableDeepCopy)
	if err != nil || e.Namespace != r.Namespace || pod.UID != e.InvolvedObject.UID || !IsReporter(&pod) || r.Clock.Since(heard) > reportLifetime {
		return false
	}
	report, err := protocol.DecodeUsageReport(e.Annotations[protocol.UsageAnnotation])
	if err != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Cannot read an agent's report", "node", pod.Spec.NodeName, "error", err)
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	next := &nodeReport{pod: pod.UID, created: e.CreationTimestamp.Time, number: report.Number, heard: heard, spans: map[protocol.Threshold]Span{}}
	before := r.byNode[pod.Spec.NodeName]
	if before == nil || before.pod != pod.UID || heard.Sub(before.heard) > reportLifetime {
		before = &nodeReport{}
	} else if cmp.Or(next.created.Compare(before.created), cmp.Compare(next.number, before.number)) <= 0 {
		return false
	}
	// One that has just ended is kept until the next report, as it may not have been looked at yet.
	for threshold, span := range before.spans {
		if span.Ended.IsZero() {
			next.spans[threshold] = Span{Began: span.Began, Ended: heard}
		}
	}
	for _, met := range report.Met {
		span, goesOn := next.spans[met.Threshold]
		if !goesOn {
			span.Began = heard.Add(-time.Duration(met.Seconds) * time.Second)
		}
		next.spans[met.Threshold] = Span{Began: span.Began}
	}
	if r.byNode == nil {
		r.byNode = map[string]*nodeReport{}
	}
	r.byNode[pod.Spec.NodeName] = next
	return true
}

// Meeting returns the nodes that meet a threshold or have just stopped to. agents has the pod that reports for
// each node now: what an earlier one has said is void.
func (r *Reports) Meeting(threshold protocol.Threshold, agents map[string]types.UID) map[string]Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byNode, func(_ string, report *nodeReport) bool { return r.Clock.Since(report.heard) > reportLifetime })
	spans := map[string]Span{}
	for node, report := range r.byNode {
		if span, met := report.spans[threshold]; met && agents[node] == report.pod {
			spans[node] = span
		}
	}
	return spans
}

// Forget drops all reports.
func (r *Reports) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byNode = nil
}

// IsReporter reports whether one of the operator's pods is an agent that reports usage, now or once it runs.
func IsReporter(pod *corev1.Pod) bool {
	return pod.Annotations[protocol.ReportsUsageAnnotation] == "true" && pod.Spec.NodeName != ""
}

// IsReporting ignores readiness, as no pod on a NotReady node is ready.
func IsReporting(pod *corev1.Pod) bool {
	return IsReporter(pod) && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// Agents returns the UID of the pod that reports for each node.
func (r *Reports) Agents(ctx context.Context) (map[string]types.UID, error) {
	var pods corev1.PodList
	if err := r.Cache.List(ctx, &pods, client.InNamespace(r.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	agents := map[string]types.UID{}
	for i := range pods.Items {
		if pod := &pods.Items[i]; IsReporting(pod) {
			agents[pod.Spec.NodeName] = pod.UID
		}
	}
	return agents, nil
}
