package usage

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var (
	night = time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC)
	busy  = cores(1)
)

func cores(n int) protocol.Threshold {
	return protocol.Threshold{Target: v1alpha2.TargetKubelet, MilliCores: 1000 * int64(n)}
}

func at(seconds int) time.Time { return night.Add(time.Duration(seconds) * time.Second) }

// oneAgent is a cache that has the pod agent-a, with the UID 1, on the node a.
type oneAgent struct{ client.Reader }

func (oneAgent) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	*into.(*corev1.Pod) = corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "1", Annotations: map[string]string{protocol.ReportsUsageAnnotation: "true"}}, Spec: corev1.PodSpec{NodeName: "a"},
	}
	return nil
}

func reportAt(second int, number int64, met ...protocol.MetThreshold) *corev1.Event {
	text, _ := json.Marshal(protocol.UsageReport{Number: number, Met: met})
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(at(second)), Annotations: map[string]string{protocol.UsageAnnotation: string(text)}},
		InvolvedObject: corev1.ObjectReference{Name: "agent-a", UID: "1"},
	}
}

func TestAFaultIsOneSpanUntilItEndsOrItsAgentFallsSilent(t *testing.T) {
	g, clock := NewWithT(t), clocktesting.NewFakePassiveClock(night)
	r, agents := &Reports{Cache: oneAgent{}, Clock: clock}, map[string]types.UID{"a": "1"}
	take := func(second int, e *corev1.Event, live bool) bool {
		clock.SetTime(at(second))
		return r.Take(t.Context(), e, live)
	}
	met := func(seconds uint32) protocol.MetThreshold {
		return protocol.MetThreshold{Threshold: busy, Seconds: seconds}
	}

	// A new leader lists the reports, in no order.
	g.Expect(take(0, reportAt(-3000, 1, met(0)), false)).To(BeFalse())
	g.Expect(take(0, reportAt(-100, 4, met(20)), false)).To(BeTrue())
	g.Expect(take(0, reportAt(-100, 3), false)).To(BeFalse())
	g.Expect(r.Meeting(busy, agents)).To(Equal(map[string]Span{"a": {Began: at(-120)}}))
	g.Expect(r.Meeting(cores(2), agents)).To(BeEmpty())
	g.Expect(r.Meeting(busy, map[string]types.UID{"a": "its successor"})).To(BeEmpty())

	g.Expect(take(200, reportAt(200, 5, met(321)), true)).To(BeTrue())
	g.Expect(r.Meeting(busy, agents)).To(Equal(map[string]Span{"a": {Began: at(-120)}}))
	g.Expect(take(210, reportAt(210, 6), true)).To(BeTrue())
	g.Expect(r.Meeting(busy, agents)).To(Equal(map[string]Span{"a": {Began: at(-120), Ended: at(210)}}))

	g.Expect(take(220, reportAt(220, 1, met(0)), true)).To(BeTrue(), "its process has restarted")
	g.Expect(r.Meeting(busy, agents)).To(Equal(map[string]Span{"a": {Began: at(220)}}))
	clock.SetTime(at(221).Add(reportLifetime))
	g.Expect(r.Meeting(busy, agents)).To(BeEmpty())
	g.Expect(r.byNode).To(BeEmpty())
}

func TestWhichThresholdsArePublished(t *testing.T) {
	g := NewWithT(t)
	// asking returns a Trigger with a threshold for each number of cores from first to last. The lower first is, the older it is.
	asking := func(first, last int) v1alpha2.NodeObservabilityTrigger {
		trigger := v1alpha2.NodeObservabilityTrigger{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(first), CreationTimestamp: metav1.NewTime(at(first))}}
		for n := first; n <= last; n++ {
			source := &v1alpha2.UsageSource{Target: v1alpha2.TargetKubelet, CPU: resource.NewQuantity(int64(n), resource.DecimalSI)}
			trigger.Spec.When = append(trigger.Spec.When, v1alpha2.TriggerSource{Usage: source})
		}
		return trigger
	}
	thresholds := &Thresholds{asked: map[client.ObjectKey][]protocol.Threshold{}}
	lookAt := func(triggers ...v1alpha2.NodeObservabilityTrigger) []v1alpha2.NodeObservabilityTrigger {
		for i := range triggers {
			thresholds.Ask(client.ObjectKeyFromObject(&triggers[i]), Of(&triggers[i]))
		}
		return triggers
	}

	thresholds.Ask(client.ObjectKey{Name: "7"}, nil)
	thresholds.Ask(client.ObjectKey{Name: "gone"}, nil)
	notLookedAt, suspended := asking(5, 6), asking(7, 7)
	wanted, _ := thresholds.choose(append(lookAt(asking(2, 3), asking(1, 2)), notLookedAt, suspended), []protocol.Threshold{cores(5), cores(7), cores(9)})
	g.Expect(wanted).To(Equal([]protocol.Threshold{cores(1), cores(2), cores(3), cores(5)}))
	g.Expect(thresholds.asked).NotTo(HaveKey(client.ObjectKey{Name: "gone"}))

	wanted, leftOut := thresholds.choose(lookAt(asking(300, 300), asking(200, 240), asking(100, 163), asking(1, 60)), nil)
	g.Expect(wanted).To(HaveLen(60 + 64 + 1))
	g.Expect(leftOut).To(Equal(map[client.ObjectKey]bool{{Name: "200"}: true}))
}
