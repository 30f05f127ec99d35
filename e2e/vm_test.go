package e2e_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const vm = cluster.VMName

func inVM(ctx context.Context, script string, args ...string) string {
	GinkgoHelper()
	return strings.TrimSpace(mustRun(dev.VM().Command(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)))
}

func runOnVM(ctx context.Context, name, fields string) *testRun {
	GinkgoHelper()
	return applyRun(ctx, name, "{nodes: {names: [%s]}, %s}", vm, fields)
}

// fromVM has the plugin fetch a Run's files and report on them, as nothing else here can see the VM's disk.
func fromVM(ctx context.Context, run *testRun) (nodeFolder, diagnosis.Report) {
	GinkgoHelper()
	report := reportOn(ctx, run)
	folder := nodeFolder(artifact.NodeFolder(report.Dir, vm))
	folder.verify()
	return folder, report
}

func expectWholeFromVM(ctx context.Context, run *testRun) nodeFolder {
	GinkgoHelper()
	Expect(run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).Status.Warnings).To(BeEmpty())
	folder, _ := fromVM(ctx, run)
	folder.expectProfiles(defaultProfiles(artifact.Kubelet, artifact.Containerd)...)
	return folder
}

// startOnVM makes a Job of pods that run a script there, and that go when the spec ends.
func startOnVM(ctx context.Context, name string, pods, atOnce int32, script string) *batchv1.Job {
	GinkgoHelper()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: batchv1.JobSpec{
		Completions: &pods, Parallelism: &atOnce,
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			NodeName: vm, RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{Name: "app", Image: cluster.BusyboxImage, Command: []string{"sh", "-c", script}}},
		}},
	}}
	Expect(api.Create(ctx, job)).To(Succeed())
	DeferCleanup(kubectlLater("delete", "job", name, "--namespace=default", "--cascade=foreground"))
	return job
}

func statusOfJob(ctx context.Context, job *batchv1.Job) (batchv1.JobStatus, error) {
	err := api.Get(ctx, client.ObjectKeyFromObject(job), job)
	return job.Status, err
}

// configureContainerd changes the VM's /etc/containerd with a script, until the spec ends.
func configureContainerd(ctx context.Context, script string) {
	GinkgoHelper()
	inVM(ctx, "cp -r /etc/containerd /run/containerd.before")
	DeferCleanup(func(ctx context.Context) {
		inVM(ctx, "rm -r /etc/containerd; mv /run/containerd.before /etc/containerd; systemctl restart containerd")
		Expect(dev.VM().AwaitReady(ctx)).To(Succeed())
	})
	inVM(ctx, "cd /etc/containerd; "+script+"; systemctl restart containerd")
	Expect(dev.VM().AwaitReady(ctx)).To(Succeed())
}

