package cli_test

import (
	"context"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// advised returns the arguments of the plugin's command that follows some words. It must need no quotes.
func advised(text, after string) []string {
	GinkgoHelper()
	match := regexp.MustCompile(regexp.QuoteMeta(after) + `: kubectl nodeobs (.*)`).FindStringSubmatch(text)
	Expect(match).NotTo(BeNil(), text)
	return strings.Fields(match[1])
}

var _ = Describe("Schedules and Triggers", func() {
	var (
		t        = GinkgoT()
		schedule *v1alpha2.NodeObservabilitySchedule
		trigger  *v1alpha2.NodeObservabilityTrigger
	)
	reread := func(ctx context.Context, object client.Object) error {
		return api.Get(ctx, client.ObjectKeyFromObject(object), object)
	}
	says := func(ctx context.Context, command string) string {
		GinkgoHelper()
		return kubectl(ctx, strings.Fields(command)...).exits(t, 0)
	}
	BeforeEach(func(ctx context.Context) {
		kubectl(ctx, "run", "--sample", "2", "--keep-sample", "-l", "pool=a", "--schedule", "0 3 * * *", "--time-zone", "Asia/Tokyo", "--name", "nightly").exits(t, 0)
		schedule = &v1alpha2.NodeObservabilitySchedule{ObjectMeta: named(namespace, "nightly")}
		Expect(reread(ctx, schedule)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(api.Delete(ctx, schedule)) })
		trigger = create(ctx, &v1alpha2.NodeObservabilityTrigger{ObjectMeta: named(namespace, "sick"), Spec: v1alpha2.TriggerSpec{
			When: []v1alpha2.TriggerSource{{NodeCondition: &v1alpha2.NodeConditionSource{Type: "Ready"}}},
		}})
	})

	It("are listed and shown", func(ctx context.Context) {
		Expect(says(ctx, "list schedules")).To(MatchRegexp(`^NAME +SCHEDULE +ZONE +STATUS +LAST RESULT +NEXT +AGE\nnightly +0 3 \* \* \* +Asia/Tokyo +Pending +- +- `))
		schedule.Status = v1alpha2.ScheduleStatus{
			NextScheduleTime: new(metav1.NewTime(time.Now().Add(5*time.Hour + 30*time.Minute))), SampledNodes: []string{"a", "b"},
			LastResult: &v1alpha2.RunResult{Run: "nightly-1", Outcome: v1alpha2.OutcomePartial, FinishedTimestamp: metav1.Now()},
		}
		Expect(api.Status().Update(ctx, schedule)).To(Succeed())
		Expect(api.Status().Patch(ctx, schedule, readyPatch(metav1.ConditionTrue, v1alpha2.ReasonReady))).To(Succeed())
		Expect(api.Status().Patch(ctx, trigger, readyPatch(metav1.ConditionFalse, v1alpha2.ReasonAlertsDisabled))).To(Succeed())

		Expect(says(ctx, "list nobs -A")).To(MatchRegexp(`\nprofiling +nightly .* Ready +Partial +in 5h`))
		Expect(says(ctx, "list triggers")).To(MatchRegexp(`\nsick +AlertsDisabled +0 +0 +- `))
		var list v1alpha2.NodeObservabilityTriggerList
		Expect(yaml.UnmarshalStrict([]byte(says(ctx, "list trigger -o yaml")), &list)).To(Succeed())
		Expect(list.Items).To(ConsistOf(HaveField("Kind", v1alpha2.TriggerKind)))
		kubectl(ctx, "list", "schedules", "-n", "default").exits(t, 0, "There is no Schedule in the namespace default.")
		Expect(says(ctx, "list schedules -n default -o json")).To(ContainSubstring(`"items": []`))

		for _, name := range []string{"nightly", "schedule/nightly", "nobs nightly", "nodeobservabilityschedule." + v1alpha2.Group + "/nightly"} {
			Expect(says(ctx, "status "+name)).To(MatchRegexp(`(?s)^Schedule: +profiling/nightly\nStatus: +Ready.*Nodes: +2 of those with pool in \(a\)\n` +
				`Sample: +kept: a, b\n.*Next: .* JST, in 5h.*Last result: +Partial, of nightly-1.*--from-nodes --latest`))
		}
		Expect(says(ctx, "describe sick")).To(MatchRegexp(`(?s)Status: +AlertsDisabled. Mend it.\nFires on: +Ready being not True\n.*once in 1h.*no Run yet`))
		Expect(says(ctx, "status nightly -o yaml")).To(And(ContainSubstring("kind: NodeObservabilitySchedule"), ContainSubstring("keepSample: true")))
		kubectl(ctx, "status", "trigger/nightly").exits(t, 1, "there is no Trigger named nightly", "list triggers")
		kubectl(ctx, "status", "run/nightly").exits(t, 1, "is a Schedule, and not a Run")
	})

	It("get advice that works", func(ctx context.Context) {
		plan := configure(ctx, newBucket())
		Expect(says(ctx, "status nightly")).To(And(ContainSubstring("no Run yet"), Not(ContainSubstring("nodeobs get")), Not(ContainSubstring("nodeobs report"))))
		schedule.Status.SampledNodes = []string{"a"}
		Expect(api.Status().Update(ctx, schedule)).To(Succeed())

		plugin := start(ctx, append(advised(says(ctx, "status nightly"), "To start a Run now"), "-d", t.TempDir())...)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		Expect(run.Spec.Nodes).To(And(HaveField("Names", ConsistOf("a")), HaveField("Sample", BeZero())))
		Expect(start(ctx, advised(says(ctx, "status nightly"), "For the latest Run")...).exits(t, 0)).To(ContainSubstring("Running"))
		collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		plugin.exits(t, 0)

		get, cancel := kubectl(ctx, "get", "nightly"), kubectl(ctx, "cancel", "nightly")
		get.exits(t, 1)
		cancel.exits(t, 1)
		status := start(ctx, advised(cancel.stderr(), "how to suspend it")...).exits(t, 0)
		for _, args := range [][]string{advised(status, "For the latest files"), advised(status, "For what its runs found"), advised(get.stderr(), "Schedule nightly")} {
			start(ctx, append(args, "-d", t.TempDir())...).exits(t, 0, "a: 4 files")
		}
	})

	It("are suspended and resumed", func(ctx context.Context) {
		suspend := kubectl(ctx, "suspend", "nightly", "lost", "trigger/sick")
		Expect(suspend.exits(t, 1, "there is no Schedule or Trigger named lost")).To(MatchRegexp(`^Suspended the Schedule nightly.*\nSuspended the Trigger sick`))
		Expect(reread(ctx, schedule)).To(Succeed())
		Expect(reread(ctx, trigger)).To(Succeed())
		Expect([]bool{schedule.Spec.Suspend, trigger.Spec.Suspend}).To(HaveEach(true))
		Expect(says(ctx, "list schedules")).To(ContainSubstring("Suspended"))
		Expect(says(ctx, "suspend schedule nightly")).To(ContainSubstring("already suspended"))

		userWith(ctx, "node-observability-viewer")("resume", "nightly").exits(t, 1, "forbidden")
		start(ctx, advised(suspend.stderr(), "To resume it")...).exits(t, 0, "the latest starts now")
		start(ctx, advised(says(ctx, "status sick"), "To resume it")...).exits(t, 0)
		for _, object := range []client.Object{
			&v1alpha2.NodeObservabilitySchedule{ObjectMeta: named(namespace, "nightly")}, &v1alpha2.NodeObservabilityTrigger{ObjectMeta: named(namespace, "sick")},
		} {
			Expect(reread(ctx, object)).To(Succeed())
			Expect(object).To(HaveField("Spec.Suspend", false))
		}
		Expect(says(ctx, "resume sick")).To(ContainSubstring("is not suspended"))
	})

	It("are deleted, but never on a guess", func(ctx context.Context) {
		namesake := newRun(ctx, "nightly")
		kubectl(ctx, "delete", "nightly").exits(t, 1, "write run/nightly or schedule/nightly")
		Expect(reread(ctx, schedule)).To(Succeed())
		Expect(says(ctx, "status nightly")).To(HavePrefix("Run:"))

		Expect(says(ctx, "delete schedule/nightly")).To(Equal("Deleted the Schedule nightly and its Runs. Their files are kept.\n"))
		Expect(reread(ctx, schedule)).To(Satisfy(apierrors.IsNotFound))
		Expect(reread(ctx, namesake)).To(Succeed())
		says(ctx, "delete nightly")
		Expect(reread(ctx, namesake)).To(Satisfy(apierrors.IsNotFound))
		kubectl(ctx, "delete", "nightly").exits(t, 1, "there is no Run, Schedule or Trigger named nightly")
		Expect(says(ctx, "delete nightly --ignore-not-found")).To(BeEmpty())

		// No garbage collector runs here, so the finalizer that asks it to spare the Runs stays.
		Expect(says(ctx, "delete triggers sick --cascade=orphan")).To(ContainSubstring("Its Runs and their files are kept"))
		Expect(reread(ctx, trigger)).To(Succeed())
		Expect(trigger.Finalizers).To(ConsistOf(metav1.FinalizerOrphanDependents))
		trigger.Finalizers = nil
		Expect(api.Update(ctx, trigger)).To(Succeed())
	})

	It("are completed", func(ctx context.Context) {
		newRun(ctx, "slow")
		for typed, want := range map[string]string{
			"suspend,":          "schedule/nightly trigger/sick",
			"resume,n":          "nightly",
			"delete,":           "slow schedule/nightly trigger/sick",
			"delete,trigger,":   "sick",
			"status,nobs/":      "nobs/nightly",
			"status,s":          "slow schedule/nightly sick",
			"list,":             "runs schedules triggers",
			"diff,--schedule,n": "nightly",
		} {
			offered, _, _ := strings.Cut(start(ctx, append([]string{"__complete", "--kubeconfig=" + kubeconfig}, strings.Split(typed, ",")...)...).exits(t, 0), ":")
			Expect(strings.Fields(offered)).To(Equal(strings.Fields(want)), typed)
		}
	})
})
