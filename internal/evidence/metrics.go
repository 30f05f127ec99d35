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
	MetricPods        = "kubelet_running_pods"
	MetricGoroutines  = "go_goroutines"
	MetricRSS         = "process_resident_memory_bytes"
	MetricStart       = "process_start_time_seconds"
)

// A kubelet has under 100 series of usedMetrics.
const (
	maxUsedSeries = 10_000
	maxUsedSize   = 1 << 20
)

var usedMetrics = []string{
	MetricRelist + "_sum", MetricRelist + "_count", MetricRuntime + "_sum", MetricRuntime + "_count",
	MetricEventedPLEG, MetricPods, MetricGoroutines, MetricRSS, MetricStart,
}

// Metrics holds the total over its series of each metric that a report uses, if the kubelet has it.
// Of the runtime's operations, only the list and status calls count.
type Metrics map[string]float64

// ReadMetrics returns nil if the node has no metrics of that moment that can be used.
func ReadMetrics(r *bundle.Reader, moment artifact.Moment) (m Metrics) {
	r.Load(artifact.MetricsFile(moment), bundle.MaxFileSize, func(data []byte) (err error) {
		m, err = ParseMetrics(data)
		return err
	})
	return m
}

// ParseMetrics reads the text that the kubelet serves at /metrics.
func ParseMetrics(data []byte) (Metrics, error) {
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
	m := Metrics{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			counts := true
			for _, label := range series.GetLabel() {
				counts = counts && (label.GetName() != "operation_type" || isQuery(label.GetValue()))
			}
			if value := series.GetUntyped().GetValue(); counts && math.Abs(value) < math.MaxInt64 {
				m[name] += value
			}
		}
	}
	return m, nil
}

// isQuery picks the runtime operations that should always be quick, unlike a pull or a stop.
func isQuery(operation string) bool {
	return strings.HasPrefix(operation, "list_") || strings.HasSuffix(operation, "status") || operation == "version"
}

// Get returns nil for a metric that the kubelet lacks.
func (m Metrics) Get(name string) *float64 {
	if value, ok := m[name]; ok {
		return &value
	}
	return nil
}
