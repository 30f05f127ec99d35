package run

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
)

// slowRun is a Run whose nodes are so far apart that each step is summed up by itself. It is
// also the reconciler's client, and counts the writes of the Run's status.
type slowRun struct {
	client.Client
	*WithT
	reconciler *Reconciler
	run        *v1alpha2.NodeObservabilityRun
	tasks      []task
	status     statusCounter
}

type statusCounter struct {
	client.SubResourceWriter
	writes int
	// refusal, if set, is the answer to each write.
	refusal error
}

func (c *statusCounter) Update(context.Context, client.Object, ...client.SubResourceUpdateOption) error {
	if c.refusal != nil {
		return c.refusal
	}
	c.writes++
	return nil
}

func (s *slowRun) Status() client.SubResourceWriter { return &s.status }

func (s *slowRun) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*v1alpha2.NodeObservabilityTaskList).Items = s.tasks
	return nil
}

func newSlowRun(t *testing.T, nodes int) *slowRun {
	s := &slowRun{WithT: NewWithT(t), run: &v1alpha2.NodeObservabilityRun{}, tasks: make([]task, nodes)}
	s.run.Status.Plan = &v1alpha2.Plan{}
	s.run.Status = *started(s.run, nodes, time.Now())
	s.changeLeader()
	return s
}

func (s *slowRun) changeLeader() {
	s.reconciler = &Reconciler{Client: s, Recorder: &events.FakeRecorder{}, Clock: clock.RealClock{}}
}

// step gives a node an outcome, and reports whether the Run then wrote its status.
func (s *slowRun) step(node int, outcome v1alpha2.Outcome) bool {
	status := &s.tasks[node].Status
	conditions.For(&status.Conditions, 0, time.Now()).SetOutcome(outcome, "")
	if outcome.Final() {
		status.FinishedTimestamp = new(metav1.Now())
	}
	before := s.status.writes
	_, err := s.reconciler.follow(context.Background(), s.run)
	s.Expect(err).NotTo(HaveOccurred())
	return s.status.writes > before
}

func TestProgressWritesDependOnlyOnTheNumberOfNodes(t *testing.T) {
	for _, nodes := range []int{1, 4, 24, 200} {
		for _, parallelism := range []int{1, 3, nodes} {
			t.Run(fmt.Sprintf("%d nodes, %d at a time", nodes, parallelism), func(t *testing.T) {
				s, steps := newSlowRun(t, nodes), int32(0)
				step := func(node int, outcome v1alpha2.Outcome) {
					steps++
					s.Expect(s.step(node, outcome) || nodes > 4).To(BeTrue(), "A small Run shows every step.")
					s.Expect(steps-stepsOf(s.run.Status.Counts)).To(BeNumerically("<=", 3), "The counts lag too far.")
				}
				for i := range nodes + parallelism {
					if i >= parallelism {
						step(i-parallelism, v1alpha2.OutcomeSucceeded)
					}
					if i < nodes {
						step(i, v1alpha2.OutcomeRunning)
					}
				}
				s.Expect(s.run.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
				s.Expect(s.status.writes-1).To(BeNumerically("<=", nodes/2+7), "These are the writes before the end.")
			})
		}
	}
}

func TestWhatIsWrittenBeyondTheBudget(t *testing.T) {
	const nodes, last = 10, 9
	for name, test := range map[string]struct {
		change  func(*slowRun)
		written bool
	}{
		"mere progress":     {func(*slowRun) {}, false},
		"the first failure": {func(s *slowRun) { s.tasks[0].Status.Failures = []v1alpha2.Problem{{Reason: v1alpha2.ReasonDiskFull}} }, true},
		"a cause": {func(s *slowRun) {
			s.tasks[0].Status.Causes = []v1alpha2.Cause{{Kind: "LogFlood", Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: "cart"}, Message: "It logs."}}
		}, true},
		"a changed spec": {func(s *slowRun) { s.run.Generation++ }, true},
		"the last node's start": {func(s *slowRun) {
			conditions.For(&s.tasks[last].Status.Conditions, 0, time.Now()).SetOutcome(v1alpha2.OutcomeRunning, "")
		}, true},
		"a new leader's first": {(*slowRun).changeLeader, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSlowRun(t, nodes)
			for node := range last - 1 {
				s.Expect(s.step(node, v1alpha2.OutcomeRunning)).To(BeTrue())
			}
			test.change(s)
			s.Expect(s.step(last-1, v1alpha2.OutcomeRunning)).To(Equal(test.written))
			s.Expect(s.step(1, v1alpha2.OutcomeSucceeded)).To(Equal(name == "a new leader's first"))
		})
	}
}

func TestAFailedWriteCostsNoBudget(t *testing.T) {
	s := newSlowRun(t, 10)
	conditions.For(&s.tasks[0].Status.Conditions, 0, time.Now()).SetOutcome(v1alpha2.OutcomeRunning, "")
	s.status.refusal = errors.New("the API server is away")
	for range 2 * freeWrites {
		// Each retry reads the Run afresh.
		_, err := s.reconciler.follow(t.Context(), s.run.DeepCopy())
		s.Expect(err).To(MatchError(s.status.refusal), "Only an error brings another try.")
	}
	s.status.refusal = nil
	for node := range 8 {
		s.Expect(s.step(node, v1alpha2.OutcomeRunning)).To(BeTrue())
	}
	s.Expect(s.run.Status.Counts.Running).To(BeEquivalentTo(8))
	s.Expect(s.step(8, v1alpha2.OutcomeRunning)).To(BeFalse(), "The writes that succeeded do count.")
}
