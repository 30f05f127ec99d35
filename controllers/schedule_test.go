package controllers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	testclock "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	runcontroller "github.com/nodeobs/node-observability-operator/controllers/run"
	"github.com/nodeobs/node-observability-operator/controllers/schedule"
)

const scheduleKind = "NodeObservabilitySchedule"

// testSchedule names a Schedule on the API server.
type testSchedule client.ObjectKey

// createSchedule also removes the Runs when the spec ends, as nothing here collects garbage.
func createSchedule(ctx context.Context, in, spec string) testSchedule {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) error {
		return api.DeleteAllOf(ctx, &v1alpha2.NodeObservabilityRun{}, client.InNamespace(in), client.HasLabels{v1alpha2.LabelSchedule})
	})
	object := typed(scheduleKind, "nightly", "spec: "+spec)
	object.SetNamespace(in)
	return testSchedule(client.ObjectKeyFromObject(create(ctx, object)))
}

func (s testSchedule) get(ctx context.Context) *v1alpha2.NodeObservabilitySchedule {
	GinkgoHelper()
	var stored v1alpha2.NodeObservabilitySchedule
	Expect(api.Get(ctx, client.ObjectKey(s), &stored)).To(Succeed())
	return &stored
}

func (s testSchedule) ready(ctx context.Context) *metav1.Condition {
	return meta.FindStatusCondition(s.get(ctx).Status.Conditions, v1alpha2.ConditionReady)
}

func (s testSchedule) runs(ctx context.Context) []v1alpha2.NodeObservabilityRun {
	GinkgoHelper()
	var list v1alpha2.NodeObservabilityRunList
	Expect(api.List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha2.LabelSchedule: s.Name})).To(Succeed())
	return list.Items
}

var _ = Describe("The Schedule's schema", func() {
	It("fills in its defaults, and the Run's", func(ctx context.Context) {
		spec := createSchedule(ctx, namespace, `{schedule: "@daily"}`).get(ctx).Spec
		Expect(spec).To(Equal(v1alpha2.ScheduleSpec{
			Schedule: "@daily", TimeZone: "UTC", ConcurrencyPolicy: v1alpha2.ConcurrencyForbid,
			SuccessfulRunsHistoryLimit: new(int32(3)), FailedRunsHistoryLimit: new(int32(1)), RunTemplate: spec.RunTemplate,
		}))
		Expect(spec.RunTemplate.Spec.Duration).To(Equal(duration(30 * time.Second)))
	})

	It("accepts the sample", func(ctx context.Context) {
		text, err := os.ReadFile("../config/samples/nodeobservability_v1alpha2_nodeobservabilityschedule.yaml")
		Expect(err).NotTo(HaveOccurred())
		var sample v1alpha2.NodeObservabilitySchedule
		Expect(yaml.UnmarshalStrict(text, &sample)).To(Succeed())
		Expect(api.Create(ctx, &sample, client.DryRunAll)).To(Succeed())
	})

	DescribeTable("names the field that is wrong", func(ctx context.Context, spec, text string) {
		Expect(api.Create(ctx, typed(scheduleKind, "typed", "spec: "+spec), client.DryRunAll)).To(MatchError(ContainSubstring(text)))
	},
		Entry(nil, `{}`, "spec.schedule: Required"),
		Entry(nil, `{schedule: "TZ=UTC"}`, "put the zone in spec.timeZone"),
		Entry(nil, `{schedule: "CRON_TZ=Asia/Tokyo 0 3 * * *"}`, "put the zone in spec.timeZone"),
		Entry(nil, `{schedule: "@daily", concurrencyPolicy: Queue}`, "spec.concurrencyPolicy"),
		Entry(nil, `{schedule: "@daily", startingDeadlineSeconds: 0}`, "spec.startingDeadlineSeconds"),
		Entry(nil, `{schedule: "@daily", failedRunsHistoryLimit: 4294967296}`, "spec.failedRunsHistoryLimit"),
		Entry(nil, `{schedule: "@daily", runTemplate: {spec: {duration: 1d}}}`, "spec.runTemplate.spec.duration"),
		Entry(nil, `{schedule: "@daily", keepSample: true}`, "needs a runTemplate.spec.nodes.sample from 1 to 1000"),
		Entry(nil, `{schedule: "@daily", keepSample: true, runTemplate: {spec: {nodes: {sample: 1001}}}}`, "spec.keepSample"),
		Entry(nil, `{schedule: "@daily", runTemplate: {spec: {cancel: true}}}`, "spec.suspend instead"),
		Entry(nil, `{schedule: "@daily", runTemplate: {metadata: {labels: {a: 1}}}}`, "spec.runTemplate.metadata.labels.a"),
	)

	It("limits the name so that its Runs' names fit", func(ctx context.Context) {
		Expect(api.Create(ctx, typed(scheduleKind, strings.Repeat("a", 52), `spec: {schedule: "@daily"}`), client.DryRunAll)).To(Succeed())
		Expect(api.Create(ctx, typed(scheduleKind, strings.Repeat("a", 53), `spec: {schedule: "@daily"}`), client.DryRunAll)).
			To(MatchError(ContainSubstring("at most 52")))
	})

	It("still lists with a template and a status that Go could not decode", func(ctx context.Context) {
		s := createSchedule(ctx, namespace, `{schedule: "@daily", runTemplate: {metadata: {creationTimestamp: soon, labels: {a: null}}}}`)
		Expect(api.Status().Patch(ctx, s.get(ctx), mergePatch(`status: {lastMissedTime: "2026-01-01t00:00:00z", observedSchedule: kept}`))).To(Succeed())
		var list v1alpha2.NodeObservabilityScheduleList
		Expect(api.List(ctx, &list)).To(Succeed())
		Expect(list.Items).To(ConsistOf(HaveField("Status.ObservedSchedule", "kept")))
	})
})

