package analysis

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"

	. "github.com/onsi/gomega"
)

func TestGarbageStopsGrowingWithTheLiveHeap(t *testing.T) {
	// The tuning lasts as long as its process, so it gets one of its own.
	const inChild = "NODEOBS_TEST_TUNE_GC"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GOGC=")
		if printed, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, printed)
		}
		return
	}
	percent := func() uint64 {
		runtime.GC()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(setting)
		return setting[0].Value.Uint64()
	}
	TuneGC()
	for _, step := range []struct{ liveMiB, percent int }{{0, 300}, {120, 160}, {400, 100}, {0, 300}} {
		live := make([]byte, step.liveMiB<<20)
		NewWithT(t).Eventually(percent, "30s").Should(BeNumerically("~", step.percent, 10), "with %d MiB live", step.liveMiB)
		runtime.KeepAlive(live)
	}
}
