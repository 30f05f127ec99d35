package runner

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

var onlyStacks = []v1alpha2.Profile{v1alpha2.ProfileStacks}

func stacksOf(d artifact.Daemon) []string {
	return []string{artifact.StacksFile(d, 1), artifact.StacksFile(d, 2), artifact.StacksFile(d, 3)}
}

// warnings leaves out that only root may read the kernel's log.
func warnings(answer protocol.Answer) []protocol.Fault {
	_, denied := host.KernelLog(1)
	return slices.DeleteFunc(answer.Warnings, func(f protocol.Fault) bool {
		return denied != nil && slices.Equal(f.Items, []string{"kernel log"})
	})
}

// stuckFile makes a file whose readers block until the test ends.
func (n *node) stuckFile(name string) {
	n.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	n.Expect(syscall.Mkfifo(name, 0o600)).To(Succeed())
	writer := must(os.OpenFile(name, os.O_RDWR, 0))
	n.t.Cleanup(func() { writer.Close() })
}

// addBlockedTask adds a task in uninterruptible sleep to the node's /proc, and returns its directory.
func (n *node) addBlockedTask(pid int, name string) string {
	dir := filepath.Join(n.env.Host.Proc, fmt.Sprintf("%d/task/%[1]d", pid))
	n.stuckFile(filepath.Join(dir, "cmdline"))
	n.stuckFile(filepath.Join(dir, "../../cmdline"))
	n.write(filepath.Join(dir, "status"), "Name:\t"+name+"\nState:\tD (disk sleep)\n")
	n.write(filepath.Join(dir, "wchan"), "rpc_wait_bit_killable")
	return dir
}

func TestHangEvidenceNeedsNoDaemon(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyStacks})
	n.env.tuning.timeouts.Connect = time.Second
	for _, d := range []*standIn{n.startKubelet(daemonConfig{}), n.startCRIO(daemonConfig{})} {
		n.freeze(d)
	}
	n.write(filepath.Join(n.addBlockedTask(5000001, "du"), "stack"), "[<0>] nfs_getattr+0x1/0x2\n")
	log, _ := host.KernelLog(4096)

	answer := n.run()

	n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
	n.expectFaults(answer.Failures, fault(v1alpha2.ReasonTargetTimeout, artifact.CRIO), fault(v1alpha2.ReasonTargetTimeout, artifact.Kubelet))
	n.expectFaults(warnings(answer))
	n.Expect(n.manifest().Errors[0].Message).To(MatchRegexp(`^CRI-O on worker-1 is unresponsive.* is stopped by a signal`))
	for i := range 3 {
		n.Expect(n.read(artifact.BlockedTasksFile(i + 1))).To(And(
			ContainSubstring(`pid 5000001 tid 5000001 "du" waits in rpc_wait_bit_killable`+"\n[<0>] nfs_getattr"), Not(ContainSubstring("crio"))))
	}
	n.Expect(n.read("host/crio-threads.txt")).To(ContainSubstring(`"crio" T (stopped)`))
	if len(log) > 0 {
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		n.Expect(n.read(artifact.KernelLogFile)).To(ContainSubstring(lines[len(lines)-1] + "\n"))
	}
}

func TestHangEvidenceWaitsForNoDaemon(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(600), Targets: onlyKubelet, Profiles: onlyStacks})
	n.env.tuning.timeouts.Window, n.env.tuning.timeouts.Connect = time.Hour, time.Hour
	n.freeze(n.startKubelet(daemonConfig{}))
	answer, stop := n.runInBackground()
	for _, name := range []string{artifact.BlockedTasksFile(1), artifact.ThreadsFile(artifact.Kubelet)} {
		n.Eventually(n.file, time.Minute).WithArguments(name).Should(BeARegularFile())
	}
	stop()
	n.Expect(answer().Interrupted).To(BeTrue())
}

