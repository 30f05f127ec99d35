//go:build linux

package podusage

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

func TestAGroupThatWasReadLateKeepsItsRates(t *testing.T) {
	const window = 24 * time.Second
	used := census.Usage{CPUSeconds: 9, IOBytes: 600, OOMKills: 1, Memory: census.Level{Now: 7}, Waits: &census.Waits{CPU: 3}}
	for watched, want := range map[time.Duration]census.Usage{
		6 * time.Second:        {WatchedSeconds: 6, CPUSeconds: 36, IOBytes: 2400, OOMKills: 1, Memory: used.Memory, Waits: &census.Waits{CPU: 12}},
		36 * time.Second:       {WatchedSeconds: 36, CPUSeconds: 6, IOBytes: 400, OOMKills: 1, Memory: used.Memory, Waits: &census.Waits{CPU: 2}},
		22 * time.Second:       used,
		500 * time.Millisecond: used,
	} {
		NewWithT(t).Expect(fitToWindow(used, watched, window)).To(Equal(want), "watched for %s", watched)
	}
}
