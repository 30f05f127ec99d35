package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

var _ = DescribeTable("The last release's chart upgrades, keeps its Runs, and fires a Trigger", devClusterOnly, slow, Serial, func(ctx context.Context, version string) {
	const (
		repository, releaseTag = "localhost/node-observability-operator", "last-release-by-helm"
		triggersCRD            = "nodeobservabilitytriggers.nodeobservability.olm.openshift.io"
	)
	helm := newHelm(ctx, version, namespace)
	tree := buildLastRelease(ctx)
	Expect(dev.LoadImage(ctx, cluster.Image{
		Name: repository + ":" + releaseTag, Programs: []string{filepath.Join(tree, "bin", "manager"), filepath.Join(tree, "bin", "runner")}, User: "65532:65532",
	})).Error().To(Succeed())
	chart := makeRelease(ctx, "1.1.0", cluster.OperatorImage).chart()
	crds := mustRun(helm.command(ctx, "show", "crds", chart))
	removeSuiteInstallation(ctx)

	By("installing the release's chart, which has no Triggers, and making a Run")
	DeferCleanup(func(ctx context.Context) {
		mustRun(helm.command(ctx, "uninstall", "nodeobs", "--ignore-not-found"))
		pipeToKubectl(ctx, crds, "delete", "--ignore-not-found")
		kubectl(ctx, "delete", "namespace", namespace, "--ignore-not-found")
		expectUninstalled(ctx)
	})
	mustRun(helm.command(ctx, "install", "nodeobs", filepath.Join(tree, "config", "helm"), "--create-namespace",
		"--set=image.repository="+repository, "--set-string=image.tag="+releaseTag))
	kubectl(ctx, "label", "namespace", namespace, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	awaitOnlyManager(ctx, namespace)
	awaitSettings(ctx, "Ready")
	Expect(kubectl(ctx, "get", "crds", "--output=name")).NotTo(ContainSubstring(triggersCRD))
	old := applyRun(ctx, "before", "{duration: 1s, nodes: {names: [%s]}}", node3).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	Expect(old.Status.Plan.Image).To(Equal(repository + ":" + releaseTag))
	before := old.Status

	By("being stopped until the CRDs are applied")
	values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
	const trigger = "trigger: {enabled: true, spec: {when: [{nodeCondition: {type: KernelDeadlock}}], peers: 0}}"
	Expect(os.WriteFile(values, []byte(trigger), 0o600)).To(Succeed())
	upgrade := []string{"upgrade", "nodeobs", chart, "--values=" + values}
	Expect(output(helm.command(ctx, upgrade...))).Error().To(MatchError(ContainSubstring("helm show crds CHART | kubectl apply --server-side --force-conflicts -f -")))

	By("upgrading as docs/install.md says")
	pipeToKubectl(ctx, crds, "apply", "--server-side", "--force-conflicts")
	pipeToKubectl(ctx, crds, "wait", "--for=condition=Established")
	mustRun(helm.command(ctx, upgrade...))
	Expect(awaitOnlyManager(ctx, namespace).Spec.Containers[0].Image).To(Equal(cluster.OperatorImage))
	kubectl(ctx, "wait", triggersCRD+"/sick-nodes", "--for=condition=Ready", "--timeout="+patience.String())
	rows, _ := doctor(ctx, 0)
	Expect(rows).To(And(ContainSubstring("The Trigger sick-nodes is ready."), HaveSuffix("Nothing is broken.")))

	By("reading the release's Run")
	Expect(old.refresh(ctx).Status).To(And(HaveField("Conditions", before.Conditions), HaveField("Counts", before.Counts)))
	pluginProgram(program("kubectl-nodeobs")).expectReads(ctx, old, node3)

	By("firing the chart's Trigger")
	setNodeCondition(ctx, node3, "KernelDeadlock")
	fired := awaitOnlyRunOf(ctx, "sick-nodes").expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	Expect(fired.Status.Plan.Image).To(Equal(cluster.OperatorImage))
	Expect(fired.folder(ctx, node3).verify().Run.Trigger).To(And(HaveField("Name", "sick-nodes"), HaveField("Node", node3)))
	expectWholeCensus(fired.task(ctx, node3), fired.folder(ctx, node3))
},
	Entry("with Helm 4", testtools.Helm4),
	Entry("with Helm 3", testtools.Helm3),
)

// buildLastRelease returns the release's source tree, with its programs in bin.
func buildLastRelease(ctx context.Context) (tree string) {
	GinkgoHelper()
	return strings.TrimSpace(mustRun(makeCommand(ctx, "--silent", "--no-print-directory", "build-last-release")))
}
