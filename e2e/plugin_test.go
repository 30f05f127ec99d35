package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// nodeobs starts the plugin through kubectl, which becomes it and so passes on signals.
func nodeobs(ctx context.Context, args ...string) *gexec.Session {
	GinkgoHelper()
	cmd := plainKubectl(ctx, append([]string{"nodeobs"}, args...)...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(program("kubectl-nodeobs"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return startPlugin(cmd)
}

func startPlugin(cmd *exec.Cmd) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	return session
}

// expectExit waits for the plugin, and returns all that it printed.
func expectExit(session *gexec.Session, code int) string {
	GinkgoHelper()
	Eventually(session).Should(gexec.Exit(code))
	return string(session.Err.Contents()) + string(session.Out.Contents())
}

// expectDownloaded checks that dir has a node's files just as the node does.
func (r *testRun) expectDownloaded(ctx context.Context, dir, node string) nodeFolder {
	GinkgoHelper()
	runFolder := filepath.Join(dir, r.await(ctx).Status.Plan.Folder)
	Expect(filepath.Join(runFolder, artifact.RecordFile)).To(BeARegularFile())
	downloaded := nodeFolder(artifact.NodeFolder(runFolder, node))
	Expect(downloaded.verify()).To(Equal(r.folder(ctx, node).verify()))
	return downloaded
}

func readerPods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": "node-observability-reader"})
	return list.Items, err
}

var _ = Describe("The plugin", devClusterOnly, func() {
	var name, dir string
	BeforeEach(func() { name, dir = "plugin-"+rand.String(5), GinkgoT().TempDir() })
	AfterEach(func(ctx context.Context) {
		Expect(readerPods(ctx)).To(BeEmpty())
		for _, node := range allNodes {
			Eventually(ctx, func() []string { return processesOn(node, "runner", "read") }).Should(BeEmpty())
		}
	})
	startRun := func(ctx context.Context, args ...string) (*gexec.Session, *testRun) {
		GinkgoHelper()
		session := nodeobs(ctx, append([]string{"run", "--name", name, "-d", dir}, args...)...)
		Eventually(session.Err).Should(gbytes.Say("Created the Run"))
		return session, adoptRun(ctx, namespace, name)
	}

	Context("with no bucket", func() {
		BeforeEach(func(ctx context.Context) { applySettings(ctx, `{storage: {hostPath: {path: /var/lib/plugin-runs}}}`) })

		It("goes from nothing to verified files, and finds them again once the Run is gone", func(ctx context.Context) {
			keepBusy(node2)
			session, run := startRun(ctx, node2, node3, "--duration", "3s", "--top", "5")
			Expect(expectExit(session, 0)).To(And(ContainSubstring("from the node"), MatchRegexp(node2+` kubelet-cpu.pprof: .* of CPU in .*\n.*FUNCTION\n +[0-9.]+s `)))
			for _, node := range []string{node2, node3} {
				run.expectDownloaded(ctx, dir, node).expectProfiles(defaultProfiles(daemonsOf(node)...)...)
			}

			want := run.folder(ctx, node3).verify()
			kubectl(ctx, "delete", "nobr", name)
			later := GinkgoT().TempDir()
			expectExit(nodeobs(ctx, "get", name, "-d", later, "--from-nodes"), 0)
			Expect(nodeFolder(filepath.Join(later, artifact.NodeFolder(run.Status.Plan.Folder, node3))).verify()).To(Equal(want))
		})

		It("cancels the Run at Ctrl-C, and fetches what it has", func(ctx context.Context) {
			session, run := startRun(ctx, node2, "--duration", "10m")
			run.awaitCollecting(ctx, node2)
			expectExit(session.Interrupt(), 1)
			run.expectOutcome(ctx, v1alpha2.OutcomeCancelled).expectDownloaded(ctx, dir, node2).profile("kubelet-heap.pprof")
		})

		It("calls a Run Partial when only the host's evidence could be collected", func(ctx context.Context) {
			const socket = "/run/k3s/containerd/debug.sock"
			onNode(ctx, node3, "mv", socket, socket+".away")
			DeferCleanup(func(ctx context.Context) { onNode(ctx, node3, "mv", socket+".away", socket) })

			session, run := startRun(ctx, node3, "--preset", "hang", "--target", "runtime", "--duration", "12")
			Expect(expectExit(session, 2)).To(And(ContainSubstring("Partial: 1 partial"), Not(ContainSubstring("PLEGStalled")), Not(ContainSubstring("flame graphs"))))
			run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectDownloaded(ctx, dir, node3)
			Expect(expectExit(nodeobs(ctx, "get", name, "-d", dir, "-o", "yaml"), 2)).To(And(ContainSubstring("outcome: Partial"), Not(ContainSubstring("outcome: Failed"))))
		})

		It("exits 2 when one node fails", func(ctx context.Context) {
			session, run := startRun(ctx, node2, "no-such-node", "--profile", "heap")
			Expect(expectExit(session, 2)).To(ContainSubstring("NodeNotFound"))
			run.expectDownloaded(ctx, dir, node2)
		})
	})

	It("reads a bucket inside the cluster through a port-forward, after the Run is deleted, and with no cluster", func(ctx context.Context) {
		store := dev.ObjectStore()
		keys := []string{"AWS_ACCESS_KEY_ID=" + store.AccessKey, "AWS_SECRET_ACCESS_KEY=" + store.SecretKey}
		applySettings(ctx, "{storage: {s3: %s}}", newBucket(ctx))

		session, run := startRun(ctx, node2, "--duration", "2s")
		Expect(expectExit(session, 0)).To(ContainSubstring("from the bucket"))
		want := run.expectDownloaded(ctx, dir, node2).verify()
		expectSame := func(dir string) {
			GinkgoHelper()
			Expect(nodeFolder(filepath.Join(dir, artifact.NodeFolder(run.Status.Plan.Folder, node2))).verify()).To(Equal(want))
		}

		kubectl(ctx, "delete", "nobr", name)
		Expect(strings.Fields(expectExit(nodeobs(ctx, "list", "--from-bucket"), 0))).To(ContainElements(name, "Succeeded", "1/1"))
		later := GinkgoT().TempDir()
		expectExit(nodeobs(ctx, "get", name, "-d", later), 0)
		expectSame(later)

		elsewhere := GinkgoT().TempDir()
		cmd := exec.CommandContext(ctx, program("kubectl-nodeobs"), "get", run.Status.Output, "--endpoint", store.LoopbackEndpoint, "-d", elsewhere)
		cmd.Env = append(keys, "KUBECONFIG="+os.DevNull)
		expectExit(startPlugin(cmd), 0)
		expectSame(elsewhere)
	})
})
