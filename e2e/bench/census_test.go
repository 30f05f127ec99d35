//go:build bench

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// crowdedRun is what the program crowd prints for each run of the runner.
type crowdedRun struct {
	CPUSeconds float64
	PeakRSS    int64
	Census     bundletest.Files
}

func expectWholeCensus(files bundletest.Files, pods, processes int) {
	GinkgoHelper()
	var usage census.Pods
	var tree census.Processes
	var specs census.Workloads
	for kind, file := range map[*artifact.Kind]census.File{
		artifact.CensusPods: &usage, artifact.CensusProcesses: &tree, artifact.CensusWorkloads: &specs,
		artifact.CensusTables: new(census.Tables), artifact.CensusFileSystems: new(census.FileSystems),
	} {
		Expect(census.Read(files[kind.Pattern], file)).To(Succeed(), kind.Name)
		Expect(file.Head().Incomplete).To(BeEmpty())
	}
	Expect([]int{len(usage.Pods), len(specs.Pods)}).To(HaveEach(pods))
	Expect(len(tree.Processes)).To(BeNumerically(">", processes))
}

// The size of the made-up node, and the flags of a run that takes only its census.
const (
	crowdedPods, crowdedProcesses = 100, 2000
	censusAlone                   = "--duration=10s --profile=census"
)

// runCrowded runs the runner on one made-up node with each set of flags in turn, and checks that a census has all of that node.
func runCrowded(ctx context.Context, processes int, order ...string) map[string][]crowdedRun {
	GinkgoHelper()
	crowd, runs := filepath.Join(GinkgoT().TempDir(), "crowd"), map[string][]crowdedRun{}
	execute(exec.CommandContext(ctx, "go", "build", "-o", crowd, "./crowd"))
	args := []string{"-runner=" + program("runner"), fmt.Sprint("-pods=", crowdedPods), fmt.Sprint("-processes=", processes), "--"}
	printed := json.NewDecoder(strings.NewReader(execute(exec.CommandContext(ctx, crowd, append(args, order...)...))))
	for _, flags := range order {
		var run crowdedRun
		Expect(printed.Decode(&run)).To(Succeed())
		if strings.Contains(flags, "census") || !strings.Contains(flags, "--profile") {
			expectWholeCensus(run.Census, crowdedPods, processes)
		}
		runs[flags] = append(runs[flags], run)
	}
	return runs
}

// crowdedNode returns the made-up node's census, with the profiles and metrics of a real node.
func crowdedNode(ctx context.Context) bundletest.Files {
	GinkgoHelper()
	files := bundletest.RealNode(GinkgoTB())
	maps.Copy(files, runCrowded(ctx, crowdedProcesses, censusAlone)[censusAlone][0].Census)
	return files
}

var _ = Describe("The census", Ordered, ContinueOnFailure, func() {
	const pods, processes, rounds = crowdedPods, crowdedProcesses, 3

	measure := func(ctx context.Context, processes int, flags ...string) map[string][]crowdedRun {
		GinkgoHelper()
		return runCrowded(ctx, processes, slices.Repeat(flags, rounds)...)
	}
	cpuOf := func(runs []crowdedRun) float64 {
		var seconds []float64
		for _, run := range runs {
			seconds = append(seconds, run.CPUSeconds)
		}
		return median(seconds)
	}
	// recordCost takes the flags of a run with a census, and of the same run without one.
	recordCost := func(ctx context.Context, what, with, without string) {
		runs, peak := measure(ctx, processes, with, without), int64(0)
		for _, run := range runs[with] {
			peak = max(peak, run.PeakRSS)
		}
		record(figure{
			What: what + ", on 100 pods and 2,000 processes: CPU", Value: cpuOf(runs[with]) - cpuOf(runs[without]), Unit: "s", Target: under(0.5),
			Detail: fmt.Sprintf("the runner takes %.2f s with it and %.2f s without, as medians of %d", cpuOf(runs[with]), cpuOf(runs[without]), rounds),
		})
		record(figure{What: "The same: the runner's peak RSS", Value: float64(peak) / mib, Unit: "MiB", Target: under(64), Detail: fmt.Sprint("the most of ", rounds)})
	}

	It("is light on a crowded node", func(ctx context.Context) {
		const diagnose = "--duration=10s --profile=cpu,heap,goroutine,stacks"
		recordCost(ctx, "The census of `diagnose`", diagnose+",census", diagnose)
	})

	It("is light beside the samples of the whole node", func(ctx context.Context) {
		const diagnose = "--duration=10s --profile=cpu,heap,goroutine,stacks,census,nodecpu"
		var peak int64
		for _, run := range measure(ctx, processes, diagnose)[diagnose] {
			peak = max(peak, run.PeakRSS)
		}
		record(figure{
			What: "`diagnose` with `NodeCPU`, on 100 pods and 2,000 processes: the runner's peak RSS", Value: float64(peak) / mib, Unit: "MiB", Target: under(64),
			Detail: fmt.Sprint("the most of ", rounds),
		})
	})

	It("is light in a default Run", func(ctx context.Context) {
		recordCost(ctx, "The implied census of a 30 s Run", "--duration=30s", "--duration=30s --profile=cpu,heap,goroutine")
	})

	It("grows no faster than the processes", func(ctx context.Context) {
		pidMax, err := os.ReadFile("/proc/sys/kernel/pid_max")
		Expect(err).NotTo(HaveOccurred())
		// The benchmark takes no more than a quarter of the machine's PIDs and memory.
		const processMemory = 256 * kib
		many := int(min(10*processes, integer(strings.TrimSpace(string(pidMax)))/4, procBytes("/proc/meminfo", "MemAvailable")/4/processMemory))
		many -= many % (10 * pods)
		fewer, more := cpuOf(measure(ctx, many/10, censusAlone)[censusAlone]), cpuOf(measure(ctx, many, censusAlone)[censusAlone])
		record(figure{
			What: fmt.Sprintf("A census of %d processes against one of %d: CPU", many, many/10), Value: more / fewer, Unit: "times", Target: atMost(12),
			Detail: fmt.Sprintf("%.2f s against %.2f s, the medians of %d", more, fewer, rounds),
		})
	})

	It("is quick to report on", func(ctx context.Context) {
		const nodes = 500
		dir := bundletest.Fleet(slices.Repeat([]bundletest.Files{crowdedNode(ctx)}, nodes)...).Write(GinkgoTB())
		var took, cpu []float64
		for range rounds {
			cmd, began := exec.CommandContext(ctx, program("kubectl-nodeobs"), "report", dir, "--output=json"), time.Now()
			printed := execute(cmd)
			took, cpu = append(took, time.Since(began).Seconds()), append(cpu, (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds())
			var report diagnosis.Report
			Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
			Expect(report.Nodes).To(HaveLen(nodes))
			Expect(report.WithoutCensus()).To(BeEmpty())
		}
		record(figure{
			What: "`report` of 500 such nodes", Value: slices.Max(took), Unit: "s", Target: under(10),
			Detail: fmt.Sprintf("the most of %d; %.1f CPU-seconds", rounds, slices.Max(cpu)),
		})
	})
})
