package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The dev cluster's nodes.
const (
	// node1 hosts the manager and MinIO, so specs keep it healthy.
	node1 = "node-1"
	// node2 runs CRI-O where the machine has it, and else containerd.
	node2 = "node-2"
	// node3 has containerd at the paths of k3s.
	node3 = "node-3"
)

var allNodes = []string{node1, node2, node3}

// runtimeOf returns a node's runtime, as file names spell it.
func runtimeOf(node string) artifact.Daemon {
	if dev.Node(node).Runtime() == cluster.CRIO {
		return artifact.CRIO
	}
	return artifact.Containerd
}

func daemonsOf(node string) []artifact.Daemon {
	return []artifact.Daemon{artifact.Kubelet, runtimeOf(node)}
}

// onNode runs a command that must succeed inside a node.
func onNode(ctx context.Context, node, name string, args ...string) string {
	GinkgoHelper()
	return mustRun(dev.Node(node).Command(ctx, name, args...))
}

func addNode(ctx context.Context, spec cluster.NodeSpec) {
	GinkgoHelper()
	node, err := dev.AddNode(ctx, spec)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) error { return node.Remove(ctx) })
}

func stopKubelet(ctx context.Context, node string) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) error { return dev.Node(node).StartKubelet(ctx) })
	Expect(dev.Node(node).StopKubelet(ctx)).To(Succeed())
}

func reconfigureKubelet(ctx context.Context, node string, options cluster.KubeletOptions) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) error { return dev.Node(node).RestartKubelet(ctx, cluster.KubeletOptions{}) })
	Expect(dev.Node(node).RestartKubelet(ctx, options)).To(Succeed())
}

func reconfigureRuntime(ctx context.Context, node string, options cluster.RuntimeOptions) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) error { return dev.Node(node).RestartRuntime(ctx, cluster.RuntimeOptions{}) })
	Expect(dev.Node(node).RestartRuntime(ctx, options)).To(Succeed())
}

// processesOn returns the IDs, as the node sees them, of its processes whose command
// line starts with command.
func processesOn(node string, command ...string) (pids []string) {
	GinkgoHelper()
	files, err := filepath.Glob(dev.Node(node).Path("/proc/[0-9]*/cmdline"))
	Expect(err).NotTo(HaveOccurred())
	Expect(files).NotTo(BeEmpty(), "%s shows no processes at all.", node)
	for _, file := range files {
		line, _ := os.ReadFile(file) // The process may have ended.
		if strings.HasPrefix(string(line), strings.Join(command, "\x00")+"\x00") {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

func runnersOn(node string) []string { return processesOn(node, "runner", "job") }

// killOn sends SIGKILL to the one process of a node whose command line starts with command.
func killOn(ctx context.Context, node string, command ...string) {
	GinkgoHelper()
	pids := processesOn(node, command...)
	Expect(pids).To(HaveLen(1))
	onNode(ctx, node, "sh", "-c", "kill -KILL "+pids[0])
}

// askKubelet sends a GET to a node's kubelet, through the API server.
func askKubelet(ctx context.Context, node, path string) error {
	clients, err := kubernetes.NewForConfig(dev.RESTConfig())
	if err != nil {
		return err
	}
	_, err = clients.CoreV1().RESTClient().Get().RequestURI("/api/v1/nodes/" + node + "/proxy" + path).DoRaw(ctx)
	return err
}

// repeat takes a step over and over, whatever its error, until the spec ends.
func repeat(pause time.Duration, step func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _ = step(ctx) }, pause)
}

// keepAsking repeats askKubelet until the spec ends.
func keepAsking(node, path string) {
	repeat(50*time.Millisecond, func(ctx context.Context) error { return askKubelet(ctx, node, path) })
}

// keepBusy gives the nodes' kubelets and runtimes work until the spec ends. A spec that looks
// into a CPU profile needs it, as an idle daemon is sampled only once in a few seconds.
// The nodes take turns, and so share about 20 samples a second of each daemon.
func keepBusy(nodes ...string) {
	workHalfTheTime(nodes, func(ctx context.Context, node string) error { return askKubelet(ctx, node, "/metrics") })
	workHalfTheTime(nodes, func(ctx context.Context, node string) error { return dev.Node(node).ExerciseRuntime(ctx) })
}

// workHalfTheTime repeats a step on each node in turn, and rests after each for as long as it took.
// With a fixed rest, a faster machine would spend less CPU, and give fewer samples.
func workHalfTheTime(nodes []string, step func(ctx context.Context, node string) error) {
	repeat(0, func(ctx context.Context) error {
		for _, node := range nodes {
			began := time.Now()
			_ = step(ctx, node) // A request that fails has been work all the same.
			time.Sleep(time.Since(began))
		}
		return nil
	})
}
