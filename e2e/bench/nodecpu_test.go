//go:build bench

package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	samplingWindow = 30 * time.Second
	// samplingDir is on the node.
	samplingDir = "/var/lib/bench"
	// spinner is the name of a workload's process that does nothing but use CPU.
	spinner = "yes"
)

// cost is the kernel's account of a command.
type cost struct{ peakMiB, cpuSeconds float64 }

// samplingRound is one window, in which all of these were taken side by side.
type samplingRound struct {
	node *profile.Profile
	// ownKubelet and sampledKubelet are the kubelet's CPU profile, as it gave it and as the runner made it meanwhile.
	ownKubelet, sampledKubelet []byte
	// byProc is the CPU seconds that /proc gives the lasting processes in node's window, by name.
	byProc map[string]float64
	// perfStacks is what perf script printed.
	perfStacks                              string
	runner, standIn, perfRecord, perfScript cost
}

var _ = Describe("The whole node's CPU", Ordered, ContinueOnFailure, func() {
	const node, roundCount = "node-3", 3
	var rounds []samplingRound
	costs := func(of func(samplingRound) float64) (values []float64) {
		for _, round := range rounds {
			values = append(values, of(round))
		}
		return values
	}

	BeforeAll(func(ctx context.Context) {
		perf, err := cluster.Perf(ctx, checkout)
		Expect(err).NotTo(HaveOccurred())
		execute(exec.CommandContext(ctx, "go", "build", "-o", filepath.Dir(program("runner")), "./rusage")) // A node has that folder on its PATH.
		c := startRealCluster(ctx)
		Expect(os.MkdirAll(c.Node(node).Path(samplingDir), 0o700)).To(Succeed())
		token := c.kubectl(ctx, "create", "token", v1alpha2.RunnerServiceAccount)
		Expect(os.WriteFile(c.Node(node).Path(samplingDir+"/token"), []byte(token), 0o600)).To(Succeed())
		c.startLoad(ctx, node)
		c.keepBusy(ctx, node)
		for range roundCount {
			rounds = append(rounds, c.sampleSideBySide(ctx, node, perf))
		}
	})

	It("divides a kubelet's time as its own profile does", func(ctx context.Context) {
		var worst float64
		var detail string
		for i, round := range rounds {
			own, sampled := measureKubelet(ctx, round.ownKubelet), measureKubelet(ctx, round.sampledKubelet)
			Expect([]int64{own.Samples, sampled.Samples}).To(HaveEach(BeNumerically(">", 200)), "The kubelet is not loaded.")
			GinkgoWriter.Printf("Round %d: the kubelet's own profile has %.3f cores, and the sampled one %.3f\n", i+1, own.Value, sampled.Value)
			both := maps.Clone(own.Subsystems)
			maps.Copy(both, sampled.Subsystems)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				want, got := 100*own.Subsystems[name]/own.Value, 100*sampled.Subsystems[name]/sampled.Value
				GinkgoWriter.Printf("  %5.1f%% own  %5.1f%% sampled  %s\n", want, got, name)
				if math.Abs(got-want) >= worst {
					worst, detail = math.Abs(got-want), fmt.Sprintf("%s, %.1f%% against %.1f%% of %d samples; the worst of %d rounds", name, got, want, own.Samples, roundCount)
				}
			}
		}
		record(figure{What: "A sampled kubelet against its own profile: the largest difference in a subsystem's share", Value: worst, Unit: "points", Target: atMost(10), Detail: detail})
	})

	It("gives each busy process the time that /proc does", func() {
		const busyCores = 0.05
		byProc, sampled := map[string]float64{}, map[string]float64{}
		for _, round := range rounds {
			for name, seconds := range round.byProc {
				byProc[name] += seconds
			}
			for _, sample := range round.node.Sample {
				sampled[sample.Label[artifact.ProcessLabel][0]] += time.Duration(sample.Value[1]).Seconds()
			}
		}
		var worst float64
		var busy, details []string
		for _, name := range slices.Sorted(maps.Keys(byProc)) {
			line := fmt.Sprintf("%s %.1f s against %.1f s", name, sampled[name], byProc[name])
			GinkgoWriter.Println(line)
			if byProc[name] >= busyCores*roundCount*samplingWindow.Seconds() {
				worst, busy, details = max(worst, 100*math.Abs(sampled[name]/byProc[name]-1)), append(busy, name), append(details, line)
			}
		}
		Expect(busy).To(ContainElements("kubelet", spinner))
		record(figure{What: "A busy process's samples against `/proc`: the largest difference", Value: worst, Unit: "%", Target: atMost(15), Detail: strings.Join(details, ", ")})
	})

	It("names the Go programs", func() {
		for _, name := range []string{"kubelet", "containerd", "containerd-shim"} {
			n := namingOf(rounds, name)
			record(figure{What: "Samples with a Go name: " + name, Value: n.percent(n.total), Unit: "%", Target: over(95), Detail: n.String()})
		}
		n := namingOf(rounds, "runc")
		record(figure{What: "Samples with a Go name: runc", Value: n.percent(n.total), Unit: "%", Target: over(80), Detail: n.String()})
		record(figure{What: "The same, only while its Go runtime exists", Value: n.percent(n.total - n.outsideGo()), Unit: "%", Target: over(80)})
		record(perfsCeiling(rounds))
		record(figure{What: "runc's samples that were seen inside a pod", Value: 100 * float64(n.inPod) / float64(n.total), Unit: "%"})
	})

	It("costs little", func() {
		ours := median(costs(func(r samplingRound) float64 { return r.runner.cpuSeconds }))
		recording := median(costs(func(r samplingRound) float64 { return r.perfRecord.cpuSeconds }))
		naming := median(costs(func(r samplingRound) float64 { return r.perfScript.cpuSeconds }))
		record(figure{
			What: "`NodeCPU` for 30 s against `perf record` and `perf script`: CPU", Value: ours / (recording + naming), Unit: "times", Target: under(1),
			Detail: fmt.Sprintf("%.2f s against %.2f s and %.2f s, the medians of %d", ours, recording, naming, roundCount),
		})
		capacity := float64(runtime.NumCPU()) * samplingWindow.Seconds()
		used := median(costs(func(r samplingRound) (seconds float64) {
			for _, sample := range r.node.Sample {
				seconds += time.Duration(sample.Value[1]).Seconds()
			}
			return seconds
		}))
		record(figure{What: "The same, as a share of the node's CPUs", Value: 100 * ours / capacity, Unit: "%", Target: under(1), Detail: fmt.Sprintf("they were %.0f%% busy", 100*used/capacity)})
		record(figure{
			What: "The same: the runner's peak RSS", Value: slices.Max(costs(func(r samplingRound) float64 { return r.runner.peakMiB })), Unit: "MiB", Target: under(64),
			Detail: fmt.Sprintf("the most of %d; `perf script` takes %.0f MiB", roundCount, slices.Max(costs(func(r samplingRound) float64 { return r.perfScript.peakMiB }))),
		})
		record(figure{What: "The runner's CPU for a sampled kubelet alone", Value: median(costs(func(r samplingRound) float64 { return r.standIn.cpuSeconds })), Unit: "s"})
	})
})

