package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// The checks here are of what a Task collected, and of the causes that it drew from that.

// isDiagnosis reports whether a Task waits for no profiler, and may do without the CPU profiles that it cannot get.
func isDiagnosis(task *v1alpha2.NodeObservabilityTask) bool {
	return task.Spec.Run.Schedule == "" && task.Spec.Plan.Collection.NamesCensus()
}

func (f nodeFolder) lists(name string) bool {
	return slices.ContainsFunc(f.manifest().Files, func(file artifact.File) bool { return file.Path == name })
}

// hasSampledKubelet reports whether the kubelet's CPU profile is of the kernel's samples, which the kubelet knows nothing of.
func (f nodeFolder) hasSampledKubelet() bool {
	name := artifact.CPUProfile.Path(artifact.Key{Daemon: artifact.Kubelet})
	return slices.ContainsFunc(f.manifest().Files, func(file artifact.File) bool { return file.Path == name && file.Sampled })
}

// expectAllThatWasAskedFor checks that the files of a Task that succeeded are there, verify and parse.
func expectAllThatWasAskedFor(task *v1alpha2.NodeObservabilityTask, folder nodeFolder) {
	GinkgoHelper()
	asked := &task.Spec.Plan.Collection
	warnedOfNoCPU := isDiagnosis(task) && slices.ContainsFunc(task.Status.Warnings, func(p v1alpha2.Problem) bool {
		return slices.Contains([]v1alpha2.Reason{v1alpha2.ReasonProfilerBusy, v1alpha2.ReasonSamplingUnavailable, v1alpha2.ReasonSamplingIncomplete}, p.Reason)
	})

	var profiles []string
	for _, daemon := range daemonsOf(task.Spec.NodeName)[:len(asked.Targets)] {
		for _, kind := range asked.Profiles {
			for _, name := range artifact.ExpectedFiles(daemon, kind) {
				switch {
				case kind == v1alpha2.ProfileTrace:
					Expect(parseTrace(folder.read(name))).To(Succeed(), task.Name)
				case kind == v1alpha2.ProfileStacks:
					Expect(string(folder.read(name))).To(ContainSubstring("goroutine "), task.Name)
				case kind != v1alpha2.ProfileCPU || !warnedOfNoCPU || folder.lists(name):
					profiles = append(profiles, name)
				}
			}
		}
	}
	if name := artifact.NodeCPUProfile.Pattern; asked.NamesNodeCPU() && !warnedOfNoCPU || asked.TakesNodeCPU() && folder.lists(name) {
		profiles = append(profiles, name)
	}
	folder.expectProfiles(profiles...)
	if asked.NamesCensus() {
		expectWholeCensus(task, folder)
	}
}

func expectWholeCensus(task *v1alpha2.NodeObservabilityTask, folder nodeFolder) {
	GinkgoHelper()
	read := func(kind *artifact.Kind, into census.File) {
		GinkgoHelper()
		Expect(census.Read(folder.read(kind.Pattern), into)).To(Succeed(), "%s of the Task %s", kind.Pattern, task.Name)
	}
	read(artifact.CensusWorkloads, &census.Workloads{})
	read(artifact.CensusCluster, &census.Cluster{})
	if task.Status.Executor == v1alpha2.ExecutorRelay {
		return // It cannot see into the node.
	}
	var processes census.Processes
	read(artifact.CensusProcesses, &processes)
	Expect(processes.Processes).NotTo(BeEmpty(), task.Name)
	read(artifact.CensusPods, &census.Pods{})
	read(artifact.CensusTables, &census.Tables{})
	read(artifact.CensusFileSystems, &census.FileSystems{})
	read(artifact.CensusLogs, &census.Logs{})
}

// expectTrueCauses checks that no innocent pod is blamed, and that the Run has only causes that its Tasks have.
// The only pods are the operator's, which are never culprits, and MinIO's, which restarts in a loop while it is being killed.
func (s *soak) expectTrueCauses(run *testRun, tasks []v1alpha2.NodeObservabilityTask) {
	GinkgoHelper()
	var found []v1alpha2.Cause
	for i := range tasks {
		for _, cause := range tasks[i].Status.Causes {
			s.note("%s %s on %s: %s", run.Name, cause.Kind, cause.Node, cause.Message)
			Expect(cause.Node).To(Equal(tasks[i].Spec.NodeName), run.Name)
			minioLoops := cause.Culprit.Namespace == "minio" && cause.Kind == string(diagnosis.CrashLoop) && s.injected[killMinIO] > 0
			Expect(cause.Culprit.Kind != v1alpha2.CulpritPod || minioLoops).To(BeTrue(), "The Run %s blames an innocent pod: %+v", run.Name, cause)
			Expect(cause.Kind).NotTo(BeEquivalentTo(diagnosis.RequestFlood), "The Run %s takes other Runs' runners for a flood: %+v", run.Name, cause)
			found = append(found, cause)
		}
	}
	Expect(run.Status.Causes).To(HaveLen(min(len(found), v1alpha2.MaxCauses)), run.Name)
	for _, cause := range run.Status.Causes {
		Expect(found).To(ContainElement(And(HaveField("Kind", cause.Kind), HaveField("Node", cause.Node), HaveField("Culprit", cause.Culprit))), run.Name)
	}
}
