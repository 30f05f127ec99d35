package evidence

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// The kubelet's metrics that a report uses.
const (
	MetricRelist      = "kubelet_pleg_relist_duration_seconds"
	MetricRuntime     = "kubelet_runtime_operations_duration_seconds"
	MetricEventedPLEG = "kubelet_evented_pleg_connection_success_count"
	MetricPodStart    = "kubelet_pod_start_sli_duration_seconds"
	MetricPods        = "kubelet_running_pods"
	MetricGoroutines  = "go_goroutines"
	MetricRSS         = "process_resident_memory_bytes"
	MetricStart       = "process_start_time_seconds"
)

// The metrics that are used only series by series.
const (
	metricRuntimeErrors = "kubelet_runtime_operations_errors_total"
	metricRequests      = "kubelet_http_requests_total"
)

// A kubelet has under 200 series of usedMetrics.
const (
	maxUsedSeries = 10_000
	maxUsedSize   = 1 << 20
)

var usedMetrics = []string{
	MetricRelist + "_sum", MetricRelist + "_count", MetricRuntime + "_sum", MetricRuntime + "_count",
	MetricPodStart + "_sum", MetricPodStart + "_count", metricRuntimeErrors, metricRequests,
	MetricEventedPLEG, MetricPods, MetricGoroutines, MetricRSS, MetricStart,
}

// Metrics is what a report uses of the kubelet's.
type Metrics struct {
	// Totals holds each metric's sum over its series, if the kubelet has it. Of the runtime's
	// operations, only the list and status calls count.
	Totals map[string]float64
	// Operations are the calls to the runtime, by the kubelet's name for them, such as run_podsandbox.
	Operations map[string]Operations
	// Requests counts those that the kubelet has served, by the first element of their path.
	Requests map[string]float64
}

// Operations are the calls of one kind since the kubelet started.
type Operations struct{ Count, Seconds, Errors float64 }

// ReadMetrics returns nil if the node has no metrics of that moment that can be used.
func ReadMetrics(r *bundle.Reader, moment artifact.Moment) (m *Metrics) {
	r.Load(artifact.MetricsFile(moment), bundle.MaxFileSize, func(data []byte) (err error) {
		m, err = ParseMetrics(data)
		return err
	})
	return m
}

// ParseMetrics reads the text that the kubelet serves at /metrics.
func ParseMetrics(data []byte) (*Metrics, error) {
	// Parsing all of a kubelet's 2,000 lines would take longer than its profiles do.
	var used bytes.Buffer
	var lines int
	for line := range bytes.Lines(data) {
		series, _, _ := bytes.Cut(line, []byte(" "))
		if name, _, _ := bytes.Cut(series, []byte("{")); slices.Contains(usedMetrics, string(name)) {
			if lines++; lines > maxUsedSeries || used.Len()+len(line) > maxUsedSize {
				return nil, fmt.Errorf("the series that a report uses are over the limit of %d, or of %d MiB", maxUsedSeries, maxUsedSize>>20)
			}
			used.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&used)
	if err != nil {
		return nil, fmt.Errorf("it is not the kubelet's metrics: %w", err)
	}
	if len(families) == 0 {
		return nil, fmt.Errorf("it is not the kubelet's metrics: it has no %s", MetricGoroutines)
	}
	m := &Metrics{Totals: map[string]float64{}, Operations: map[string]Operations{}, Requests: map[string]float64{}}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if value := series.GetUntyped().GetValue(); math.Abs(value) < math.MaxInt64 {
				m.add(name, labels, value)
			}
		}
	}
	return m, nil
}

func (m *Metrics) add(metric string, labels map[string]string, value float64) {
	if metric == metricRequests {
		m.Requests[labels["path"]] += value
	}
	name, isOperation := labels["operation_type"]
	if !isOperation || IsQuery(name) {
		m.Totals[metric] += value
	}
	if !isOperation {
		return
	}
	operations := m.Operations[name]
	switch metric {
	case MetricRuntime + "_count":
		operations.Count += value
	case MetricRuntime + "_sum":
		operations.Seconds += value
	case metricRuntimeErrors:
		operations.Errors += value
	}
	m.Operations[name] = operations
}

// IsQuery picks the runtime operations that should always be quick, unlike a pull or a stop.
func IsQuery(operation string) bool {
	return strings.HasPrefix(operation, "list_") || strings.HasSuffix(operation, "status") || operation == "version"
}

// Get returns a total, or nil if the kubelet lacks the metric or m is nil.
func (m *Metrics) Get(name string) *float64 {
	if m == nil {
		return nil
	}
	if value, ok := m.Totals[name]; ok {
		return &value
	}
	return nil
}