// These specs call the reconciler themselves, with the manager's role and a clock that they set.
var _ = Describe("An hourly Schedule", func() {
	var (
		s          testSchedule
		role       *rbacv1.ClusterRole
		manager    client.WithWatch
		clock      *testclock.FakePassiveClock
		recorder   *events.FakeRecorder
		reconciler *schedule.Reconciler
		slot       func(n int) time.Time
	)
	reconcile := func(ctx context.Context) error {
		_, err := reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKey(s)})
		return err
	}
	reconcileAt := func(ctx context.Context, now time.Time) {
		GinkgoHelper()
		clock.SetTime(now)
		Expect(reconcile(ctx)).To(Succeed())
	}
	edit := func(ctx context.Context, spec string) {
		GinkgoHelper()
		Expect(api.Patch(ctx, s.get(ctx), mergePatch("spec: "+spec))).To(Succeed())
	}
	finish := func(ctx context.Context, run *v1alpha2.NodeObservabilityRun) {
		GinkgoHelper()
		run.Status.FinishedTimestamp = new(metav1.NewTime(clock.Now()))
		conditions.For(&run.Status.Conditions, run.Generation, clock.Now()).SetOutcome(v1alpha2.OutcomeSucceeded, "")
		Expect(api.Status().Update(ctx, run)).To(Succeed())
	}
	crashBeforeTheRecord := func(ctx context.Context, now time.Time) {
		GinkgoHelper()
		crash := errors.New("crashed")
		reconciler.Client = interceptor.NewClient(manager, interceptor.Funcs{
			SubResourceUpdate: func(context.Context, client.Client, string, client.Object, ...client.SubResourceUpdateOption) error {
				return crash
			},
		})
		clock.SetTime(now)
		Expect(reconcile(ctx)).To(MatchError(crash))
		reconciler.Client = manager
	}

	BeforeEach(func(ctx context.Context) {
		file, err := os.Open("../config/rbac/role.yaml")
		Expect(err).NotTo(HaveOccurred())
		defer file.Close()
		role = &rbacv1.ClusterRole{}
		Expect(yaml.NewYAMLToJSONDecoder(file).Decode(role)).To(Succeed())
		// A name of its own, as the authorizer may still know the last spec's.
		role.ObjectMeta = metav1.ObjectMeta{GenerateName: "scheduler-"}
		create(ctx, role)
		create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.Name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
		})
		config := rest.CopyConfig(cluster)
		config.Impersonate.UserName = role.Name
		manager, err = client.NewWithWatch(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		Eventually(ctx, func() error { return manager.List(ctx, &corev1.NodeList{}) }).Should(Succeed())

		create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "scheduled-worker"}})
		s = createSchedule(ctx, namespace, `{schedule: "@hourly", runTemplate: {
			metadata: {labels: {team: sre, `+v1alpha2.LabelSchedule+`: other}, annotations: {why: leak}}, spec: {duration: 60s}}}`)
		created := s.get(ctx).CreationTimestamp.Time
		slot = func(n int) time.Time { return created.Truncate(time.Hour).Add(time.Duration(n) * time.Hour) }
		clock, recorder = testclock.NewFakePassiveClock(created), events.NewFakeRecorder(100)
		reconciler = &schedule.Reconciler{Client: manager, Live: manager, Recorder: recorder, Clock: clock, Namespace: namespace}
		reconcileAt(ctx, created)
	})

	It("gives each Run the sample that it keeps, and replaces only a node that left", func(ctx context.Context) {
		join := func(names ...string) {
			for _, name := range names {
				create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "kept"}}})
			}
		}
		nodesAt := func(n int) []string {
			GinkgoHelper()
			reconcileAt(ctx, slot(n))
			run := &v1alpha2.NodeObservabilityRun{}
			Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: fmt.Sprint("nightly-", slot(n).Unix()/60)}, run)).To(Succeed())
			finish(ctx, run)
			Expect(s.get(ctx).Status.SampledNodes).To(Equal(run.Spec.Nodes.Names))
			return run.Spec.Nodes.Names
		}
		join("kept-a", "kept-b")
		edit(ctx, "{keepSample: true, runTemplate: {spec: {nodes: {sample: 2, selector: {matchLabels: {pool: kept}}}}}}")
		Expect(nodesAt(1)).To(HaveExactElements("kept-a", "kept-b"))
		join("kept-c", "kept-d", "kept-e", "kept-f")
		Expect(nodesAt(2)).To(HaveExactElements("kept-a", "kept-b"))

		Expect(api.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kept-a"}})).To(Succeed())
		replaced := nodesAt(3)
		Expect(replaced).To(HaveExactElements("kept-b", MatchRegexp("^kept-[c-f]$")))
		Eventually(recorder.Events).Should(Receive(ContainSubstring("SampleChanged The kept sample changed. Added: %s. Removed: kept-a.", replaced[1])))

		edit(ctx, "{keepSample: false}")
		Expect(nodesAt(4)).To(BeEmpty())
	})

	It("wakes at its slot, and makes a Run from the template as it then is", func(ctx context.Context) {
		edit(ctx, "{runTemplate: {spec: {duration: 5s}}}")
		clock.SetTime(slot(1).Add(-time.Second))
		Expect(reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKey(s)})).To(Equal(ctrl.Result{RequeueAfter: time.Second}))
		Expect(s.runs(ctx)).To(BeEmpty())

		reconcileAt(ctx, slot(1))
		name := fmt.Sprint("nightly-", slot(1).Unix()/60)
		Expect(s.runs(ctx)).To(ConsistOf(And(
			HaveField("Name", name), HaveField("Spec.Duration", duration(5*time.Second)),
			HaveField("Labels", HaveKeyWithValue("team", "sre")), HaveField("Annotations", HaveKeyWithValue("why", "leak")),
			HaveField("OwnerReferences", ConsistOf(HaveField("UID", s.get(ctx).UID))))))
		status := s.get(ctx).Status
		Expect(status.Active).To(ConsistOf(v1alpha2.ActiveRun{Name: name}))
		Expect(status.LastScheduleTime.Time).To(BeTemporally("==", slot(1)))
		Expect(status.NextScheduleTime.Time).To(BeTemporally("==", slot(2)))
		Expect(recorder.Events).To(Receive(ContainSubstring("Created the Run " + name)))
	})

	It("gives no second Run from a stale cache, even once the first is trimmed", func(ctx context.Context) {
		edit(ctx, "{successfulRunsHistoryLimit: 0}")
		stale := fake.NewClientBuilder().WithObjects(s.get(ctx)).Build()
		reconcileAt(ctx, slot(1))
		finish(ctx, &s.runs(ctx)[0])
		Expect(reconcile(ctx)).To(Succeed())
		Expect(s.runs(ctx)).To(BeEmpty())

		reconciler.Client = interceptor.NewClient(manager, interceptor.Funcs{
			Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
				return stale.Get(ctx, key, into)
			},
		})
		Expect(reconcile(ctx)).To(Succeed())
		Expect(s.runs(ctx)).To(BeEmpty())
		Expect(s.get(ctx).Status.LastResult.Outcome).To(Equal(v1alpha2.OutcomeSucceeded))
	})

	It("keeps a Run from trimming and from its TTL until it is recorded", func(ctx context.Context) {
		edit(ctx, "{successfulRunsHistoryLimit: 0, runTemplate: {spec: {ttlSecondsAfterFinished: 0}}}")
		crashBeforeTheRecord(ctx, slot(1))
		run := &s.runs(ctx)[0]
		finish(ctx, run)
		crashBeforeTheRecord(ctx, slot(1))
		runs := &runcontroller.Reconciler{Client: api, Live: api, Recorder: recorder, Clock: clock, Namespace: namespace}
		request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run)}
		Expect(runs.Reconcile(ctx, request)).To(HaveField("RequeueAfter", time.Second))
		Expect(s.runs(ctx)).To(HaveLen(1))

		edit(ctx, "{successfulRunsHistoryLimit: 3}")
		Expect(reconcile(ctx)).To(Succeed())
		Expect(s.runs(ctx)).To(ConsistOf(HaveField("UID", run.UID)))
		Expect(runs.Reconcile(ctx, request)).To(BeZero())
		Expect(reconcile(ctx)).To(Succeed())
		Expect(s.runs(ctx)).To(BeEmpty())
	})

	It("cancels the active Run to replace it, and does not delete it", func(ctx context.Context) {
		edit(ctx, "{concurrencyPolicy: Replace}")
		reconcileAt(ctx, slot(1))
		crashBeforeTheRecord(ctx, slot(2))
		Expect(reconcile(ctx)).To(Succeed())
		Expect(s.runs(ctx)).To(HaveExactElements(HaveField("Spec.Cancel", true), HaveField("Spec.Cancel", false)))
	})

	It("leaves alone a Run that is not its own, and misses the slot whose name that has", func(ctx context.Context) {
		other := create(ctx, s.get(ctx).NewRun(fmt.Sprint("nightly-", slot(1).Unix()/60)))
		reconcileAt(ctx, slot(1))
		Expect(s.get(ctx).Status.LastMissedTime.Time).To(BeTemporally("==", slot(1)))
		Expect(recorder.Events).To(Receive(ContainSubstring("another Run has the name " + other.Name)))
		reconcileAt(ctx, slot(2))
		Expect(s.runs(ctx)).To(HaveLen(2))
		Expect(s.get(ctx).Status.Active).To(HaveLen(1))
	})

	It("says that its Run was refused, and starts it once it may", func(ctx context.Context) {
		granted := role.DeepCopy().Rules
		role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "update"}}}
		Expect(api.Update(ctx, role)).To(Succeed())
		Eventually(ctx, func() error { return manager.Create(ctx, s.get(ctx).NewRun("probe"), client.DryRunAll) }).ShouldNot(Succeed())
		reconcileAt(ctx, slot(1))
		Expect(s.ready(ctx)).To(And(HaveField("Reason", "AdmissionDenied"), HaveField("Message", ContainSubstring("cannot create"))))

		role.Rules = granted
		Expect(api.Update(ctx, role)).To(Succeed())
		Eventually(ctx, func() ([]v1alpha2.NodeObservabilityRun, error) { return s.runs(ctx), reconcile(ctx) }).Should(HaveLen(1))
		Expect(s.ready(ctx).Status).To(Equal(metav1.ConditionTrue))
	})
})