func TestStuckReadsDoNotKeepTheRunner(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyStacks})
	n.allow(time.Second, "blocked tasks", "daemon threads", "kernel log", "journal")
	n.env.tuning.timeouts.Connect = time.Minute
	n.startCRIO(daemonConfig{})
	n.stuckFile(filepath.Join(n.addBlockedTask(5000001, "du"), "stack"))
	n.stuckFile(n.path("/var/lib/kubelet/pki/kubelet.crt"))

	answer := n.run()

	n.expectFaults(answer.Failures)
	n.Expect(answer.Warnings).To(ContainElement(And(
		HaveField("Reason", v1alpha2.ReasonEvidenceIncomplete), HaveField("Items", ContainElement("blocked tasks")))))
	n.Expect(n.profiles()).To(ConsistOf(stacksOf(artifact.CRIO)))
	n.Expect(n.read(artifact.BlockedTasksFile(3))).To(ContainSubstring(`"du" D (disk sleep)`))
}

func TestJournalComesFromTheNodesOwnProgram(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); os.Geteuid() != 0 || !slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Skip("It takes root to chroot, and a static stand-in to run there.")
	}
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: onlyStacks})
	n.startKubelet(daemonConfig{})
	n.Expect(os.WriteFile(n.path("/usr/bin/journalctl"), must(os.ReadFile(must(os.Executable()))), 0o700)).To(Succeed())

	n.expectFaults(warnings(n.run()))
	n.Expect(n.read("host/kubelet-journal.txt")).To(And(ContainSubstring("--unit=kubelet.service"), ContainSubstring("--lines=10000")))
}

func TestStacksSaveTheLogFilesOfRKE2(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyStacks})
	n.startKubelet(daemonConfig{})
	n.start("containerd", daemonConfig{Quiet: n.path("/run/k3s/containerd/containerd.sock")})
	n.write(n.path("/var/lib/rancher/rke2/agent/logs/kubelet.log"), "first\nsecond\n")
	n.write(n.path("/var/lib/rancher/rke2/agent/containerd/containerd.log"), "only\n")

	n.expectFaults(n.run().Failures)
	n.Expect(n.read("host/kubelet-logfile.txt")).To(Equal("second\nfirst\n"))
	n.Expect(n.read("host/containerd-logfile.txt")).To(Equal("only\n"))
}

func TestFrozenContainerdWithProfilingOff(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU, v1alpha2.ProfileStacks}})
	n.env.tuning.timeouts.Window, n.env.tuning.timeouts.Connect = 6*time.Second, 8*time.Second
	n.allow(8*time.Second, "kubelet metrics", "CPU", "Stacks")
	n.assignment.Runtime.AllowSignal = true
	n.startKubelet(daemonConfig{Hangs: "/metrics"})
	n.freeze(n.startQuietContainerd())
	started := time.Now()

	answer := n.run()

	n.expectFaults(answer.Failures, fault(v1alpha2.ReasonTargetTimeout, artifact.Containerd))
	n.Expect(n.profiles()).To(ConsistOf(append(stacksOf(artifact.Kubelet), "kubelet-cpu.pprof")))
	n.Expect(time.Unix(0, n.profile("kubelet-cpu.pprof").TimeNanos)).To(BeTemporally("<", started.Add(n.env.tuning.timeouts.Window)))
	n.Expect(n.read(artifact.LogFile)).NotTo(ContainSubstring("SIGUSR1"))
}

func (n *node) startQuietContainerd() *standIn {
	return n.start("containerd", daemonConfig{Quiet: n.path("/run/containerd/containerd.sock"), Dump: "containerd.%d.stacks.log"})
}

