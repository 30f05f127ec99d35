package controllers_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
)

const whenDeadlocked = "when: [{nodeCondition: {type: KernelDeadlock}}]"

// testTrigger names a Trigger on the API server.
type testTrigger client.ObjectKey

func createTrigger(ctx context.Context, spec string) testTrigger {
	GinkgoHelper()
	return createTriggerIn(ctx, namespace, spec)
}

// createTriggerIn also removes the Runs when the spec ends, as nothing here collects garbage.
func createTriggerIn(ctx context.Context, in, spec string) testTrigger {
	GinkgoHelper()
	object := typedTrigger("sick-"+rand.String(5), spec)
	object.SetNamespace(in)
	t := testTrigger(client.ObjectKeyFromObject(object))
	DeferCleanup(t.deleteRuns)
	create(ctx, object)
	return t
}

func (t testTrigger) get(ctx context.Context) *v1alpha2.NodeObservabilityTrigger {
	GinkgoHelper()
	var stored v1alpha2.NodeObservabilityTrigger
	Expect(api.Get(ctx, client.ObjectKey(t), &stored)).To(Succeed())
	return &stored
}

func (t testTrigger) patch(ctx context.Context, spec string) {
	GinkgoHelper()
	Expect(api.Patch(ctx, t.get(ctx), mergePatch("spec: {"+spec+"}"))).To(Succeed())
}

// is waits for a Ready condition, of the latest spec, that has all the parts in it.
func (t testTrigger) is(ctx context.Context, parts ...string) {
	GinkgoHelper()
	Eventually(ctx, t.get).Should(And(haveCondition(v1alpha2.ConditionReady, parts...),
		HaveField("Status.Conditions", HaveEach(HaveField("ObservedGeneration", t.get(ctx).Generation)))))
}

// counts waits for the status to have those numbers.
func (t testTrigger) counts(ctx context.Context, fired, suppressed int) {
	GinkgoHelper()
	Eventually(ctx, t.get).Should(HaveField("Status", And(HaveField("Fired", int64(fired)), HaveField("Suppressed", int64(suppressed)))))
}

func (t testTrigger) runs(ctx context.Context) (runs []*v1alpha2.NodeObservabilityRun) {
	GinkgoHelper()
	var list v1alpha2.NodeObservabilityRunList
	Expect(api.List(ctx, &list, client.InNamespace(t.Namespace), client.MatchingLabels{v1alpha2.LabelTrigger: t.Name})).To(Succeed())
	for i := range list.Items {
		runs = append(runs, &list.Items[i])
	}
	return runs
}

// firedFor returns the node of each Run.
func (t testTrigger) firedFor(ctx context.Context) (nodes []string) {
	for _, run := range t.runs(ctx) {
		nodes = append(nodes, run.Firing().Node)
	}
	return nodes
}

func (t testTrigger) deleteRuns(ctx context.Context) {
	GinkgoHelper()
	Expect(api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilityRun{}, client.InNamespace(t.Namespace), client.MatchingLabels{v1alpha2.LabelTrigger: t.Name})).To(Succeed())
}

// reportDeadlock plays a problem detector.
func reportDeadlock(ctx context.Context, node string) {
	GinkgoHelper()
	patch := fmt.Sprintf(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True","lastTransitionTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
	Expect(api.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, client.RawPatch("application/strategic-merge-patch+json", []byte(patch)))).To(Succeed())
}

func isTriggerStatus(r *http.Request) bool {
	return strings.Contains(r.URL.Path, "/nodeobservabilitytriggers/") && strings.HasSuffix(r.URL.Path, "/status")
}

// answering has the manager get a status code of its own for some requests.
func answering(code int, when func(*http.Request) bool) func(*controllers.Options, *rest.Config) {
	return func(_ *controllers.Options, config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if when(request) {
					return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("")), Request: request}, nil
				}
				return next.RoundTrip(request)
			})
		})
	}
}

