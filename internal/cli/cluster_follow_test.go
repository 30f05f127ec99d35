package cli_test

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("A followed Run", func() {
	var (
		t    = GinkgoT()
		dir  string
		plan v1alpha2.Plan
	)
	BeforeEach(func(ctx context.Context) {
		dir, plan = t.TempDir(), configure(ctx, newBucket())
		create(ctx, &corev1.Node{ObjectMeta: named("", "a")})
		create(ctx, &corev1.Node{ObjectMeta: named("", "b")})
	})
	deliver := func(run *played, node string, files tree) {
		manifest := artifact.Manifest{Node: node, Outcome: "Succeeded", Collected: len(files)}
		for _, script := range run.Spec.Scripts {
			manifest.Request.Scripts = append(manifest.Request.Scripts, string(script))
		}
		sealed(run.identity(), manifest, files).putIn(server, plan.Storage.S3.Prefix)
	}

	It("prints only its result with --quiet", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "-q", "--timeout", "2m", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		deliver(run, "a", tree{"kubelet-cpu.pprof": cpuProfile()})
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		Expect(plugin.exits(t, 0)).To(And(ContainSubstring("kubelet.syncPod"), HaveSuffix("\n"+filepath.Join(dir, run.identity().Folder())+"\n")))
		Expect(plugin.stderr()).To(BeEmpty())
	})

	It("still tells of a failure with --quiet", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "b", "--quiet", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a", "b")
		deliver(run, "a", tree{"kubelet-cpu.pprof": cpuProfile()})
		run.setNode(ctx, "a", v1alpha2.OutcomeSucceeded)
		run.failNode(ctx, "b", v1alpha2.ReasonNodeNotFound)
		run.finish(ctx, v1alpha2.OutcomePartial)
		plugin.exits(t, 2, "b: no files\n  NodeNotFound")
		Expect(plugin.stderr()).To(HavePrefix("b: "))
	})

	DescribeTable("goes on past --timeout, and can be fetched later", func(ctx context.Context, command string) {
		plugin := kubectl(ctx, append(strings.Fields(command), "--timeout", "1", "-d", dir)...)
		run := &played{NodeObservabilityRun: awaitRun(ctx)}
		plugin.exits(t, 124, "--timeout 1s may pass first", "goes on, and ends by itself. To stop it: kubectl nodeobs cancel "+run.Name, "error: timed out after 1s\n")
		Expect(run.liveSpec(ctx)).To(HaveField("Cancel", false))

		run = begin(ctx, run.NodeObservabilityRun, plan, "a")
		deliver(run, "a", tree{"kubelet-cpu.pprof": cpuProfile()})
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		kubectl(ctx, "get", run.Name, "-d", dir, "--timeout", "0").exits(t, 0, "a: 1 file")
	}, Entry(nil, "run a"), Entry(nil, "diagnose a --peers 0"))

	It("shows what its scripts printed, as harmless text", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "b", "--script", "mine", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a", "b")
		deliver(run, "a", tree{"scripts/mine/stdout": "42 pods\n\x1b]0;title\a\n", "scripts/mine/exit-code": "0\n"})
		deliver(run, "b", tree{"scripts/mine/stdout": "", "scripts/mine/stderr": "no such file\n", "scripts/mine/exit-code": "0\n"})
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		const shown = "\nSCRIPT mine ON a\n  stdout:\n  | 42 pods\n  | \\x1b]0;title\\a\n\nSCRIPT mine ON b\n  stderr:\n  | no such file\n"
		folder := filepath.Join(dir, run.identity().Folder())
		Expect(plugin.exits(t, 0)).To(Equal(shown + "\n" + folder + "\n"))
		Expect(start(ctx, "report", folder).exits(t, 0)).To(HaveSuffix(shown))
	})

	It("warns of a node that has another runtime than --target named", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "b", "--target", "crio", "-d", dir, "-o", "json")
		run := begin(ctx, awaitRun(ctx), plan, "a", "b")
		Expect(run.Spec.Targets).To(HaveExactElements(v1alpha2.TargetRuntime))
		deliver(run, "a", tree{"crio-cpu.pprof": cpuProfile()})
		deliver(run, "b", tree{"containerd-cpu.pprof": cpuProfile()})
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		plugin.exits(t, 0, "Warning: the runtime of b is containerd, so that was profiled in place of crio.")
	})
})
