package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// otherKind stands for a kind that this version has no rule for, so that a node cannot add series.
const otherKind = "Other"

var (
	causes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "nodeobs_causes_total",
		Help: "Causes that nodes have found in their own files, by kind.",
	}, []string{"kind"})

	causeKinds = []string{otherKind}
)

func init() {
	for _, rule := range diagnosis.Rules {
		if rule.Family != "" {
			causeKinds = append(causeKinds, string(rule.Name))
		}
	}
	for _, kind := range causeKinds {
		causes.WithLabelValues(kind) // increase() misses the event that a series is born with.
	}
	ctrlmetrics.Registry.MustRegister(causes)
}

func countCauses(found []v1alpha2.Cause) {
	for _, cause := range found {
		causes.WithLabelValues(kindOf(cause)).Inc()
	}
}

func kindOf(cause v1alpha2.Cause) string {
	if slices.Contains(causeKinds, cause.Kind) {
		return cause.Kind
	}
	return otherKind
}
