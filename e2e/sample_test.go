package e2e_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ownSymbols start the names of each daemon's own functions.
var ownSymbols = map[artifact.Daemon]string{
	artifact.Kubelet:    "k8s.io/kubernetes/pkg/kubelet",
	artifact.Containerd: "github.com/containerd/containerd",
	artifact.CRIO:       "github.com/cri-o/cri-o",
}

// awaitOwnHeap waits until a kubelet's heap profile has its own functions. Such a profile is as of the
// last garbage collection, which for a kubelet that has just restarted was before any of them ran.
func awaitOwnHeap(ctx context.Context, node string) {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), "heap.pprof")
	Eventually(ctx, func(g Gomega) {
		heap, err := dev.Node(node).AskKubelet(ctx, "/debug/pprof/heap?gc=1")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.WriteFile(file, heap, 0o600)).To(Succeed())
		g.Expect(pprofTop(ctx, file)).To(ContainSubstring(ownSymbols[artifact.Kubelet]))
	}).Should(Succeed())
}

// awaitRuntimesOwnHeaps is awaitOwnHeap for the runtimes, which only a Run can ask.
func awaitRuntimesOwnHeaps(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		run := applyRun(ctx, "heaps", "{targets: [Runtime], profiles: [Heap]}").expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		for _, node := range allNodes {
			file := run.folder(ctx, node).file(string(runtimeOf(node)) + "-heap.pprof")
			g.Expect(pprofTop(ctx, file)).To(ContainSubstring(ownSymbols[runtimeOf(node)]))
		}
	}).Should(Succeed())
}

var _ = Describe("The sample Run, whose spec is empty", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const duration = 30 * time.Second
	var run *testRun

	BeforeAll(func(ctx context.Context) {
		keepBusy(allNodes...)
		for _, node := range allNodes {
			awaitOwnHeap(ctx, node)
		}
		awaitRuntimesOwnHeaps(ctx)
		// The sample itself must name the operator's namespace.
		mustRun(plainKubectl(ctx, "apply", "--filename", checkout+"/config/samples/nodeobservability_v1alpha2_nodeobservabilityrun.yaml"))
		run = adoptRun(ctx, namespace, "sample")
		kubectl(ctx, "wait", "--for=condition=Finished", "--timeout=5m", "nodeobservabilityrun/sample")
		run.refresh(ctx)
	})

	It("succeeds on every node, with a checksum for every file", func(ctx context.Context) {
		Expect(run.Status.Counts).To(Equal(&v1alpha2.NodeCounts{Total: 3, Succeeded: 3}))
		Expect(run.Status.Warnings).To(BeEmpty())
		Expect(kubectl(ctx, "get", "nobr", "sample", "--no-headers")).To(MatchRegexp(`^sample +Succeeded +3 +0 +3 +0 +0 `))
		run.expectWhole(ctx, allNodes...)
		Expect(string(run.folder(ctx, node1))).To(Equal(dev.Node(node1).Path(run.Status.Output + "/nodes/" + node1)))
	})

	It("gives files that go tool pprof opens, with the daemon's own symbols", func(ctx context.Context) {
		for _, node := range allNodes {
			for _, daemon := range daemonsOf(node) {
				for _, name := range defaultProfiles(daemon) {
					Expect(pprofTop(ctx, run.folder(ctx, node).file(name))).To(ContainSubstring(ownSymbols[daemon]), "%s of %s", name, node)
				}
			}
		}
	})

	It("takes a node's CPU profiles together, within 5% of the duration", func(ctx context.Context) {
		for _, node := range allNodes {
			folder := run.folder(ctx, node)
			kubelet, runtime := folder.profile("kubelet-cpu.pprof"), folder.profile(string(runtimeOf(node))+"-cpu.pprof")
			Expect([]int64{kubelet.DurationNanos, runtime.DurationNanos}).To(HaveEach(BeNumerically("~", duration, duration/20)))
			Expect(kubelet.TimeNanos).To(BeNumerically("~", runtime.TimeNanos, duration/20))
		}
	})

	It("reaches the kubelet directly, and containerd at the path of k3s", func(ctx context.Context) {
		log := string(run.folder(ctx, node3).read(artifact.LogFile))
		Expect(log).To(MatchRegexp(`daemon=kubelet .*at=https://[0-9.]+:10250`))
		Expect(log).To(ContainSubstring("at=/run/k3s/containerd/debug.sock"))
	})

	It("records the host's facts and the kubelet's metrics, before and after", func(ctx context.Context) {
		for _, node := range allNodes {
			folder := run.folder(ctx, node)
			var before, after artifact.HostFacts
			Expect(json.Unmarshal(folder.read("host/before.json"), &before)).To(Succeed())
			Expect(json.Unmarshal(folder.read("host/after.json"), &after)).To(Succeed())
			Expect(after.Time.Sub(before.Time)).To(BeNumerically(">=", duration))
			for _, daemon := range daemonsOf(node) {
				was, is := before.Daemons[daemon], after.Daemons[daemon]
				Expect(is.Command).To(BeEquivalentTo(daemon))
				Expect(is.Same(was)).To(BeTrue())
				Expect(is.Started).To(BeTemporally("<", before.Time))
				Expect(is.UserSeconds).To(BeNumerically(">", was.UserSeconds))
				Expect([]float64{is.SystemSeconds, float64(is.RSSBytes), float64(is.Threads), float64(is.OpenFiles)}).To(HaveEach(BeNumerically(">", 0)))
			}
			if _, err := os.ReadFile("/proc/pressure/cpu"); err == nil {
				Expect(after.Pressure).To(HaveKey("cpu"))
			}
			for _, name := range []string{"host/kubelet-metrics-before.txt", "host/kubelet-metrics-after.txt"} {
				Expect(string(folder.read(name))).To(ContainSubstring(`kubelet_node_name{node="` + node + `"} 1`))
			}
		}
	})

	It("keeps the host directory for root alone", func() {
		for _, node := range allNodes {
			Expect(filepath.Walk(dev.Node(node).Path(defaultHostDir), func(name string, info fs.FileInfo, err error) error {
				if err == nil {
					Expect(info.Mode()).To(BeElementOf(fs.ModeDir|0o700, fs.FileMode(0o600)), name)
					Expect(info.Sys().(*syscall.Stat_t).Uid).To(BeZero(), name)
				}
				return err
			})).To(Succeed())
		}
	})

	It("leaves nothing running, and once deleted nothing but its files", func(ctx context.Context) {
		folders, pods := map[string]nodeFolder{}, run.pods(ctx)
		for _, node := range allNodes {
			Expect(runnersOn(node)).To(BeEmpty())
			folders[node] = run.folder(ctx, node)
		}
		kubectl(ctx, "delete", "nobr", "sample")
		Eventually(ctx, run.tasks).Should(BeEmpty())
		Eventually(ctx, run.jobs).Should(BeEmpty())
		Eventually(ctx, run.pods).Should(BeEmpty())
		Expect(pods).To(HaveLen(3))
		for _, pod := range pods {
			node := pod.Spec.NodeName
			Eventually(ctx, dev.Node(node).Path).WithArguments("/var/lib/kubelet/pods/" + string(pod.UID)).ShouldNot(BeAnExistingFile())
			folders[node].expectProfiles(defaultProfiles(daemonsOf(node)...)...)
		}
	})
})
