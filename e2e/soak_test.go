package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// runsAtOnce keeps a queue on every node.
	runsAtOnce = 12
	// soakPatience lets a Run meet several outages in a row.
	soakPatience = 2 * patience
	soakPolling  = 400 * time.Millisecond
	// smallDiskNode has its host directory on a disk that can be filled.
	smallDiskNode = node3
)

var _ = It("Under random faults, every Run ends, once and truthfully, and leaves nothing", devClusterOnly, func(ctx context.Context) {
	plan := planSoak()
	s := &soak{bucket: newBucket(ctx), began: time.Now(), injected: map[faultKind]int{}, triggerFields: plan.triggerFields, summary: newSoakSummary()}
	s.note("The seed is %d.", plan.seed)
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			AddReportEntry("Timeline", strings.Join(s.timeline, "\n"))
		}
		AddReportEntry("Summary", s.summary.describe(plan.seed, s.injected))
	})

	s.disk = mountSmallDisk(ctx, smallDiskNode, defaultHostDir, fmt.Sprintf("%dm", plan.diskMiB))
	awaitAgentsLeaving()
	applySettings(ctx, "{storage: {s3: %s}}", s.bucket)
	s.startSchedule(ctx)
	DeferCleanup(func(ctx context.Context) {
		scaleManager(ctx, 1)
		Eventually(ctx, managerPods).Should(HaveLen(1))
		awaitLeader(ctx)
	})
	DeferCleanup(kubectlLater("delete", "nobr", "--all"))
	DeferCleanup(s.removeTriggers)
	DeferCleanup(reviveAll)
	scaleManager(ctx, 2)

	s.play(ctx, plan.agentless)
	kubectl(ctx, "patch", "nodeobservability", v1alpha2.ConfigName, "--type=merge", `--patch={"spec":{"agent":{"enabled":true}}}`)
	awaitAgents(ctx, allNodes...)
	s.play(ctx, plan.storm)
	s.endSchedule(ctx)
	storm := s.audit(ctx)
	for _, kind := range faultKinds {
		Expect(s.injected).To(HaveKey(kind))
	}
	storm.expectEnoughToJudge()

	// A leader that has lived through an outage regains its watches for up to a minute, which would pass for a leak.
	kubectl(ctx, "rollout", "restart", "deployment", managerName)
	scaleManager(ctx, 2)
	Eventually(ctx, managerPods).Should(HaveLen(2))
	survivor := awaitLeader(ctx)
	metrics := openMetrics(ctx, survivor.pod())
	s.play(ctx, plan.calm[0])
	s.audit(ctx).expectEnoughToJudge()
	s.expectFlat(ctx, metrics, func() {
		for _, round := range plan.calm[1:] {
			s.play(ctx, round)
			sum := s.audit(ctx)
			sum.expectEnoughToJudge()
			if !slices.ContainsFunc(round, func(step soakStep) bool { return step.fault != nil }) {
				delete(sum.failures, v1alpha2.ReasonInvalidProfile) // The audit has shown these to be containerd's own.
				Expect(sum.failures).To(BeEmpty(), "Tasks failed in a round with no fault.")
			}
		}
	})
	Expect(awaitLeader(ctx)).To(Equal(survivor), "The leader died of no fault of ours.")
	s.summary.expectEachKindToWork()
	s.note("Done.")
})

// soak carries a plan out, and keeps the timeline of what happened.
type soak struct {
	// bucket is also the Schedule's name, and begins that of each Run.
	bucket  testBucket
	disk    smallDisk
	began   time.Time
	created atomic.Int32
	// baits are the Runs that were made to be killed, by name, and whether they had saved a file.
	baits sync.Map
	// triggers are those since the last audit, and triggerFields is what their specs share.
	triggers      []*soakTrigger
	triggerFields string
	summary       *soakSummary

	mu       sync.Mutex
	timeline []string
	injected map[faultKind]int
	// bucketOutages are the times during which the manager could not look in the bucket.
	bucketOutages []artifact.Interval
}

// bucketWasDown records an outage that has just ended.
func (s *soak) bucketWasDown(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bucketOutages = append(s.bucketOutages, artifact.Interval{From: since, To: time.Now()})
}

func (s *soak) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	line := fmt.Sprintf("%s %6.1fs  %s", now.UTC().Format(time.TimeOnly), now.Sub(s.began).Seconds(), fmt.Sprintf(format, args...))
	s.timeline = append(s.timeline, line)
	GinkgoWriter.Println(line)
}

func (s *soak) struck(f *fault) {
	s.note("FAULT %s", f)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injected[f.kind]++
}

