package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Prometheus keeps the label namespace for the manager's own, and OpenShift overwrites it.
var scheduleLabels = []string{"schedule_namespace", "schedule"}

var (
	lastSuccess = prometheus.NewDesc("nodeobs_schedule_last_success_timestamp_seconds",
		"When a Run of the Schedule last succeeded. Absent until one has.", scheduleLabels, nil)
	scheduleFailing = prometheus.NewDesc("nodeobs_schedule_failing",
		"1 if the Schedule is not suspended, and either is not Ready or its last Run failed.", scheduleLabels, nil)
	settingsCondition = prometheus.NewDesc("nodeobs_settings_condition",
		"1 if the NodeObservability's condition is True, and else 0.", []string{"condition"}, nil)
)

// State returns what exports the objects' status while this manager leads. It reads the
// cache at each scrape, so a series is there after a restart and gone with its object.
func State(cache client.Reader) manager.RunnableFunc {
	return func(ctx context.Context) error { return export(ctx, &stateCollector{ctx: ctx, cache: cache}) }
}

// export serves a collector's series until ctx ends.
func export(ctx context.Context, collector prometheus.Collector) error {
	if err := ctrlmetrics.Registry.Register(collector); err != nil {
		return err
	}
	<-ctx.Done()
	ctrlmetrics.Registry.Unregister(collector)
	return nil
}

type stateCollector struct {
	// ctx is here because Collect is given none.
	ctx   context.Context
	cache client.Reader
}

func (*stateCollector) Describe(out chan<- *prometheus.Desc) {
	out <- lastSuccess
	out <- scheduleFailing
	out <- settingsCondition
}

func (c *stateCollector) Collect(out chan<- prometheus.Metric) {
	var schedules v1alpha2.NodeObservabilityScheduleList
	if err := c.cache.List(c.ctx, &schedules, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(lastSuccess, err)
	}
	for i := range schedules.Items {
		s := &schedules.Items[i]
		out <- flag(scheduleFailing, failing(s), s.Namespace, s.Name)
		if last := s.Status.LastSuccessfulTime; last != nil {
			out <- prometheus.MustNewConstMetric(lastSuccess, prometheus.GaugeValue, float64(last.Unix()), s.Namespace, s.Name)
		}
	}

	var config v1alpha2.NodeObservability
	if err := c.cache.Get(c.ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config); client.IgnoreNotFound(err) != nil {
		out <- prometheus.NewInvalidMetric(settingsCondition, err)
	}
	for _, kind := range []string{v1alpha2.ConditionReady, v1alpha2.ConditionStorageReady} {
		if condition := meta.FindStatusCondition(config.Status.Conditions, kind); condition != nil {
			out <- flag(settingsCondition, condition.Status == metav1.ConditionTrue, kind)
		}
	}
}

func failing(s *v1alpha2.NodeObservabilitySchedule) bool {
	lastFailed := s.Status.LastResult != nil && s.Status.LastResult.Outcome == v1alpha2.OutcomeFailed
	return !s.Spec.Suspend && (lastFailed || meta.IsStatusConditionFalse(s.Status.Conditions, v1alpha2.ConditionReady))
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	var value float64
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
