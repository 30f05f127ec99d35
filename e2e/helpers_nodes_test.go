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

// keepBusy gives a node's kubelet and runtime work, as an idle daemon's CPU profile can be empty.
func keepBusy(node string) {
	keepAsking(node, "/runningpods/")
	repeat(10*time.Millisecond, dev.Node(node).ExerciseRuntime)
}
