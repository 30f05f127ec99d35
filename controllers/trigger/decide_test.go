package trigger

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const notReady = "when: [{nodeCondition: {type: Ready}}]"

func TestWhichStatusFires(t *testing.T) {
	for _, c := range []struct {
		when   string
		kind   corev1.NodeConditionType
		status corev1.ConditionStatus
		reason string
	}{
		{"type: Ready", "Ready", "False", "Ready is False"},
		{"type: Ready", "Ready", "Unknown", "Ready is Unknown"},
		{"type: Ready, for: 60s", "Ready", "Unknown", "Ready is Unknown, and has not been True for 1m"},
		{`type: Ready, status: "False"`, "Ready", "Unknown", ""},
		{"type: Ready", "MemoryPressure", "True", ""},
		{"type: KernelDeadlock, for: 10s", "KernelDeadlock", "True", "KernelDeadlock has been True for 10s"},
		{"type: KernelDeadlock", "KernelDeadlock", "Unknown", ""},
		{`type: KernelReady, status: "False"`, "KernelReady", "False", "KernelReady is False"},
	} {
		n := newNight(t, 1, "when: [{nodeCondition: {"+c.when+"}}]")
		n.set(0, c.kind, c.status)
		n.pass(0)
		n.pass(time.Minute)
		if c.reason == "" {
			n.Expect(n.runs).To(BeEmpty(), "%v", c)
			continue
		}
		n.Expect(n.runs).To(HaveExactElements(HaveField("Firing()", And(HaveField("Reason", c.reason), HaveField("Node", "n0")))), "%v", c)
	}
}

func TestAConditionMustLastByTheManagersClock(t *testing.T) {
	n := newNight(t, 1, "when: [{nodeCondition: {type: Ready, for: 10s}}]")
	n.set(0, "Ready", "False")
	n.all[0].Status.Conditions[0].LastTransitionTime.Time = midnight.Add(-time.Hour)
	n.pass(0)
	n.Expect(n.recheck).To(Equal(midnight.Add(10 * time.Second)))
	n.set(0, "Ready", "True")
	n.pass(9 * time.Second)
	n.set(0, "Ready", "False")
	n.pass(0)
	n.pass(9 * time.Second)
	n.expectCounts(0, 0)
	n.restart()
	n.pass(time.Second)
	n.expectCounts(1, 0)
}

func TestAFaultThatLastsFiresAgain(t *testing.T) {
	n := newNight(t, 1, notReady+", cooldown: 2h")
	n.set(0, "Ready", "False")
	n.pass(0)
	n.deleteRuns()
	n.restart()
	n.pass(2*time.Hour - time.Second)
	n.expectCounts(1, 0)
	n.Expect(n.recheck).To(Equal(midnight.Add(2 * time.Hour)))
	n.pass(time.Second)
	n.expectCounts(2, 0)
}

func TestAFaultThatFlapsFiresOnce(t *testing.T) {
	n := newNight(t, 1, notReady)
	for range 20 {
		n.set(0, "Ready", "False")
		n.pass(0)
		n.deleteRuns()
		n.restart()
		n.pass(time.Minute)
		n.set(0, "Ready", "True")
		n.pass(0)
		n.pass(time.Minute)
	}
	n.pass(2 * time.Hour)
	n.expectCounts(1, 19)
	n.Expect(n.trigger.Status.RecentFirings).To(BeEmpty())
}

func TestAnOutageIsSampled(t *testing.T) {
	n := newNight(t, 1003, "when: [{nodeCondition: {type: Ready}}, {nodeCondition: {type: KernelDeadlock}}], peers: 2")
	for i := range 1000 {
		n.set(i, "Ready", "Unknown")
	}
	n.set(1000, "KernelDeadlock", "True")
	n.pass(0)
	n.expectCounts(10, 991)
	n.Expect(n.runs[0].Spec.Nodes.Names).To(Equal([]string{"n1000", "n1001", "n1002"}), "the odd one out is first")
	n.Expect(n.runs[1:]).To(HaveEach(HaveField("Spec.Nodes.Names", HaveLen(1))), "the survivors are peers only once")

	n.deleteRuns()
	n.restart()
	n.pass(59 * time.Minute)
	n.expectCounts(10, 991)
	n.Expect(n.recheck).To(Equal(midnight.Add(time.Hour)))
	n.pass(time.Minute)
	n.Expect(slices.Compact(slices.Sorted(slices.Values(n.fired)))).To(HaveLen(20), "the next hour's are other nodes")
}