var _ = Describe("A Trigger", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b", "c", "d")
	})

	It("diagnoses a node beside its peers, says why, and keeps its limits through a restart and the Run's deletion", func(ctx context.Context) {
		t := createTrigger(ctx, "when: [{nodeCondition: {type: KernelDeadlock, for: 300ms}}], maxRunsPerHour: 2")
		stop := startManager()
		t.is(ctx, "True/Ready", "No node has a condition of the type KernelDeadlock")
		began := time.Now()
		reportDeadlock(ctx, "c")
		t.counts(ctx, 1, 0)
		run := t.runs(ctx)[0]
		Expect(run.Spec).To(And(HaveField("Nodes.Names", []string{"c", "a", "b"}), HaveField("Profiles", v1alpha2.DiagnosisProfiles())))
		Expect(metav1.IsControlledBy(run, t.get(ctx))).To(BeTrue())
		Expect(testRun(client.ObjectKeyFromObject(run)).createPod(ctx).assignment().Run.Trigger).To(And(
			HaveField("Name", t.Name), HaveField("Source", "NodeCondition"), HaveField("Node", "c"),
			HaveField("Reason", "KernelDeadlock has been True for 300ms"), HaveField("Time", BeTemporally(">=", began.Add(300*time.Millisecond)))))

		stop()
		t.deleteRuns(ctx)
		for _, node := range []string{"a", "b", "d"} {
			reportDeadlock(ctx, node)
		}
		startManager()
		t.counts(ctx, 2, 2)
		Expect(t.firedFor(ctx)).To(HaveExactElements(Not(Equal("c"))))
	})

	It("fires again after the cooldown, and trims its history", func(ctx context.Context) {
		t := createTrigger(ctx, whenDeadlocked+", peers: 0, cooldown: 1s, maxRunsPerHour: 2, runsHistoryLimit: 1")
		reportDeadlock(ctx, "a")
		startManager()
		for number := 1; number <= 2; number++ {
			t.counts(ctx, number, 0)
			run := testRun{Namespace: namespace, Name: t.get(ctx).Status.RecentFirings[number-1].Run}
			run.startPod(ctx).answer(ctx, whole)
		}
		Eventually(ctx, t.runs).Should(HaveExactElements(HaveField("FiringNumber()", int64(2))))
		firings := t.get(ctx).Status.RecentFirings
		Expect(firings[1].Time.Sub(firings[0].Time.Time)).To(BeNumerically(">=", time.Second))
	})

	It("fires once, though its manager dies before it records a Run that expires at once", func(ctx context.Context) {
		t := createTrigger(ctx, whenDeadlocked+", peers: 0, runTemplate: {spec: {profiles: [Heap], ttlSecondsAfterFinished: 0}}")
		reportDeadlock(ctx, "a")
		var tries atomic.Int32
		stop := startManager(onWrite(func(r *http.Request) bool { return !isTriggerStatus(r) || tries.Add(1) < 0 }))
		Eventually(ctx, t.runs).Should(HaveLen(1))
		run := testRun(client.ObjectKeyFromObject(t.runs(ctx)[0]))
		run.startPod(ctx).answer(ctx, whole)
		uid := run.ends(ctx, v1alpha2.OutcomeSucceeded).UID
		Eventually(ctx, tries.Load).Should(BeNumerically(">", tries.Load()))
		stop()
		Expect(t.runs(ctx)).To(HaveExactElements(HaveField("UID", uid)))

		startManager()
		t.counts(ctx, 1, 0)
		Eventually(ctx, t.runs).Should(BeEmpty())
		Expect(t.get(ctx).Status.Fired).To(BeEquivalentTo(1))
	})

	It("says why it cannot work, and works once that is mended", func(ctx context.Context) {
		var refusing atomic.Bool
		startManager(answering(http.StatusForbidden, func(r *http.Request) bool {
			return refusing.Load() && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/nodeobservabilityruns")
		}))
		createTriggerIn(ctx, newNamespace(ctx), whenDeadlocked).is(ctx, "False/NamespaceNotAllowed")
		t := createTrigger(ctx, whenDeadlocked+", suspend: true")
		t.is(ctx, "True/Suspended")
		reportDeadlock(ctx, "a")
		t.patch(ctx, `suspend: false, nodeSelector: {pool: "not a label"}`)
		t.is(ctx, "False/InvalidSpec", "spec.nodeSelector")
		t.patch(ctx, "nodeSelector: {pool: none}")
		t.is(ctx, "False/NoMatchingNodes")
		t.patch(ctx, `nodeSelector: null, runTemplate: {metadata: {labels: {a: "b c"}}}`)
		t.is(ctx, "False/InvalidSpec", "spec.runTemplate.metadata.labels")
		t.patch(ctx, "runTemplate: {metadata: null, spec: {scripts: [unknown]}}")
		t.is(ctx, "False/ScriptNotFound")
		refusing.Store(true)
		t.patch(ctx, "runTemplate: null, when: [{nodeCondition: {type: Ready}}]")
		t.is(ctx, "False/AdmissionDenied")
		Expect(t.runs(ctx)).To(BeEmpty())

		refusing.Store(false)
		t.patch(ctx, "when: [{alert: {names: [Slow]}}]")
		t.is(ctx, "False/AlertsDisabled")
		t.patch(ctx, "when: [{usage: {target: Kubelet, cpu: 1}}, {nodeCondition: {type: KernelDeadlock}}]")
		t.is(ctx, "False/AgentUnavailable", "Any other source still fires")
		t.counts(ctx, 1, 0)
	})

	It("is not missed by a manager whose upgrade left out its CRD", func(ctx context.Context) {
		var asked atomic.Bool
		startManager(answering(http.StatusNotFound, func(r *http.Request) bool {
			missing := strings.HasSuffix(r.URL.Path, "/nodeobservabilitytriggers")
			asked.CompareAndSwap(false, missing)
			return missing
		}))
		run := createRun(ctx, "{nodes: {names: [a]}}")
		run.startPod(ctx).answer(ctx, whole)
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Expect(asked.Load()).To(BeTrue())
	})
})
