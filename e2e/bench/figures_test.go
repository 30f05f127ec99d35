//go:build bench

package bench_test

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A figure is one row of the table that the suite prints.
type figure struct {
	What  string
	Value float64
	// Unit is that of both the value and the target, such as "MiB" or "times".
	Unit string
	// Target is left out of a figure that only informs.
	Target target
	// Detail says what the value was made from, such as the two sides of a ratio.
	Detail string
}

type target struct {
	relation string
	bound    float64
	holds    func(value float64) bool
}

func atMost(bound float64) target {
	return target{"at most", bound, func(value float64) bool { return value <= bound }}
}

func under(bound float64) target {
	return target{"under", bound, func(value float64) bool { return value < bound }}
}

func over(bound float64) target {
	return target{"over", bound, func(value float64) bool { return value > bound }}
}

var (
	figures []figure
	misses  []string
)

// record adds a figure to the table. A miss fails the spec only once it has ended, so
// that the rest of it is still measured.
func record(f figure) {
	figures = append(figures, f)
	GinkgoWriter.Println(f.row())
	if f.missed() {
		misses = append(misses, f.row())
	}
}

func (f figure) missed() bool { return f.Target.holds != nil && !f.Target.holds(f.Value) }

func (f figure) row() string {
	var wanted, verdict string
	if f.Target.holds != nil {
		wanted, verdict = f.Target.relation+" "+quantity(f.Target.bound, f.Unit), "met"
	}
	if f.missed() {
		verdict = "**missed**"
	}
	return "| " + strings.Join([]string{f.What, quantity(f.Value, f.Unit), wanted, verdict, f.Detail}, " | ") + " |"
}

// quantity keeps three significant digits, and every digit before the point.
func quantity(value float64, unit string) string {
	number := strconv.FormatFloat(value, 'g', 3, 64)
	if math.Abs(value) >= 100 {
		number = strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strings.TrimSpace(number + " " + unit)
}

// On a virtual machine, a miss may be the fault of the host's other guests, so each spec says how much time they took.
var _ = BeforeEach(func() {
	began, stolenBefore := time.Now(), stolenSeconds()
	DeferCleanup(func() {
		stolen := (stolenSeconds() - stolenBefore) / time.Since(began).Seconds() / float64(runtime.NumCPU())
		GinkgoWriter.Printf("The machine's host took %.1f%% of its CPUs meanwhile.\n", 100*stolen)
	})
})

func stolenSeconds() float64 {
	GinkgoHelper()
	proc, err := procfs.NewDefaultFS()
	Expect(err).NotTo(HaveOccurred())
	stat, err := proc.Stat()
	Expect(err).NotTo(HaveOccurred())
	return stat.CPUTotal.Steal
}

var _ = AfterEach(func() {
	missed := misses
	misses = nil
	if len(missed) > 0 {
		Fail("Missed:\n" + strings.Join(missed, "\n"))
	}
})

var _ = AfterSuite(func() {
	fmt.Print("\n| What | Measured | Target | | Detail |\n|---|---|---|---|---|\n")
	for _, f := range figures {
		fmt.Println(f.row())
	}
	fmt.Printf("\nMeasured on %s.\n\n", hardware())
})

func hardware() string {
	GinkgoHelper()
	cpus, err := os.ReadFile("/proc/cpuinfo")
	Expect(err).NotTo(HaveOccurred())
	model := runtime.GOARCH // Arm names no model.
	if match := regexp.MustCompile(`(?m)^model name\s*: (.+)$`).FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	var system unix.Utsname
	Expect(unix.Uname(&system)).To(Succeed())
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux %s, %s", runtime.NumCPU(), model,
		float64(procBytes("/proc/meminfo", "MemTotal"))/(1<<30), unix.ByteSliceToString(system.Release[:]), runtime.Version())
}

func median[T time.Duration | float64 | int64](samples []T) T {
	GinkgoHelper()
	Expect(samples).NotTo(BeEmpty(), "There is nothing to take the median of.")
	return analysis.Median(samples)
}
