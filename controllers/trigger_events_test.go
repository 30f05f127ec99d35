package controllers_test

import (
	"context"
	"net/http"
	"sync"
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
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// eventWatches are the manager's watches on the whole cluster's Events.
type eventWatches struct {
	mu  sync.Mutex
	all []*http.Request
}

// note is for startManager.
func (w *eventWatches) note(_ *controllers.Options, config *rest.Config) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.URL.Path == "/api/v1/events" && request.URL.Query().Has("watch") {
				w.mu.Lock()
				w.all = append(w.all, request)
				w.mu.Unlock()
			}
			return next.RoundTrip(request)
		})
	})
}

// open returns the selector of each that has not ended.
func (w *eventWatches) open() (selectors []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, request := range w.all {
		if request.Context().Err() == nil {
			selectors = append(selectors, request.URL.Query().Get("fieldSelector"))
		}
	}
	return selectors
}

var _ = Describe("A Trigger on Events", func() {
	var reason, tenant string

	podOn := func(ctx context.Context, in, node string, labels map[string]string) corev1.ObjectReference {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: in, GenerateName: "pod-", Labels: labels},
			Spec:       corev1.PodSpec{NodeName: node, ServiceAccountName: v1alpha2.RunnerServiceAccount, Containers: []corev1.Container{{Name: "app", Image: image}}},
		}
		Expect(api.Create(ctx, pod)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error {
			return client.IgnoreNotFound(api.Delete(ctx, pod, client.GracePeriodSeconds(0)))
		})
		return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: in, Name: pod.Name, UID: pod.UID}
	}
	// Every Event claims to be from the kubelet of d.
	emit := func(ctx context.Context, in string, about corev1.ObjectReference, count int32, at time.Time) *corev1.Event {
		GinkgoHelper()
		return create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: in, GenerateName: "event-"}, InvolvedObject: about, Reason: reason, Message: "A tenant's words.",
			Source: corev1.EventSource{Component: "kubelet", Host: "d"}, Count: count, FirstTimestamp: metav1.NewTime(at), LastTimestamp: metav1.NewTime(at),
		})
	}

	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b", "c", "d")
		reason, tenant = "Failed"+rand.String(5), newNamespace(ctx)
		create(ctx, runnerAccount(tenant))
	})

	It("watches only while asked, counts repeats, and believes an Event only about its own namespace's live pod", func(ctx context.Context) {
		for _, object := range manifests("../config/pod-events/rights.yaml") {
			if object.Object["subjects"] != nil {
				object.Object["subjects"] = []any{map[string]any{"kind": "User", "name": managerUser}}
			}
			create(ctx, object)
		}
		Eventually(ctx, managerMay).WithArguments("get", "pods", tenant).Should(BeTrue())
		var watches eventWatches
		startManager(watches.note)
		t := createTrigger(ctx, whenDeadlocked+", peers: 0")
		t.is(ctx, "True/Ready")
		Expect(watches.open()).To(BeEmpty())
		t.patch(ctx, "when: [{event: {reasons: ["+reason+"], count: 3}}]")
		Eventually(watches.open).Should(Equal([]string{"reason=" + reason}))

		now, replaced, ours := time.Now(), podOn(ctx, tenant, "b", nil), podOn(ctx, namespace, "b", map[string]string{nodepod.LabelName: nodepod.Reader})
		replaced.UID = "an-earlier-pod"
		emit(ctx, namespace, ours, 9, now)
		emit(ctx, tenant, replaced, 9, now)
		emit(ctx, tenant, corev1.ObjectReference{Kind: "Node", Namespace: tenant, Name: "b"}, 9, now)
		emit(ctx, tenant, corev1.ObjectReference{Kind: "Pod", Namespace: tenant, Name: "none"}, 9, now)
		emit(ctx, tenant, podOn(ctx, tenant, "no-such-node", nil), 9, now)
		emit(ctx, tenant, podOn(ctx, tenant, "c", nil), 2, now)

		emit(ctx, tenant, podOn(ctx, tenant, "a", nil), 1, now)
		repeated := emit(ctx, tenant, podOn(ctx, tenant, "a", nil), 1, now)
		Expect(api.Patch(ctx, repeated, mergePatch("count: 2"))).To(Succeed())
		t.counts(ctx, 1, 0)
		emit(ctx, metav1.NamespaceDefault, corev1.ObjectReference{Kind: "Node", Name: "c"}, 1, now)
		t.counts(ctx, 2, 0)
		Expect(t.firedFor(ctx)).To(Equal([]string{"a", "c"}))
		Expect(t.runs(ctx)[0].Firing()).To(And(HaveField("Source", v1alpha2.SourceEvent), HaveField("Reason", "The Event "+reason+" occurred 3 times within 5m")))

		t.patch(ctx, "suspend: true")
		Eventually(watches.open).Should(BeEmpty())
	})

	It("catches up on those of the last minute when it starts, and says if it may not read their pods", func(ctx context.Context) {
		emit(ctx, metav1.NamespaceDefault, corev1.ObjectReference{Kind: "Node", Name: "a"}, 1, time.Now().Add(-2*time.Minute))
		emit(ctx, metav1.NamespaceDefault, corev1.ObjectReference{Kind: "Node", Name: "b"}, 1, time.Now())
		Eventually(ctx, managerMay).WithArguments("get", "pods", tenant).Should(BeFalse())
		t := createTrigger(ctx, "when: [{event: {reasons: ["+reason+"]}}], peers: 0")
		startManager()
		t.is(ctx, "True/Ready", "may not get pods", "--serviceaccount="+namespace+":node-observability-operator")
		emit(ctx, tenant, podOn(ctx, tenant, "c", nil), 1, time.Now())
		t.is(ctx, "False/EventsUnavailable", "has been missed", "may not get pods")
		t.counts(ctx, 1, 0)
		Expect(t.firedFor(ctx)).To(Equal([]string{"b"}))
	})
})
