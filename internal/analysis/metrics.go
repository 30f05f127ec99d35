package analysis

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The kubelet's metrics that a report uses.
const (
	metricRelist      = "kubelet_pleg_relist_duration_seconds"
	metricRuntime     = "kubelet_runtime_operations_duration_seconds"
	metricEventedPLEG = "kubelet_evented_pleg_connection_success_count"
	metricPods        = "kubelet_running_pods"
	metricGoroutines  = "go_goroutines"
	metricRSS         = "process_resident_memory_bytes"
	metricStart       = "process_start_time_seconds"
)

// A kubelet has under 100 series of usedMetrics.
const (
	maxUsedSeries = 10_000
	maxUsedSize   = 1 << 20
)

var usedMetrics = []string{
	metricRelist + "_sum", metricRelist + "_count", metricRuntime + "_sum", metricRuntime + "_count",
	metricEventedPLEG, metricPods, metricGoroutines, metricRSS, metricStart,
}

// metrics holds the total of each of usedMetrics that the kubelet has.
type metrics map[string]float64

func (r *reader) readMetrics(moment artifact.Moment) (m metrics) {
	r.load(artifact.MetricsFile(moment), maxTextSize, func(data []byte) (err error) {
		m, err = parseMetrics(data)
		return err
	})
	return m
}

func parseMetrics(data []byte) (metrics, error) {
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
		return nil, fmt.Errorf("it is not the kubelet's metrics: it has no %s", metricGoroutines)
	}
	m := metrics{}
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

func (m metrics) get(name string) *float64 {
	if value, ok := m[name]; ok {
		return &value
	}
	return nil
}

// Latency is how long the operations took that ended within the window.
type Latency struct {
	Count       int     `json:"count"`
	MeanSeconds float64 `json:"meanSeconds"`
}

func latencyBetween(before, after metrics, histogram string) *Latency {
	count, seconds := after[histogram+"_count"]-before[histogram+"_count"], after[histogram+"_sum"]-before[histogram+"_sum"]
	switch {
	case before == nil || after.get(histogram+"_count") == nil || count < 0 || seconds < 0:
		return nil
	case count < 1:
		return &Latency{}
	}
	return &Latency{Count: int(count), MeanSeconds: seconds / count}
}