func TestStacksWithProfilingOff(t *testing.T) {
	setUp := func(t *testing.T, allowSignal bool, more ...v1alpha2.Profile) *node {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: append(more, v1alpha2.ProfileStacks)})
		n.assignment.Runtime.AllowSignal = allowSignal
		return n
	}
	t.Run("come from CRI-O's own path", func(t *testing.T) {
		n := setUp(t, true, v1alpha2.ProfileHeap)
		crio := n.startCRIO(daemonConfig{Off: http.StatusNotFound})
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.CRIO, "Heap"))
		n.Expect(n.profiles()).To(ConsistOf(stacksOf(artifact.CRIO)))
		for len(crio.requests) > 0 {
			n.Expect(<-crio.requests).To(BeElementOf("/debug/pprof/cmdline", "/debug/goroutines"))
		}
	})
	t.Run("come by signal from an older CRI-O", func(t *testing.T) {
		n := setUp(t, true)
		n.startCRIO(daemonConfig{Off: http.StatusNotFound, Dump: "crio-goroutine-stacks-%d.log"})
		n.write(n.path("/tmp/crio-goroutine-stacks-old.log"), "goroutine of last week")
		n.expectFaults(n.run().Failures)
		n.Expect(n.profiles()).To(ConsistOf(stacksOf(artifact.CRIO)))
		n.Expect(os.ReadDir(n.path("/tmp"))).To(HaveExactElements(HaveField("Name()", "crio-goroutine-stacks-old.log")))
	})
	t.Run("come by signal from containerd, whose earlier dump is kept", func(t *testing.T) {
		n := setUp(t, true)
		n.write(n.path(fmt.Sprintf("/tmp/containerd.%d.stacks.log", n.startQuietContainerd().Process.Pid)), "goroutine of last week")
		n.expectFaults(n.run().Failures)
		n.Expect(n.profiles()).To(ConsistOf(stacksOf(artifact.Containerd)))
		n.Expect(n.read("containerd-stacks-1.txt")).To(ContainSubstring("serveAsDaemon"))
		n.Expect(n.read("host/containerd-earlier-stacks.txt")).To(Equal("goroutine of last week"))
		n.Expect(os.ReadDir(n.path("/tmp"))).To(BeEmpty())
	})
	t.Run("need allowSignal", func(t *testing.T) {
		n := setUp(t, false)
		containerd := n.startQuietContainerd()
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd))
		n.Expect(n.manifest().Errors[0].Message).To(ContainSubstring("runtime.allowSignal"))
		n.Expect(containerd.requests).NotTo(Receive())
	})
	t.Run("are not asked of a process that only looks like the runtime", func(t *testing.T) {
		n := setUp(t, true)
		shim := n.start("containerd-shim", daemonConfig{Quiet: n.path("/run/containerd/containerd.sock"), Dump: "%d"})
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonTargetUnreachable, artifact.Containerd, "Stacks"))
		n.Expect(shim.requests).NotTo(Receive())
	})
	t.Run("are not written through a link", func(t *testing.T) {
		n := setUp(t, true)
		containerd := n.startQuietContainerd()
		n.link(n.path("/victim"), n.path(fmt.Sprintf("/tmp/containerd.%d.stacks.log", containerd.Process.Pid)))
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonTargetUnreachable, artifact.Containerd, "Stacks"))
		n.Expect(containerd.requests).NotTo(Receive())
	})
}

func TestNoNodeInSight(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Profiles: onlyStacks, Scripts: []v1alpha2.ScriptName{v1alpha2.ScriptMetrics}})
	n.env.Kubelet.CAFile = n.path("/ca.crt")
	n.selfSigned(n.env.Kubelet.CAFile, "worker-1")
	n.startKubelet(daemonConfig{Certificate: n.env.Kubelet.CAFile})
	n.env.Host = Host{}

	answer := n.run()

	n.expectFaults(append(answer.Failures, answer.Warnings...))
	n.Expect(n.profiles()).To(ConsistOf(stacksOf(artifact.Kubelet)))
	n.Expect(os.ReadDir(n.file("host"))).To(HaveExactElements(
		HaveField("Name()", "kubelet-metrics-after.txt"), HaveField("Name()", "kubelet-metrics-before.txt")))
	n.Expect(n.manifest().Versions.Kernel).To(BeEmpty())
}
