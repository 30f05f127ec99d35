package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The checks here hold each status against the nodes and the bucket, in both directions.

func saysUploaded(task *v1alpha2.NodeObservabilityTask) bool {
	return meta.IsStatusConditionTrue(task.Status.Conditions, v1alpha2.ConditionUploaded)
}

func saysNoFiles(task *v1alpha2.NodeObservabilityTask) bool {
	c := meta.FindStatusCondition(task.Status.Conditions, v1alpha2.ConditionUploaded)
	return c == nil || c.Reason == string(v1alpha2.ReasonNoFiles)
}

func failedFor(task *v1alpha2.NodeObservabilityTask, reason v1alpha2.Reason) bool {
	return slices.ContainsFunc(task.Status.Failures, func(p v1alpha2.Problem) bool { return p.Reason == reason })
}

// folderOn returns where a host would have a Task's files.
func folderOn(host string, task *v1alpha2.NodeObservabilityTask) nodeFolder {
	plan := &task.Spec.Plan
	return nodeFolder(dev.Node(host).Path(path.Join(plan.Storage.HostPath.Path, artifact.NodeFolder(plan.Folder, task.Spec.NodeName))))
}

func (s *soak) inBucket(ctx context.Context, task *v1alpha2.NodeObservabilityTask) bool {
	return s.bucket.has(ctx, artifact.NodeFolder(task.Spec.Plan.Folder, task.Spec.NodeName), artifact.ManifestFile)
}

// awaitCreditForLateUploads waits until a Run's statuses know of all that is in the bucket. A runner
// that uploaded another's files may not have lived to say so. The manager finds those when it next
// checks the bucket, which a change to the Secret makes it do now.
func (s *soak) awaitCreditForLateUploads(ctx context.Context, run *testRun) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		withFiles, uploaded := 0, 0
		for _, task := range run.tasks(ctx) {
			if saysUploaded(&task) {
				uploaded++
			} else if s.inBucket(ctx, &task) {
				kubectl(ctx, "annotate", "secret", string(s.bucket), "--overwrite", fmt.Sprint("touched=", time.Now().UnixNano()))
				g.Expect(task.Name).To(BeEmpty(), "This Task's files are in the bucket, and it does not say so.")
			}
			if !saysNoFiles(&task) {
				withFiles++
			}
		}
		g.Expect(meta.IsStatusConditionTrue(run.refresh(ctx).Status.Conditions, v1alpha2.ConditionUploaded)).
			To(Equal(uploaded > 0 && uploaded == withFiles), "The Run %s disagrees with its Tasks on the upload.", run.Name)
	}).WithPolling(time.Second).Should(Succeed())
}

// expectTrueSummary checks a Run, and its record in the bucket, against its Tasks.
func (s *soak) expectTrueSummary(ctx context.Context, run *testRun, tasks []v1alpha2.NodeObservabilityTask) {
	GinkgoHelper()
	for _, failure := range run.Status.Failures {
		switch {
		case failure.Reason == v1alpha2.ReasonInvalidProfile, failure.Reason == v1alpha2.ReasonSamplingUnavailable:
			// expectTrueResult wants proof of these two.
		case failure.Reason == v1alpha2.ReasonNodeBusy && isDiagnosis(&tasks[0]):
			// It waits only for its startTimeout, which is shorter than a kubelet can be kept from reporting that pods have ended.
		default:
			Expect(failure.Reason).To(BeElementOf(faultReasons), "No fault explains this failure of the Run %s: %s", run.Name, failure.Message)
		}
	}
	Expect(run.Status.Counts).To(HaveField("Total", BeEquivalentTo(len(tasks))), run.Name)
	Expect(tasks).To(HaveEach(HaveField("Status.FinishedTimestamp", Not(BeNil()))), run.Name)
	uploaded := meta.IsStatusConditionTrue(run.Status.Conditions, v1alpha2.ConditionUploaded)
	allSucceeded := !slices.ContainsFunc(tasks, func(t v1alpha2.NodeObservabilityTask) bool { return t.Outcome() != v1alpha2.OutcomeSucceeded })
	if run.Outcome() == v1alpha2.OutcomeSucceeded {
		Expect(uploaded).To(BeTrue(), run.Name)
		Expect(allSucceeded).To(BeTrue(), run.Name)
	} else if allSucceeded {
		Expect(run.Status.Failures).To(ConsistOf(HaveField("Message", ContainSubstring("cannot write run.json"))), run.Name)
	}
	if uploaded {
		file, err := os.Open(s.bucket.download(ctx, run.Status.Plan.Folder, artifact.RecordFile).file(artifact.RecordFile))
		Expect(err).NotTo(HaveOccurred())
		defer file.Close()
		Expect(artifact.ReadRecord(file)).To(And(HaveField("Outcome", string(run.Outcome())), HaveField("Nodes", HaveLen(len(tasks)))), run.Name)
	}
}

