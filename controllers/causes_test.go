package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var counted = protocol.Answer{Collected: 7, KnowsCensus: true}

// warnOfPod plays a node's kubelet.
func warnOfPod(ctx context.Context, node, reason string) {
	GinkgoHelper()
	tenant := newNamespace(ctx)
	create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: tenant, Name: "cart.1"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: tenant, Name: "cart"},
		Source:         corev1.EventSource{Component: "kubelet", Host: node},
		Type:           corev1.EventTypeWarning, Reason: reason, LastTimestamp: metav1.Now(),
	})
}

// onEventList calls allow for each list of all namespaces' warnings.
func onEventList(allow func() bool) func(*controllers.Options, *rest.Config) {
	return func(_ *controllers.Options, config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.URL.Path == "/api/v1/events" && strings.Contains(request.URL.RawQuery, "Warning") && !allow() {
					<-request.Context().Done()
					return nil, request.Context().Err()
				}
				return next.RoundTrip(request)
			})
		})
	}
}

var _ = Describe("A Run with a census", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b")
	})

	It("shows a node's causes while others still collect, and tells the Node once", func(ctx context.Context) {
		scraper := newScraper(ctx)
		scraper.allow(ctx)
		stop := startManager(scraper.serve)
		const series = `nodeobs_causes_total{kind="Other"}`
		before := scraper.scrape(ctx)
		Expect(before).To(HaveKey(series))
		run := createRun(ctx, "{}")
		sick, healthy := run.startPod(ctx), run.startPod(ctx)
		Expect(sick.assignment().Cluster).To(BeNil(), "an implied census gets no Events")
		cause := v1alpha2.Cause{Kind: "NewKind", Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: "shop", Name: "cart"}, Message: "shop/cart floods."}
		sick.answer(ctx, protocol.Answer{Collected: 6, Causes: []v1alpha2.Cause{cause}})

		cause.Node = sick.Spec.NodeName
		Eventually(ctx, run.get).Should(HaveField("Status.Causes", ConsistOf(cause)))
		Expect(run.tasks(ctx)).To(ConsistOf(HaveField("Status.Causes", ConsistOf(cause)), HaveField("Status.Causes", BeEmpty())))
		Eventually(ctx, scraper.scrape).Should(HaveKeyWithValue(series, before[series]+1))
		ofNodes := func(ctx context.Context) (told []string) {
			var events corev1.EventList
			Expect(api.List(ctx, &events, client.MatchingFields{"involvedObject.kind": "Node"})).To(Succeed())
			for _, e := range events.Items {
				if e.Related != nil && e.Related.Name == run.Name {
					told = append(told, fmt.Sprint(e.InvolvedObject.UID, " ", e.Reason, " ", e.Series != nil, " ", e.Message))
				}
			}
			return told
		}
		once := ConsistOf(fmt.Sprintf("%s CauseFound false The Run %s/%s found a cause of the kind NewKind.", cause.Node, namespace, run.Name))
		Eventually(ctx, ofNodes).Should(once)

		stop()
		startManager()
		healthy.answer(ctx, whole)
		Expect(run.ends(ctx, v1alpha2.OutcomeSucceeded).Status.Causes).To(ConsistOf(cause))
		Expect(ofNodes(ctx)).To(once)
	})

	It("gives each Job its own node's conditions and Events, from one list", func(ctx context.Context) {
		warnOfPod(ctx, "a", "FailedCreatePodSandBox")
		Expect(api.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
			mergePatch("status: {conditions: [{type: Ready, status: 'True'}, {type: DiskPressure, status: 'True'}]}"))).To(Succeed())
		var lists atomic.Int32
		startManager(onEventList(func() bool { return lists.Add(1) > 0 }))
		run := createRun(ctx, "{profiles: [Census]}")
		facts := map[string]*v1alpha2.ClusterFacts{}
		for range 2 {
			pod := run.startPod(ctx)
			facts[pod.Spec.NodeName] = pod.assignment().Cluster
			pod.answer(ctx, counted)
		}
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Expect(facts["a"].Events).To(ConsistOf(And(HaveField("Pod", "cart"), HaveField("Reason", "FailedCreatePodSandBox"))))
		Expect(facts["a"].Conditions).To(ContainElement(HaveField("Type", "DiskPressure")))
		Expect(facts["b"]).To(And(HaveField("Events", BeEmpty()), HaveField("EventsMissing", "")))
		Expect(lists.Load()).To(BeEquivalentTo(1))
	})

	It("loses only the Events when they cannot be listed", func(ctx context.Context) {
		startManager(onEventList(func() bool { return false }))
		run := createRun(ctx, "{profiles: [Census], nodes: {names: [a]}, executor: Relay}")
		relay := run.startPod(ctx)
		Expect(relay.assignment().Cluster).To(And(HaveField("EventsMissing", ContainSubstring("deadline")), HaveField("Conditions", HaveLen(1))))
		relay.answer(ctx, counted)
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
	})

	It("starts beside another one's CPU profile, and is no success by a runner that knows no census", func(ctx context.Context) {
		startManager()
		const spec = "{profiles: [CPU, Census], nodes: {names: [a]}}"
		createRun(ctx, spec).startPod(ctx)
		second := createRun(ctx, spec)
		second.startPod(ctx).answer(ctx, whole)
		Expect(second.ends(ctx, v1alpha2.OutcomePartial, "RELATED_IMAGE_AGENT").Status.Failures).To(ConsistOf(HaveField("Reason", v1alpha2.ReasonRunnerOutdated)))
	})
})
