package e2e_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func (f nodeFolder) text(name string) string {
	GinkgoHelper()
	return string(f.read(name))
}

// expectBuiltInScripts checks what both built-in scripts saw of a busy node.
func (f nodeFolder) expectBuiltInScripts(ctx context.Context, node string) {
	GinkgoHelper()
	for file, pattern := range map[string]string{
		"pidstat.txt": `(?m) kubelet$`, "ps.txt": `(?m) kubelet$`, "sar.txt": `%idle`, "free.txt": `Mem:`,
		"softirqs.txt": `NET_RX`, "interrupts.txt": `CPU0`, "iotop.txt": `kB_wr/s`,
	} {
		Expect(f.text("scripts/metrics/"+file)).To(MatchRegexp(pattern), file)
	}
	// A pod of its own network would have an eth0 too, but not the node's address.
	address := kubectl(ctx, "get", "node", node, `--output=jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	for file, pattern := range map[string]string{
		"addresses.txt": `inet ` + regexp.QuoteMeta(address) + `/\d+ .*eth0`, "routes.txt": `dev eth0`, "devices.txt": `eth0`,
		"qdiscs.txt": `dev eth0`, "ss.txt": `LISTEN .*:10250`, "sysctl.txt": `net\.ipv4\.conf\.eth0\.`, "nstat.txt": `TcpInSegs`,
		"sockstat.txt": `TCP: inuse`, "softnet.txt": `[0-9a-f]{8} `, "conntrack.txt": `conntrack|does not track`,
		"neighbours.txt": `dev eth0`, "interrupts.txt": `CPU0`,
	} {
		Expect(f.text("scripts/network-metrics/"+file)).To(MatchRegexp(pattern), file)
	}
}

var _ = Describe("Scripts", devClusterOnly, func() {
	It("that are built in see the node's processes and network", func(ctx context.Context) {
		keepBusy(node2) // pidstat leaves out a process that does nothing.
		run := applyRun(ctx, "built-in", "{nodes: {names: [%s]}, duration: 3s, scripts: [metrics, network-metrics]}", node2)
		folder := run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).folder(ctx, node2)
		folder.expectProfiles()
		folder.expectBuiltInScripts(ctx, node2)
	})

	It("of the administrator run beside profiles, and a bad one costs no other", func(ctx context.Context) {
		scripts := &corev1.ConfigMap{Data: map[string]string{
			"windows.sh": "\ufeff#!/bin/bash\r\nset -e\r\ncat >\"$OUTPUT_DIR/seen\" <<END\r\n$NODE_NAME $DURATION_SECONDS\r\nEND\r\n" +
				"ls \"$HOST_ROOT/var/lib/kubelet\" >\"$(mktemp)\"\r\nenv\r\n",
			"flood.sh": "echo kept >early\nsetsid sleep 7654 &\nyes >flood\nsleep 7654\n",
		}}
		scripts.Namespace, scripts.GenerateName = namespace, "scripts-"
		Expect(api.Create(ctx, scripts)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, scripts) })
		var list []string
		for _, name := range []string{"windows", "flood", "absent"} {
			list = append(list, fmt.Sprintf("{name: %s, configMap: {name: %s, key: %[1]s.sh}}", name, scripts.Name))
		}
		applySettings(ctx, "{storage: {hostPath: {path: /var/lib/script-runs, maxSize: 96Mi}}, scripts: [%s]}", strings.Join(list, ", "))

		run := applyRun(ctx, "own", "{nodeObservabilityRef: {name: cluster}, nodes: {names: [%s]}, duration: 2s, profiles: [Heap], scripts: [windows, flood, absent]}", node3)

		run.expectOutcome(ctx, v1alpha2.OutcomePartial)
		run.expectFailure(ctx, node3, v1alpha2.ReasonScriptFailed, "flood was stopped, as it wrote too much")
		run.expectFailure(ctx, node3, v1alpha2.ReasonScriptNotFound, "script absent")
		folder := run.folder(ctx, node3)
		folder.expectProfiles(profileFiles(daemonsOf(node3), "heap")...)
		Expect(folder.text("scripts/windows/exit-code")).To(Equal("0\n"))
		Expect(folder.text("scripts/windows/seen")).To(Equal(node3 + " 2\n"))
		Expect(folder.text("scripts/windows/stdout")).To(And(ContainSubstring("HOST_ROOT=/host\n"), Not(MatchRegexp("NODEOBS|KUBERNETES|AWS"))))
		Expect(folder.text("scripts/flood/early")).To(Equal("kept\n"))
		Expect(len(folder.read("scripts/flood/flood"))).To(BeNumerically("~", 9<<20, 7<<20))
		Expect(processesOn(node3, "sleep", "7654")).To(BeEmpty())
	})
})

var _ = Describe("Hang evidence", devClusterOnly, func() {
	It("has both daemons' goroutines and the kernel's view, even with the runtime's profiling off", func(ctx context.Context) {
		reconfigureRuntime(ctx, node3, cluster.RuntimeOptions{DisableProfiling: true})
		applySettings(ctx, "{runtime: {allowSignal: true}}")

		run := applyRun(ctx, "hang", "{nodeObservabilityRef: {name: cluster}, nodes: {names: [%s, %s]}, duration: 2s, profiles: [Stacks]}", node2, node3)

		Expect(run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).Status.Warnings).To(BeEmpty())
		for _, node := range []string{node2, node3} {
			folder := run.folder(ctx, node)
			folder.verify()
			for _, daemon := range daemonsOf(node) {
				for n := 1; n <= 3; n++ {
					Expect(folder.text(artifact.StacksFile(daemon, n))).To(ContainSubstring(ownSymbols[daemon]))
					Expect(folder.text(artifact.BlockedTasksFile(n))).To(MatchRegexp(`\d+ of [1-9]\d+ tasks are in uninterruptible sleep`))
				}
				Expect(folder.text(artifact.ThreadsFile(daemon))).To(ContainSubstring(fmt.Sprintf("%q waits in ", daemon)))
			}
			Expect(folder.text(artifact.KernelLogFile)).To(MatchRegexp(`(?m)^<\d+>`))
		}
		Expect(run.folder(ctx, node3).text(artifact.LogFile)).To(ContainSubstring("SIGUSR1"))
		Expect(fs.Glob(os.DirFS(dev.Node(node3).Path("/tmp")), "containerd.*.stacks.log")).To(BeEmpty())
	})
})
