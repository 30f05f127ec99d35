package protocol

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestASourcesThresholdsInWordsAndOnTheWire(t *testing.T) {
	thresholds := slices.Concat(
		ThresholdsOf(&v1alpha2.UsageSource{
			Target: v1alpha2.TargetKubelet, CPU: new(resource.MustParse("1")), Memory: new(resource.MustParse("2Gi")), For: metav1.Duration{Duration: time.Minute},
		}),
		ThresholdsOf(&v1alpha2.UsageSource{Target: v1alpha2.TargetRuntime, CPU: new(resource.MustParse("250m"))}))
	const said = "[The kubelet has used 1 core or more for 1m The kubelet has used 2.0 GiB of memory or more for 1m The runtime uses 0.25 cores or more]"
	if got := fmt.Sprint(thresholds); got != said {
		t.Errorf("got %s, want %s", got, said)
	}
	// Agents and managers of different releases share this text.
	const sent = `[{"target":"Kubelet","milliCores":1000,"forMillis":60000},{"target":"Kubelet","bytes":2147483648,"forMillis":60000},{"target":"Runtime","milliCores":250}]`
	if got, err := DecodeThresholds(sent); err != nil || !slices.Equal(got, thresholds) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestTheLargestUsageReportIsReadAndNoLargerOne(t *testing.T) {
	largest := MetThreshold{Threshold{Target: v1alpha2.TargetKubelet, Bytes: 1 << 50, ForMillis: 900_000}, math.MaxUint32}
	of := func(count int) string {
		text, _ := json.Marshal(UsageReport{Met: slices.Repeat([]MetThreshold{largest}, count)})
		return string(text)
	}
	if report, err := DecodeUsageReport(of(MaxThresholds)); err != nil || report.Met[MaxThresholds-1] != largest {
		t.Errorf("got %v", err)
	}
	for text, want := range map[string]string{
		of(MaxThresholds + 1): "limit of 128 thresholds", of(1000): "limit of 32 KiB", "": "unexpected end", `{"met": [{"seconds": -1}]}`: "cannot unmarshal",
	} {
		if _, err := DecodeUsageReport(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want %q", text, err, want)
		}
	}
}
