package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
)

var (
	triggerLabels = []string{"trigger_namespace", "trigger"}

	triggerFired = prometheus.NewDesc("nodeobs_trigger_fired_total",
		"Runs that the Trigger has created.", triggerLabels, nil)
	triggerSuppressed = prometheus.NewDesc("nodeobs_trigger_suppressed_total",
		"Times that the Trigger's limits kept a node's trouble from getting a Run.", triggerLabels, nil)
	triggerFailing = prometheus.NewDesc("nodeobs_trigger_failing",
		"1 if the Trigger is not suspended, and is not Ready.", triggerLabels, nil)
	triggerLastCause = prometheus.NewDesc("nodeobs_trigger_last_cause_timestamp_seconds",
		"When the Trigger last fired a Run that found a cause of this kind, among the Runs that it still has.",
		[]string{"trigger_namespace", "trigger", "kind"}, nil)
)

// Triggers is like State, for Triggers. It is apart, as a manager works without their CRD.
func Triggers(cache client.Reader) manager.RunnableFunc {
	return func(ctx context.Context) error { return export(ctx, &triggerCollector{ctx: ctx, cache: cache}) }
}

type triggerCollector struct {
	// ctx is here because Collect is given none.
	ctx   context.Context
	cache client.Reader
}

func (*triggerCollector) Describe(out chan<- *prometheus.Desc) {
	out <- triggerFired
	out <- triggerSuppressed
	out <- triggerFailing
	out <- triggerLastCause
}

func (c *triggerCollector) Collect(out chan<- prometheus.Metric) {
	var triggers v1alpha2.NodeObservabilityTriggerList
	if err := c.cache.List(c.ctx, &triggers, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(triggerFired, err)
	}
	for i := range triggers.Items {
		t := &triggers.Items[i]
		out <- prometheus.MustNewConstMetric(triggerFired, prometheus.CounterValue, float64(t.Status.Fired), t.Namespace, t.Name)
		out <- prometheus.MustNewConstMetric(triggerSuppressed, prometheus.CounterValue, float64(t.Status.Suppressed), t.Namespace, t.Name)
		out <- flag(triggerFailing, !t.Spec.Suspend && meta.IsStatusConditionFalse(t.Status.Conditions, v1alpha2.ConditionReady), t.Namespace, t.Name)

		runs, err := childruns.List(c.ctx, c.cache, t, v1alpha2.LabelTrigger)
		if err != nil {
			out <- prometheus.NewInvalidMetric(triggerLastCause, err)
		}
		last := map[string]int64{}
		for _, run := range runs { // They are oldest first.
			for _, cause := range run.Status.Causes {
				last[kindOf(cause)] = run.CreationTimestamp.Unix()
			}
		}
		for kind, at := range last {
			out <- prometheus.MustNewConstMetric(triggerLastCause, prometheus.GaugeValue, float64(at), t.Namespace, t.Name, kind)
		}
	}
}
