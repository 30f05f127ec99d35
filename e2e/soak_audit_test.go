package e2e_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// faultReasons are the failures that the faults can explain.
var faultReasons = []v1alpha2.Reason{
	v1alpha2.ReasonAgentUnavailable, v1alpha2.ReasonNodeNotReady, v1alpha2.ReasonPodNotStarted, v1alpha2.ReasonRunnerDied,
	v1alpha2.ReasonTargetRestarted, v1alpha2.ReasonTargetTimeout, v1alpha2.ReasonTargetUnreachable, v1alpha2.ReasonUploadFailed,
	v1alpha2.ReasonDiskFull,
	v1alpha2.ReasonNoMatchingNodes, // No node is left to relay.
	v1alpha2.ReasonUnauthorized,    // A kubelet has the API server check each token.
}

// tally counts a round's Tasks, but for those of the baits.
type tally struct {
	tasks     int
	succeeded map[v1alpha2.Executor]int
	failures  map[v1alpha2.Reason]int
}

// expectEnoughToJudge keeps an operator that fails everything from passing.
func (t tally) expectEnoughToJudge() {
	GinkgoHelper()
	succeeded := 0
	for _, n := range t.succeeded {
		succeeded += n
	}
	Expect(succeeded).To(BeNumerically(">", t.tasks/3), "Too few of %d Tasks succeeded.", t.tasks)
}

// audit checks every Run of the soak that exists, deletes them all, and checks that nothing is left.
func (s *soak) audit(ctx context.Context) tally {
	var list v1alpha2.NodeObservabilityRunList
	Expect(api.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	var runs []*testRun
	for i := range list.Items {
		if run := (&testRun{list.Items[i]}); s.owns(run.Name) {
			if runs = append(runs, run); !run.Finished() {
				s.follow(ctx, run)
			}
		}
	}

	served := requestsServed()
	sum := tally{succeeded: map[v1alpha2.Executor]int{}, failures: map[v1alpha2.Reason]int{}}
	exclusive := map[string][]nodeFolder{}
	for _, run := range runs {
		saved, bait := s.baits.Load(run.Name)
		if saved == true {
			// The node's next Task may have seen to it. If not, this is what kubectl nodeobs upload does.
			Expect(api.Patch(ctx, &run.NodeObservabilityRun, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"uploadAttempt":1}}`)))).To(Succeed())
			run.awaitUploaded(ctx, metav1.ConditionTrue)
		}
		s.awaitCreditForLateUploads(ctx, run)
		tasks := run.tasks(ctx)
		s.expectTrueSummary(ctx, run, tasks)
		s.expectTrueCauses(run, tasks)
		for i := range tasks {
			task := &tasks[i]
			folder := s.expectTrueResult(ctx, task)
			if bait {
				Expect(task.Outcome()).NotTo(Equal(v1alpha2.OutcomeSucceeded), task.Name)
				continue
			}
			sum.tasks++
			for _, failure := range task.Status.Failures {
				sum.failures[failure.Reason]++
				s.note("%s %s: %s", run.Name, failure.Reason, failure.Message)
			}
			if task.Outcome() != v1alpha2.OutcomeSucceeded {
				continue
			}
			sum.succeeded[task.Status.Executor]++
			node := task.Spec.NodeName
			// A diagnosis takes no turn, so it can leave a Run that asks only for CPU with nothing but samples.
			if onlySampled := len(task.Spec.Plan.Collection.Profiles) == 1 && folder.hasSampledKubelet(); !onlySampled {
				Expect(served[collection{run.Name, node}]).NotTo(BeEmpty(), "The kubelet has no record of the Task %s.", task.Name)
			}
			if task.Spec.Plan.Collection.Exclusive() && !isDiagnosis(task) {
				exclusive[node] = append(exclusive[node], folder)
			}
		}
		if !bait {
			s.summary.add(run, tasks)
		}
	}
	for _, trigger := range s.triggers {
		trigger.expectOneRunPerFiring(ctx)
		s.summary.firings += len(trigger.nodes)
	}
	for _, folders := range exclusive {
		expectOneAtATime(folders...)
	}
	s.note("Audited %d Runs. Of %d Tasks, these succeeded: %v. The failures: %v.", len(runs), sum.tasks, sum.succeeded, sum.failures)

	Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilityRun{}, client.InNamespace(namespace))).To(Succeed())
	s.removeTriggers(ctx)
	Eventually(ctx, func() []string {
		return strings.Fields(kubectl(ctx, "get", "nobr,nobt,jobs,pods", "--output=name"))
	}).WithPolling(soakPolling).ShouldNot(ContainElement(Satisfy(s.owns)))
	for _, node := range allNodes {
		Eventually(ctx, runnersOn).WithArguments(node).Should(BeEmpty())
	}
	// This comes last, so that it sees the Runs that were deleted, and any runner that came late.
	for c, requests := range requestsServed() {
		if s.owns(c.run) {
			Expect(slices.Compact(slices.Clone(requests))).To(Equal(requests), "%s was collected twice for the Run %s.", c.node, c.run)
		}
	}
	s.note("Nothing is left of them.")
	return sum
}

// owns tells the soak's Runs, and their Tasks, Jobs and pods, from those of earlier specs.
func (s *soak) owns(name string) bool { return strings.Contains(name, string(s.bucket)) }

// collection is one node's share of a Run.
type collection struct{ run, node string }

var servedRequest = regexp.MustCompile(`URI="(/debug/pprof/[^"]+)".* userAgent="node-observability-runner/\S+ \(run [^/]+/([^)]+)\)".* resp=200`)

// slice is what a long profile, such as a bait's, asks for again and again. No other Run here lasts 10 s.
var slice = regexp.MustCompile(`\?seconds=\d\d$`)

// dumpRequest is what the profile Stacks asks for several times in one collection.
const dumpRequest = "/debug/pprof/goroutine?debug=2"

// requestsServed returns, sorted, the profiles that the kubelets themselves say they gave
// out. Whoever asked, and whatever became of the files, a second collection shows here.
func requestsServed() map[collection][]string {
	GinkgoHelper()
	served, dumps := map[collection][]string{}, map[collection]int{}
	for _, node := range allNodes {
		log, err := os.ReadFile(dev.Node(node).KubeletLog())
		Expect(err).NotTo(HaveOccurred())
		for _, match := range servedRequest.FindAllStringSubmatch(string(log), -1) {
			c, request := collection{run: match[2], node: node}, match[1]
			if request == dumpRequest { // They are numbered, so that only one too many is a repeat.
				request = fmt.Sprint(request, "#", dumps[c]%artifact.DumpsPerDaemon)
				dumps[c]++
			}
			if !slice.MatchString(request) {
				served[c] = append(served[c], request)
			}
		}
	}
	for _, requests := range served {
		slices.Sort(requests)
	}
	return served
}