func TestRunsDoNotPileUpOnANode(t *testing.T) {
	n := newNight(t, 1, notReady+", cooldown: 1s")
	n.set(0, "Ready", "False")
	n.pass(0)
	n.pulse("n0", v1alpha2.SourceEvent)
	n.pass(time.Minute)
	n.expectCounts(1, 1)
	n.runs[0].Status.FinishedTimestamp = new(metav1.NewTime(n.now))
	n.pass(time.Second)
	n.expectCounts(2, 1)
}

func TestEventsCannotHideARealFault(t *testing.T) {
	n := newNight(t, 3, notReady+", maxRunsPerHour: 2, runsHistoryLimit: 1")
	for _, node := range n.all {
		n.pulse(node.Name, v1alpha2.SourceEvent)
	}
	n.pass(0)
	n.expectCounts(2, 1)
	victim := slices.IndexFunc(n.all, func(node corev1.Node) bool { return node.Name == n.fired[0] })
	n.set(victim, "Ready", "False")
	n.pass(time.Second)
	n.expectCounts(3, 1)

	for _, run := range n.runs {
		run.Status.FinishedTimestamp = new(metav1.NewTime(n.now))
	}
	n.Expect(surplus(n.trigger, n.runs)).To(Equal(n.runs[:1]))
}

func TestEventsTakeNoPeersFromARealFault(t *testing.T) {
	n := newNight(t, 3, notReady+", peers: 2")
	n.pulse("n1", v1alpha2.SourceEvent)
	n.pulse("n2", v1alpha2.SourceEvent)
	n.set(0, "Ready", "False")
	n.pass(0)
	n.Expect(n.runs[0].Spec.Nodes.Names).To(ConsistOf("n0", "n1", "n2"))
}

func TestOldNewsDoesNotFireWhenTheCooldownEnds(t *testing.T) {
	n := newNight(t, 1, notReady)
	n.pulse("n0", v1alpha2.SourceAlert)
	n.pass(0)
	n.deleteRuns()
	n.pass(time.Hour - time.Second)
	n.pulse("n0", v1alpha2.SourceAlert)
	n.pass(0)
	n.pass(2 * time.Second)
	n.pass(time.Minute)
	n.expectCounts(1, 1)
	n.pulse("n0", v1alpha2.SourceAlert)
	n.pass(0)
	n.expectCounts(2, 1)
}

func TestOnlyCoveredNodesFireOrArePeers(t *testing.T) {
	n := newNight(t, 5, notReady+", nodeSelector: {pool: a}, peers: 2")
	n.config.NodeSelector = map[string]string{"allowed": "yes"}
	both := map[string]string{"pool": "a", "allowed": "yes"}
	for i, labels := range []map[string]string{both, both, {"pool": "a"}, {"allowed": "yes"}, nil} {
		n.all[i].Labels = labels
	}
	n.set(0, "Ready", "False")
	n.set(2, "Ready", "False")
	n.pulse("unknown", v1alpha2.SourceAlert)
	n.pass(0)
	n.Expect(n.runs).To(HaveExactElements(HaveField("Spec.Nodes.Names", []string{"n0", "n1"})))
}

func TestANodeThatIsJoiningIsNotSick(t *testing.T) {
	n := newNight(t, 3, notReady)
	for i := range n.all {
		n.all[i].CreationTimestamp.Time = midnight
	}
	wasReady := n.all[1].DeepCopy()
	n.set(0, "Ready", "False")
	n.set(1, "Ready", "False")
	n.manager.joined.noteUpdate(wasReady, &n.all[1], n.now)
	n.pass(time.Minute)
	n.set(2, "Ready", "False")
	n.pass(0)
	n.Expect(n.fired).To(Equal([]string{"n1", "n2"}))
	n.Expect(n.recheck).To(Equal(midnight.Add(joinTime)))
	n.pass(joinTime)
	n.expectCounts(3, 0)
}

func TestTheStatusStaysSmall(t *testing.T) {
	n := newNight(t, 1, notReady+", cooldown: 168h, maxRunsPerHour: 500")
	for range maxRecentFirings {
		n.trigger.Status.RecentFirings = append(n.trigger.Status.RecentFirings, v1alpha2.RecentFiring{Node: "gone", Time: metav1.NewMicroTime(midnight)})
	}
	n.set(0, "Ready", "False")
	n.pass(2 * time.Hour)
	n.expectCounts(0, 1)
}
