// Package e2e_test uses the operator as people do, on a cluster with real kubelets
// and runtimes. Run it with `make test-e2e`.
//
// The files named helpers_*_test.go hold what specs share. A helper that changes the
// cluster undoes the change when the spec, or the Ordered container, ends.
package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

const (
	checkout  = ".."
	namespace = v1alpha2.DefaultNamespace
	// patience bounds a wait. It suits a loaded machine with two cores.
	patience = 3 * time.Minute
)

// devClusterOnly marks the specs that break something, change the operator's
// settings, or look inside a node.
var devClusterOnly = Label("dev-cluster")

// slow marks the specs that spend minutes waiting for the clock. They run under
// `make test-full`, or when FOCUS names them.
var slow = Label("slow")

// needsVM marks the specs that add the VM, which only `make test-vm` runs.
var needsVM = Label("vm")

var (
	useExistingCluster = os.Getenv("USE_EXISTING_CLUSTER") == "true"

	api client.WithWatch
	// dev is nil on the caller's cluster.
	dev         *cluster.Cluster
	kubectlPath = "kubectl"
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())

	suite, reporter := GinkgoConfiguration()
	leaveOut := func(label Labels, why string) {
		fmt.Println(why)
		if suite.LabelFilter != "" {
			suite.LabelFilter = "(" + suite.LabelFilter + ") && "
		}
		suite.LabelFilter += "!" + label[0]
	}
	if useExistingCluster {
		leaveOut(devClusterOnly, "On your cluster, only the specs that harm nothing and need no access to the nodes run. The rest are skipped.")
	}
	if os.Getenv("NODEOBS_TEST_FULL") != "true" && strings.Join(suite.FocusStrings, "") == "" {
		leaveOut(slow, "The slow specs are skipped. `make test-full` runs them.")
	}
	if os.Getenv("NODEOBS_TEST_VM") != "true" {
		leaveOut(needsVM, "The specs on the VM are skipped. `make test-vm` runs them.")
	}
	// Ginkgo's summary says only where a spec failed, and why is thousands of lines further up.
	var failed types.SpecReports
	ReportAfterSuite("Keeping the failures", func(report Report) { failed = report.SpecReports.WithState(types.SpecStateFailureStates) })
	RunSpecs(t, "End to end", suite, reporter)
	for _, spec := range failed {
		t.Errorf("%s: %.500s", spec.FailureLocation(), strings.Join(strings.Fields(spec.FailureMessage()), " "))
	}
}

var _ = BeforeSuite(func(ctx context.Context) {
	if !useExistingCluster {
		startDevCluster(ctx)
	}
	Expect(v1alpha2.AddToScheme(scheme.Scheme)).To(Succeed())
	var err error
	api, err = client.NewWithWatch(restConfig(), client.Options{})
	Expect(err).NotTo(HaveOccurred())
	Expect(api.List(ctx, &v1alpha2.NodeObservabilityRunList{}, client.InNamespace(namespace))).
		To(Succeed(), "The cluster must have the operator: install it with `make deploy IMG=...`.")
})

// A deleted Run's pods take a while to end, and hold their places within limits.maxTasksPerNode
// until then. A spec that froze a node or withheld its reports would keep them there for good.
var _ = BeforeEach(OncePerOrdered, func(ctx context.Context) {
	if !useExistingCluster {
		Eventually(ctx, workUnderWay).Should(BeEmpty(), "An earlier spec left these behind.")
	}
})

// startDevCluster also points this process and its children at the cluster.
func startDevCluster(ctx context.Context) {
	if _, err := cluster.Open(checkout); errors.Is(err, cluster.ErrNotRunning) {
		DeferCleanup(devcluster, "down")
	} else {
		Expect(err).NotTo(HaveOccurred())
		By("using the dev cluster that is already up, which will stay up")
	}
	devcluster(ctx, "up")
	var err error
	dev, err = cluster.Open(checkout)
	Expect(err).NotTo(HaveOccurred())
	Expect(dev.InstallOperator(ctx)).To(Succeed())

	kubectlPath = dev.Kubectl()
	GinkgoT().Setenv("KUBECONFIG", dev.Kubeconfig())
	GinkgoT().Setenv("KUBECACHEDIR", GinkgoT().TempDir())
	if kubectl(ctx, "delete", "nodeobservability", "--selector="+cluster.SettingsLabel, "--output=name") != "" {
		DeferCleanup(func(ctx context.Context) error { return dev.UseBucket(ctx) })
	}
	Expect(kubectl(ctx, "get", "nodeobs", "--all-namespaces", "--output=name")).To(BeEmpty(),
		"The specs would be misled by these objects, or replace them. Run `kubectl delete nodeobs --all -A`, or `make cluster-down`.")
}

func devcluster(ctx context.Context, verb string) {
	GinkgoHelper()
	mustRun(exec.CommandContext(ctx, program("devcluster"), "--checkout", checkout, verb))
}

// program returns the path of a program that make has built.
func program(name string) string {
	GinkgoHelper()
	path, err := filepath.Abs(filepath.Join(checkout, "bin", name))
	Expect(err).NotTo(HaveOccurred())
	Expect(path).To(BeARegularFile(), "Run the suite with `make test-e2e`, which builds it.")
	return path
}

// restConfig follows KUBECONFIG, as kubectl does.
func restConfig() *rest.Config {
	GinkgoHelper()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1 // Specs poll.
	return config
}

// This runs before any clean-up, while the evidence is still there.
var _ = JustAfterEach(func(ctx context.Context) {
	if !CurrentSpecReport().Failed() {
		return
	}
	for _, args := range [][]string{
		{"get", "nodes"},
		{"get", "nodeobservabilities,nodeobservabilityruns", "--all-namespaces", "--output=yaml"},
		{"get", "nodeobservabilitytasks,jobs,pods", "--output=wide"},
		{"events", "--types=Warning"},
		{"logs", "--selector=" + v1alpha2.LabelTask, "--prefix", "--tail=30", "--ignore-errors"},
		{"logs", "deployment/" + managerName, "--tail=60", "--pod-running-timeout=1s"},
	} {
		output, err := kubectlCommand(ctx, append(args, "--request-timeout=10s")...).CombinedOutput()
		GinkgoWriter.Printf("\n--- kubectl %v (error: %v)\n%s", args, err, output)
	}
}, NodeTimeout(time.Minute))
