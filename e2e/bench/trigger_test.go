//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube/triage"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	eventsPerNode = 10
	idleWindow    = 30 * time.Second
)

var _ = Describe("A Trigger over thousands of nodes", Ordered, ContinueOnFailure, func() {
	var (
		f           *fleet
		manager     int
		stopManager func()
	)
	BeforeAll(func(ctx context.Context) {
		f = startFleet(ctx, fleetSpec{nodes: *largeNodes, unrelatedPods: *largeNodes, unthrottled: true, answer: protocol.Answer{Collected: 6}})
		f.kubectl(ctx, "apply", "--kustomize", filepath.Join(checkout, "config", "pod-events"))
		manager, stopManager = f.startManager(ctx)
	})

	It("costs nothing while there is none", func() {
		start, before := time.Now(), usageOf(manager)
		time.Sleep(idleWindow)
		after := usageOf(manager)
		record(figure{What: fmt.Sprintf("With no Trigger, the manager's peak RSS at %d nodes", *largeNodes), Value: float64(after.PeakRSS) / mib, Unit: "MiB"})
		record(figure{What: "Its CPU meanwhile", Value: 100 * (after.CPU - before.CPU).Seconds() / idleWindow.Seconds(), Unit: "% of a core"})
		// It lists Triggers as it starts, and from then on only watches them.
		extra := slices.DeleteFunc(f.requestsSince(time.Time{}), func(r auditedRequest) bool {
			polls := r.ObjectRef.Resource == "nodeobservabilitytriggers" && r.Verb != "watch" && r.Received.After(start)
			return !polls && !r.watchesAllEvents()
		})
		record(figure{What: "Its requests for Triggers meanwhile, and watches on the cluster's Events", Value: float64(len(extra)), Target: atMost(0), Detail: extra.String()})
	})

	It("creates the Run at once", func(ctx context.Context) {
		trigger := f.addTrigger(ctx, "deadlocks", v1alpha2.TriggerSource{NodeCondition: &v1alpha2.NodeConditionSource{Type: "KernelDeadlock"}})
		runs := f.watchFromNow(ctx, &v1alpha2.NodeObservabilityRunList{}, client.MatchingLabels{v1alpha2.LabelTrigger: trigger.Name})
		var waits []time.Duration
		for i := range int(trigger.Spec.MaxRunsPerHour) {
			start := time.Now()
			Expect(f.setCondition(ctx, poolNodeName(i), "KernelDeadlock", corev1.ConditionTrue)).To(Succeed())
			run := &v1alpha2.NodeObservabilityRun{}
			for run.Firing().Node != poolNodeName(i) {
				run = nextChange[*v1alpha2.NodeObservabilityRun](runs)
			}
			waits = append(waits, time.Since(start))
		}
		record(figure{
			What:  fmt.Sprintf("From a node's condition until its Run exists, among %d nodes", *largeNodes),
			Value: slices.Max(waits).Seconds(), Unit: "s", Target: atMost(1),
			Detail: fmt.Sprintf("the slowest of %d; the median is %s", len(waits), median(waits).Round(time.Millisecond)),
		})
		Expect(f.api.Delete(ctx, trigger)).To(Succeed())
	})

	It("keeps its limits, and the manager its memory, when all of them fail", func(ctx context.Context) {
		nodes, events := *largeNodes, eventsPerNode**largeNodes
		trigger := f.addTrigger(ctx, "sick-nodes", triage.UsualSources()...)
		start := time.Now()
		var outage errgroup.Group
		outage.SetLimit(16)
		for i := range nodes {
			outage.Go(func() error { return f.setCondition(ctx, poolNodeName(i), corev1.NodeReady, corev1.ConditionFalse) })
		}
		Expect(outage.Wait()).To(Succeed())
		perBudget := int64(trigger.Spec.MaxRunsPerHour)
		Eventually(ctx, f.statusOf).WithArguments(trigger).Should(HaveField("Suppressed", BeNumerically(">=", int64(nodes)-perBudget)))
		ofConditions := f.statusOf(ctx, trigger)
		Expect(ofConditions.Fired+ofConditions.Suppressed).To(BeEquivalentTo(nodes), "Each node is counted once.")

		f.createMany(ctx, events, func(i int) client.Object { return sandboxEvent(i, i/eventsPerNode) })
		Eventually(ctx, f.statusOf).WithArguments(trigger).Should(HaveField("Fired", BeNumerically(">=", 2*perBudget)))
		peak, writes := usageOf(manager).PeakRSS, f.writesSince(start)

		By("restarting the manager, which lists all the Events")
		stopManager()
		start = time.Now()
		manager, _ = f.startManager(ctx)
		Eventually(ctx, func() bool { return slices.ContainsFunc(f.requestsSince(start), auditedRequest.watchesAllEvents) }).WithPolling(5 * time.Second).Should(BeTrue())

		var runs v1alpha2.NodeObservabilityRunList
		Expect(f.api.List(ctx, &runs, client.MatchingLabels{v1alpha2.LabelTrigger: trigger.Name})).To(Succeed())
		status := f.statusOf(ctx, trigger)
		Expect(runs.Items).To(HaveLen(int(status.Fired)))
		record(figure{
			What:  fmt.Sprintf("Runs when %d nodes fail with %d Events, and the manager restarts", nodes, events),
			Value: float64(status.Fired), Target: atMost(float64(2 * perBudget)), Detail: fmt.Sprintf("%d suppressed", status.Suppressed),
		})
		record(figure{What: "The manager's peak RSS in that outage", Value: float64(peak) / mib, Unit: "MiB", Target: under(256)})
		record(figure{What: "The same when it restarts in it", Value: float64(usageOf(manager).PeakRSS) / mib, Unit: "MiB", Target: under(256)})
		record(figure{What: "Its API writes in that outage", Value: float64(len(writes)), Detail: writes.String()})
	})
})

