package run

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func startedRun(nodes int) *v1alpha2.NodeObservabilityRun {
	run := &v1alpha2.NodeObservabilityRun{Status: v1alpha2.RunStatus{Plan: &v1alpha2.Plan{}}}
	run.Status = *started(run, nodes, noon)
	return run
}

func taskThatIs(outcome v1alpha2.Outcome, node string) task {
	t := task{Spec: v1alpha2.TaskSpec{NodeName: node}}
	conditions.For(&t.Status.Conditions, 1, noon).SetOutcome(outcome, "")
	if outcome.Final() {
		t.Status.FinishedTimestamp = new(metav1.NewTime(noon))
	}
	if outcome == v1alpha2.OutcomeFailed {
		t.Status.Failures = []v1alpha2.Problem{{Node: node, Reason: v1alpha2.ReasonNodeGone, Message: node + " is gone."}}
	}
	return t
}

func TestOutcome(t *testing.T) {
	for outcomes, want := range map[string]v1alpha2.Outcome{
		"Pending Pending": "Pending", "Pending Running": "Running", "Pending Failed": "Running",
		"Succeeded Succeeded": "Succeeded", "Succeeded Failed": "Partial", "Partial Partial": "Partial",
		"Failed Failed": "Failed", "Succeeded Cancelled": "Cancelled", "Cancelled Running": "Running",
	} {
		var seen knownTasks
		for outcome := range strings.FieldsSeq(outcomes) {
			seen.tasks = append(seen.tasks, taskThatIs(v1alpha2.Outcome(outcome), "n"))
		}
		run := v1alpha2.NodeObservabilityRun{Status: *summarize(startedRun(2), seen, noon)}
		if run.Outcome() != want || run.Finished() != want.Final() {
			t.Errorf("%s: got %s, finished %t; want %s", outcomes, run.Outcome(), run.Finished(), want)
		}
	}
}

func TestAMissingTaskIsPendingUntilALiveReadMissesIt(t *testing.T) {
	g, run, seen := NewWithT(t), startedRun(2), knownTasks{tasks: []task{taskThatIs(v1alpha2.OutcomeSucceeded, "a")}}
	g.Expect(seen.waitsOnlyForMissing(run)).To(BeTrue())
	g.Expect(summarize(run, seen, noon).Counts).To(Equal(&v1alpha2.NodeCounts{Total: 2, Succeeded: 1, Pending: 1}))
	seen.complete = true
	g.Expect(summarize(run, seen, noon).Counts).To(Equal(&v1alpha2.NodeCounts{Total: 2, Succeeded: 1, Failed: 1}))
}

func TestARunStaysSmallWhenThousandsFail(t *testing.T) {
	g, run, seen := NewWithT(t), startedRun(5000), knownTasks{}
	for i := range 5000 {
		node := fmt.Sprintf("%0253d", i)
		next := taskThatIs([]v1alpha2.Outcome{v1alpha2.OutcomeFailed, v1alpha2.OutcomePartial}[i%2], node)
		fault := protocol.Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: "containerd", Detail: strings.Repeat("x", 4096)}
		next.Status.Failures = []v1alpha2.Problem{fault.Problem(node)}
		next.Status.Warnings = next.Status.Failures
		next.Status.Pod = &v1alpha2.AgentPod{Name: strings.Repeat("p", 63), IP: "2001:db8:1111:2222:3333:4444:5555:6666"}
		seen.tasks = append(seen.tasks, next)
	}
	status := summarize(run, seen, noon)
	g.Expect(status).To(And(HaveField("Failures", HaveLen(50)), HaveField("FailedAgents", HaveLen(500)), HaveField("Counts.Failed", int32(2500))))
	encoded, err := json.Marshal(status)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(encoded)).To(BeNumerically("<", 250<<10))
}

func TestEachFailureIsAnnouncedOnce(t *testing.T) {
	g, run := NewWithT(t), startedRun(2)
	step := func(tasks ...task) (told []string) {
		status := summarize(run, knownTasks{tasks: tasks}, noon)
		for _, n := range eventsBetween(&run.Status, status) {
			told = append(told, strings.TrimSpace(n.kind+" "+n.reason+" "+n.node))
		}
		run.Status = *status
		return told
	}
	b := taskThatIs(v1alpha2.OutcomeFailed, "b")
	g.Expect(step(taskThatIs(v1alpha2.OutcomeRunning, "a"), b)).To(Equal([]string{"Warning NodeGone b"}))
	g.Expect(step(taskThatIs(v1alpha2.OutcomeFailed, "a"), b)).To(Equal([]string{"Warning NodeGone a", "Warning Failed"}))
}
