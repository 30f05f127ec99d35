package e2e_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("The whole node's CPU", devClusterOnly, func() {
	It("names a runtime that has profiling off without restarting it, and a workload by its pod alone", func(ctx context.Context) {
		reconfigureRuntime(ctx, node3, cluster.RuntimeOptions{DisableProfiling: true})
		const pod = "spinner"
		kubectl(ctx, "run", pod, "--image="+cluster.BusyboxImage, "--restart=Never",
			fmt.Sprintf(`--overrides={"spec": {"nodeName": %q}}`, node3),
			"--command", "--", "sh", "-c", "trap exit TERM; while :; do :; done")
		DeferCleanup(kubectlLater("delete", "pod", pod))
		kubectl(ctx, "wait", "--for=condition=Ready", "--timeout=2m", "pod/"+pod)
		keepBusy(node3)
		runtimePID := func() string { return onNode(ctx, node3, "pidof", "containerd") }
		before := runtimePID()

		run := applyRun(ctx, "node-cpu", "{duration: 5s, targets: [Runtime], profiles: [CPU, NodeCPU], nodes: {names: [%s]}}", node3)
		folder := run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).folder(ctx, node3)

		Expect(run.Status.Warnings).NotTo(ContainElement(HaveField("Reason", v1alpha2.ReasonProfilingDisabled)))
		Expect(runtimePID()).To(Equal(before))
		file := artifact.NodeCPUProfile.Pattern
		folder.expectProfiles(file, "containerd-cpu.pprof")
		folder.expectSampled("containerd-cpu.pprof")
		cpu, _ := reportOn(ctx, run).Nodes[0].Measure(analysis.Source{Daemon: artifact.Containerd, Kind: analysis.CPU})
		Expect(cpu.Subsystems[analysis.Other]).To(BeNumerically("<", cpu.Value/2))
		top := pprofTop(ctx, folder.file(file))
		Expect(top).To(And(ContainSubstring(ownSymbols[artifact.Containerd]), ContainSubstring("k8s.io/"), ContainSubstring("syscall_")))
		var labels []map[string][]string
		var ofPod []string
		for _, sample := range folder.profile(file).Sample {
			labels = append(labels, sample.Label)
			for _, location := range sample.Location {
				if sample.HasLabel(artifact.PodLabel, pod) && location.Mapping.File != artifact.KernelMapping {
					ofPod = append(ofPod, location.Line[0].Function.Name)
				}
			}
		}
		Expect(labels).To(ContainElements(
			map[string][]string{"process": {"sh"}, "pod": {pod}, "namespace": {namespace}},
			map[string][]string{"process": {"containerd"}, "daemon": {"containerd"}},
		))
		Expect(ofPod).To(HaveEach("[workload]"))
	})
})
