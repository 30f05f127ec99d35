package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// A Trigger's usage source works through two kinds of object in the operator's namespace. The manager lists
// the thresholds in one ConfigMap, which every agent watches. An agent creates an Event about its own pod when
// the thresholds that its node meets change. It can neither read nor change an Event, its own or another's.
const (
	// ThresholdsConfigMap exists while some Trigger has a usage source. Its ThresholdsKey holds a JSON list of [Threshold].
	ThresholdsConfigMap = "node-observability-usage"
	ThresholdsKey       = "thresholds.json"
	// MaxThresholds is the most that all Triggers can have together.
	MaxThresholds = 128

	// UsageReason is the reason of an agent's Event, and UsageAnnotation holds its [UsageReport] as JSON.
	UsageReason     = "DaemonUsage"
	UsageAnnotation = v1alpha2.Group + "/usage"
	// UsageHeartbeat is how often an agent repeats a report that is not empty.
	UsageHeartbeat = 5 * time.Minute

	// ReportsUsageAnnotation is on the pod of an agent that does all this. One of the first release does not.
	ReportsUsageAnnotation = v1alpha2.Group + "/reports-usage"
)

// maxUsageText has room for MaxThresholds.
const maxUsageText = 32 << 10

// Threshold is a use of CPU or of memory that a daemon must keep up for a time. It names no Trigger.
type Threshold struct {
	Target v1alpha2.Target `json:"target"`
	// One of MilliCores and Bytes is set.
	MilliCores int64 `json:"milliCores,omitempty"`
	Bytes      int64 `json:"bytes,omitempty"`
	ForMillis  int64 `json:"forMillis,omitempty"`
}

// ThresholdsOf returns the one or two of a usage source.
func ThresholdsOf(source *v1alpha2.UsageSource) (thresholds []Threshold) {
	if source.CPU != nil {
		thresholds = append(thresholds, Threshold{Target: source.Target, MilliCores: source.CPU.MilliValue(), ForMillis: source.For.Milliseconds()})
	}
	if source.Memory != nil {
		thresholds = append(thresholds, Threshold{Target: source.Target, Bytes: source.Memory.Value(), ForMillis: source.For.Milliseconds()})
	}
	return thresholds
}

// For is how long the use must last.
func (t Threshold) For() time.Duration { return time.Duration(t.ForMillis) * time.Millisecond }

// ReachedBy reports whether one reading is at the threshold or above.
func (t Threshold) ReachedBy(cores float64, residentBytes int64) bool {
	return t.MilliCores > 0 && 1000*cores >= float64(t.MilliCores) || t.Bytes > 0 && residentBytes >= t.Bytes
}

// Compare gives thresholds an order that stays the same.
func (t Threshold) Compare(other Threshold) int {
	return cmp.Or(cmp.Compare(t.Target, other.Target), cmp.Compare(t.MilliCores, other.MilliCores), cmp.Compare(t.Bytes, other.Bytes), cmp.Compare(t.ForMillis, other.ForMillis))
}

// String says that the threshold is met, as in "The kubelet has used 1.5 cores or more for 20s".
func (t Threshold) String() string {
	daemon, amount := "The runtime", humanize.IBytes(uint64(max(t.Bytes, 0)))+" of memory"
	if t.Target == v1alpha2.TargetKubelet {
		daemon = "The kubelet"
	}
	if t.MilliCores == 1000 {
		amount = "1 core"
	} else if t.MilliCores > 0 {
		amount = strconv.FormatFloat(float64(t.MilliCores)/1000, 'f', -1, 64) + " cores"
	}
	if t.ForMillis == 0 {
		return fmt.Sprintf("%s uses %s or more", daemon, amount)
	}
	return fmt.Sprintf("%s has used %s or more for %s", daemon, amount, words.Duration(t.For()))
}

// DecodeThresholds reads what the ConfigMap holds. No text is no thresholds.
func DecodeThresholds(text string) (thresholds []Threshold, _ error) {
	if text == "" {
		return nil, nil
	}
	if err := decodeUsage(text, &thresholds, func() int { return len(thresholds) }); err != nil {
		return nil, fmt.Errorf("%s of the ConfigMap %s: %w", ThresholdsKey, ThresholdsConfigMap, err)
	}
	return thresholds, nil
}

// UsageReport is all the thresholds that a node meets. It names no node: the manager takes that from the reporting pod.
type UsageReport struct {
	// Number counts the reports of one agent's process, to order those of one second.
	Number int64          `json:"number"`
	Met    []MetThreshold `json:"met"`
}

// MetThreshold is a threshold that a node meets.
type MetThreshold struct {
	Threshold
	// Seconds is for how long it has, beyond the threshold's own time. It needs no clock that agrees with the manager's.
	Seconds uint32 `json:"seconds"`
}

// DecodeUsageReport reads an Event's UsageAnnotation.
func DecodeUsageReport(text string) (report UsageReport, _ error) {
	if err := decodeUsage(text, &report, func() int { return len(report.Met) }); err != nil {
		return UsageReport{}, fmt.Errorf("the annotation %s: %w", UsageAnnotation, err)
	}
	return report, nil
}

func decodeUsage[T []Threshold | UsageReport](text string, into *T, count func() int) error {
	if len(text) > maxUsageText {
		return fmt.Errorf("it is over the limit of %d KiB", maxUsageText>>10)
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return err
	}
	if count() > MaxThresholds {
		return fmt.Errorf("it is over the limit of %d thresholds", MaxThresholds)
	}
	return nil
}