// scheduleWrites counts requests that change something, but for Events, which trail behind.
type scheduleWrites struct {
	http.RoundTripper
	count *atomic.Int32
}

func (w scheduleWrites) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
		w.count.Add(1)
	}
	return w.RoundTripper.RoundTrip(request)
}

var _ = Describe("A Schedule under the manager", func() {
	It("catches up once, expires the Run, and then writes nothing, even after a restart", func(ctx context.Context) {
		slot := time.Now().UTC().Add(-time.Hour).Truncate(time.Minute)
		s := createSchedule(ctx, namespace, fmt.Sprintf(`{schedule: "%d %d * * *",
			runTemplate: {spec: {ttlSecondsAfterFinished: 0, nodes: {selector: {matchLabels: {pool: none}}}}}}`, slot.Minute(), slot.Hour()))
		Expect(api.Status().Patch(ctx, s.get(ctx), mergePatch(`status: {lastScheduleTime: "2020-01-01T00:00:00Z"}`))).To(Succeed())
		stop := startManager()
		Eventually(ctx, s.get).Should(HaveField("Status.LastResult", HaveField("Outcome", v1alpha2.OutcomeFailed)))
		Eventually(ctx, s.runs).Should(BeEmpty())
		status := s.get(ctx).Status
		Expect(status.LastScheduleTime.Time).To(BeTemporally("==", slot))
		Expect(status.LastMissedTime.Time).To(BeTemporally("==", slot.Add(-24*time.Hour)))
		stop()

		var writes atomic.Int32
		startManager(func(_ *controllers.Options, config *rest.Config) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return scheduleWrites{next, &writes} })
		})
		Expect(api.Patch(ctx, s.get(ctx), mergePatch("spec: {failedRunsHistoryLimit: 2}"))).To(Succeed())
		Eventually(ctx, s.ready).Should(HaveField("ObservedGeneration", int64(2)))
		Consistently(ctx, writes.Load).WithTimeout(2*time.Second).Should(BeEquivalentTo(1), "Only the edit calls for a write.")
	})

	It("says at once what its Runs would lack, and sees each thing come", func(ctx context.Context) {
		team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
		Expect(api.Create(ctx, team)).To(Succeed())
		s := createSchedule(ctx, team.Name, `{schedule: "@every 24h", runTemplate: {spec: {nodes: {names: [late-worker]}}}}`)
		startManager()
		Eventually(ctx, s.ready).Should(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", "NamespaceNotAllowed")))
		create(ctx, typedConfig("{allowedNamespaces: ["+team.Name+"]}"))
		Eventually(ctx, s.ready).Should(HaveField("Reason", "NodeNotFound"))
		create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "late-worker"}})
		Eventually(ctx, s.ready).Should(HaveField("Status", metav1.ConditionTrue))
	})
})