// expectTrueResult checks a Task against its files, and returns where they are on their host.
func (s *soak) expectTrueResult(ctx context.Context, task *v1alpha2.NodeObservabilityTask) nodeFolder {
	GinkgoHelper()
	onHost := folderOn(task.StoredOn(), task)
	s.expectNoFalseSuccess(ctx, task, onHost)
	s.expectNoFalseFailure(ctx, task, onHost)
	return onHost
}

func (s *soak) expectNoFalseSuccess(ctx context.Context, task *v1alpha2.NodeObservabilityTask, onHost nodeFolder) {
	GinkgoHelper()
	plan, node, fullest := &task.Spec.Plan, task.Spec.NodeName, onHost
	if saysUploaded(task) {
		fullest = s.bucket.downloadNode(ctx, plan.Folder, node)
		// The node's is not verified, as a killed runner can leave a file half written.
		uploaded, kept := fullest.verify(), onHost.manifest()
		Expect(uploaded).To(And(HaveField("Run.UID", string(task.Spec.Run.UID)), HaveField("Node", node)))
		Expect(uploaded.Run.Trigger).To(And(HaveField("Name", task.Spec.Run.Trigger.Name), HaveField("Node", task.Spec.Run.Trigger.Node)), task.Name)
		if len(uploaded.Files) > len(kept.Files) {
			Expect(task.StoredOn()).To(Equal(smallDiskNode), "Only a full disk explains what the node lacks of %s.", task.Name)
			for _, file := range kept.Files {
				Expect(uploaded.Files).To(ContainElement(Or(Equal(file), beALongerHistoryThan(file))), task.Name)
			}
		} else {
			Expect(uploaded).To(Equal(kept))
		}
	}

	onHost.expectProofOfInvalidProfiles(task.Status.Failures)
	switch task.Outcome() {
	case v1alpha2.OutcomeSucceeded:
		Expect(saysUploaded(task)).To(BeTrue(), task.Name)
		expectAllThatWasAskedFor(task, onHost)
	case v1alpha2.OutcomePartial:
		onHost.verify()
		Expect(fullest.manifest().Collected).To(BeNumerically(">", 0), task.Name)
	}
}

// beALongerHistoryThan allows for the one file that is saved twice. A disk that fills in between keeps the first.
func beALongerHistoryThan(kept artifact.File) OmegaMatcher {
	return Satisfy(func(file artifact.File) bool {
		return kept.Path == artifact.History.Pattern && file.Path == kept.Path && file.Taken.To.After(kept.Taken.To)
	})
}

func (s *soak) expectNoFalseFailure(ctx context.Context, task *v1alpha2.NodeObservabilityTask, onHost nodeFolder) {
	GinkgoHelper()
	if saysNoFiles(task) {
		Expect(exists(onHost)).To(BeFalse(), "The Task %s is taken to have no files, and has a folder.", task.Name)
	}
	if failedFor(task, v1alpha2.ReasonDiskFull) {
		Expect(task.StoredOn()).To(Equal(smallDiskNode), task.Name)
	}
	if failedFor(task, v1alpha2.ReasonSamplingUnavailable) {
		Expect(task.Status.Executor).To(Equal(v1alpha2.ExecutorRelay), "Only a relay explains why the Task %s could not sample.", task.Name)
	}
	if s.metBucketOutage(task) {
		return // The manager had nowhere to look.
	}
	Expect(failedFor(task, v1alpha2.ReasonUploadFailed)).To(BeFalse(), "The bucket was up for all of the Task %s.", task.Name)
	if failedFor(task, v1alpha2.ReasonPodNotStarted) {
		own, _ := os.ReadDir(string(folderOn(task.Spec.NodeName, task)))
		Expect(own).To(BeEmpty(), "The pod of the Task %s is said not to have started, and has left files.", task.Name)
	}
	// A runner that was killed as it uploaded has a whole folder, and has still died.
	if !s.inBucket(ctx, task) || failedFor(task, v1alpha2.ReasonRunnerDied) {
		return
	}
	const timeToUpload = 5 * time.Second
	manifest := s.bucket.download(ctx, artifact.NodeFolder(task.Spec.Plan.Folder, task.Spec.NodeName), artifact.ManifestFile).manifest()
	if manifest.Outcome != string(v1alpha2.OutcomeCancelled) && manifest.Finished.Add(timeToUpload).Before(task.Status.FinishedTimestamp.Time) {
		Expect(task.Outcome()).To(BeEquivalentTo(manifest.Outcome), "The Task %s has the failures %+v", task.Name, task.Status.Failures)
	}
}

func (s *soak) metBucketOutage(task *v1alpha2.NodeObservabilityTask) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The status has whole seconds.
	began, ended := task.CreationTimestamp.Time, task.Status.FinishedTimestamp.Add(time.Second)
	return slices.ContainsFunc(s.bucketOutages, func(outage artifact.Interval) bool { return outage.From.Before(ended) && outage.To.After(began) })
}