// startLoad gives a node four exec probes a second, and a workload that uses 0.3 cores.
func (c *realCluster) startLoad(ctx context.Context, node string) {
	GinkgoHelper()
	probe := &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
		PeriodSeconds: 1, TimeoutSeconds: 30,
	}
	probed := corev1.Container{Command: []string{"sleep", "inf"}, LivenessProbe: probe, ReadinessProbe: probe}
	spinning := corev1.Container{
		Command:   []string{"sh", "-c", "exec /bin/" + spinner + " >/dev/null"},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("300m")}},
	}
	for name, container := range map[string]corev1.Container{"probed-1": probed, "probed-2": probed, "spinning": spinning} {
		container.Name, container.Image = "app", cluster.BusyboxImage
		Expect(c.api.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": "load"}},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
		})).To(Succeed())
	}
	c.kubectl(ctx, "wait", "pods", "--selector=app=load", "--for=condition=Ready", "--timeout="+patience.String())
}

// sampleSideBySide holds the kubelet's profiler itself, so that one of its two runners samples the kubelet instead.
func (c *realCluster) sampleSideBySide(ctx context.Context, name string, perf []string) (round samplingRound) {
	GinkgoHelper()
	node, seconds := c.Node(name), fmt.Sprint(samplingWindow.Seconds())
	collect := func(file string, flags ...string) ([]byte, cost) {
		printed, used := measureOn(ctx, node, append([]string{"runner", "collect", "--duration=" + seconds + "s", "--dir=" + samplingDir, "--token-file=" + samplingDir + "/token"}, flags...)...)
		content, err := os.ReadFile(node.Path(filepath.Join(printed, file)))
		Expect(err).NotTo(HaveOccurred())
		return content, used
	}
	var running sync.WaitGroup
	start := func(step func()) {
		running.Go(func() {
			defer GinkgoRecover()
			step()
		})
	}
	start(func() {
		var err error
		round.ownKubelet, err = node.AskKubelet(ctx, "/debug/pprof/profile?seconds="+seconds)
		Expect(err).NotTo(HaveOccurred())
	})
	Eventually(ctx, node.AskKubelet).WithArguments("/debug/pprof/goroutine?debug=1").Should(ContainSubstring("runtime/pprof.profileWriter"))
	clocks := watchClocks(ctx, node)
	const recorded = samplingDir + "/perf.data"
	var whole []byte
	start(func() {
		round.sampledKubelet, round.standIn = collect("kubelet-cpu.pprof", "--profile=cpu", "--target=kubelet")
	})
	start(func() { whole, round.runner = collect(artifact.NodeCPUProfile.Pattern, "--profile=nodecpu") })
	start(func() {
		_, round.perfRecord = measureOn(ctx, node, slices.Concat(perf, []string{"record", "-a", "-g", "-e", "cpu-clock", "-F", "99", "--no-buildid-cache", "-o", recorded, "sleep", seconds})...)
	})
	running.Wait()

	var err error
	round.node, err = profile.ParseData(whole)
	Expect(err).NotTo(HaveOccurred())
	began := time.Unix(0, round.node.TimeNanos)
	round.byProc = clocks.between(began, began.Add(time.Duration(round.node.DurationNanos)))
	Expect(profile.ParseData(round.sampledKubelet)).To(HaveField("Comments", ContainElement(artifact.SampledComment)))
	round.perfStacks, round.perfScript = measureOn(ctx, node, slices.Concat(perf, []string{"script", "-i", recorded})...)
	Expect(strings.Count(round.perfStacks, "cpu-clock")).To(BeNumerically(">", 1000), "perf has next to no samples.")
	GinkgoWriter.Printf("%+v for NodeCPU, which says %q; %+v for the kubelet alone; %+v and %+v for perf\n",
		round.runner, round.node.Comments, round.standIn, round.perfRecord, round.perfScript)
	return round
}

// measureOn runs a command in a node, and returns what it printed.
func measureOn(ctx context.Context, node *cluster.Node, command ...string) (printed string, used cost) {
	GinkgoHelper()
	printed = execute(node.Command(ctx, "rusage", command...))
	account := regexp.MustCompile(`rusage \S+ \S+\n$`).FindString(printed)
	Expect(fmt.Sscanf(account, "rusage %g %g", &used.peakMiB, &used.cpuSeconds)).To(Equal(2))
	used.peakMiB /= mib / kib
	return strings.TrimSpace(strings.TrimSuffix(printed, account)), used
}

// largestFirst returns the keys of counts.
func largestFirst(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}
