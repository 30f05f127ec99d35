package task

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func withBucket(o *observed) { o.task.Spec.Plan.Storage.S3 = &v1alpha2.S3Storage{} }

func uploadedManifest(outcome v1alpha2.Outcome) arrangement {
	return func(o *observed) { o.evidence.manifest = &artifact.Manifest{Outcome: string(outcome), Collected: 6} }
}

func TestAManifestTakesThePlaceOfAnAnswer(t *testing.T) {
	stuck, silent := waiting("ContainerCreating"), nodeReady(corev1.ConditionUnknown)
	for name, c := range map[string]struct {
		given    []arrangement
		manifest v1alpha2.Outcome
		outcome  v1alpha2.Outcome
		failures []v1alpha2.Reason
	}{
		"of a pod that was never reported":  {given(stuck), "Succeeded", "Succeeded", nil},
		"of a kubelet that fell silent":     {given(running, silent), "Succeeded", "Succeeded", nil},
		"of a runtime that died":            {given(running, nodeReady(corev1.ConditionFalse)), "Succeeded", "Succeeded", nil},
		"of a node that was then deleted":   {given(running, noNode), "Succeeded", "Succeeded", nil},
		"of a runner killed as it ended":    {given(exited(137, "Error", "")), "Succeeded", "Succeeded", nil},
		"of a Job that someone deleted":     {given(running, noJob, noPod), "Cancelled", "Partial", []v1alpha2.Reason{"JobDeleted"}},
		"of a runner that something halted": {given(stuck), "Cancelled", "Partial", []v1alpha2.Reason{"RunnerDied"}},
		"of a cancelled Run":                {given(stuck, stopped, runIs(runCancelled)), "Cancelled", "Cancelled", []v1alpha2.Reason{"Cancelled"}},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen, late := NewWithT(t), arranged(append(c.given, withBucket)...), noon.Add(3*time.Minute)
			g.Expect(decide(seen, late).needsEvidence).To(BeTrue())

			uploadedManifest(c.manifest)(seen)
			ended := task{Status: *decide(seen, late).status}
			g.Expect(ended.Outcome()).To(Equal(c.outcome))
			g.Expect(meta.IsStatusConditionTrue(ended.Status.Conditions, v1alpha2.ConditionUploaded)).To(BeTrue())
			g.Expect(ended.Status.Failures).To(HaveLen(len(c.failures)))
			for i, reason := range c.failures {
				g.Expect(ended.Status.Failures[i].Reason).To(Equal(reason))
			}
		})
	}
}

func TestAHealthyTaskAsksForNoEvidence(t *testing.T) {
	for _, stage := range []arrangement{granted, waiting("ContainerCreating"), running, answered(complete)} {
		NewWithT(t).Expect(decide(arranged(stage, withBucket), noon.Add(time.Minute)).needsEvidence).To(BeFalse())
	}
}

func TestAPodsEvents(t *testing.T) {
	event := func(kind, reason, message, field string, second int) corev1.Event {
		return corev1.Event{
			Type: kind, Reason: reason, Message: message, InvolvedObject: corev1.ObjectReference{FieldPath: field},
			LastTimestamp: metav1.NewTime(noon.Add(time.Duration(second) * time.Second)),
		}
	}
	statusWith := func(events ...corev1.Event) *task {
		seen := arranged(waiting("ContainerCreating"), kubeletBegan)
		seen.evidence = evidenceIn(events)
		return &task{Status: *decide(seen, noon.Add(3*time.Minute)).status}
	}
	g := NewWithT(t)
	g.Expect(statusWith(event("Normal", "Started", "", runnerFieldPath, 1)).Outcome()).To(Equal(v1alpha2.OutcomeRunning))
	g.Expect(statusWith(event("Normal", "Started", "", "spec.initContainers{injected}", 1)).Outcome()).To(Equal(v1alpha2.OutcomeFailed))
	g.Expect(statusWith(
		event("Warning", "DNSConfigForming", "Too many name servers", "", 3),
		event("Warning", "FailedCreatePodSandBox", "runc create failed: exit status 1", "", 2),
		event("Warning", "FailedMount", "timed out", "", 1),
	).Status.Failures).To(ConsistOf(HaveField("Message", ContainSubstring("FailedCreatePodSandBox says: runc create failed: exit status 1."))))
}

func TestUploadedIsAbsentOnlyWhereNoRunnerCanHaveRun(t *testing.T) {
	diskFull := protocol.Failed(v1alpha2.ReasonDiskFull, "")
	noFolder := diskFull
	noFolder.NoFiles = true
	stuck, warned := waiting("ContainerCreating"), func(o *observed) { o.evidence.warning = &corev1.Event{} }
	for name, c := range map[string]struct {
		given []arrangement
		want  string
	}{
		"a runner says that it uploaded":     {given(answered(protocol.Answer{Collected: 1, Uploaded: true})), "Uploaded"},
		"a runner says nothing of an upload": {given(answered(diskFull)), "UploadFailed"},
		"a runner is killed":                 {given(exited(137, "Error", "")), "UploadFailed"},
		"a pod may have run unreported":      {given(stuck), "UploadUnconfirmed"},
		"a runner says that it has no files": {given(answered(noFolder)), "NoFiles"},
		"a runner came too late":             {given(answered(protocol.Failed(v1alpha2.ReasonPodNotStarted, ""))), ""},
		"a pod may have got past a warning":  {given(stuck, kubeletBegan, warned), "UploadUnconfirmed"},
		"a pod has no image":                 {given(waiting("ErrImagePull"), kubeletBegan), ""},
		"a pod is rejected":                  {given(podFailed("Evicted"), kubeletBegan), ""},
		"there never was a pod":              {given(launched), ""},
	} {
		var got string
		status := decide(arranged(append(c.given, withBucket)...), noon.Add(time.Hour)).status
		if condition := meta.FindStatusCondition(status.Conditions, v1alpha2.ConditionUploaded); condition != nil {
			got = condition.Reason
		}
		if got != c.want || status.FinishedTimestamp == nil {
			t.Errorf("%s: Uploaded is %q, want %q; finished at %v", name, got, c.want, status.FinishedTimestamp)
		}
	}
}

func TestAnotherUpload(t *testing.T) {
	unconfirmed := func(o *observed) {
		o.task.Status.FinishedTimestamp, o.task.Status.QueuedTimestamp, o.run.uploadAttempt = atNoon(), atNoon(), 1
		o.task.Status.Conditions = []metav1.Condition{{Type: v1alpha2.ConditionUploaded, Status: metav1.ConditionFalse, Reason: "UploadUnconfirmed"}}
	}
	uploading := func(o *observed) { o.task.Status.Upload = &v1alpha2.Attempt{} }
	hadRun := func(o *observed) { o.task.Status.RunningTimestamp = atNoon() }
	noFolder := answered(protocol.Answer{NoFiles: true, Failures: []protocol.Fault{{Reason: v1alpha2.ReasonUploadFailed}}})
	statusOf := func(given ...arrangement) *v1alpha2.TaskStatus {
		return decide(arranged(append([]arrangement{withBucket, unconfirmed}, given...)...), noon.Add(time.Hour)).status
	}
	g := NewWithT(t)
	g.Expect(statusOf()).To(And(HaveField("Upload", Not(BeNil())), HaveField("QueuedTimestamp", BeNil())), "it has its own time to wait")
	g.Expect(statusOf(uploading, noFolder).Conditions).To(ConsistOf(HaveField("Reason", "NoFiles")))
	g.Expect(statusOf(hadRun, uploading, noFolder).Conditions).To(ConsistOf(HaveField("Reason", "UploadFailed")))
}
