package trigger

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

var midnight = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// night plays a cluster and a clock for one Trigger, with no API server.
type night struct {
	*WithT
	*observation
	manager *Reconciler
	// extra are symptoms from a source that is not played.
	extra []symptom
	// fired are the nodes of all firings so far.
	fired   []string
	recheck time.Time
}

// newNight has healthy nodes called n0, n1 and so on.
func newNight(t *testing.T, nodes int, spec string) *night {
	n := &night{WithT: NewWithT(t), observation: &observation{now: midnight, config: settings.Settings{NodeObservabilitySpec: v1alpha2.DefaultSettings()}}}
	n.trigger = &v1alpha2.NodeObservabilityTrigger{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "sick", UID: "uid"},
		Spec:       v1alpha2.TriggerSpec{Cooldown: metav1.Duration{Duration: time.Hour}, MaxRunsPerHour: 10},
	}
	n.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &n.trigger.Spec)).To(Succeed())
	for i := range nodes {
		n.all = append(n.all, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), CreationTimestamp: metav1.NewTime(midnight.AddDate(0, 0, -1))}})
		n.set(i, "Ready", "True")
	}
	n.restart()
	n.pass(0)
	return n
}

// restart loses all that the manager had in memory.
func (n *night) restart() { n.manager = &Reconciler{sources: []source{newConditionSource()}} }

func (n *night) set(node int, kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	conditions := &n.all[node].Status.Conditions
	*conditions = append(slices.DeleteFunc(*conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }),
		corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(n.now)})
}

// pass moves the clock, and then does what a reconciler does.
func (n *night) pass(d time.Duration) {
	n.now = n.now.Add(d)
	selector, obstacle := check(n.observation, "ops")
	n.Expect(obstacle).To(BeNil())
	n.nodes = covered(n.all, selector)
	n.joining = n.manager.joined.stillJoining(n.nodes, n.now)
	known := n.manager.memories.lock(n.trigger)
	defer known.Unlock()
	found := n.manager.look(context.Background(), n.observation)
	symptoms := slices.Concat(found.symptoms, n.extra)
	next := decide(n.observation, symptoms)
	for ; next.fire != nil; next = decide(n.observation, symptoms) {
		n.runs, n.fired = append(n.runs, next.fire), append(n.fired, next.fire.Firing().Node)
	}
	known.suppressed.count(next.held, n.now)
	known.suppressed.addTo(&next.status, n.now)
	known.suppressed.written(n.now)
	setReady(&next.status, n.observation, found)
	n.trigger.Status, n.recheck = next.status, earliest(next.recheck, found.recheck)
}

// deleteRuns is what a person or the history limit does.
func (n *night) deleteRuns() { n.runs = nil }

func (n *night) expectCounts(fired, suppressed int) {
	n.THelper()
	n.Expect([]int64{n.trigger.Status.Fired, n.trigger.Status.Suppressed}).To(Equal([]int64{int64(fired), int64(suppressed)}), "fired and suppressed")
	n.Expect(n.fired).To(HaveLen(fired))
}

func (n *night) pulse(node string, source v1alpha2.SourceKind) {
	n.extra = append(n.extra, symptom{node: node, source: source, reason: string(source), began: n.now, last: n.now})
}
