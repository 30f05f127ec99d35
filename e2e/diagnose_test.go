package e2e_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

var _ = Describe("diagnose", devClusterOnly, func() {
	// The rules about rates need a window of 5 s.
	diagnose := func(ctx context.Context, args ...string) (report diagnosis.Report) {
		GinkgoHelper()
		session := nodeobs(ctx, append([]string{"diagnose", "--duration=6s", "--output=json", "--dir", GinkgoT().TempDir()}, args...)...)
		expectExit(session, 0)
		Expect(json.Unmarshal(session.Out.Contents(), &report)).To(Succeed())
		return report
	}
	notChecked := func(rule diagnosis.FindingKind, node, why string) OmegaMatcher {
		return ContainElement(And(HaveField("Rule", rule), HaveField("Node", node), HaveField("Why", ContainSubstring(why))))
	}

	It("creates nothing with --direct, and says what it could not check", func(ctx context.Context) {
		runs := func() []string { return strings.Fields(kubectl(ctx, "get", "nodeobservabilityruns", "--output=name")) }
		before := runs()
		report := diagnose(ctx, node2, "--direct")
		Expect(runs()).NotTo(ContainElement(Not(BeElementOf(before))))

		Expect(report.Causes).To(BeEmpty())
		Expect(report.Checked).To(ContainElements(diagnosis.HighCPU, diagnosis.ProbeLoad, diagnosis.RuntimeUnanswered))
		Expect(report.NotChecked).To(And(notChecked(diagnosis.Zombies, node2, "processes"), notChecked(diagnosis.DiskFull, node2, "file systems")))
		Expect(report.NotChecked).To(notChecked(diagnosis.ShimLoad, node2, "NodeCPU"))
		Expect(report.Notes).To(ContainElement(ContainSubstring("--direct cannot see into a node")))
		nodeFolder(filepath.Join(report.Dir, artifact.NodeFolder("", node2))).expectProfiles("kubelet-cpu.pprof", "kubelet-goroutine.pprof", "kubelet-heap.pprof")
	})

	It("samples the daemons while another Run takes their CPU profiles, and leaves that Run alone", func(ctx context.Context) {
		holder := applyRun(ctx, "holder", "{duration: 10m, nodes: {names: [%s]}}", node3)
		holder.awaitProfiling(ctx, node3)

		report := diagnose(ctx, node3, "--peers=0")
		adoptRun(ctx, namespace, report.Run.Name).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		Expect(report.Checked).To(ContainElements(diagnosis.LogFlood, diagnosis.Zombies, diagnosis.RuntimeUnanswered))
		Expect(report.Checked).To(ContainElement(diagnosis.HighCPU))
		Expect(report.Missing).NotTo(ContainElement(HaveField("Reason", string(v1alpha2.ReasonProfilerBusy))))
		nodeFolder(artifact.NodeFolder(report.Dir, node3)).expectSampled(profileFiles(daemonsOf(node3), "cpu")...)

		Expect(holder.refresh(ctx).Outcome()).To(Equal(v1alpha2.OutcomeRunning))
		holder.awaitProfiling(ctx, node3)
	})
})
