package e2e_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("Profiles", devClusterOnly, func() {
	It("come in every kind, from the kubelet and the runtime", func(ctx context.Context) {
		const spec = `{duration: 2s, targets: [Kubelet, Runtime],` +
			` profiles: [CPU, Heap, Goroutine, Allocs, Block, Mutex, Trace, Stacks], nodes: {names: [%s, %s]}}`
		run := applyRun(ctx, "every-kind", spec, node2, node3)
		run.await(ctx)
		if slices.ContainsFunc([]string{node2, node3}, func(node string) bool {
			return run.folder(ctx, node).expectProofOfInvalidProfiles(run.task(ctx, node).Status.Failures)
		}) {
			run = applyRun(ctx, "every-kind-again", spec, node2, node3)
		}
		run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		sampleTypes := map[string]string{
			"cpu": "cpu", "heap": "inuse_space", "goroutine": "goroutine", "allocs": "alloc_space", "block": "delay", "mutex": "delay",
		}
		for _, node := range []string{node2, node3} {
			folder := run.folder(ctx, node)
			Expect(folder.verify().Collected).To(Equal(28), "ten files of each daemon, its log file, and six of hang evidence")
			for _, daemon := range daemonsOf(node) {
				for kind, sampleType := range sampleTypes {
					name := fmt.Sprintf("%s-%s.pprof", daemon, kind)
					Expect(folder.profile(name).SampleType).To(ContainElement(HaveField("Type", sampleType)), name)
					if node == node2 { // Once is enough, as pprof is slow to start.
						Expect(pprofTop(ctx, folder.file(name))).To(ContainSubstring("Type: "), name)
					}
				}
				Expect(parseTrace(folder.read(string(daemon) + "-trace.out"))).To(Succeed())
				Expect(folder.read(artifact.DaemonLog.Path(artifact.Key{Daemon: daemon}))).NotTo(BeEmpty())
				for dump := 1; dump <= 3; dump++ {
					Expect(string(folder.read(fmt.Sprintf("%s-stacks-%d.txt", daemon, dump)))).To(ContainSubstring(ownSymbols[daemon]))
				}
			}
		}
	})

	It("come through the API server when the kubelet's certificate cannot be verified", func(ctx context.Context) {
		// The kubelet signed its own certificate, and goes on serving it from memory.
		certificate := dev.Node(node3).Path("/var/lib/kubelet/pki/kubelet.crt")
		Expect(os.Rename(certificate, certificate+".hidden")).To(Succeed())
		DeferCleanup(os.Rename, certificate+".hidden", certificate)

		run := applyRun(ctx, "proxied", "{duration: 1s, nodes: {names: [%s]}}", node3)
		run.expectWhole(ctx, node3)
		Expect(string(run.folder(ctx, node3).read(artifact.LogFile))).To(MatchRegexp(`daemon=kubelet .*at="the API server's node proxy"`))
	})

	It("can be collected by hand on a node", func(ctx context.Context) {
		const dir = "/var/tmp/by-hand"
		node := dev.Node(node2)
		Expect(os.MkdirAll(node.Path(dir), 0o700)).To(Succeed())
		DeferCleanup(os.RemoveAll, node.Path(dir))
		token := kubectl(ctx, "create", "token", v1alpha2.RunnerServiceAccount)
		Expect(os.WriteFile(node.Path(dir+"/token"), []byte(token), 0o600)).To(Succeed())

		printed := onNode(ctx, node2, "runner", "collect", "--duration=1s", "--dir="+dir, "--token-file="+dir+"/token")
		nodeFolder(node.Path(strings.TrimSpace(printed))).expectProfiles(defaultProfiles(daemonsOf(node2)...)...)

		By("leaving out the token, which costs the kubelet's profiles alone")
		printed, err := output(node.Command(ctx, "runner", "collect", "--duration=1s", "--dir="+dir))
		Expect(err).To(MatchError(And(ContainSubstring("exit status 2"), ContainSubstring("pass --token-file"))))
		nodeFolder(node.Path(strings.TrimSpace(printed))).expectProfiles(defaultProfiles(runtimeOf(node2))...)
	})

	Context("that are switched off", Ordered, ContinueOnFailure, func() {
		var both, named *testRun
		BeforeAll(func(ctx context.Context) {
			reconfigureRuntime(ctx, node2, cluster.RuntimeOptions{DisableProfiling: true})
			reconfigureKubelet(ctx, node3, cluster.KubeletOptions{DisableProfiling: true})
			keepBusy(node2)
			both = applyRun(ctx, "off", "{duration: 2s}")
			named = applyRun(ctx, "off-named", "{targets: [Kubelet, Runtime], profiles: [Heap], nodes: {names: [%s]}}", node2)
		})
		runtimeSwitch := map[artifact.Daemon]string{artifact.Containerd: `[debug]\naddress = "/run/containerd/debug.sock"`, artifact.CRIO: "ENABLE_PROFILE_UNIX_SOCKET=true"}

		It("in the kubelet cost its profiles alone, but for the CPU's", func(ctx context.Context) {
			both.expectOutcome(ctx, v1alpha2.OutcomePartial).expectFailure(ctx, node3, v1alpha2.ReasonProfilingDisabled, "enableProfilingHandler")
			both.folder(ctx, node3).expectProfiles(append(defaultProfiles(runtimeOf(node3)), "kubelet-cpu.pprof")...)
			both.folder(ctx, node3).expectSampled("kubelet-cpu.pprof")
			both.folder(ctx, node1).expectSampled()
			both.expectWhole(ctx, node1)
		})

		It("in the runtime are a warning of what sampling cannot give", func(ctx context.Context) {
			both.expectWarning(ctx, node2, v1alpha2.ReasonProfilingDisabled, runtimeSwitch[runtimeOf(node2)])
			Expect(both.task(ctx, node2).Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
			both.expectWarning(ctx, node2, v1alpha2.ReasonProfilingDisabled, "Missing or incomplete: Goroutine, Heap.")
			folder, sampled := both.folder(ctx, node2), artifact.ProfileFile(runtimeOf(node2), "cpu")
			folder.expectProfiles(append(defaultProfiles(artifact.Kubelet), sampled)...)
			folder.expectSampled(sampled)
			Expect(pprofTop(ctx, folder.file(sampled))).To(ContainSubstring("google.golang.org/grpc"))
		})

		It("in the runtime are a failure when the Run names it", func(ctx context.Context) {
			named.expectOutcome(ctx, v1alpha2.OutcomePartial).expectFailure(ctx, node2, v1alpha2.ReasonProfilingDisabled, runtimeSwitch[runtimeOf(node2)])
			named.folder(ctx, node2).expectProfiles("kubelet-heap.pprof")
		})
	})
})
