package e2e_test

import (
	"context"
	"encoding/json"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

var _ = Describe("A node whose root is a private mount", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const (
		private   = "private-root"
		ownScript = "{nodeObservabilityRef: {name: cluster}, nodes: {names: [%s, %s]}, duration: 1s, scripts: [own]}"
	)
	var scripts string

	BeforeAll(func(ctx context.Context) {
		addNode(ctx, cluster.NodeSpec{Name: private, PrivateRoot: true})
		text := &corev1.ConfigMap{Data: map[string]string{"own.sh": `echo "$HOST_ROOT"; chroot "$HOST_ROOT" cat /etc/hostname`}}
		text.Namespace, text.GenerateName = namespace, "scripts-"
		Expect(api.Create(ctx, text)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, text) })
		scripts = "scripts: [{name: own, configMap: {name: " + text.Name + ", key: own.sh}}]"
	})

	// expectOwnScript also checks that an ordinary node of the same cluster loses nothing.
	expectOwnScript := func(ctx context.Context, run *testRun) {
		GinkgoHelper()
		run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).expectWarning(ctx, private, v1alpha2.ReasonPrivateRoot, "HOST_ROOT is writable")
		Expect(run.Status.Warnings).To(HaveLen(1))
		Expect(run.folder(ctx, private).text("scripts/own/stdout")).To(Equal("/proc/1/root\n" + private + "\n"))
		Expect(run.folder(ctx, node3).text("scripts/own/stdout")).To(Equal("/host\n" + node3 + "\n"))
	}

	It("is profiled by a Job, and serves its files", func(ctx context.Context) {
		run := applyRun(ctx, "private", "{nodes: {names: [%s]}, duration: 1s}", private)
		run.expectWhole(ctx, private)
		Expect(run.Status.Warnings).To(BeEmpty())
		Expect(run.task(ctx, private).Status).To(And(HaveField("Executor", v1alpha2.ExecutorJob), HaveField("PrivateRoot", true)))
		Eventually(ctx, run.jobs).Should(HaveLen(1))

		dir := GinkgoT().TempDir()
		expectExit(nodeobs(ctx, "get", run.Name, "--dir", dir), 0)
		run.expectDownloaded(ctx, dir, private)
	})

	It("runs a script in a Job, and says what the script lacks", slow, func(ctx context.Context) {
		applySettings(ctx, "{%s}", scripts)
		expectOwnScript(ctx, applyRun(ctx, "private-script", ownScript, private, node3))
	})

	It("has no cause in a diagnosis, though it refused a pod of ours", slow, func(ctx context.Context) {
		session := nodeobs(ctx, "diagnose", private, "--peers=0", "--duration=6s", "--output=json", "--dir", GinkgoT().TempDir())
		expectExit(session, 0)
		var report diagnosis.Report
		Expect(json.Unmarshal(session.Out.Contents(), &report)).To(Succeed())
		Expect(report.Causes).To(BeEmpty())
		Expect(report.Missing).To(BeEmpty())
		Expect(report.Checked).To(ContainElements(diagnosis.LogFlood, diagnosis.Zombies, diagnosis.DiskFull, diagnosis.RuntimeFailing))
		Expect(filepath.Join(artifact.NodeFolder(report.Dir, private), "containerd-cpu.pprof")).To(BeARegularFile())
	})

	It("gets an agent, which holds none of its mounts", slow, func(ctx context.Context) {
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}, %s}", scripts)
		awaitSettings(ctx, "Ready")
		awaitAgents(ctx, node1, node2, node3, private)

		run := applyRun(ctx, "private-agent", "{nodes: {names: [%s]}, duration: 1s}", private).expectByAgent(ctx)
		run.expectWhole(ctx, private)
		Expect(kubectl(ctx, "exec", run.task(ctx, private).Status.Pod.Name, "--", "cat", "/proc/self/mountinfo")).NotTo(ContainSubstring(" /host"))
		expectOwnScript(ctx, applyRun(ctx, "private-agent-script", ownScript, private, node3).expectByAgent(ctx))
	})
})
