package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// overload asks a kubelet for a path as fast as it answers, until the spec ends.
func overload(node, path string) {
	GinkgoHelper()
	clients, err := kubernetes.NewForConfig(restConfig())
	Expect(err).NotTo(HaveOccurred())
	ctx, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	// With several requests in flight, the kubelet has work while the API server waits for a core.
	for range 6 {
		go func() {
			for ctx.Err() == nil {
				clients.CoreV1().RESTClient().Get().RequestURI("/api/v1/nodes/" + node + "/proxy" + path).Do(ctx)
			}
		}()
	}
}

// reportOn has the plugin download a Run and report on it.
func reportOn(ctx context.Context, run *testRun) (report diagnosis.Report) {
	GinkgoHelper()
	printed := mustRun(exec.CommandContext(ctx, program("kubectl-nodeobs"), "report", run.await(ctx).Name, "--dir", GinkgoT().TempDir(), "--output=json"))
	Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
	for _, finding := range report.Findings {
		GinkgoWriter.Println(finding.Message)
		Expect(filepath.Join(report.Dir, finding.File)).To(BeARegularFile())
	}
	for _, outlier := range report.Outliers {
		GinkgoWriter.Println(outlier.Source, outlier.Subsystems)
	}
	return report
}

var _ = Describe("The report", devClusterOnly, func() {
	It("names no node when none is loaded", func(ctx context.Context) {
		report := reportOn(ctx, applyRun(ctx, "idle", "{duration: 10s}"))
		Expect(report.Missing).To(BeEmpty())
		Expect(report.Profiles).To(ContainElement(And(HaveField("Kind", analysis.CPU), HaveField("Daemon", artifact.Kubelet), HaveField("Nodes", 3))))
		Expect(report.Findings).To(BeEmpty())
		Expect(report.Verdict).To(Equal(diagnosis.Healthy))
	})

	DescribeTable("names the loaded kubelet and the cause", func(ctx context.Context, node, path string, cause analysis.Subsystem) {
		overload(node, path)
		report := reportOn(ctx, applyRun(ctx, "loaded", "{duration: 15s}"))
		Expect(report.Findings).To(ContainElement(And(
			HaveField("Kind", diagnosis.CPUOutlier), HaveField("Daemon", artifact.Kubelet), HaveField("Subsystem", cause))))
		Expect(report.Findings).To(HaveEach(HaveField("Node", node)))
	},
		Entry("container stats", node2, "/stats/summary", analysis.Subsystem("container stats")),
		Entry("metrics", node3, "/metrics", analysis.Subsystem("metrics")),
	)

	It("finds no stalled PLEG on a healthy node whose runtime serves no profiles", func(ctx context.Context) {
		socket := dev.Node(node3).Path("/run/k3s/containerd/debug.sock")
		Expect(os.Rename(socket, socket+".away")).To(Succeed())
		DeferCleanup(os.Rename, socket+".away", socket)

		report := reportOn(ctx, applyRun(ctx, "no-socket", "{duration: 12s, targets: [Runtime], profiles: [Heap, Stacks], nodes: {names: [%s]}}", node3))
		Expect(report.Findings).To(BeEmpty())
		Expect(report.Verdict).To(Equal(diagnosis.NoVerdict))
		Expect(report.Missing).To(ContainElement(HaveField("Node", node3)))
		Expect(report.Nodes).To(ConsistOf(HaveField("PLEG.Count", BeNumerically(">", 5))), "The two scrapes do not span the run.")
	})

	It("shows the kubelet's calls that wait on a frozen runtime", func(ctx context.Context) {
		DeferCleanup(dev.Node(node3).ThawRuntime)
		Expect(dev.Node(node3).FreezeRuntime()).To(Succeed())
		By("waiting until the PLEG is in a call, so that the first dump has it too")
		Eventually(ctx, func() string {
			return kubectl(ctx, "get", "--raw=/api/v1/nodes/"+node3+"/proxy/debug/pprof/goroutine?debug=2")
		}).Should(MatchRegexp(`cri-client/(.+\n)+.*GenericPLEG`))

		report := reportOn(ctx, applyRun(ctx, "frozen", "{duration: 4s, executor: Relay, targets: [Kubelet], profiles: [Stacks], nodes: {names: [%s]}}", node3))
		Expect(report.Findings).To(ContainElement(And(
			HaveField("Kind", diagnosis.WaitingOnRuntime), HaveField("Node", node3), HaveField("Calls", ContainElement(MatchRegexp(`^\w+ \(PLEG\)$`))))))
	})
})
