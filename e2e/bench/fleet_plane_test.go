//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// fleetSpec describes a cluster of simulated nodes.
type fleetSpec struct {
	// nodes are in the fleetPool. There are spareNodes more.
	nodes         int
	unrelatedPods int
	// answer is every runner's termination message.
	answer protocol.Answer
	// unthrottled lifts the controller manager's limit of 20 requests a second.
	unthrottled bool
}

// A fleet is a real etcd, API server and controller manager on loopback, with kwok in
// the kubelets' place. It has no scheduler, as every pod names its node.
type fleet struct {
	api client.WithWatch
	// server says where the API server is, and has no credentials.
	server   *rest.Config
	programs map[string]string
	dir      string
	stops    []func()
}

// startFleet returns a fleet with the operator's CRDs and roles, and no manager. It
// lasts until stop is called, or its spec ends.
func startFleet(ctx context.Context, spec fleetSpec) *fleet {
	GinkgoHelper()
	By(fmt.Sprintf("starting %d nodes with %d pods", spec.nodes, spec.unrelatedPods))
	programs, err := cluster.FleetPrograms(ctx, checkout)
	Expect(err).NotTo(HaveOccurred())
	f := &fleet{programs: programs, dir: GinkgoT().TempDir()}
	DeferCleanup(f.stop)

	// The control plane is what takes the time, so it may trade memory for CPU. The manager may not.
	GinkgoT().Setenv("GOGC", "300")
	f.startAPIServer()
	f.kubectl(ctx, "apply", "--server-side", "--kustomize", filepath.Join(checkout, "config", "base"))
	f.kubectl(ctx, "wait", "--for=condition=Established", "--all", "customresourcedefinitions")
	f.addNodes(ctx, spec.nodes)

	stages, err := os.ReadFile("testdata/kwok.yaml")
	Expect(err).NotTo(HaveOccurred())
	stages = []byte(strings.ReplaceAll(string(stages), "message: ANSWER", "message: "+strconv.Quote(string(spec.answer.Encode()))))
	Expect(os.WriteFile(f.path("kwok.yaml"), stages, 0o600)).To(Succeed())
	f.start([]string{"HOME=" + f.dir}, programs["kwok"], "--kubeconfig="+f.path("admin"), "--config="+f.path("kwok.yaml"),
		"--manage-all-nodes", "--node-lease-duration-seconds=0")

	// Two cores cannot also serve 5,000 nodes' leases, without which the node controller would mark them all as lost.
	// The DaemonSet controller's pods would need a scheduler, so addAgents creates them.
	flags := []string{"--kubeconfig=" + f.path("admin"), "--leader-elect=false", "--secure-port=0",
		"--controllers=*,-node-lifecycle-controller,-daemonset-controller", "--flex-volume-plugin-dir=" + f.path("flexvolume")}
	if spec.unthrottled {
		flags = append(flags, "--kube-api-qps=1000", "--kube-api-burst=1000")
	}
	f.start(nil, programs["kube-controller-manager"], flags...)
	Eventually(ctx, func() error {
		return f.api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
	}).Should(Succeed())
	f.awaitKubelets(ctx, spec.nodes)
	f.addUnrelatedPods(ctx, spec.unrelatedPods, spec.nodes)
	return f
}

func (f *fleet) startAPIServer() {
	GinkgoHelper()
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: patience, ControlPlaneStopTimeout: patience}
	env.ControlPlane.KubectlPath = f.programs["kubectl"]
	env.ControlPlane.Etcd = &envtest.Etcd{Path: f.programs["etcd"]}
	env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true").Set("quota-backend-bytes", strconv.Itoa(8<<30))
	server := env.ControlPlane.GetAPIServer()
	server.Path = f.programs["kube-apiserver"]
	// Without streaming lists the manager needs the most memory, and with them kwok cannot watch on etcd 3.4.
	server.Configure().Set("feature-gates", "WatchList=false").
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Disable("disable-admission-plugins").Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("audit-policy-file", "testdata/audit-policy.yaml").Set("audit-log-path", f.path("audit.log")).Set("audit-log-maxsize", "10000")
	f.stops = append(f.stops, func() { Expect(env.Stop()).To(Succeed()) })
	config, err := env.Start()
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(f.path("admin"), env.KubeConfig, 0o600)).To(Succeed())
	f.server = rest.AnonymousClientConfig(config)
	config.QPS = -1
	f.api, err = client.NewWithWatch(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
}

// startManager runs bin/manager as its ServiceAccount, and returns once it is at work.
func (f *fleet) startManager(ctx context.Context) (pid int, stop func()) {
	GinkgoHelper()
	kubeconfig, err := clientcmd.LoadFromFile(f.path("admin"))
	Expect(err).NotTo(HaveOccurred())
	token := f.kubectl(ctx, "create", "token", "node-observability-operator", "--namespace="+namespace, "--duration=2h")
	for user := range kubeconfig.AuthInfos {
		kubeconfig.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(token)}
	}
	Expect(clientcmd.WriteToFile(*kubeconfig, f.path("manager"))).To(Succeed())
	pid, stop = f.start([]string{"GOGC=", "KUBECONFIG=" + f.path("manager"), "RELATED_IMAGE_AGENT=" + cluster.OperatorImage},
		program("manager"), "--health-probe-bind-address=127.0.0.1:0", "--metrics-bind-address=127.0.0.1:0", "--pprof-bind-address="+*managerPprof)

	// Only a Run that ends shows that every controller has filled its caches.
	Expect(f.run(ctx, newSimulatedRun(onSpareNode(0)), nil).Status.Counts.Total).To(BeEquivalentTo(1))
	return pid, stop
}

// start runs a program until it, or the fleet, is stopped.
func (f *fleet) start(env []string, path string, args ...string) (pid int, stop func()) {
	GinkgoHelper()
	log, err := os.Create(f.path(filepath.Base(path) + ".log"))
	Expect(err).NotTo(HaveOccurred())
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), log, log
	Expect(cmd.Start()).To(Succeed())
	stop = sync.OnceFunc(func() {
		// A manager that is asked to stop gives up its lease.
		Expect(cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
		_ = cmd.Wait() // Some exit with the signal.
		if content, err := os.ReadFile(log.Name()); err == nil && CurrentSpecReport().Failed() {
			GinkgoWriter.Printf("\n--- The end of %s\n%s", log.Name(), content[max(len(content)-2*kib, 0):])
		}
	})
	f.stops = append(f.stops, stop)
	return cmd.Process.Pid, stop
}

func (f *fleet) stop() {
	for _, stop := range f.stops {
		defer stop()
	}
	f.stops = nil
}

func (f *fleet) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fleet) kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, f.programs["kubectl"], append(args, "--kubeconfig="+f.path("admin"), "--cache-dir="+f.path("kubectl"))...)
	cmd.Stderr = GinkgoWriter
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "kubectl %v", args)
	return string(output)
}