// addTrigger returns a Trigger once it is Ready.
func (f *fleet) addTrigger(ctx context.Context, name string, when ...v1alpha2.TriggerSource) *v1alpha2.NodeObservabilityTrigger {
	GinkgoHelper()
	trigger := &v1alpha2.NodeObservabilityTrigger{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: v1alpha2.TriggerSpec{When: when}}
	Expect(f.api.Create(ctx, trigger)).To(Succeed())
	Eventually(ctx, func() bool {
		return meta.IsStatusConditionTrue(f.statusOf(ctx, trigger).Conditions, v1alpha2.ConditionReady)
	}).Should(BeTrue())
	return trigger
}

func (f *fleet) statusOf(ctx context.Context, trigger *v1alpha2.NodeObservabilityTrigger) v1alpha2.TriggerStatus {
	GinkgoHelper()
	var stored v1alpha2.NodeObservabilityTrigger
	Expect(f.api.Get(ctx, client.ObjectKeyFromObject(trigger), &stored)).To(Succeed())
	return stored.Status
}

func (f *fleet) setCondition(ctx context.Context, node string, kind corev1.NodeConditionType, status corev1.ConditionStatus) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q,"lastTransitionTime":%q}]}}`, kind, status, time.Now().UTC().Format(time.RFC3339))
	return f.api.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, client.RawPatch(types.StrategicMergePatchType, patch))
}

// sandboxEvent is a kubelet's, about the unrelated pod on one of the fleet's nodes.
func sandboxEvent(i, node int) *corev1.Event {
	pod := fmt.Sprint("shop-", node)
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(pod, ".", i)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: metav1.NamespaceDefault, Name: pod},
		Source:         corev1.EventSource{Component: "kubelet", Host: poolNodeName(node)},
		Type:           corev1.EventTypeWarning, Reason: "FailedCreatePodSandBox", Count: 3, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
		Message: fmt.Sprintf("Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox %064x: no IP addresses available", i),
	}
}
