package controllers_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// onWrite lets a spec see each of the manager's writes, and stop it from being sent.
func onWrite(allow func(*http.Request) bool) func(*controllers.Options, *rest.Config) {
	return func(_ *controllers.Options, config *rest.Config) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.Method != http.MethodGet && !allow(request) {
					return nil, http.ErrServerClosed
				}
				return next.RoundTrip(request)
			})
		})
	}
}

func newNamespace(ctx context.Context) string {
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	Expect(api.Create(ctx, created)).To(Succeed())
	return created.Name
}

var _ = Describe("A Run", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b")
	})

	It("keeps to its parallelism, and to eight writes a node", func(ctx context.Context) {
		var writes atomic.Int32
		startManager(onWrite(func(r *http.Request) bool {
			if !strings.Contains(r.URL.Path, "nodeobservabilityruns") && !strings.Contains(r.URL.Path, "events") {
				writes.Add(1)
			}
			return true
		}))
		run := createRun(ctx, "{parallelism: 1, ttlSecondsAfterFinished: 3600}")
		for started := 1; started <= 2; started++ {
			pod := run.startPod(ctx)
			Eventually(ctx, run.get).Should(HaveField("Status.Counts", HaveValue(And(HaveField("Running", int32(1)), HaveField("Succeeded", int32(started-1))))))
			Expect(run.jobs(ctx)).To(HaveLen(started))
			pod.answer(ctx, whole)
		}
		Expect(run.ends(ctx, v1alpha2.OutcomeSucceeded).Status.Agents).To(HaveLen(2))

		By("keeping its conditions current, as kubectl wait needs")
		run.patch(ctx, "{cancel: true}")
		Eventually(ctx, run.get).Should(HaveField("Status.Conditions", HaveEach(HaveField("ObservedGeneration", int64(2)))))
		run.ends(ctx, v1alpha2.OutcomeSucceeded)

		By("going at its TTL, with its Tasks and Jobs")
		run.patch(ctx, "{ttlSecondsAfterFinished: 0}")
		Eventually(ctx, run.tasks).Should(BeEmpty())
		Expect(run.jobs(ctx)).To(BeEmpty())
		Expect(api.Get(ctx, client.ObjectKey(run), &v1alpha2.NodeObservabilityRun{})).To(Satisfy(apierrors.IsNotFound))
		Expect(writes.Load()).To(BeNumerically("<=", 2*8))
	})

	It("gets one Job a node, whichever write the manager dies before", func(ctx context.Context) {
		var jobsCreated atomic.Int32
		run := createRun(ctx, "{parallelism: 1}")
		// Each manager gets one write through, and is stopped when it tries a second.
		stepUntil := func(done func() bool) {
			for !done() {
				var writes atomic.Int32
				stop := startManager(onWrite(func(r *http.Request) bool {
					allowed := !strings.Contains(r.URL.Path, "events") && writes.Add(1) == 1
					if allowed && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/jobs") {
						jobsCreated.Add(1)
					}
					return allowed
				}))
				before := snapshot(ctx, run)
				Eventually(ctx, func() bool { return done() || writes.Load() > 1 && snapshot(ctx, run) != before || writes.Load() > 3 }).Should(BeTrue())
				stop()
			}
		}
		for started := 1; started <= 2; started++ {
			stepUntil(func() bool { return len(run.jobs(ctx)) == started })
			run.startPod(ctx).answer(ctx, whole)
		}
		stepUntil(func() bool { return run.get(ctx).Finished() })
		run.ends(ctx, v1alpha2.OutcomeSucceeded, "2 nodes: 2 succeeded")
		Expect(jobsCreated.Load()).To(BeEquivalentTo(2))
	})

	It("takes nothing from a plan that someone wrote into its status", func(ctx context.Context) {
		run := createRun(ctx, "{nodes: {names: [a]}}")
		Expect(api.Status().Patch(ctx, run.get(ctx), mergePatch("status: {plan: {image: forged}}"))).To(Succeed())
		startManager()
		Expect(run.startPod(ctx).Spec.Containers[0].Image).To(Equal(image))
	})

	Context("under a manager", func() {
		BeforeEach(func() { startManager() })

		It("stays within maxActiveNodes, and follows a change of it", func(ctx context.Context) {
			config := create(ctx, typedConfig("{limits: {maxActiveNodes: 1}}"))
			Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "True/", "2 of 2 nodes"))
			run := createRun(ctx, "{}")
			run.startPod(ctx)
			Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionSucceeded, "1 running, 1 pending"))
			Expect(run.jobs(ctx)).To(HaveLen(1))
			Expect(api.Patch(ctx, config, mergePatch("spec: {limits: {maxActiveNodes: 2}}"))).To(Succeed())
			run.startPod(ctx)
		})

		It("gives up on a node that another Run holds", func(ctx context.Context) {
			first := createRun(ctx, "{nodes: {names: [a]}}")
			first.startPod(ctx)
			createRun(ctx, "{nodes: {names: [a]}, queueTimeout: 1s}").ends(ctx, v1alpha2.OutcomeFailed, first.Name, "queueTimeout")
			createRun(ctx, "{nodes: {names: [a]}, profiles: [Stacks]}").startPod(ctx)
		})

		It("waits for the settings that it names", func(ctx context.Context) {
			createRun(ctx, "{nodeObservabilityRef: {name: cluster}, startTimeout: 1s}").ends(ctx, v1alpha2.OutcomeFailed, "did not appear")
			run := createRun(ctx, "{nodeObservabilityRef: {name: cluster}}")
			Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionReady, "False/Progressing"))
			create(ctx, typedConfig("{type: scripting, storage: {hostPath: {path: /data//runs/, maxSize: 1.1Gi}}}"))
			work := run.startPod(ctx).assignment()
			Expect(work.Storage.HostPath.Path).To(Equal("/data/runs"))
			Expect(work.Collection).To(And(HaveField("Scripts", ConsistOf(v1alpha2.ScriptMetrics)), HaveField("Targets", BeEmpty())))
		})

		DescribeTable("is refused, with a reason", func(ctx context.Context, spec string, reason v1alpha2.Reason) {
			create(ctx, typedConfig("{limits: {maxDuration: 1m}}"))
			run := createRun(ctx, spec)
			Expect(run.ends(ctx, v1alpha2.OutcomeFailed).Status.Failures).To(ConsistOf(And(HaveField("Node", ""), HaveField("Reason", reason))))
			Expect(run.tasks(ctx)).To(BeEmpty())
		},
			Entry(nil, "{duration: 61s}", v1alpha2.ReasonInvalidSpec),
			Entry(nil, "{nodeObservabilityRef: {name: other}}", v1alpha2.ReasonConfigNotFound),
			Entry(nil, "{scripts: [unknown]}", v1alpha2.ReasonScriptNotFound),
			Entry(nil, "{executor: Agent}", v1alpha2.ReasonAgentUnavailable),
			Entry(nil, "{executor: Relay, targets: [Runtime]}", v1alpha2.ReasonInvalidSpec),
			Entry(nil, "{executor: Relay, profiles: [CPU, NodeCPU]}", v1alpha2.ReasonInvalidSpec),
		)

		It("takes NodeCPU only by a runner that knows it, and not where sampling is off", func(ctx context.Context) {
			const spec = "{profiles: [Heap, NodeCPU], nodes: {names: [a]}}"
			run := createRun(ctx, spec)
			run.startPod(ctx).answer(ctx, protocol.Answer{Collected: 3, KnowsNodeCPU: true})
			run.ends(ctx, v1alpha2.OutcomeSucceeded)

			run = createRun(ctx, spec)
			run.startPod(ctx).answer(ctx, protocol.Answer{Collected: 2, KnowsCensus: true})
			Expect(run.ends(ctx, v1alpha2.OutcomePartial, "left out NodeCPU").Status.Failures).To(ConsistOf(HaveField("Reason", v1alpha2.ReasonRunnerOutdated)))

			create(ctx, typedConfig("{sampling: {disabled: true}}"))
			createRun(ctx, spec).ends(ctx, v1alpha2.OutcomeFailed, "sampling.disabled")
			Expect(createRun(ctx, "{nodes: {names: [a]}}").startPod(ctx).assignment().Sampling.Disabled).To(BeTrue())
		})

		It("adds NodeCPU to a diagnosis, which does not fall short without it", func(ctx context.Context) {
			run := createRun(ctx, "{profiles: [CPU, Census], nodes: {names: [a]}}")
			run.startPod(ctx).answer(ctx, protocol.Answer{Collected: 9, KnowsCensus: true})
			Expect(run.ends(ctx, v1alpha2.OutcomeSucceeded).Status.Plan.Collection.NodeCPUImplied).To(BeTrue())
		})

		It("needs its namespace to be allowed", func(ctx context.Context) {
			team := newNamespace(ctx)
			createRunIn(ctx, team, "{}").ends(ctx, v1alpha2.OutcomeFailed, `"allowedNamespaces":["`+team+`"]`, "kubectl create")
			create(ctx, typedConfig("{allowedNamespaces: ["+team+"]}"))
			Expect(createRunIn(ctx, team, "{}").startPod(ctx).Namespace).To(Equal(namespace))
		})

		It("ends when its Task is deleted", func(ctx context.Context) {
			run := createRun(ctx, "{nodes: {names: [a]}}")
			run.startPod(ctx)
			Expect(api.Delete(ctx, &run.tasks(ctx)[0])).To(Succeed())
			run.ends(ctx, v1alpha2.OutcomeFailed, "deleted the Tasks")
		})
	})
})

// snapshot changes with any write to a Run, its Tasks or its Jobs.
func snapshot(ctx context.Context, run testRun) string {
	versions := run.get(ctx).ResourceVersion
	for _, task := range run.tasks(ctx) {
		versions += " " + task.ResourceVersion
	}
	for _, job := range run.jobs(ctx) {
		versions += " " + job.ResourceVersion
	}
	return versions
}