var _ = Describe("On the VM", devClusterOnly, needsVM, Ordered, ContinueOnFailure, func() {
	const removeDebugTable = `sed -i '/^\[debug\]/,$d' config.toml`

	BeforeAll(func(ctx context.Context) {
		wasThere := dev.VM() != nil
		devcluster(ctx, "add-vm")
		if !wasThere {
			DeferCleanup(func(ctx context.Context) error { return dev.VM().Remove(ctx) })
		}
	})

	It("a Job profiles the kubelet and containerd 2, and uploads", func(ctx context.Context) {
		applySettings(ctx, "{storage: {s3: %s}}", newBucket(ctx))
		run := runOnVM(ctx, "vm-job", "duration: 3s")
		Expect(expectWholeFromVM(ctx, run).manifest().Versions.Runtime).To(HavePrefix("containerd://2."))
		run.awaitUploaded(ctx, metav1.ConditionTrue)
	})

	It("the census reads cgroup v2 under systemd's names, and the journal", func(ctx context.Context) {
		job := startOnVM(ctx, "busy", 1, 1, "while :; do echo working; i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done; sleep 0.2; done")
		Eventually(ctx, statusOfJob).WithArguments(job).Should(HaveField("Ready", HaveValue(BeEquivalentTo(1))))
		inVM(ctx, "systemctl restart containerd kubelet") // So that each has logged its start in the last minutes.
		Expect(dev.VM().AwaitReady(ctx)).To(Succeed())

		folder, report := fromVM(ctx, runOnVM(ctx, "vm-census", "duration: 6s, profiles: [Census, Stacks]").expectOutcome(ctx, v1alpha2.OutcomeSucceeded))
		Expect(report.Missing).To(BeEmpty())
		var pods census.Pods
		Expect(census.Read(folder.read(artifact.CensusPods.Pattern), &pods)).To(Succeed())
		Expect(pods.CgroupVersion).To(Equal(2))
		Expect(pods.Pods).To(ContainElement(And(HaveField("Name", HavePrefix("busy-")), HaveField("LogBytes", HaveKey("app")), HaveField("Containers", ContainElement(And(
			HaveField("Name", "app"), HaveField("CPUSeconds", BeNumerically(">", 0)), HaveField("Memory.Now", BeNumerically(">", 0)), HaveField("Waits", Not(BeNil()))))))))
		Expect(pods.Groups).To(ContainElement(And(HaveField("Path", "/kubepods.slice"), HaveField("HoldsPods", true))))
		var logs census.Logs
		Expect(census.Read(folder.read(artifact.CensusLogs.Pattern), &logs)).To(Succeed())
		for daemon, start := range map[artifact.Daemon]string{artifact.Kubelet: "Kubelet version", artifact.Containerd: "starting containerd"} {
			Expect(pods.Groups).To(ContainElement(And(HaveField("Path", "/system.slice/"+string(daemon)+".service"), HaveField("Daemons", ConsistOf(daemon)))))
			Expect(logs.Daemons).To(HaveKeyWithValue(daemon, And(HaveField("Source", "journal"), HaveField("Lines", ContainElement(HaveField("Text", ContainSubstring(start)))))))
			Expect(folder.text(artifact.Journal.Path(artifact.Key{Daemon: daemon}))).To(ContainSubstring(start))
		}
		Expect(folder.text(artifact.KernelLogFile)).To(ContainSubstring("EXT4-fs"))
	})

	It("the built-in scripts see the node", func(ctx context.Context) {
		keepAsking(vm, "/metrics") // pidstat leaves out a process that does nothing.
		folder, _ := fromVM(ctx, runOnVM(ctx, "vm-scripts", "duration: 5s, scripts: [metrics, network-metrics]").expectOutcome(ctx, v1alpha2.OutcomeSucceeded))
		folder.expectBuiltInScripts(ctx, vm)
	})

	It("a relay profiles the kubelet", func(ctx context.Context) {
		folder, _ := fromVM(ctx, runOnVM(ctx, "vm-relay", "duration: 3s, executor: Relay, targets: [Kubelet]").expectOutcome(ctx, v1alpha2.OutcomeSucceeded))
		folder.expectProfiles(defaultProfiles(artifact.Kubelet)...)
		Expect(folder.manifest().Relay).NotTo(BeNil())
	})

	It("the agent outlives a runtime that systemd restarts, and tells of the restart", func(ctx context.Context) {
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}}")
		awaitAgents(ctx, node1, node2, node3, vm)
		run := runOnVM(ctx, "vm-restarted", "duration: 30s")
		Eventually(ctx, inVM).WithArguments("ctr pprof --debug-socket /run/containerd/debug.sock goroutines").Should(ContainSubstring("pprof.profileWriter"))
		inVM(ctx, "systemctl kill --kill-whom=main --signal=KILL containerd")
		folder, report := fromVM(ctx, run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectByAgent(ctx))
		Expect(folder.file("kubelet-cpu.pprof")).To(BeARegularFile())
		Expect(report.Findings).To(ContainElement(And(HaveField("Kind", diagnosis.Restarted), HaveField("Daemon", artifact.Containerd))))

		Expect(dev.VM().AwaitReady(ctx)).To(Succeed())
		expectWholeFromVM(ctx, runOnVM(ctx, "vm-agent", "duration: 2s").expectByAgent(ctx))
	})

	It("the advice for turning on profiling works as it is printed", func(ctx context.Context) {
		configureContainerd(ctx, removeDebugTable)
		off := runOnVM(ctx, "vm-off", "duration: 1s")
		off.expectWarning(ctx, vm, v1alpha2.ReasonProfilingDisabled, "systemctl restart containerd.service")
		var advice v1alpha2.Problem
		Expect(off.Status.Warnings).To(ContainElement(HaveField("Reason", v1alpha2.ReasonProfilingDisabled), &advice))
		_, command := protocol.CutCommand(advice.Message)
		inVM(ctx, command)
		Expect(dev.VM().AwaitReady(ctx)).To(Succeed())
		expectWholeFromVM(ctx, runOnVM(ctx, "vm-on", "duration: 1s"))
	})

	It("the kernel's samples name containerd 2 with no debug socket, and a pod, and follow a CPU that leaves and returns", func(ctx context.Context) {
		configureContainerd(ctx, removeDebugTable)
		job := startOnVM(ctx, "talker", 1, 1, "while :; do seq 500; sleep 0.2; done")
		Eventually(ctx, statusOfJob).WithArguments(job).Should(HaveField("Ready", HaveValue(BeEquivalentTo(1))))
		const runtimePID, secondCPU = "systemctl show --value --property=MainPID containerd", "/sys/devices/system/cpu/cpu1/online"
		before := inVM(ctx, runtimePID)
		// The runner has two events on each CPU that it samples.
		awaitEvents := func(count string) {
			GinkgoHelper()
			Eventually(ctx, inVM).WithArguments(`for pid in $(pidof runner); do ls -l /proc/$pid/fd; done | grep -c perf_event || true`).Should(Equal(count))
		}

		run := runOnVM(ctx, "vm-sampled", "duration: 45s, executor: Job, profiles: [CPU, NodeCPU]")
		awaitEvents("4")
		DeferCleanup(func(ctx context.Context) { inVM(ctx, "echo 1 >"+secondCPU+"; rm -f /run/on-second-cpu") })
		inVM(ctx, "echo 0 >"+secondCPU)
		awaitEvents("2")
		inVM(ctx, "echo 1 >"+secondCPU)
		awaitEvents("4")
		inVM(ctx, `ln -s /bin/dash /run/on-second-cpu; timeout 2 taskset -c 1 /run/on-second-cpu -c 'while :; do :; done' || [ $? = 124 ]`)

		folder, report := fromVM(ctx, run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded))
		Expect(run.Status.Warnings).NotTo(ContainElement(HaveField("Reason", v1alpha2.ReasonProfilingDisabled)))
		Expect(inVM(ctx, runtimePID)).To(Equal(before))
		folder.expectSampled("containerd-cpu.pprof")
		cpu, _ := report.Nodes[0].Measure(analysis.Source{Daemon: artifact.Containerd, Kind: analysis.CPU})
		Expect(cpu.Subsystems).To(HaveKey(analysis.ContainerLogs))
		Expect(cpu.Subsystems[analysis.Other]).To(BeNumerically("<", 0.25*cpu.Value))
		file := artifact.NodeCPUProfile.Pattern
		Expect(pprofTop(ctx, folder.file(file))).To(And(ContainSubstring("containerd/containerd/v2"), ContainSubstring("k8s.io/kubernetes"), ContainSubstring("do_syscall_64")))
		Expect(folder.profile(file).Sample).To(ContainElements(
			HaveField("Label", And(HaveKeyWithValue("pod", ConsistOf(HavePrefix("talker-"))), HaveKeyWithValue("namespace", ConsistOf("default")))),
			HaveField("Label", HaveKeyWithValue("daemon", ConsistOf("containerd"))),
			HaveField("Label", HaveKeyWithValue("process", ConsistOf("on-second-cpu"))),
		))
	})

	It("where the kernel refuses perf events, the Run goes on and says why", func(ctx context.Context) {
		// A new pod's processes inherit the runtime's seccomp filter.
		const dropIn = "/run/systemd/system/containerd.service.d/no-perf.conf"
		configureContainerd(ctx, removeDebugTable+`; mkdir -p "$(dirname `+dropIn+`)"
			printf '[Service]\nSystemCallFilter=~perf_event_open\nSystemCallErrorNumber=EPERM\n' >`+dropIn+`; systemctl daemon-reload`)
		DeferCleanup(func(ctx context.Context) { inVM(ctx, "rm "+dropIn+"; systemctl daemon-reload") })

		run := runOnVM(ctx, "vm-refused", "duration: 1s, executor: Job").expectOutcome(ctx, v1alpha2.OutcomeSucceeded)

		run.expectWarning(ctx, vm, v1alpha2.ReasonSamplingUnavailable, "the kernel refused perf_event_open")
		run.expectWarning(ctx, vm, v1alpha2.ReasonProfilingDisabled, "Missing or incomplete: CPU, Goroutine, Heap.")
		folder, _ := fromVM(ctx, run)
		folder.expectProfiles(defaultProfiles(artifact.Kubelet)...)
	})

	It("a debug socket that an imported file sets is found", func(ctx context.Context) {
		configureContainerd(ctx, removeDebugTable+`; sed -i '1a imports = ["/etc/containerd/debug.toml"]' config.toml
			printf 'version = 3\n[debug]\naddress = "/run/pprof.sock"\n' >debug.toml`)
		expectWholeFromVM(ctx, runOnVM(ctx, "vm-imported", "duration: 1s"))
	})

	It("under 15% of containerd 2's work on starting and stopping pods is other", func(ctx context.Context) {
		job := startOnVM(ctx, "churn", 500, 3, "true")
		Eventually(ctx, statusOfJob).WithArguments(job).Should(HaveField("Succeeded", BeNumerically(">", 0)))
		_, report := fromVM(ctx, runOnVM(ctx, "vm-churn", "duration: 40s, profiles: [CPU], targets: [Runtime]"))
		cpu, _ := report.Nodes[0].Measure(analysis.Source{Daemon: artifact.Containerd, Kind: analysis.CPU})
		GinkgoWriter.Printf("%.1f%% of %d samples are other: %v\n", 100*cpu.Subsystems[analysis.Other]/cpu.Value, cpu.Samples, cpu.Subsystems)
		Expect(cpu.Samples).To(BeNumerically(">", 100))
		Expect(cpu.Subsystems[analysis.Other]).To(BeNumerically("<", 0.15*cpu.Value))
	})
})
