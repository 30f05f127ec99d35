package task

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func TestARunsAgentsAreGivenOneInstant(t *testing.T) {
	g := NewWithT(t)
	clock := clocktesting.NewFakePassiveClock(noon)
	r := &Reconciler{Clock: clock}
	offer := func(uid types.UID, nodes, parallelism int32, at time.Duration) *metav1.MicroTime {
		clock.SetTime(noon.Add(at))
		seen := arranged()
		seen.task.Spec.Run.UID = uid
		seen.run = stateOf(&run{
			Spec:   v1alpha2.RunSpec{Parallelism: parallelism},
			Status: v1alpha2.RunStatus{StartTimestamp: new(metav1.NewTime(noon)), Counts: &v1alpha2.NodeCounts{Total: nodes}},
		})
		return r.agreedStart(seen)
	}
	agreed := noon.Add(protocol.StartLead)

	g.Expect(offer("a", 3, 50, 0)).To(HaveField("Time", agreed))
	g.Expect(offer("a", 3, 50, 40*time.Millisecond)).To(HaveField("Time", agreed), "a later offer")
	g.Expect(offer("b", 3, 50, 40*time.Millisecond)).To(HaveField("Time", agreed.Add(40*time.Millisecond)), "another Run")
	g.Expect(offer("a", 3, 50, time.Second)).To(BeNil(), "a node whose turn comes after that instant")
	g.Expect(offer("c", 1, 50, 0)).To(BeNil(), "a lone node")
	g.Expect(offer("d", 3, 1, 0)).To(BeNil(), "one node at a time")
}
