//go:build diagnosis

// Package diagnosis_test stages faults on the dev cluster's nodes, runs `kubectl nodeobs diagnose`
// as a user would, and scores its answers. Run it with `make test-diagnosis`.
//
// A wrong answer does not fail its spec, so that every fault is staged and every run is saved.
// The score decides at the end.
package diagnosis_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults"
)

const (
	checkout = "../.."
	// patience bounds a wait. It suits a loaded machine with two cores.
	patience = 3 * time.Minute
)

var (
	// sickNode gets the faults. node-2 is the one that can have CRI-O.
	sickNode = cmp.Or(os.Getenv("NODEOBS_DIAGNOSIS_NODE"), "node-2")
	// savedRuns has a folder for each run, which replaces that of an earlier suite.
	savedRuns = cmp.Or(os.Getenv("NODEOBS_DIAGNOSIS_DIR"), filepath.Join(checkout, "out", "diagnosis"))
	// runsPerLoad is how often each kind of healthy fleet is diagnosed.
	runsPerLoad int

	dev   *cluster.Cluster
	lab   *faults.Lab
	score scoreboard
)

func TestDiagnosis(t *testing.T) {
	var err error
	if runsPerLoad, err = strconv.Atoi(cmp.Or(os.Getenv("NODEOBS_DIAGNOSIS_RUNS"), "6")); err != nil || runsPerLoad < 1 {
		t.Fatalf("RUNS must be a number from 1 up, not %q.", os.Getenv("NODEOBS_DIAGNOSIS_RUNS"))
	}
	if sickNode != "node-2" && sickNode != "node-3" {
		t.Fatalf("NODE must be node-2 or node-3, not %q: node-1 hosts the manager.", sickNode)
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(patience)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Diagnosis")

	score.print(os.Stdout)
	fmt.Println("The runs are in", savedRuns)
	for _, shortfall := range score.shortfalls() {
		t.Error(shortfall)
	}
}

var _ = BeforeSuite(func(ctx context.Context) {
	if _, err := cluster.Open(checkout); errors.Is(err, cluster.ErrNotRunning) {
		DeferCleanup(devcluster, "down")
	}
	devcluster(ctx, "up")
	var err error
	dev, err = cluster.Open(checkout)
	Expect(err).NotTo(HaveOccurred())
	Expect(dev.InstallOperator(ctx)).To(Succeed())
	GinkgoT().Setenv("KUBECONFIG", dev.Kubeconfig())
	GinkgoT().Setenv("KUBECACHEDIR", GinkgoT().TempDir())
	if kubectl(ctx, "delete", "nodeobservability", "--selector="+cluster.SettingsLabel, "--output=name") != "" {
		DeferCleanup(func(ctx context.Context) error { return dev.UseBucket(ctx) })
	}

	lab, err = faults.Open(ctx, dev, program("workload"))
	Expect(err).NotTo(HaveOccurred())
	Expect(faults.Bystanders(ctx, newScene(sickNode))).To(Succeed())
	score.runtime = dev.Node(sickNode).Runtime()
})

// newScene returns a scene that is undone when the spec ends, if the spec has not done so.
func newScene(node string) *faults.Scene {
	scene := lab.On(node)
	DeferCleanup(func(ctx context.Context) error { return scene.Undo(ctx) })
	return scene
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
	Expect(path).To(BeARegularFile(), "Run the suite with `make test-diagnosis`, which builds it.")
	return path
}

func mustRun(cmd *exec.Cmd) string {
	GinkgoHelper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "%s: %s", cmd, &stderr)
	return string(stdout)
}

func kubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, dev.Kubectl(), append([]string{"--namespace=" + v1alpha2.DefaultNamespace}, args...)...)
}

func kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return mustRun(kubectlCommand(ctx, args...))
}

// enableAgents returns when each node's agent watches for Tasks. They leave when the spec, or its Ordered container, ends.
func enableAgents(ctx context.Context, settings ...string) {
	GinkgoHelper()
	agents := func(ctx context.Context) []string {
		return strings.Fields(kubectl(ctx, "get", "pods", "--selector=app=nodeobservability", "--output=name"))
	}
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, agents).Should(BeEmpty()) })
	applySettings(ctx, append(settings, "agent: {enabled: true}")...)
	Eventually(ctx, agents).Should(HaveLen(len(dev.Members())))
	for _, agent := range agents(ctx) {
		Eventually(ctx, func() ([]byte, error) { return kubectlCommand(ctx, "logs", agent).Output() }).Should(ContainSubstring("Watching for Tasks"))
	}
}

// applySettings makes the NodeObservability, which goes when the spec, or its Ordered container, ends.
func applySettings(ctx context.Context, fields ...string) {
	GinkgoHelper()
	apply := kubectlCommand(ctx, "apply", "--filename=-")
	apply.Stdin = strings.NewReader(fmt.Sprintf("apiVersion: %s\nkind: NodeObservability\nmetadata: {name: %s}\nspec: {%s}",
		v1alpha2.GroupVersion, v1alpha2.ConfigName, strings.Join(fields, ", ")))
	mustRun(apply)
	DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "nodeobservability", v1alpha2.ConfigName) })
}

// withBucket returns the field of the settings that has the nodes upload to MinIO. Its Secret goes when the spec, or its Ordered container, ends.
func withBucket(ctx context.Context) string {
	GinkgoHelper()
	store := dev.ObjectStore()
	kubectl(ctx, "create", "secret", "generic", "diagnosis", "--from-literal=AWS_ACCESS_KEY_ID="+store.AccessKey, "--from-literal=AWS_SECRET_ACCESS_KEY="+store.SecretKey)
	DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "secret", "diagnosis") })
	return fmt.Sprintf("storage: {s3: {endpoint: %q, bucket: %s, credentialsSecret: diagnosis}}", store.Endpoint, store.Bucket)
}

// addVM gives the cluster its VM, with the pods that every node has. Unless it was there before, it goes when the container ends.
func addVM(ctx context.Context) {
	GinkgoHelper()
	wasThere := dev.VM() != nil
	vm, err := dev.AddVM(ctx)
	Expect(err).NotTo(HaveOccurred())
	if !wasThere {
		DeferCleanup(func(ctx context.Context) error { return vm.Remove(ctx) })
	}
	Expect(lab.On(cluster.VMName).AwaitRecovery(ctx)).To(Succeed())
}
