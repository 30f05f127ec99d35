package e2e_test

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("Installing", devClusterOnly, slow, Ordered, Serial, func() {
	const nextImage = "localhost/node-observability-operator:next"
	var first, next release

	BeforeAll(func(ctx context.Context) {
		first = makeRelease(ctx, "1.0.0", cluster.OperatorImage, "dist-plugin")
		next = makeRelease(ctx, "1.1.0", nextImage)
		Expect(dev.LoadImage(ctx, cluster.Image{Name: nextImage, Programs: []string{program("manager"), program("runner")}, User: "65532:65532"})).Error().To(Succeed())
		removeSuiteInstallation(ctx)
	})

	DescribeTable("works, upgrades during a Run and leaves only the files", func(ctx context.Context, way installer) {
		// A person's shell: outside the checkout, with the plugin from its archive.
		GinkgoT().Chdir(GinkgoT().TempDir())
		first.unpackPlugin(ctx)
		home := way.namespace()
		plugin := func(args ...string) string {
			GinkgoHelper()
			return expectExit(startPlugin(plainKubectl(ctx, append([]string{"nodeobs"}, args...)...)), 0)
		}
		getRun := func(name string) *testRun {
			return (&testRun{v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name}}}).refresh(ctx)
		}
		nodeImage := func(name string) string {
			GinkgoHelper()
			plugin("run", node3, "--name", name, "--profile", "heap")
			return getRun(name).Status.Plan.Image
		}

		By("installing")
		way.install(ctx, first)
		awaitOnlyManager(ctx, home)
		Expect(plugin("version")).To(And(ContainSubstring("Plugin: v1.0.0"), ContainSubstring("Operator: "+cluster.OperatorImage)))
		Expect(nodeImage("first")).To(Equal(cluster.OperatorImage))

		By("upgrading during a Run")
		during := startPlugin(plainKubectl(ctx, "nodeobs", "run", node2, "--name", "during", "--duration", "40s"))
		Eventually(during.Err).Should(gbytes.Say(node2 + ": Running"))
		way.upgrade(ctx, next)
		Expect(awaitOnlyManager(ctx, home).Spec.Containers[0].Image).To(Equal(nextImage))
		Expect(getRun("during").Finished()).To(BeFalse(), "The upgrade took too long to show anything.")
		expectExit(during, 0)
		folder := artifact.NodeFolder(getRun("during").Status.Plan.Folder, node2)
		nodeFolder(folder).expectProfiles(defaultProfiles(daemonsOf(node2)...)...)
		Expect(nodeImage("upgraded")).To(Equal(nextImage))

		By("changing the nodes' image")
		kubectl(ctx, "--namespace="+home, "set", "env", "deployment/"+managerName, "--containers=manager", "RELATED_IMAGE_AGENT="+cluster.OperatorImage)
		awaitOnlyManager(ctx, home)
		Expect(nodeImage("overridden")).To(Equal(cluster.OperatorImage))

		By("working as a profiler")
		profiler := bindUser(ctx, "node-observability-profiler")
		plugin(profiler, "run", node2, "--name", "mine", "--duration", "10m", "--detach")
		Eventually(ctx, func() string { return plugin(profiler, "status", "mine") }).Should(MatchRegexp(node2 + " .*Running"))
		plugin(profiler, "cancel", "mine")
		getRun("mine").expectOutcome(ctx, v1alpha2.OutcomeCancelled)

		By("uninstalling")
		way.uninstall(ctx, next)
		expectUninstalled(ctx)
		Expect(nodeFolder(dev.Node(node2).Path(filepath.Join(defaultHostDir, folder))).verify()).To(Equal(nodeFolder(folder).verify()))
	},
		Entry("with install.yaml", byManifests{}),
		Entry("with Helm 4", byHelm(testtools.Helm4)),
		Entry("with Helm 3", byHelm(testtools.Helm3)),
		Entry("as OLM would", byOLM{}),
	)
})

// removeSuiteInstallation makes room for another, as a cluster has only one.
func removeSuiteInstallation(ctx context.Context) {
	GinkgoHelper()
	By("removing the suite's own installation")
	DeferCleanup(func(ctx context.Context) error { return dev.InstallOperator(ctx) })
	mustRun(makeCommand(ctx, "undeploy", "KUBECTL="+kubectlPath))
	expectUninstalled(ctx)
}

// awaitOnlyManager waits for a rollout, and for the pod that it replaced to go.
func awaitOnlyManager(ctx context.Context, home string) corev1.Pod {
	GinkgoHelper()
	kubectl(ctx, "--namespace="+home, "rollout", "status", "deployment", managerName, "--timeout="+patience.String())
	var pods corev1.PodList
	Eventually(ctx, func() ([]corev1.Pod, error) {
		err := api.List(ctx, &pods, client.InNamespace(home), client.MatchingLabels{"app.kubernetes.io/name": managerName})
		return pods.Items, err
	}).Should(HaveLen(1))
	return pods.Items[0]
}

// bindUser returns the flag for acting as a user who has one role.
func bindUser(ctx context.Context, role string) (flag string) {
	GinkgoHelper()
	kubectl(ctx, "create", "clusterrolebinding", "alex", "--clusterrole="+role, "--user=alex")
	DeferCleanup(kubectlLater("delete", "clusterrolebinding", "alex"))
	Eventually(ctx, func() error { return kubectlCommand(ctx, "auth", "can-i", "--as=alex", "list", "nobr").Run() }).Should(Succeed())
	return "--as=alex"
}

// expectUninstalled looks for anything in the cluster that is named after the operator.
func expectUninstalled(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func() []string {
		return strings.Fields(kubectl(ctx, "get", "--all-namespaces", "--output=name",
			"namespaces,crds,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,services,deployments,daemonsets,jobs,pods,leases"))
	}).ShouldNot(ContainElement(MatchRegexp("node-?observability")))
	for _, node := range allNodes {
		Eventually(ctx, func() []string { return processesOn(node, "runner") }).Should(BeEmpty())
	}
}