// play begins the steps in their order, each as soon as there is room for it. It returns
// when every Run has finished and every fault is over.
func (s *soak) play(ctx context.Context, steps []soakStep) {
	ctx, abort := context.WithCancel(ctx)
	var working sync.WaitGroup
	defer working.Wait()
	defer abort()
	// begin gives the rooms back when the work ends.
	begin := func(work func(), rooms ...*semaphore.Weighted) {
		working.Go(func() {
			failed := true
			defer func() {
				for _, room := range rooms {
					room.Release(1)
				}
				if failed {
					abort()
				}
			}()
			defer GinkgoRecover()
			work()
			failed = false
		})
	}

	runs, lanes := semaphore.NewWeighted(runsAtOnce), map[string]*semaphore.Weighted{}
	for _, step := range steps {
		if f := step.fault; f != nil {
			var taken []*semaphore.Weighted
			for _, lane := range f.lanes() {
				if lanes[lane] == nil {
					lanes[lane] = semaphore.NewWeighted(1)
				}
				Expect(lanes[lane].Acquire(ctx, 1)).To(Succeed())
				taken = append(taken, lanes[lane])
			}
			begin(func() {
				s.inject(ctx, f)
				s.note("OVER  %s", f)
			}, taken...)
			continue
		}
		Expect(runs.Acquire(ctx, 1)).To(Succeed())
		if node := step.fireFor; node != "" {
			trigger := s.triggerFor(node)
			begin(func() { s.fire(ctx, trigger, node) }, runs)
			continue
		}
		run := s.create(ctx, step.spec)
		begin(func() { s.follow(ctx, run) }, runs)
	}
	working.Wait()
	Expect(ctx.Err()).NotTo(HaveOccurred())
}

// create outlasts an outage of the API server.
func (s *soak) create(ctx context.Context, spec string) *testRun {
	GinkgoHelper()
	run := &testRun{}
	run.Namespace, run.Name = namespace, fmt.Sprintf("%s-%03d", string(s.bucket), s.created.Add(1))
	Expect(yaml.UnmarshalStrict([]byte(spec), &run.Spec)).To(Succeed())
	Eventually(ctx, func() error { return client.IgnoreAlreadyExists(api.Create(ctx, &run.NodeObservabilityRun)) }).
		WithPolling(soakPolling).Should(Succeed())
	s.note("%s %s", run.Name, spec)
	return run
}

// follow is await that outlasts an outage of the API server.
func (s *soak) follow(ctx context.Context, run *testRun) {
	GinkgoHelper()
	Eventually(ctx, run.hasFinished).WithTimeout(soakPatience).WithPolling(soakPolling).Should(BeTrue(), "The Run %s did not finish.", run.Name)
	var failures []string
	for _, failure := range run.Status.Failures {
		failures = append(failures, fmt.Sprintf("%s on %s", failure.Reason, failure.Node))
	}
	s.note("%s %s %s", run.Name, run.Outcome(), strings.Join(failures, ", "))
}

func (r *testRun) hasFinished(ctx context.Context) bool {
	return r.Finished() || api.Get(ctx, client.ObjectKeyFromObject(&r.NodeObservabilityRun), &r.NodeObservabilityRun) == nil && r.Finished()
}

// startSchedule keeps all of the Schedule's Runs, for the audit.
func (s *soak) startSchedule(ctx context.Context) {
	GinkgoHelper()
	Expect(tryApply(ctx, "NodeObservabilitySchedule", string(s.bucket), `{schedule: "* * * * *", concurrencyPolicy: Allow, `+
		"successfulRunsHistoryLimit: 1000, failedRunsHistoryLimit: 1000, runTemplate: {spec: {duration: 1s, nodes: {sample: 2}}}}")).To(Succeed())
	DeferCleanup(kubectlLater("delete", "nobs", string(s.bucket), "--ignore-not-found"))
}

// endSchedule suspends the Schedule, and checks that it has skipped no slot without saying so.
func (s *soak) endSchedule(ctx context.Context) {
	GinkgoHelper()
	var schedule v1alpha2.NodeObservabilitySchedule
	status := func() (v1alpha2.ScheduleStatus, error) {
		schedule = v1alpha2.NodeObservabilitySchedule{}
		err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(s.bucket)}, &schedule)
		return schedule.Status, err
	}
	Eventually(ctx, status).Should(HaveField("LastScheduleTime", Not(BeNil())))
	kubectl(ctx, "patch", "nobs", schedule.Name, "--type=merge", `--patch={"spec":{"suspend":true}}`)
	Eventually(ctx, status).WithTimeout(soakPatience).Should(And(HaveField("NextScheduleTime", BeNil()), HaveField("Active", BeEmpty())))

	settled := schedule.CreationTimestamp
	if missed := schedule.Status.LastMissedTime; missed != nil {
		settled = *missed
	}
	for slot := schedule.Status.LastScheduleTime.Time; slot.After(settled.Time); slot = slot.Add(-time.Minute) {
		kubectl(ctx, "get", "nobr", fmt.Sprintf("%s-%d", schedule.Name, slot.Unix()/60))
	}
}
